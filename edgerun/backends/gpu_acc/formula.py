"""A layer's formula in OpenCL C. A boolean is a byte that holds 0 or 1."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgerun.backends.gpu_acc import opencl_c as c
from edgerun.backends.gpu_acc.kernel import Kernel, Operand
from edgerun.graph import FLOAT32, INT32, UINT8, Tensor
from edgerun.lowering.expr import Expr, Rounding
from edgerun.lowering.layers import Compute

TEMPLATES = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "shl": "{0} << {1}",
    "shr": "{0} >> {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "neg": "-{0}",
    "min": "{1} < {0} ? {1} : {0}",  # Unlike fmin and fmax, these keep a NaN in the first.
    "max": "{1} > {0} ? {1} : {0}",
    "round": "rint({0})",
    "logistic": "1.0f / (1.0f + exp(-{0}))",
    **{name: f"{name}({{0}})" for name in ("sqrt", "exp", "expm1", "log", "tanh", "erf", "floor", "ceil")},
}
# Floats near this one are a whole step apart, so a sum with it rounds to even and has the integer in its low bits.
_ROUNDER, _ROUNDER_BITS = 1.5 * 2**23, 0x4B400000
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}


class Formula:
    """Finishes and stores a layer's results. `rank` is that of the indices."""

    def __init__(self, k: Kernel, layer: Compute, rank: int, operands: Mapping[Tensor, Operand] | None = None) -> None:
        if operands is None:
            operands = {x: k.operand(x).with_rank(rank) for x in (layer.output, *layer.value.tensors())}
        self._k, self._layer, self._operands = k, layer, operands

    def store(self, index: Sequence[str], width: int, result: str = "", start: int = 0) -> None:
        names: dict[Expr, str] = {}
        for node in self._layer.value.walk():
            if node.kind == "load":
                value = self._operands[node.detail].load(index, width)
            else:
                value = (
                    result if node.kind == "result" else self._render(node, [names[arg] for arg in node.args], width)
                )
            names[node] = self._k.let(f"const {c.vector_type(node.dtype, width)}", value)
        self._k.store(self._operands[self._layer.output], index, names[self._layer.value], width, start)

    def _render(self, node: Expr, args: Sequence[str], width: int) -> str:
        dtype, kind = node.dtype, node.kind

        def number(value: float) -> str:
            return c.number(value, dtype, width)

        def truth(comparison: str) -> str:  # Which gives 1 for scalars and -1 for vectors.
            return f"{c.convert(comparison, UINT8, width)} & {number(1)}"

        match kind:
            case "number":
                return number(node.detail)
            case "abs":
                return f"fabs({args[0]})" if dtype.kind == "f" else c.convert(f"abs({args[0]})", dtype, width)
            case "not":
                return f"{args[0]} ^ {number(1 if dtype.kind == 'b' else -1)}"
            case "less" | "less_equal" | "equal":
                return truth(f"{args[0]} {_COMPARISONS[kind]} {args[1]}")
            case "select":
                return f"-{c.convert(args[0], np.dtype(f'i{dtype.itemsize}'), width)} ? {args[1]} : {args[2]}"
            case "cast" if dtype.kind == "b":
                return truth(f"{args[0]} != {c.number(0, node.args[0].dtype, width)}")
            case "cast":
                return c.convert(args[0], dtype, width)
            case "centered":
                return f"{c.convert(args[0], dtype, width)} - {number(node.detail)}"
            case "flip":
                return f"{c.convert(args[0], dtype, width)} ^ {number(-128)}"
            case "lookup" | "gather":
                table, index = self._k.constant(node.detail).name, "(uchar)" if kind == "lookup" else ""
                entries = (f"{table}[{index}{c.lane(args[0], i, width)}]" for i in range(width))
                return f"({c.vector_type(dtype, width)})({', '.join(entries)})"
            case "quantize":
                rounding: Rounding = node.detail
                low, high = (c.number(x - rounding.zero_point, FLOAT32, width) for x in (rounding.low, rounding.high))
                raised = self._k.let(c.vector_type(FLOAT32, width), f"{args[0]} > {low} ? {args[0]} : {low}")
                bits = f"as_{c.vector_type(INT32, width)}(({raised} < {high} ? {raised} : {high}) + {_ROUNDER}f)"
                return c.convert(f"{bits} - {_ROUNDER_BITS - rounding.zero_point}", dtype, width)
        return TEMPLATES[kind].format(*args)
