"""Shapes and constants throughout a described graph. LiteRT has worked out neither when it asks."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from edgerun.errors import EdgerunError
from edgerun.graph import Node, Tensor
from edgerun.ops import Operator, ShapeError, Unknown, Unsupported
from edgerun.passes.folding import Folder, checked_tensor
from edgerun.passes.resolve import CONTROL_FLOW


class Inference:
    """Goes through the nodes in order. Where it cannot follow one, it trusts LiteRT's shapes for the outputs."""

    def __init__(self, nodes: Iterable[Node[Operator]], trusted: Collection[Tensor] = ()) -> None:
        """The `trusted` tensors keep LiteRT's shapes in any case, unless they turn out to be constants."""
        nodes = list(nodes)
        self.resolved: dict[Node[Operator], Node[Operator]] = {}  # With true shapes, and new values of variables.
        self.problems: dict[Node[Operator], str] = {}  # For each of the others.
        self.values: dict[Tensor, Tensor] = {}  # What each of LiteRT's tensors holds in the end.
        self.given: dict[Tensor, Tensor] = {}  # Those whose shapes came from LiteRT, and what stands for each.
        self._folder = Folder()
        self._readers = Counter(x for node in nodes for x in set(node.inputs))
        self._written = {x for node in nodes for x in node.outputs}
        for node in nodes:
            try:
                self._resolve(node, trusted)
            except (ShapeError, Unsupported, EdgerunError) as error:
                self.problems[node] = str(error)

    def _resolve(self, node: Node[Operator], trusted: Collection[Tensor]) -> None:
        # LiteRT offers the subgraphs that control flow calls to the delegate, each by itself.
        if isinstance(node.op, (Unknown, *CONTROL_FLOW)):
            raise Unsupported("the delegate does not take this operator")
        if any(x is not None and x.dtype.kind == "V" for x in (*node.inputs, *node.outputs)):
            raise Unsupported("one of its tensors has a type that edgerun lacks")
        declared = node.outputs + self._variables(node)
        inputs = tuple(x and self._value_of(x) for x in node.inputs)
        resolved = self._folder.resolve(replace(node, inputs=inputs, outputs=declared))
        if [x.dtype for x in declared] != [x.dtype for x in resolved.outputs]:
            raise Unsupported("its outputs have other types than LiteRT expects")
        self.resolved[node] = resolved
        for x, value in zip(declared, resolved.outputs, strict=True):
            if x not in trusted or value.data is not None:
                self.values[x] = value

    def _variables(self, node: Node[Operator]) -> tuple[Tensor, ...]:
        """Return the tensors that the node updates in place."""
        variables = {i: x for i, x in enumerate(node.inputs) if x is not None and x.variable}
        is_shared = any(self._readers[x] > 1 for x in variables.values())
        if is_shared or set(variables) != set(node.op.state_inputs) or any(x.variable for x in node.outputs):
            raise Unsupported("it uses variable tensors in an unusual way")
        return tuple(variables[i] for i in node.op.state_inputs)

    def _value_of(self, x: Tensor) -> Tensor:
        if x.data is not None:
            return x
        if x not in self.values:
            is_empty_constant = not x.type.size and x not in self._written
            data = np.empty(x.shape, x.dtype) if is_empty_constant else None
            self.values[x] = self.given[x] = checked_tensor(x.name, x.type, data)
        return self.values[x]


def is_folded(resolved: Node[Operator]) -> bool:
    return all(x.data is not None for x in resolved.outputs)
