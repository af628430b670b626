"""A layer's formula as vector code, which turns its raw results into the values that are stored."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand
from edgerun.backends.cpu_acc.kernels.parts.runs import Run, chunks, gap, load_runs, store_runs
from edgerun.codegen import math, shifted_floats, simd, trigonometry
from edgerun.codegen.values import F16, F32, I16, I32, I64, Value, concat
from edgerun.graph import Tensor
from edgerun.integers import next_power_of_two
from edgerun.lowering.expr import Expr, Rounding, flipped, limits
from edgerun.lowering.layers import Compute
from edgerun.lowering.ranges import largest_magnitude

# The cycles that a node takes for one vector of 32-bit values. They are estimates that were chosen on x86 servers (see
# `core_model.py`), and serve only to divide the work among threads.
_CYCLES_BY_KIND = {
    "number": 0,
    "result": 0,
    "within": 0,
    "unshift": 0,
    "float_bits": 0,
    "unshared": 0,
    "quantize": 1,
    "gelu": 7,
    "exp": 8,
    "expm1": 8,
    "div": 11,
    "tanh": 16,
    "logistic": 16,
    "sqrt": 19,
    "log": 20,
    "softplus": 24,
    "erf": 27,
    "sin": 30,
    "cos": 30,
    "atan2": 32,
}
_SIMPLE_NODE_CYCLES = 0.5  # For every other kind.
_STORE_CYCLES = 1


def _intrinsic(name: str) -> Callable[[Value], Value]:
    return lambda x: x.intrinsic(name)


def _divide(x: Value, y: Value) -> Value:
    if y.dtype.kind == "f":
        return x / y
    # The spare lanes of a partial load hold zero, on which an integer division traps.
    return x / y.equals(0).select(y.like(1), y)


def _absolute(x: Value) -> Value:
    if x.dtype.kind == "f":
        return x.intrinsic("fabs")
    return (x < 0).select(-x, x)


def _flip_sign_bit(x: Value) -> Value:
    """Turn int8 into uint8 or back, by moving every value 128 along."""
    return (x ^ -128).view(flipped(x.dtype))


# The code for each kind of node that needs nothing but its arguments.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mul_unfused": Value.mul_unfused,
    "div": _divide,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "neg": operator.neg,
    "min": Value.minimum,
    "max": Value.maximum,
    "abs": _absolute,
    "sqrt": _intrinsic("sqrt"),
    "floor": _intrinsic("floor"),
    "ceil": _intrinsic("ceil"),
    "round": _intrinsic("roundeven"),
    "exp": math.exp,
    "expm1": math.expm1,
    "log": math.log,
    "tanh": math.tanh,
    "logistic": math.logistic,
    "softplus": math.softplus,
    "erf": math.erf,
    "gelu": math.gelu,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "atan2": trigonometry.atan2,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": Value.equals,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "select": Value.select,
    "flip": _flip_sign_bit,
    "within": lambda x: x,
    "float_bits": lambda x: x.view(F32),
    "fma": lambda x, factor, addend: x.intrinsic("fma", factor, addend),
    "unshared": lambda x: x,
    "bfloat16": simd.to_bfloat16,
    "unshift": lambda x: x - shifted_floats.SHIFT_BITS,
}


class Formula:
    """Finishes a layer's results and stores them.

    `rank` is the length of the indices in the runs that it will be given. A kernel that has merged axes passes the
    `operands` in their merged shape.
    """

    def __init__(
        self, kernel: Kernel, layer: Compute, rank: int, operands: Mapping[Tensor, Operand] | None = None
    ) -> None:
        if operands is None:
            operands = {x: kernel.operand(x).with_rank(rank) for x in (layer.output, *layer.value.tensors())}
        self._kernel = kernel
        self._operands = operands
        self._output = operands[layer.output]
        self._nodes = list(layer.value.walk())

        # As many lanes are computed at once as fill a vector with the narrowest type, so that packing and table
        # look-ups work on whole vectors.
        narrow_dtypes = [node.dtype for node in self._nodes if node.kind in ("quantize", "lookup") or node.dtype == F16]
        self.lanes = max(kernel.lanes(dtype) for dtype in (layer.output.dtype, *narrow_dtypes))

        cycles_per_vector = sum(map(_node_cycles, self._nodes)) + _STORE_CYCLES
        self.cycles = cycles_per_vector * layer.output.type.size / kernel.lanes()  # An estimate for the whole layer.

    def store(self, runs: Sequence[Run], result: Value | None = None, order: Sequence[int] | None = None) -> None:
        """Compute and store the outputs at `runs`, given the layer's `result` in the lanes of those runs.

        With `order`, lane i of `result` belongs to lane order[i] of the runs, and all of them are computed at once.
        """
        start = 0
        for chunk in chunks(runs, self.lanes if order is None else len(order)):
            stop = start + sum(run.lanes for run in chunk)
            if any(run.count for run in chunk):
                lanes = next_power_of_two(stop - start)
                padded_runs = [*chunk, gap(lanes - (stop - start))]
                padded_result = None if result is None else result[start:stop].repeat(lanes)
                value = self.evaluate(padded_runs, padded_result, order)
                if order is not None:
                    value = value.shuffle(np.argsort(order).tolist())
                store_runs(self._output, chunk, value)
            start = stop

    def evaluate(self, runs: Sequence[Run], result: Value | None = None, order: Sequence[int] | None = None) -> Value:
        """Generate every node of the formula for these runs, and return the value of the last."""
        lanes = sum(run.lanes for run in runs)
        values: dict[Expr, Value] = {}
        for node in self._nodes:
            if node.kind == "load" or (node.kind == "unshared" and node.args[0].kind == "load"):
                value = load_runs(self._operand_for(node), runs)
                values[node] = value if order is None else value.shuffle(order)
            elif node.kind == "number":
                values[node] = self._kernel.function.constant(node.detail, node.dtype, lanes)
            elif node.kind == "result":
                assert result is not None
                values[node] = result
            elif (shifted := _shifted_source(node)) is not None:
                values[node] = shifted_floats.to_float(values[shifted])
            else:
                values[node] = self._apply(node, *(values[arg] for arg in node.args))
        return values[self._nodes[-1]]

    def _operand_for(self, node: Expr) -> Operand:
        """Return what a node loads. An `unshared` load is made again for each pixel; see `Pointer.load_unshared`."""
        if node.kind == "load":
            return self._operands[node.detail]
        operand = self._operands[node.args[0].detail]
        return replace(operand, pointer=operand.pointer.cast(node.dtype, readonly=False))

    def _apply(self, node: Expr, x: Value, *others: Value) -> Value:
        match node.kind:
            case "cast":
                return x.astype(node.dtype)
            case "centered":
                return _subtract_zero_point(x, node)
            case "lookup":
                return simd.lookup(x, self._kernel.constant(node.detail))
            case "gather":
                table = self._kernel.constant(node.detail)
                return concat([(table + index.astype(I64)).load() for index in x.split(1)])
            case "quantize":
                if x.dtype == F16:
                    shift = self._kernel.constant(np.full(x.lanes, shifted_floats.HALF_SHIFT, F16))
                    x += shift.load_unshared(x.lanes)
                return _quantize(x, node)
        return FUNCTIONS[node.kind](x, *others)


def _shifted_source(node: Expr) -> Expr | None:
    """If the node converts sums to float that `integer_convolutions.py` has shifted, return those sums."""
    if node.kind == "cast" and node.args[0].kind == "within" and (inner := node.args[0].args[0]).kind == "unshift":
        return inner.args[0]
    return None


def _node_cycles(node: Expr) -> float:
    """Estimate the cycles that a node takes for as many values as fill a vector of 32-bit ones."""
    return _CYCLES_BY_KIND.get(node.kind, _SIMPLE_NODE_CYCLES) * node.dtype.itemsize / F32.itemsize


def _subtract_zero_point(stored: Value, node: Expr) -> Value:
    zero_point: int = node.detail
    if node.dtype == F16:
        return shifted_floats.bytes_to_halves(stored, zero_point)
    if node.dtype == F32 and stored.dtype.itemsize <= 2 and stored.function.target.converts_slowly:
        return shifted_floats.to_float(stored.astype(I32) + (shifted_floats.SHIFT_BITS - zero_point))
    wide = stored.astype(I16 if node.dtype == I16 else I32)
    if zero_point:
        wide -= zero_point
    return wide.astype(node.dtype)


def _quantize(x: Value, node: Expr) -> Value:
    """Round floats to integers, add the zero point, and clamp the sums to the node's range."""
    rounding: Rounding = node.detail
    type_min, type_max = limits(node.dtype)
    # On x86 a float beyond int32 converts to the lowest value, which is right only at the low end.
    clamps_high_first = x.function.target.is_x86 and not rounding.bounded
    if clamps_high_first:
        x = x.minimum(rounding.high - rounding.zero_point)
    may_shift = node.dtype.itemsize == 1 and x.function.target.converts_slowly
    if x.dtype == F16:
        stored = shifted_floats.shifted_halves_to_bytes(x, rounding.zero_point, node.dtype)
    elif may_shift and largest_magnitude(node.args[0]) <= shifted_floats.LARGEST_STEPS:
        stored = shifted_floats.to_bytes(x, rounding.zero_point, node.dtype)
    else:
        stored = simd.saturate(simd.round_to_int(x), rounding.zero_point, node.dtype)
    if rounding.low > type_min:
        stored = stored.maximum(rounding.low)
    if rounding.high < type_max and not clamps_high_first:
        stored = stored.minimum(rounding.high)
    return stored
