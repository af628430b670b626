"""GridSample: reading an image at positions that are known only at run time."""

from itertools import product

import numpy as np

from edgerun.formats.onnx.builder import Builder, constant
from edgerun.formats.onnx.call import RUNTIME, Call, translates
from edgerun.formats.onnx.operators.elementwise import floats
from edgerun.graph import FLOAT32, INT32, Tensor
from edgerun.ops import Unsupported
from edgerun.ops.base import require
from edgerun.ops.unary import Abs, Floor, Round

_LINEAR_MODES = ("linear", "bilinear")  # Opset 20 renamed it.
Tap = tuple[Tensor, Tensor]  # Along one axis: the index of a pixel that is inside the image, and its weight.


@translates("GridSample", RUNTIME + "GridSample")
def grid_sample(b: Builder, call: Call, x: Tensor, grid: Tensor) -> Tensor:
    """Take the pixels around each position from a table of all the pixels, and add them up with their weights."""
    batch, channels, *sizes = floats(x).shape
    fits = floats(grid).rank == x.rank and (grid.shape[0], grid.shape[-1]) == (batch, len(sizes))
    require(fits and x.type.size, f"the grid {grid} does not fit tensor {x}")
    table = b.reshape(b.move_axis(x, 1, -1), (-1, channels))
    coordinates = b.split(b.move_axis(b.reshape(grid, (batch, -1, len(sizes))), -1, 0), 0, len(sizes))
    by_axis = [_taps(b, call, one, size) for one, size in zip(reversed(coordinates), sizes, strict=True)]

    result = None
    for taps in product(*by_axis):
        row = constant(np.arange(batch).reshape(1, batch, 1), INT32)
        for (index, _), size in zip(taps, sizes, strict=True):
            row = b.add(b.mul(row, size), index)
        weight = taps[0][1]
        for _, factor in taps[1:]:
            weight = b.mul(weight, factor)
        term = b.mul(b.take(table, b.reshape(row, [-1])), b.reshape(weight, (-1, 1)))
        result = term if result is None else b.add(result, term)
    assert result is not None
    return b.move_axis(b.reshape(result, (*grid.shape[:-1], channels)), -1, 1)


def _taps(b: Builder, call: Call, coordinate: Tensor, size: int) -> list[Tap]:
    """Return the pixels that a coordinate from -1 to 1 reads, along an axis of this size."""
    mode = call.word("mode", "linear")
    padding = call.word("padding_mode", "zeros")
    require(padding in ("zeros", "border", "reflection"), f"padding_mode cannot be {padding!r}")
    overhang = 0 if call.integer("align_corners", 0) else 0.5  # From the centre of the first pixel to -1, in pixels.
    length = size - 1 + 2 * overhang
    position = b.sub(b.mul(b.add(coordinate, 1), length / 2), overhang)
    if padding == "reflection" and length:
        turns = b.div(b.add(position, overhang), 2 * length)
        position = b.sub(b.mul(b.emit(Abs(), b.sub(turns, b.emit(Round(), turns))), 2 * length), overhang)
    reach = 1 if padding == "zeros" else 0  # How far outside the image a position is kept.
    position = b.minimum(b.maximum(position, -reach), size - 1 + reach)

    if mode == "nearest":
        pixels = [(b.emit(Round(), position), constant(1.0))]
    elif mode in _LINEAR_MODES:
        lower = b.emit(Floor(), position)
        fraction = b.sub(position, lower)
        pixels = [(lower, b.sub(1, fraction)), (b.add(lower, 1), fraction)]
    else:
        raise Unsupported(f"mode {mode!r}")
    taps = []
    for pixel, weight in pixels:
        inside = b.minimum(b.maximum(pixel, 0), size - 1)
        is_inside = b.cast(b.less(b.emit(Abs(), b.sub(pixel, inside)), 0.5), FLOAT32)
        taps.append((b.cast(inside, INT32), b.mul(weight, is_inside)))
    return taps
