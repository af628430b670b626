"""Whole networks with the shapes of well-known ones and random weights, in float32 or int8."""

import numpy as np

from edgerun.graph import Quant
from edgerun.ops.activations import Logistic
from edgerun.ops.arithmetic import Add, Mul, SquaredDifference, Sub
from edgerun.ops.base import Activation
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Split, Transpose
from edgerun.ops.matmul import BatchMatMul
from edgerun.ops.normalization import Softmax
from edgerun.ops.padding import Pad
from edgerun.ops.pooling import MaxPool2D
from edgerun.ops.reduction import Mean
from edgerun.ops.resize import ResizeNearestNeighbor
from edgerun.ops.shape import Reshape
from edgerun.ops.unary import Rsqrt
from edgerun.ops.window import Padding
from tests.support import layers
from tests.support.builder import Builder

RELU, RELU6 = Activation.RELU, Activation.RELU6


class Network(Builder):
    """Every activation has the same quantisation, which concatenation needs."""

    def quant(self, dtype, reach=None):
        return Quant.of(12 / 255, -3) if np.dtype(dtype) == np.int8 else None

    def probabilities(self, op, x):
        return self.op(op, x, quant=x.type.quant and Quant.of(1 / 256, -128))

    def silu(self, x, channels, size=1, stride=1):
        """With the explicit pad that an export from PyTorch has."""
        if stride > 1:
            x = self.op(Pad(), x, self.constant([[0, 0], [1, 1], [1, 1], [0, 0]]))
        x = layers.conv(self, x, channels, size, stride, padding=Padding.VALID if stride > 1 else Padding.SAME)
        return self.op(Mul(), x, self.probabilities(Logistic(), x))

    def join(self, *pieces, axis=-1):
        return self.op(Concatenation(axis), *pieces)

    def reshape(self, x, *shape):
        return self.op(Reshape(), x, self.constant(shape))

    def transpose(self, x, *order):
        return self.op(Transpose(), x, self.constant(order))


def yolo(dtype, size=320):
    """YOLOv8n, with its head."""
    b = Network()

    def c2f(x, channels, repeats, shortcut=False):
        parts = list(b.op(Split(2), b.constant(3), b.silu(x, channels), count=2))
        for _ in range(repeats):
            y = b.silu(b.silu(parts[-1], channels // 2, 3), channels // 2, 3)
            parts.append(b.op(Add(), parts[-1], y) if shortcut else y)
        return b.silu(b.join(*parts), channels)

    def doubled(x):
        return b.op(ResizeNearestNeighbor(), x, b.constant([2 * n for n in x.shape[1:3]]))

    def head(x):
        ends = [layers.conv(b, b.silu(b.silu(x, n, 3), n, 3), n) for n in (64, 80)]
        return b.reshape(b.join(*ends), 1, -1, 144)

    levels = [b.silu(b.input((1, size, size, 3), dtype), 16, 3, 2)]
    for channels, repeats in [(32, 1), (64, 2), (128, 2), (256, 1)]:
        levels.append(c2f(b.silu(levels[-1], channels, 3, 2), channels, repeats, shortcut=True))
    pooled = [b.silu(levels[-1], 128)]
    for _ in range(3):
        pooled.append(b.op(MaxPool2D(Padding.SAME, 1, 1, 5, 5), pooled[-1]))
    top = b.silu(b.join(*pooled), 256)
    middle = c2f(b.join(doubled(top), levels[3]), 128, 1)
    fine = c2f(b.join(doubled(middle), levels[2]), 64, 1)
    middle = c2f(b.join(b.silu(fine, 64, 3, 2), middle), 128, 1)
    top = c2f(b.join(b.silu(middle, 128, 3, 2), top), 256, 1)
    rows = b.transpose(b.join(head(fine), head(middle), head(top), axis=1), 0, 2, 1)
    return b.build(b.probabilities(Logistic(), rows)), b.feed


def resnet(dtype, size=224):
    """ResNet-18, taking NCHW as a conversion from PyTorch does."""
    b = Network()
    x = layers.conv(b, b.transpose(b.input((1, 3, size, size), dtype), 0, 2, 3, 1), 64, 7, 2, RELU)
    x = b.op(MaxPool2D(Padding.SAME, 2, 2, 3, 3), x)
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = 1 if channels == x.shape[3] else 2
        y = layers.conv(b, layers.conv(b, x, channels, 3, stride, RELU), channels, 3)
        x = b.op(Add(RELU), y, x if stride == 1 else layers.conv(b, x, channels, 1, 2))
    return b.build(layers.dense(b, b.op(Mean(), x, b.constant([1, 2])), 1000)), b.feed


def mobilenet(dtype, size=224):
    """MobileNetV2."""
    b = Network()
    x = layers.conv(b, b.input((1, size, size, 3), dtype), 32, 3, 2, RELU6)
    x = layers.conv(b, layers.depthwise(b, x, activation=RELU6), 16)
    for channels, repeats, stride in [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]:
        for i in range(repeats):
            y = layers.conv(b, x, 6 * x.shape[3], activation=RELU6)
            y = layers.conv(b, layers.depthwise(b, y, 3, 1 if i else stride, RELU6), channels)
            x = b.op(Add(), x, y) if i else y
    x = b.op(Mean(), layers.conv(b, x, 1280, activation=RELU6), b.constant([1, 2]))
    return b.build(b.probabilities(Softmax(1.0), layers.dense(b, x, 1000))), b.feed


def transformer(dtype="float32", size=224):
    """Four blocks of a tiny vision transformer, with layer norm written as primitives. Only in float32."""
    b, width, heads = Network(), 192, 3

    def dense(x, units):
        return layers.dense(b, x, units, keep_num_dims=True)

    def normalized(x):
        mean = b.op(Mean(True), x, b.constant([-1]))
        variance = b.op(Mean(True), b.op(SquaredDifference(), x, mean), b.constant([-1]))
        scale = b.op(
            Mul(), b.op(Rsqrt(), b.op(Add(), variance, b.constant(1e-5))), b.constant(b.random((width,), dtype))
        )
        return b.op(Add(), b.op(Mul(), b.op(Sub(), x, mean), scale), b.constant(b.random((width,), dtype)))

    x = b.reshape(layers.conv(b, b.input((1, size, size, 3), dtype), width, 16, 16), 1, -1, width)
    for _ in range(4):
        y = normalized(x)
        q, k, v = (b.transpose(b.reshape(dense(y, width), 1, -1, heads, width // heads), 0, 2, 1, 3) for _ in range(3))
        y = b.op(BatchMatMul(), b.op(Softmax(1 / 8), b.op(BatchMatMul(adj_y=True), q, k)), v)
        x = b.op(Add(), x, dense(b.reshape(b.transpose(y, 0, 2, 1, 3), 1, -1, width), width))
        y = dense(normalized(x), 4 * width)
        x = b.op(Add(), x, dense(b.op(Mul(), y, b.op(Logistic(), y)), width))
    return b.build(normalized(x)), b.feed
