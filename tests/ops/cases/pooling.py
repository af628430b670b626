import math
from fractions import Fraction

import numpy as np

from edgerun.formats.tflite import read_module
from edgerun.ops.pooling import AveragePool2D, AveragePool3D, L2Pool2D, MaxPool2D, MaxPool3D
from edgerun.ops.window import Padding
from tests.ops.cases import NO_KERNEL, case
from tests.support.layers import random_activation


def pool(b, kind, dtype):
    padding, height, width = b.choice(*Padding), b.integer(1, 5), b.integer(1, 5)
    least = (height, width) if padding is Padding.VALID else (1, 1)
    x = b.input((b.integer(1, 2), *(n + b.integer(0, 9) for n in least), b.channels()), dtype)
    return b.op(kind(padding, b.integer(1, 3), b.integer(1, 3), width, height, random_activation(b)), x)


@case("float32", "uint8", "int8", "int16", over=(AveragePool2D, MaxPool2D))
def pool_2d(b, kind, dtype):
    return pool(b, kind, dtype)


@case("float32", "uint8", "int8", "int16", over=(AveragePool2D, MaxPool2D))
def pool_whole_image(b, kind, dtype):
    x = b.input((b.integer(1, 2), b.integer(1, 20), b.integer(1, 20), b.channels()), dtype)
    return b.op(kind(Padding.VALID, 2, 2, x.shape[2], x.shape[1]), x)


@case()
def l2_pool(b):
    return pool(b, L2Pool2D, "float32")


def pool_by_definition(model, feed):
    """LiteRT's Python package does not register the 3D pools, so visit every window in turn."""
    op, (x,) = read_module(model).subgraphs[0].nodes[0].op, feed
    windows = []
    for size, taps, stride in zip(x.shape, op.ksize, op.strides, strict=True):
        starts = range(0, size if op.padding == "SAME" else size - taps + 1, stride)
        before = max(starts[-1] + taps - size, 0) // 2
        windows.append([slice(max(start - before, 0), start - before + taps) for start in starts])
    out = np.empty([len(along) for along in windows], x.dtype)
    for index in np.ndindex(out.shape):
        values = x[tuple(along[i] for along, i in zip(windows, index, strict=True))].ravel().tolist()
        if isinstance(op, MaxPool3D):
            out[index] = max(values)
        elif x.dtype.kind == "f":
            out[index] = sum(values) / len(values)
        else:
            mean = Fraction(sum(values), len(values))
            out[index] = math.copysign(math.floor(abs(mean) + Fraction(1, 2)), mean)
    return [out]


@case("float32", "int8", "int16", over=(AveragePool3D, MaxPool3D), oracle=pool_by_definition, declined=NO_KERNEL)
def pool_3d(b, kind, dtype):
    x = b.input((b.integer(1, 2), *(b.integer(3, 5) for _ in "dhw"), b.choice(1, 3, 8, 17)), dtype)
    ksize, strides = ((1, *(b.integer(1, 3) for _ in "dhw"), 1) for _ in range(2))
    return b.op(kind(ksize, strides, b.choice("SAME", "VALID")), x)
