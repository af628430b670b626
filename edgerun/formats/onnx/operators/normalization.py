"""Softmax, and operators that scale values by their own statistics."""

import math
from collections.abc import Iterable

import numpy as np

from edgerun.formats.onnx.builder import Builder, along, constant, integers
from edgerun.formats.onnx.call import Call, translates
from edgerun.formats.onnx.operators.elementwise import floats
from edgerun.graph import BOOL, FLOAT32, INT32, Tensor
from edgerun.ops import Unsupported
from edgerun.ops.base import normalize_axis, require_rank
from edgerun.ops.logic import Equal
from edgerun.ops.normalization import LocalResponseNormalization, LogSoftmax, Softmax
from edgerun.ops.reduction import ArgMax, Mean, Sum
from edgerun.ops.unary import Abs, Rsqrt, Sqrt

_EPSILON = 1e-5  # ONNX's default.
_FIRST_OPSET_WITH_PLAIN_SOFTMAX = 13  # Before it, the axis and all after it count as one.


@translates("Softmax", "LogSoftmax", "Hardmax")
def softmax(b: Builder, call: Call, x: Tensor) -> Tensor:
    is_plain = call.opset >= _FIRST_OPSET_WITH_PLAIN_SOFTMAX
    axis = normalize_axis(call.integer("axis", -1 if is_plain else 1), floats(x).rank)
    rows = b.move_axis(x, axis, -1) if is_plain else b.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))
    if call.name == "Hardmax":
        best = b.reshape(b.emit(ArgMax(INT32), rows, integers(-1), out=INT32), (*rows.shape[:-1], 1))
        result = b.cast(b.binary(Equal(), best, constant(np.arange(rows.shape[-1]), INT32), BOOL), FLOAT32)
    else:
        result = b.emit(Softmax(1.0) if call.name == "Softmax" else LogSoftmax(), rows)
    return b.move_axis(result, -1, axis) if is_plain else b.reshape(result, x.shape)


@translates("BatchNormalization")
def batch_norm(
    b: Builder, call: Call, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
) -> Tensor:
    call.ignore("momentum")
    call.require_default("training_mode", 0)
    call.require_default("spatial", 1)
    factor = b.div(scale, b.emit(Sqrt(), b.add(variance, call.real("epsilon", _EPSILON))))
    return _per_channel(b, floats(x), factor, b.sub(bias, b.mul(mean, factor)))


def _per_channel(b: Builder, x: Tensor, factor: Tensor, offset: Tensor) -> Tensor:
    shape = along(factor, min(1, x.rank - 1), x.rank)
    return b.add(b.mul(x, b.reshape(factor, shape)), b.reshape(offset, shape))


def _standardize(b: Builder, x: Tensor, axes: Iterable[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """Return `x` with a mean of 0 and a variance of 1 along these axes, its old mean, and 1 over its old deviation."""
    listed = list(axes)
    mean = b.reduce(Mean, floats(x), listed)
    centered = b.sub(x, mean)
    inverse = b.emit(Rsqrt(), b.add(b.reduce(Mean, b.mul(centered, centered), listed), epsilon))
    # Subtracting a second time is quicker than storing the differences.
    return b.mul(b.sub(x, mean), inverse), mean, inverse


def _last_axes(call: Call, x: Tensor) -> range:
    call.ignore("stash_type")
    return range(normalize_axis(call.integer("axis", -1), x.rank), x.rank)


@translates("LayerNormalization")
def layer_norm(b: Builder, call: Call, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> list[Tensor]:
    standard, mean, inverse = _standardize(b, x, _last_axes(call, x), call.real("epsilon", _EPSILON))
    scaled = b.mul(standard, scale)
    return [scaled if bias is None else b.add(scaled, bias), mean, inverse]


@translates("RMSNormalization")
def rms_norm(b: Builder, call: Call, x: Tensor, scale: Tensor) -> Tensor:
    mean_square = b.reduce(Mean, b.mul(floats(x), x), _last_axes(call, x))
    return b.mul(b.mul(x, b.emit(Rsqrt(), b.add(mean_square, call.real("epsilon", _EPSILON)))), scale)


@translates("InstanceNormalization")
def instance_norm(b: Builder, call: Call, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    standard, _, _ = _standardize(b, x, range(2, x.rank), call.real("epsilon", _EPSILON))
    return _per_channel(b, standard, scale, bias)


@translates("GroupNormalization")
def group_norm(b: Builder, call: Call, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    call.ignore("stash_type")
    groups = b.reshape(x, (x.shape[0], call.integer("num_groups"), -1))
    standard, _, _ = _standardize(b, groups, [2], call.real("epsilon", _EPSILON))
    by_scale = b.reshape(standard, (x.shape[0], scale.type.size, -1))  # Opset 18 has a scale for each group.
    return b.reshape(_per_channel(b, by_scale, scale, bias), x.shape)


@translates("MeanVarianceNormalization")
def mean_variance_norm(b: Builder, call: Call, x: Tensor) -> Tensor:
    axes = call.integers("axes", (0, 2, 3))
    centered = b.sub(floats(x), b.reduce(Mean, x, axes))
    deviation = b.emit(Sqrt(), b.reduce(Mean, b.mul(centered, centered), axes))
    return b.div(centered, b.add(deviation, call.real("epsilon", 1e-9)))


@translates("LpNormalization")
def unit_length(b: Builder, call: Call, x: Tensor) -> Tensor:
    axes = [call.integer("axis", -1)]
    if {1: True, 2: False}[call.integer("p", 2)]:
        length = b.reduce(Sum, b.emit(Abs(), floats(x)), axes)
    else:
        length = b.emit(Sqrt(), b.reduce(Sum, b.mul(floats(x), x), axes))
    return b.div(x, b.select(b.less(0, length), length, 1))


@translates("LRN")
def local_response_norm(b: Builder, call: Call, x: Tensor) -> Tensor:
    require_rank(x, 4)
    size = call.integer("size")
    if size % 2 == 0:
        raise Unsupported("an even size")
    op = LocalResponseNormalization(
        size // 2, call.real("bias", 1), call.real("alpha", 1e-4) / size, call.real("beta", 0.75)
    )
    return b.move_axis(b.emit(op, b.move_axis(x, 1, -1)), -1, 1)
