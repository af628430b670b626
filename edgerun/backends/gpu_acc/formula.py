"""A layer's formula in OpenCL C. A boolean is a byte that holds 0 or 1."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.kernel import Kernel, Operand
from edgerun.graph import FLOAT32, INT32, UINT8, Tensor
from edgerun.lowering.expr import Expr, Rounding
from edgerun.lowering.layers import Compute

# The expression for each kind of node that needs nothing but its arguments.
TEMPLATES = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "mul_unfused": "{0} * {1}",  # Each node is a statement, and OpenCL C fuses only within one.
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
    "softplus": "fmax({0}, 0.0f) + log1p(exp(-fabs({0})))",
    "gelu": "0.5f * {0} * erfc({0} * -M_SQRT1_2_F)",
    "atan2": "atan2({0}, {1})",
    **{name: f"{name}({{0}})" for name in ("sqrt", "exp", "expm1", "log", "tanh", "erf", "floor", "ceil")},
}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}

# Floats near this one are a whole step apart, so a sum with it rounds to even and has the integer in its low bits.
_ROUNDER = 1.5 * 2**23
_ROUNDER_BITS = 0x4B400000


class Formula:
    """Finishes a layer's results and stores them.

    `rank` is the length of the indices that it will be given. A kernel that has merged axes passes the `operands` in
    their merged shape.
    """

    def __init__(
        self, kernel: Kernel, layer: Compute, rank: int, operands: Mapping[Tensor, Operand] | None = None
    ) -> None:
        if operands is None:
            operands = {x: kernel.operand(x).with_rank(rank) for x in (layer.output, *layer.value.tensors())}
        self._kernel = kernel
        self._layer = layer
        self._operands = operands

    def store(self, index: Sequence[str], width: int, result: str = "", start_in_block: int = 0) -> None:
        """Compute and store `width` outputs from `index` on, given the layer's `result` for them."""
        variables: dict[Expr, str] = {}
        for node in self._layer.value.walk():
            if node.kind == "within":
                variables[node] = variables[node.args[0]]
                continue
            if node.kind == "load":
                value = self._operands[node.detail].load(index, width)
            elif node.kind == "result":
                value = result
            else:
                value = self._render(node, [variables[arg] for arg in node.args], width)
            variables[node] = self._kernel.let(f"const {opencl_c.vector_type(node.dtype, width)}", value)
        output = self._operands[self._layer.output]
        self._kernel.store(output, index, variables[self._layer.value], width, start_in_block)

    def _render(self, node: Expr, args: Sequence[str], width: int) -> str:
        """Return the expression for a node, given the variables that hold its arguments."""
        dtype = node.dtype

        def number(value: float) -> str:
            return opencl_c.number(value, dtype, width)

        def convert(value: str) -> str:
            return opencl_c.convert(value, dtype, width)

        def boolean(comparison: str) -> str:  # A comparison that holds gives 1 for scalars, but -1 for vectors.
            return f"{opencl_c.convert(comparison, UINT8, width)} & {number(1)}"

        match node.kind:
            case "number":
                return number(node.detail)
            case "abs":
                return f"fabs({args[0]})" if dtype.kind == "f" else convert(f"abs({args[0]})")
            case "div" if dtype == FLOAT32 and not self._kernel.traits.rounds_division:
                return self._refined_quotient(args[0], args[1], width)
            case "not":
                all_bits = 1 if dtype.kind == "b" else -1
                return f"{args[0]} ^ {number(all_bits)}"
            case "less" | "less_equal" | "equal":
                return boolean(f"{args[0]} {_COMPARISONS[node.kind]} {args[1]}")
            case "select":  # A vector condition must be as wide as the values, and is tested by its top bit.
                condition = opencl_c.convert(args[0], np.dtype(f"i{dtype.itemsize}"), width)
                return f"-{condition} ? {args[1]} : {args[2]}"
            case "cast" if dtype.kind == "b":
                return boolean(f"{args[0]} != {opencl_c.number(0, node.args[0].dtype, width)}")
            case "cast":
                return convert(args[0])
            case "centered":
                return f"{convert(args[0])} - {number(node.detail)}"
            case "flip":
                return f"{convert(args[0])} ^ {number(-128)}"
            case "sin" | "cos":  # PoCL's vector forms are wrong for a tiny angle that has a huge one beside it.
                lanes = [f"{node.kind}({opencl_c.lane(args[0], lane, width)})" for lane in range(width)]
                return opencl_c.vector_literal(lanes, dtype, width)
            case "lookup" | "gather":
                return self._look_up(node, args[0], width)
            case "quantize":
                return self._quantize(node, args[0], width)
        return TEMPLATES[node.kind].format(*args)

    def _refined_quotient(self, x: str, y: str, width: int) -> str:
        """Correct a quotient by its remainder. OpenCL allows an error of 2.5 units, so 41 / 41 could be less than 1."""
        vector = opencl_c.vector_type(FLOAT32, width)
        quotient = self._kernel.let(vector, f"{x} / {y}")
        correction = self._kernel.let(vector, f"fma(-{quotient}, {y}, {x}) / {y}")
        return f"isnormal({correction}) ? {quotient} + {correction} : {quotient}"

    def _look_up(self, node: Expr, indices: str, width: int) -> str:
        table = self._kernel.constant(node.detail).name
        cast = "(uchar)" if node.kind == "lookup" else ""  # A lookup reads its byte as unsigned.
        entries = [f"{table}[{cast}{opencl_c.lane(indices, lane, width)}]" for lane in range(width)]
        return opencl_c.vector_literal(entries, node.dtype, width)

    def _quantize(self, node: Expr, steps: str, width: int) -> str:
        """Clamp floats to the node's range, round them to integers, and add the zero point."""
        rounding: Rounding = node.detail
        low = opencl_c.number(rounding.low - rounding.zero_point, FLOAT32, width)
        high = opencl_c.number(rounding.high - rounding.zero_point, FLOAT32, width)
        raised = self._kernel.let(opencl_c.vector_type(FLOAT32, width), f"{steps} > {low} ? {steps} : {low}")
        clamped = f"({raised} < {high} ? {raised} : {high})"
        bits = f"as_{opencl_c.vector_type(INT32, width)}({clamped} + {_ROUNDER}f)"
        return opencl_c.convert(f"{bits} - {_ROUNDER_BITS - rounding.zero_point}", node.dtype, width)
