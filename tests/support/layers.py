"""Layers with random weights in every quantisation scheme, scaled so that their outputs rarely saturate."""

import math
from dataclasses import dataclass

import numpy as np

from edgerun.graph import Quant
from edgerun.ops.base import Activation
from edgerun.ops.convolution import Conv2D, DepthwiseConv2D
from edgerun.ops.matmul import FullyConnected
from edgerun.ops.window import Padding


@dataclass(frozen=True)
class Scheme:
    """The number formats of a weighted operator."""

    name: str
    dtype: str
    weights: str
    bias: str
    per_channel: bool = False


FLOAT = Scheme("float32", "float32", "float32", "float32")
UINT8 = Scheme("uint8", "uint8", "uint8", "int32")
INT8 = Scheme("int8", "int8", "int8", "int32", per_channel=True)
INT8_PER_TENSOR = Scheme("int8_per_tensor", "int8", "int8", "int32")
INT16 = Scheme("int16", "int16", "int8", "int64", per_channel=True)
INT16_BIAS32 = Scheme("int16_bias32", "int16", "int8", "int32", per_channel=True)
HYBRID = Scheme("hybrid", "float32", "int8", "float32", per_channel=True)
HYBRID_PER_TENSOR = Scheme("hybrid_per_tensor", "float32", "int8", "float32")
SCHEMES = (FLOAT, UINT8, INT8, INT8_PER_TENSOR, INT16, INT16_BIAS32, HYBRID, HYBRID_PER_TENSOR)


def usual_scheme(x):
    """What a converter would choose for an input of this type."""
    return next(scheme for scheme in SCHEMES if scheme.dtype == x.dtype)


def random_activation(b):
    return b.choice(Activation.NONE, Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)


def random_weights(b, scheme, shape, axis=0, fan_in=None):
    """A constant whose sums of `fan_in` products keep the spread of their inputs. `axis` has the output channels."""
    spread = 1 / math.sqrt(max(fan_in or math.prod(shape) // max(shape[axis], 1), 1))
    if scheme.weights == "float32":
        return b.constant(b.random(shape, "float32") * np.float32(spread))
    limit = 32767 if scheme.weights == "int16" else 127
    count = shape[axis] if scheme.per_channel else 1
    scales = (spread * math.sqrt(3) / limit * b.rng.uniform(0.5, 1.2, count)).astype(np.float32).tolist()
    values = b.rng.integers(-limit, limit, shape, endpoint=True)
    if scheme.weights == "uint8":
        return b.constant(values + 128, "uint8", Quant.of(scales[0], 128 + b.integer(-8, 8)))
    return b.constant(values, scheme.weights, Quant(tuple(scales), (0,) * count, axis if count > 1 else 0))


def random_bias(b, scheme, x, weights, channels):
    values = b.rng.normal(0, 0.5, channels)
    if scheme.bias == "float32":
        return b.constant(values, "float32")
    scales = (np.array(weights.type.quant.scales) * x.type.scale).astype(np.float32)
    limit = np.iinfo(scheme.bias).max // 4
    quant = Quant(tuple(scales.tolist()), (0,) * len(scales))
    return b.constant(np.clip(np.round(values / scales), -limit, limit), scheme.bias, quant)


def output_quant(b, x):
    """Parameters for the output of a layer of `random_weights`; None for floats."""
    return b.quant(x.dtype, reach=6.0)


def _layer(b, op, scheme, x, weights, channels):
    return b.op(op, x, weights, random_bias(b, scheme, x, weights, channels), quant=output_quant(b, x))


def _pair(value):
    return value if isinstance(value, tuple) else (value, value)


def _window(stride, activation, padding, dilation):
    (stride_h, stride_w), (dilation_h, dilation_w) = _pair(stride), _pair(dilation)
    return padding, stride_w, stride_h, activation, dilation_w, dilation_h


def conv(
    b,
    x,
    channels,
    size=1,
    stride=1,
    activation=Activation.NONE,
    padding=Padding.SAME,
    dilation=1,
    groups=1,
    scheme=None,
):
    """`size`, `stride` and `dilation` are each a number or a (rows, columns) pair."""
    scheme = scheme or usual_scheme(x)
    weights = random_weights(b, scheme, (channels, *_pair(size), x.shape[3] // groups))
    return _layer(b, Conv2D(*_window(stride, activation, padding, dilation)), scheme, x, weights, channels)


def depthwise(
    b, x, size=3, stride=1, activation=Activation.NONE, padding=Padding.SAME, dilation=1, multiplier=1, scheme=None
):
    scheme, channels = scheme or usual_scheme(x), x.shape[3] * multiplier
    weights = random_weights(b, scheme, (1, *_pair(size), channels), axis=3)
    op = DepthwiseConv2D(*_window(stride, activation, padding, dilation), depth_multiplier=multiplier)
    return _layer(b, op, scheme, x, weights, channels)


def dense(b, x, units, activation=Activation.NONE, scheme=None, **attributes):
    """A fully connected layer over the last axis."""
    scheme = scheme or usual_scheme(x)
    weights = random_weights(b, scheme, (units, x.shape[-1]))
    return _layer(b, FullyConnected(activation, **attributes), scheme, x, weights, units)
