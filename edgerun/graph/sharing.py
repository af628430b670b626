"""Keeping equal weights once in a process, however many shapes of a model are loaded."""

import hashlib
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from edgerun.graph import Array, Graph, Tensor

LEAST_SHARED_BYTES = 1 << 14  # Smaller arrays are too little to be worth finding again.
_OpT = TypeVar("_OpT", bound=Any)
_arrays: WeakValueDictionary[object, Array] = WeakValueDictionary()


def with_shared_constants(graph: Graph[_OpT]) -> Graph[_OpT]:
    """Return the graph with each large constant replaced by an equal one that is in memory already, if there is one."""
    shared: dict[Tensor | None, Tensor] = {}
    for x in dict.fromkeys(x for node in graph.nodes for x in node.inputs):
        if x is not None and x.data is not None and x.data.nbytes >= LEAST_SHARED_BYTES:
            key = x.data.shape, x.data.dtype, hashlib.sha256(x.data.tobytes()).digest()
            shared[x] = replace(x, data=_arrays.setdefault(key, x.data))
    nodes = tuple(replace(node, inputs=tuple(shared.get(x, x) for x in node.inputs)) for node in graph.nodes)
    return replace(graph, nodes=nodes)
