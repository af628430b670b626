"""A small detector with random weights, in the form that Ultralytics exports: attention, anchors and all."""

import numpy as np

from edgerun.ops.activations import Logistic
from edgerun.ops.arithmetic import Add, FloorMod, Mul, Sub
from edgerun.ops.conversion import Cast
from edgerun.ops.convolution import Conv2D
from edgerun.ops.indexing import Gather, TopK
from edgerun.ops.layout import Slice, StridedSlice
from edgerun.ops.matmul import BatchMatMul
from edgerun.ops.normalization import Softmax
from edgerun.ops.reduction import ArgMax, ReduceMax
from edgerun.ops.resize import ResizeNearestNeighbor
from edgerun.ops.window import Padding
from tests.support import layers
from tests.support.networks import Network

CLASSES = 5
STRIDES = (8, 16, 32)
RANKED_ROWS = 20


def detector(height, width, fractions=False, end_to_end=False, seed=0):
    """The weights depend only on the seed. About one cell in ten scores over 0.25 on noise."""
    b = Network(seed)
    x = b.input((1, height, width, 3), data=np.zeros((1, height, width, 3)))
    x = b.silu(b.silu(b.op(Mul(), b.op(Sub(), x, b.constant(0.5)), b.constant(12.0)), 8, 3, 2), 16, 3, 2)
    fine = b.silu(x, 16, 3, 2)
    middle = b.silu(fine, 24, 3, 2)
    top = _attention(b, b.silu(middle, 32, 3, 2))
    doubled = b.op(ResizeNearestNeighbor(), top, b.constant(list(middle.shape[1:3])))
    middle = b.silu(b.join(doubled, middle), 16)
    levels = (fine, middle, top)

    def flat(y):
        return b.reshape(b.transpose(y, 0, 3, 1, 2), 1, y.shape[3], y.shape[1] * y.shape[2])

    offsets = b.join(*(flat(_last_layer(b, b.silu(b.silu(y, 16, 3), 16, 3), 4, 0.3, 2)) for y in levels))
    scores = b.op(Logistic(), b.join(*(flat(_last_layer(b, b.silu(y, 16, 3), CLASSES, 1, -4)) for y in levels)))
    grids = [np.indices(y.shape[1:3]).reshape(2, -1)[::-1] + 0.5 for y in levels]
    units = np.array([[width], [height]]) if fractions else np.ones((2, 1))
    sizes = np.hstack([np.full_like(grid, stride) for grid, stride in zip(grids, STRIDES, strict=True)]) / units
    anchors = b.constant((np.hstack(grids) * sizes)[None], "float32")
    offsets = b.op(Mul(), offsets, b.constant(np.vstack([sizes, sizes])[None], "float32"))
    starts = b.op(Sub(), anchors, _rows(b, offsets, 0, 2))
    ends = b.op(Add(), _rows(b, offsets, 2, 4), anchors)
    if end_to_end:
        return b.build(_ranked(b, b.join(starts, ends, scores, axis=1)))
    centres = b.op(Mul(), b.op(Add(), starts, ends), b.constant(0.5))
    return b.build(b.join(centres, b.op(Sub(), ends, starts), scores, axis=1))


def _last_layer(b, x, channels, spread, bias):
    weights = b.constant(b.random((channels, 1, 1, x.shape[3]), "float32") * np.float32(spread))
    return b.op(Conv2D(Padding.SAME, 1, 1), x, weights, b.constant(np.full(channels, bias), "float32"))


def _rows(b, x, start, stop):
    ends = [1, stop, *x.shape[2:]]
    return b.op(
        StridedSlice(), x, b.constant([0, start] + [0] * (x.rank - 2)), b.constant(ends), b.constant([1] * x.rank)
    )


def _attention(b, x):
    """With the products of single columns that one converter writes."""
    _, height, width, channels = x.shape
    heads = b.reshape(b.transpose(layers.conv(b, x, 2 * channels), 0, 3, 1, 2), 1, 2, channels, height * width)

    def part(start, size):
        return b.op(Slice(), heads, b.constant([0, 0, start, 0]), b.constant([1, 2, size, height * width]))

    queries, keys, values = part(0, 8), part(8, 8), part(16, 16)
    products = b.op(BatchMatMul(adj_x=True), queries, b.transpose(keys, 3, 1, 2, 0))
    weights = b.op(Softmax(1.0), b.transpose(b.op(Mul(), products, b.constant(0.35)), 3, 1, 2, 0))
    mixed = b.transpose(b.op(BatchMatMul(), values, b.transpose(weights, 2, 1, 3, 0)), 3, 1, 2, 0)
    return b.op(Add(), x, b.transpose(b.reshape(mixed, 1, channels, height, width), 0, 2, 3, 1))


def _ranked(b, table):
    cells = table.shape[2]
    rows = b.transpose(table, 0, 2, 1)
    boxes, scores = (
        b.op(Slice(), rows, b.constant([0, 0, start]), b.constant([1, cells, size]))
        for start, size in ((0, 4), (4, CLASSES))
    )
    best = b.op(ReduceMax(), scores, b.constant([2]))
    top_scores, places = b.node(TopK(), [best, b.constant(RANKED_ROWS)], [best.type, b.constant(0).type])
    places = b.op(FloorMod(), b.op(Add(), places, b.constant([cells])), b.constant([cells]))
    chosen_boxes, chosen_scores = (b.op(Gather(axis=1, batch_dims=1), x, places) for x in (boxes, scores))
    classes = b.op(
        Cast(), b.op(ArgMax(np.dtype(np.int32)), chosen_scores, b.constant(2), dtype="int32"), dtype="float32"
    )
    return b.join(chosen_boxes, *(b.reshape(x, 1, RANKED_ROWS, 1) for x in (top_scores, classes)))


def blotches(height, width, seed):
    """A picture of random squares."""
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 4, width // 4, 3), np.uint8)
    return coarse.repeat(4, 0).repeat(4, 1)
