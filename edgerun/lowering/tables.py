"""Elementwise operators that depend on just one 8-bit tensor become one table of the reference's own answers."""

import numpy as np

from edgerun.errors import InputError
from edgerun.graph import INT8, UINT8, Array, Node, Tensor
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.ops import Operator, evaluate
from edgerun.ops.conversion import Cast, Dequantize, Quantize
from edgerun.ops.elementwise import Binary, Unary

_ELEMENTWISE = (Unary, Binary, Cast, Quantize, Dequantize)


def table_lookup(b: Builder, x: Tensor, table: Array) -> Tensor:
    """The stored form of table[x], where the table is indexed by the bits of `x` as the file would store it."""
    if b.flips(x.dtype):
        table = np.roll(table, 128)
    return b.from_raw(expr.lookup(expr.load(b.stored(x)), table), x.shape)


class Tables:
    """Follows chains such as x * logistic(x), or a cast and then a normalisation, however long they are."""

    def __init__(self) -> None:
        self._known: dict[Tensor, tuple[Tensor, Array]] = {}  # The root, and the value for each of its 256.

    def lower(self, b: Builder, node: Node[Operator]) -> Tensor | None:
        """The node's stored output, if a table gives it."""
        out = node.outputs[0]
        quants = (x.type.quant for x in (*node.sources, out))
        if not isinstance(node.op, _ELEMENTWISE) or any(quant and quant.per_channel for quant in quants):
            return None
        roots, arguments = set(), []
        for x in node.inputs:
            assert x is not None
            if x.data is not None and x.data.size == 1:
                arguments.append(Tensor(x.name, x.type.with_shape([1]), x.data.reshape(1)))
            elif x.data is None and (x in self._known or x.dtype in (INT8, UINT8)):
                root, values = self._known.get(x) or (x, np.arange(256, dtype=np.uint8).view(x.dtype))
                roots.add(root)
                arguments.append(Tensor(x.name, x.type.with_shape([256]), values))
            else:
                return None
        if len(roots) != 1:
            return None
        try:
            [table] = evaluate(node.op, arguments, [out.type.with_shape([256])])
        except InputError:  # Some inputs divide by zero.
            return None
        self._known[out] = root, table
        return table_lookup(b, root, table) if out.dtype in (INT8, UINT8) else None
