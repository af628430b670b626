"""Networks of convolutions that are put together at random, with the other layers that such networks have."""

from edgerun.ops.activations import Logistic
from edgerun.ops.arithmetic import Add, Mul
from edgerun.ops.layout import DepthToSpace, Reverse, SpaceToDepth, Split, StridedSlice
from edgerun.ops.normalization import Softmax
from edgerun.ops.padding import MirrorPad, Pad
from edgerun.ops.pooling import AveragePool2D, MaxPool2D
from edgerun.ops.reduction import Mean
from edgerun.ops.resize import ResizeBilinear, ResizeNearestNeighbor
from edgerun.ops.transposed import TransposeConv
from edgerun.ops.window import Padding
from tests.support import layers
from tests.support.networks import Network

_LARGEST_SIDE = 150
_MOST_CHANNELS = 140


def random_network(seed, dtype):
    """Return the file's bytes, and an array for each input."""
    b = Network(seed)
    rows, columns = (b.choice(16, 33, 48, 64, 71, 80, 136) for _ in range(2))
    channels = b.choice(1, 3, 3, 3, 4, 8)
    if b.integer(0, 2):
        x = b.input((1, rows, columns, channels), dtype)
    else:
        x = b.transpose(b.input((1, channels, rows, columns), dtype), 0, 2, 3, 1)
    images = [_convolution(b, x)]
    for _ in range(b.integer(3, 8)):
        x = images[-1]
        is_workable = 8 <= min(x.shape[1:3]) <= max(x.shape[1:3]) <= _LARGEST_SIDE and x.shape[3] <= _MOST_CHANNELS
        images.append(b.choice(*_BLOCKS)(b, x) if is_workable else layers.conv(b, x, 16, 3))
        alike = [y for y in images[:-1] if y.shape[1:3] == images[-1].shape[1:3]]
        if alike and not b.integer(0, 2):
            images.append(b.join(images[-1], b.choice(*alike)))
    outputs = dict.fromkeys([_ending(b, images[-1]), b.choice(*images)][: b.integer(1, 2)])
    return b.build(outputs), b.feed


def _convolution(b, x):
    size = b.choice(1, 3, 3, 5, (1, 3))
    stride = b.choice(1, 1, 2)
    dilation = b.choice(1, 1, 2) if stride == 1 and size == 3 else 1
    padding = b.choice(Padding.SAME, Padding.SAME, Padding.VALID)
    return layers.conv(b, x, b.channels(), size, stride, layers.random_activation(b), padding, dilation)


def _separable(b, x):
    return layers.conv(b, layers.depthwise(b, x, b.choice(3, 5), b.choice(1, 2)), b.channels())


def _residual(b, x):
    return b.op(Add(), x, b.silu(b.silu(x, b.choice(16, 32, 64), 3), x.shape[3], 3))


def _split(b, x):
    first, second = b.op(Split(2), b.constant(3), b.silu(x, b.choice(16, 32, 48)), count=2)
    return b.join(first, second, b.silu(second, second.shape[3], 3))


def _pool(b, x):
    size, stride = b.choice(2, 3, 5), b.choice(1, 2)
    return b.op(b.choice(MaxPool2D, AveragePool2D)(Padding.SAME, stride, stride, size, size), x)


def _resize(b, x):
    size = [b.choice(2 * side, side // 2 + 3) for side in x.shape[1:3]]
    kind = b.choice(ResizeNearestNeighbor, ResizeBilinear)
    return b.op(kind(half_pixel_centers=bool(b.integer(0, 1))), x, b.constant(size))


def _padded(b, x):
    widths = [[0, 0], [b.integer(0, 2), b.integer(0, 2)], [b.integer(0, 2), b.integer(0, 2)], [0, b.choice(0, 0, 3)]]
    kind = b.choice(Pad, MirrorPad) if widths[3] == [0, 0] else Pad
    return b.op(kind(), x, b.constant(widths))


def _moved(b, x):
    match b.integer(0, 2):
        case 0:
            return b.transpose(x, 0, 2, 1, 3)
        case 1:
            return b.op(Reverse(), x, b.constant([b.integer(1, 2)]))
    return b.op(StridedSlice(), x, b.constant([0, 1, 0, 0]), b.constant(x.shape), b.constant([1, 1, 2, 1]))


def _shuffled(b, x):
    if x.shape[1] % 2 == x.shape[2] % 2 == 0:
        return b.op(SpaceToDepth(2), x)
    return b.op(DepthToSpace(2), layers.conv(b, x, 32))


def _transposed(b, x):
    size = b.choice(2, 3)
    weights = layers.random_weights(b, layers.usual_scheme(x), (8, size, size, x.shape[3]))
    shape = b.constant([1, 2 * x.shape[1], 2 * x.shape[2], 8])
    return b.op(TransposeConv(Padding.SAME, 2, 2), shape, weights, x)


def _squeeze_and_excite(b, x):
    weights = layers.conv(b, b.op(Mean(True), x, b.constant([1, 2])), x.shape[3])
    return b.op(Mul(), x, b.probabilities(Logistic(), weights))


def _ending(b, x):
    match b.integer(0, 3):
        case 0:
            return layers.dense(b, b.op(Mean(), x, b.constant([1, 2])), 10)
        case 1:
            return b.probabilities(Softmax(1.0), x)
        case 2:
            return b.transpose(b.reshape(layers.conv(b, x, 6), 1, -1, 6), 0, 2, 1)
    return x


_BLOCKS = (
    *(_convolution, _convolution, _separable, _residual, _split, _pool, _resize),
    *(_padded, _moved, _shuffled, _transposed, _squeeze_and_excite),
)
