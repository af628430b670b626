"""A layer's formula as vector code: from its raw results to stored values."""

import operator
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from edgerun.backends.cpu_acc.kernel import Kernel, Operand
from edgerun.backends.cpu_acc.runs import Run, chunks, gap, load_runs, next_power_of_two, store_runs
from edgerun.codegen import math, simd
from edgerun.codegen.values import F32, I16, I32, I64, Value, concat
from edgerun.graph import Tensor
from edgerun.lowering.expr import Expr, Rounding, flipped, limits
from edgerun.lowering.layers import Compute


def _intrinsic(name: str) -> Callable[[Value], Value]:
    return lambda x: x.intrinsic(name)


def _divide(x: Value, y: Value) -> Value:
    """The spare lanes of a partial load hold zero, on which an integer division traps."""
    return x / (y if y.dtype == F32 else y.equals(0).select(y.like(1), y))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _divide,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "neg": operator.neg,
    "min": Value.minimum,
    "max": Value.maximum,
    "abs": lambda x: x.intrinsic("fabs") if x.dtype == F32 else (x < 0).select(-x, x),
    "sqrt": _intrinsic("sqrt"),
    "floor": _intrinsic("floor"),
    "ceil": _intrinsic("ceil"),
    "round": _intrinsic("roundeven"),
    "exp": math.exp,
    "expm1": math.expm1,
    "log": math.log,
    "tanh": math.tanh,
    "logistic": math.logistic,
    "erf": math.erf,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": Value.equals,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "select": Value.select,
    "flip": lambda x: (x ^ -128).view(flipped(x.dtype)),
}
_CYCLES = {"exp": 8, "expm1": 8, "log": 20, "tanh": 16, "logistic": 16, "erf": 24, "div": 11, "sqrt": 19, "quantize": 1}


class Formula:
    """Finishes and stores a layer's results. `rank` is that of the runs' indices."""

    def __init__(self, k: Kernel, layer: Compute, rank: int, operands: Mapping[Tensor, Operand] | None = None) -> None:
        if operands is None:
            operands = {x: k.operand(x).with_rank(rank) for x in (layer.output, *layer.value.tensors())}
        self._k, self._operands, self._output = k, operands, operands[layer.output]
        self._nodes = list(layer.value.walk())
        # As many lanes as fill one vector with the narrowest type, so that packing and tables work on whole vectors.
        narrowest = [node.dtype for node in self._nodes if node.kind in ("quantize", "lookup")]
        self.lanes = k.lanes(min([layer.output.dtype, *narrowest], key=lambda dtype: dtype.itemsize))
        work = [node for node in self._nodes if node.kind not in ("number", "result")]
        per_vector = sum(_CYCLES.get(node.kind, 0.5) * max(node.dtype.itemsize, 1) / 4 for node in work)
        self.cycles = (per_vector + 1) * layer.output.type.size / k.lanes()

    def store(self, runs: Sequence[Run], result: Value | None = None, order: Sequence[int] | None = None) -> None:
        """Compute and store the outputs at `runs`.

        With `order`, the runs are one chunk, and lane i of `result` belongs to lane order[i] of the runs.
        """
        start = 0
        for chunk in chunks(runs, self.lanes if order is None else len(order)):
            lanes = sum(run.lanes for run in chunk)
            if any(run.count for run in chunk):
                padded = next_power_of_two(lanes)
                part = result[start : start + lanes].repeat(padded) if result is not None else None
                value = self._evaluate([*chunk, gap(padded - lanes)], part, order)
                store_runs(self._output, chunk, value if order is None else value.shuffle(np.argsort(order).tolist()))
            start += lanes

    def _evaluate(self, runs: Sequence[Run], result: Value | None, order: Sequence[int] | None) -> Value:
        lanes = sum(run.lanes for run in runs)
        values: dict[Expr, Value] = {}
        for node in self._nodes:
            if node.kind == "load":
                value = load_runs(self._operands[node.detail], runs)
                values[node] = value if order is None else value.shuffle(order)
            elif node.kind == "number":
                values[node] = self._k.f.constant(node.detail, node.dtype, lanes)
            elif node.kind == "result":
                assert result is not None
                values[node] = result
            else:
                values[node] = self._apply(node, *(values[arg] for arg in node.args))
        return values[self._nodes[-1]]

    def _apply(self, node: Expr, x: Value, *others: Value) -> Value:
        match node.kind:
            case "cast":
                return x.astype(node.dtype)
            case "centered":
                wide = x.astype(I16 if node.dtype == I16 else I32)
                return (wide - node.detail if node.detail else wide).astype(node.dtype)
            case "lookup":
                return simd.lookup(x, self._k.constant(node.detail))
            case "gather":
                table = self._k.constant(node.detail)
                return concat([(table + i.astype(I64)).load() for i in x.split(1)])
            case "quantize":
                return _quantize(x, node)
        return FUNCTIONS[node.kind](x, *others)


def _quantize(x: Value, node: Expr) -> Value:
    rounding: Rounding = node.detail
    least, most = limits(node.dtype)
    # On x86 a float beyond int32 converts to the lowest value, which is right only at the low end.
    clamped = x.function.target.is_x86 and not rounding.bounded
    steps = simd.round_to_int(x.minimum(rounding.high - rounding.zero_point) if clamped else x)
    stored = simd.saturate(steps, rounding.zero_point, node.dtype)
    if rounding.low > least:
        stored = stored.maximum(rounding.low)
    return stored.minimum(rounding.high) if rounding.high < most and not clamped else stored
