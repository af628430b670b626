"""Damaging a valid one-operator model, to see it refused."""

from dataclasses import replace

import numpy as np

import edgerun
from edgerun.graph import Tensor


def altered(x, **changes):
    """A tensor like `x` but for its shape, dtype or quant. A constant becomes zeros."""
    found = replace(x.type, **changes)
    return Tensor(x.name, found, None if x.data is None else np.zeros(found.shape, found.dtype), x.variable)


def load_with(b, inputs=None, **attributes):
    """Load the builder's only node with some of its attributes, or its inputs (by position), replaced."""
    (node,) = b.nodes
    operands = tuple((inputs or {}).get(i, x) for i, x in enumerate(node.inputs))
    b.nodes = [replace(node, op=replace(node.op, **attributes) if attributes else node.op, inputs=operands)]
    b.inputs = [x for x in operands if x is not None and x.data is None and not x.variable]
    return edgerun.load(b.build(node.outputs), backends=["CpuRef"])
