"""The warp's path for a map that only scales and shifts, as that of a whole frame does. It needs no gathers.

for each column of the output:
    note the sample to its left, and how far it is from that one to the next
for each row of the output that shows the picture:
    blend the two rows of each plane around it into one row of floats
    for each pixel:
        load its neighbours from that row in one piece, and blend them
"""

from collections import defaultdict

from edgerun.codegen import shifted_floats
from edgerun.codegen.values import F32, I32, I64, U8, U16, Index, Value, concat
from edgerun.integers import next_power_of_two, round_up
from edgerun.vision.pictures.pixels import Component, PixelFormat
from edgerun.vision.warp.parts import WarpCode, columns_around, rows_around

FEWEST_LANES = 8  # Arm stores this many pixels of interleaved bytes in one instruction.
_NARROWEST = 64  # Pixels. Even a row of halved chroma then holds one step of the blending loop.
_WIDEST = 4096  # Pixels. The blended rows are on the stack, and take up to 16 bytes for each.
_MOST_REDUCTION = 16  # Beyond this, blending whole rows costs more than gathering the few samples that are used.
_BLENDED_AT_ONCE = 16  # Samples.
_ROWS_AHEAD = 2  # Of the output. The picture is seldom in a cache, and the hardware does not prefetch across pages.
_SLACK = 2 * _BLENDED_AT_ONCE  # Floats past the end of a blended row, which loads may reach.


def applies(code: WarpCode) -> Value:
    """Return the scalar condition under which this path serves."""
    across, x_by_row, _, y_by_column, _, _ = (value[:1] for value in code.field("affine"))
    width = code.size().x[:1]
    is_unturned = x_by_row.equals(0) & y_by_column.equals(0)
    return is_unturned & (across > 0) & (across <= _MOST_REDUCTION) & (width >= _NARROWEST) & (width <= _WIDEST)


def generate(code: WarpCode, pixels: PixelFormat) -> None:
    function = code.function
    by_plane = defaultdict(list)
    for number, component in enumerate(pixels.components):
        by_plane[component.plane].append(number)
    rows = {plane: _BlendedRow(code, pixels, numbers) for plane, numbers in by_plane.items()}
    halvings = {component.halved_across: component for component in pixels.components}
    columns = {halved: _Columns(code, component) for halved, component in halvings.items()}

    for row in function.range(0, code.layout.height):
        y = code.position(row, 0).y
        shows_picture = code.is_inside(y[:1].repeat(code.lanes), code.size().y)[:1]
        with function.when(~shows_picture):
            for column, count in code.blocks():
                code.write(code.field("fill")[: code.layout.channels], row, column, count)
        with function.when(shows_picture):
            for blended in rows.values():
                blended.blend(y, code.position(row + _ROWS_AHEAD, 0).y)
            for column, count in code.blocks():
                samples = [rows[one.plane].sample(one, columns[one.halved_across], column) for one in pixels.components]
                inside = (next(iter(columns.values())).inside + column).load(code.lanes) < 0
                code.write(code.or_fill(inside, code.colors(samples)), row, column, count)


class _Columns:
    """For each column of the output: the picture's column to its left, and the weight of the next one."""

    def __init__(self, code: WarpCode, component: Component) -> None:
        padded_width = round_up(code.layout.width, code.lanes)
        self.lefts = code.function.allocate(I32, padded_width)
        self.weights = code.function.allocate(F32, padded_width)
        self.inside = code.function.allocate(I32, padded_width)  # -1 where the column shows the picture, and else 0.
        for column in code.function.range(0, padded_width, code.lanes):
            x = code.position(0, column).x
            left, _, weight = columns_around(x, code.size().x, component)
            (self.inside + column).store(code.is_inside(x, code.size().x).select(left.like(-1), 0))
            (self.lefts + column).store(left)
            (self.weights + column).store(weight)


class _BlendedRow:
    """One row of a plane as floats, in which the samples lie as they do in the plane."""

    def __init__(self, code: WarpCode, pixels: PixelFormat, numbers: list[int]) -> None:
        """`numbers` are those of the components in the plane."""
        self._code = code
        self._dtype = U8 if pixels.bits == 8 else U16
        self._plane = code.plane(numbers[0])
        self._components = [pixels.components[number] for number in numbers]
        # This is the chroma, if the plane has that beside luma. Its columns span whole groups of samples.
        self._coarsest = max(self._components, key=lambda component: component.step)
        self._step = self._coarsest.step // self._dtype.itemsize
        self._floats = code.function.allocate(F32, _WIDEST * self._step + _SLACK)

        width = code.size().x
        first, _, _ = columns_around(code.position(0, 0).x, width, self._coarsest)
        _, last, _ = columns_around(code.position(0, code.layout.width - 1).x, width, self._coarsest)
        _, final, _ = columns_around(width, width, self._coarsest)
        self._length = (_scalar(final) + 1) * self._step
        self._start = _scalar(first) * self._step
        self._stop = (_scalar(last) + 1) * self._step
        # At the right edge, a neighbour past the row's end has the weight 0. It must still be a number.
        (self._floats + self._length).store(code.function.constant(0, F32, _BLENDED_AT_ONCE))

    def blend(self, y: Value, later_y: Value) -> None:
        """Fill in the part of the row that the output shows, and start to fetch the rows around `later_y`."""
        function = self._code.function
        top, bottom, weight = rows_around(y, self._code.size().y, self._coarsest)
        pitch = (self._plane + 1).load()
        base = self._plane.load_pointer(U8, readonly=True)
        upper, lower = ((base + _scalar(row) * pitch).cast(self._dtype) for row in (top, bottom))
        upcoming = [
            (base + _scalar(row) * pitch).cast(self._dtype)
            for row in rows_around(later_y, self._code.size().y, self._coarsest)[:2]
        ]
        weights = weight[:1].repeat(_BLENDED_AT_ONCE)
        for position in function.range(self._start, self._stop, _BLENDED_AT_ONCE):
            start = function.index(position).minimum(self._length - _BLENDED_AT_ONCE)  # Never past the row's end.
            above, below = ((row + start).load(_BLENDED_AT_ONCE) for row in (upper, lower))
            for ahead in upcoming:
                (ahead + start).prefetch(level=2)
            (self._floats + start).store(_blended(above, below, weights))

    def sample(self, component: Component, columns: _Columns, column: Index) -> Value:
        """Interpolate a component along the row, for a vector of the output's pixels."""
        lanes = self._code.lanes
        step = component.step // self._dtype.itemsize
        offset = component.offset // self._dtype.itemsize
        size = next_power_of_two(step)
        starts = [self._floats + (columns.lefts + column + lane).load_index() * step for lane in range(lanes)]
        if step == 1:
            pairs = concat([start.load(2) for start in starts])
            left, right = pairs[0::2], pairs[1::2]
        else:
            left, right = (
                concat([(start + shift).load(size) for start in starts])[offset::size] for shift in (0, step)
            )
        return left + (right - left) * (columns.weights + column).load(lanes)


def _scalar(vector: Value) -> Value:
    return vector[:1].astype(I64)


def _blended(above: Value, below: Value, weights: Value) -> Value:
    """Interpolate between integer samples, in float."""
    if not above.function.target.converts_slowly:
        first, second = (samples.astype(I32).astype(F32) for samples in (above, below))
        return first + (second - first) * weights
    first, second = (samples.astype(I32) | shifted_floats.SHIFT_BITS for samples in (above, below))
    return shifted_floats.to_float(first) + (second.view(F32) - first.view(F32)) * weights  # The shifts cancel.
