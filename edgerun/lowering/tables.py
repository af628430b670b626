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


def table_lookup(builder: Builder, x: Tensor, table: Array) -> Tensor:
    """Store table[x], where the table is indexed by the bits of `x` as the file would store it."""
    if builder.flips(x.dtype):
        table = np.roll(table, 128)
    return builder.from_raw(expr.lookup(expr.load(builder.stored(x)), table), x.shape)


class Tables:
    """Follow chains such as x * logistic(x), or a cast and then a normalisation, however long they are."""

    def __init__(self) -> None:
        # For a tensor in a chain: the 8-bit tensor at the chain's root, and its own value for each of the root's 256.
        self._known: dict[Tensor, tuple[Tensor, Array]] = {}

    def lower(self, builder: Builder, node: Node[Operator]) -> Tensor | None:
        """Return the node's stored output, or None if no table gives it."""
        out = node.outputs[0]
        quants = (x.type.quant for x in (*node.sources, out))
        if not isinstance(node.op, _ELEMENTWISE) or any(quant and quant.per_channel for quant in quants):
            return None
        roots = set()
        arguments = []
        for x in node.inputs:
            assert x is not None
            if x.data is not None and x.data.size == 1:
                arguments.append(Tensor(x.name, x.type.with_shape([1]), x.data.reshape(1)))
            elif x.data is None and (x in self._known or x.dtype in (INT8, UINT8)):
                every_byte = np.arange(256, dtype=np.uint8)
                root, values = self._known.get(x) or (x, every_byte.view(x.dtype))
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
        return table_lookup(builder, root, table) if out.dtype in (INT8, UINT8) else None
