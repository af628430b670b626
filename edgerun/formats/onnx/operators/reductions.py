"""Operators that combine the values along some axes."""

import numpy as np

from edgerun.formats.onnx.builder import Builder, integers
from edgerun.formats.onnx.call import Call, translates
from edgerun.formats.onnx.operators.elementwise import floats
from edgerun.graph import FLOAT32, INT32, INT64, Tensor
from edgerun.ops.base import constant_ints, normalize_axis
from edgerun.ops.onnx_only import UnboundedMax, UnboundedMin
from edgerun.ops.reduction import ArgMax, ArgMin, Cumsum, Mean, ReduceMax, ReduceProd, Reduction, Sum
from edgerun.ops.unary import Abs, Exp, Log, Sqrt

_PLAIN: dict[str, type[Reduction]] = {
    "ReduceMax": UnboundedMax,
    "ReduceMean": Mean,
    "ReduceMin": UnboundedMin,
    "ReduceProd": ReduceProd,
    "ReduceSum": Sum,
}


@translates(*_PLAIN, "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")
def reduction(b: Builder, call: Call, x: Tensor, axes: Tensor | None = None) -> Tensor:
    by_default = () if call.integer("noop_with_empty_axes", 0) else range(x.rank)
    listed = call.setting("axes", axes) or by_default
    keep = bool(call.integer("keepdims", 1))

    def total(terms: Tensor) -> Tensor:
        return b.reduce(Sum, terms, listed, keep)

    match call.name:
        case "ReduceL1":
            return total(b.emit(Abs(), x))
        case "ReduceL2":
            return b.emit(Sqrt(), total(b.mul(x, x)))
        case "ReduceLogSum":
            return b.emit(Log(), total(x))
        case "ReduceSumSquare":
            return total(b.mul(x, x))
        case "ReduceLogSumExp":
            # An infinite value less itself would be NaN, so what is subtracted is kept finite.
            limits = np.finfo(FLOAT32)
            largest = b.minimum(b.maximum(b.reduce(ReduceMax, floats(x), listed), float(limits.min)), float(limits.max))
            rest = b.emit(Log(), total(b.emit(Exp(), b.sub(x, largest))))
            return b.add(rest, b.reshape(largest, rest.shape))
    return b.reduce(_PLAIN[call.name], x, listed, keep)


@translates("ArgMax", "ArgMin")
def index_of_extreme(b: Builder, call: Call, x: Tensor) -> Tensor:
    axis = normalize_axis(call.integer("axis", 0), x.rank)
    length = x.shape[axis]
    wants_last = call.integer("select_last_index", 0)
    searched = b.slice(x, {axis: range(length)[::-1]}) if wants_last else x
    found = b.emit((ArgMax if call.name == "ArgMax" else ArgMin)(INT32), searched, integers(axis), out=INT32)
    if wants_last:
        found = b.sub(length - 1, found)
    if call.integer("keepdims", 1):
        found = b.reshape(found, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    return b.cast(found, INT64)


@translates("CumSum")
def running_sum(b: Builder, call: Call, x: Tensor, axis: Tensor) -> Tensor:
    op = Cumsum(bool(call.integer("exclusive", 0)), bool(call.integer("reverse", 0)))
    [along] = constant_ints(axis)
    return b.emit(op, x, integers(along))


@translates("GlobalAveragePool", "GlobalMaxPool")
def global_pool(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.reduce(ReduceMax if call.name == "GlobalMaxPool" else Mean, x, range(2, x.rank))
