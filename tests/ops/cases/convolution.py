import numpy as np

from edgerun.ops.convolution import Conv2D, Conv3D
from edgerun.ops.transposed import Convolution2DTransposeBias, RuntimePadding, TransposeConv
from edgerun.ops.window import Padding
from tests.ops.cases import case
from tests.support import layers
from tests.support.layers import SCHEMES, conv, depthwise, output_quant, random_activation, random_bias, random_weights
from tests.support.oracle import litert


def without(*schemes):
    return [scheme for scheme in SCHEMES if scheme not in schemes]


def pair(b, low, high):
    """Usually square, as in real networks."""
    first = b.integer(low, high)
    return first, b.choice(first, first, b.integer(low, high))


def image_and_window(b, scheme, channels, dilated=False):
    """An input, and the keywords of a window that fits it."""
    size, padding = pair(b, 1, 5), b.choice(*Padding)
    dilation = pair(b, 1, 3) if dilated else (1, 1)
    least = [(n - 1) * d + 1 if padding is Padding.VALID else 1 for n, d in zip(size, dilation, strict=True)]
    x = b.input((b.choice(1, 1, 2), *(n + b.integer(0, 11) for n in least), channels), scheme.dtype)
    window = {"size": size, "stride": pair(b, 1, 3), "padding": padding, "dilation": dilation}
    return x, window | {"activation": random_activation(b), "scheme": scheme}


@case(over=SCHEMES)
def conv_pointwise(b, scheme):
    x = b.input((b.integer(1, 2), b.integer(1, 9), b.integer(1, 9), b.channels()), scheme.dtype)
    return conv(b, x, b.channels(), activation=random_activation(b), scheme=scheme)


@case(over=SCHEMES)
def conv_window(b, scheme):
    x, window = image_and_window(b, scheme, b.channels())
    return conv(b, x, b.channels(), **window)


@case(over=SCHEMES)
def conv_dilated(b, scheme):
    x, window = image_and_window(b, scheme, b.integer(1, 17), dilated=True)
    return conv(b, x, b.channels(), **window)


# LiteRT reads past the end of a single scale in its grouped, depthwise and transposed hybrid kernels.
@case(over=without(layers.HYBRID_PER_TENSOR))
def conv_grouped(b, scheme):
    groups = b.integer(2, 4)
    x, window = image_and_window(b, scheme, groups * b.choice(1, 2, 3, 8, 17))
    return conv(b, x, groups * b.choice(1, 2, 5, 16), groups=groups, **window)


@case()
def conv_with_run_time_weights(b):
    x, channels = b.input((1, 6, 5, b.channels())), b.channels()
    return b.op(Conv2D(b.choice(*Padding), 1, 1), x, b.input((channels, 3, 2, x.shape[3])), b.input((channels,)))


@case(over=without(layers.HYBRID_PER_TENSOR, layers.INT16_BIAS32))
def depthwise_window(b, scheme):
    x, window = image_and_window(b, scheme, b.channels(), dilated=b.choice(False, False, True))
    return depthwise(b, x, **window)


@case(over=without(layers.HYBRID_PER_TENSOR, layers.INT16_BIAS32))
def depthwise_with_multiplier(b, scheme):
    x, window = image_and_window(b, scheme, b.choice(1, 2, 3, 8, 17), dilated=b.choice(False, True))
    return depthwise(b, x, multiplier=b.choice(2, 3, 8), **window)


@case()
def conv_3d(b):
    x, channels = b.input((b.integer(1, 2), *(b.integer(5, 7) for _ in "dhw"), b.integer(1, 9))), b.channels()
    weights = random_weights(b, layers.FLOAT, (*(b.integer(1, 3) for _ in "dhw"), x.shape[4], channels), axis=4)
    steps = {name.format(axis): b.integer(1, 2) for name in ("stride_{}", "dilation_{}_factor") for axis in "dhw"}
    op = Conv3D(b.choice(*Padding), fused_activation_function=random_activation(b), **steps)
    return b.op(op, x, weights, *b.choice([], [random_bias(b, layers.FLOAT, x, weights, channels)]))


def transposed_operands(b, scheme):
    x, channels = b.input((b.choice(1, 1, 2), *pair(b, 1, 7), b.channels()), scheme.dtype), max(b.channels(), 2)
    weights = random_weights(b, scheme, (channels, *pair(b, 1, 4), x.shape[3]))
    return x, weights, random_bias(b, scheme, x, weights, channels)


@case(over=without(layers.HYBRID_PER_TENSOR))
def transpose_conv(b, scheme):
    x, weights, bias = transposed_operands(b, scheme)
    padding, strides = b.choice(*Padding), pair(b, 1, 3)
    sizes = [
        (n - 1) * stride + (taps if padding is Padding.VALID else 1) + b.integer(0, stride - 1)
        for n, taps, stride in zip(x.shape[1:3], weights.shape[1:3], strides, strict=True)
    ]
    bias_type = np.dtype(scheme.bias if scheme.dtype == "int16" else "float32")
    op = TransposeConv(padding, strides[1], strides[0], random_activation(b), bias_type)
    shape = b.constant([x.shape[0], *sizes, weights.shape[0]])
    return b.op(op, shape, weights, x, *b.choice([], [bias], [bias]), quant=output_quant(b, x))


@case(oracle=lambda model, feed: litert(model, reference=False)(feed))
def mediapipe_transpose_conv(b):
    x, weights, bias = transposed_operands(b, layers.FLOAT)
    stride_h, stride_w = (b.integer(1, taps) for taps in weights.shape[1:3])  # XNNPACK takes no longer ones.
    return b.op(Convolution2DTransposeBias(b.choice(*RuntimePadding), stride_w, stride_h), x, weights, bias)


@case(over=(layers.INT16, layers.INT16_BIAS32))
def conv_with_sums_beyond_32_bits(b, scheme):
    x = b.input((1, 4, 5, b.choice(160, 257)), scheme.dtype)
    return conv(b, x, b.channels(), size=3, activation=random_activation(b), scheme=scheme)


@case(over=(layers.INT16, layers.HYBRID))
def conv_over_one_channel(b, scheme):
    x, window = image_and_window(b, scheme, 1)
    return conv(b, x, b.channels(), **window)
