"""The few sizes at which a task runs a model that leaves its picture's width or height open."""

from collections.abc import Sequence

from edgerun.errors import ConfigError
from edgerun.graph import Shape
from edgerun.integers import round_up
from edgerun.network.interface import OPEN

_USUAL_SIDE = 640  # Pixels.
_PROPORTIONS = (9 / 16, 3 / 4, 1)  # Of the short side to the long one. A picture gets the first that holds it.
_LINE_LENGTHS = (160, 320, 480, 640, 960, 1280, 1920, 3200)  # Pixels, where only one side is open.
_USUAL_LINE_LENGTH = 320
_LEAST_SCALE = 0.9  # A picture is shrunk so far to spare the next size, which may be twice the work.
_STRIDE = 32  # Pixels. Most networks need sides that are multiples of this.


class Sizes:
    """Chooses the inputs' shapes for a picture. The picture is padded to that size, or stretched a little."""

    def __init__(self, open_shapes: Sequence[Shape]) -> None:
        self._shapes = [tuple(1 if (axis, n) == (0, OPEN) else n for axis, n in enumerate(one)) for one in open_shapes]
        pictures = [i for i, shape in enumerate(self._shapes) if OPEN in shape]
        shape = self._shapes[pictures[0]]
        self._picture = pictures[0]
        self._row_axis = 2 if shape[1] in (1, 3) else 1
        if len(pictures) > 1 or len(shape) != 4 or shape[3 if self._row_axis == 1 else 1] not in (1, 3):
            raise ConfigError(f"the model's input is {list(shape)}, where -1 is open; give its shape with input_shapes")
        self._height, self._width = shape[self._row_axis : self._row_axis + 2]

    def usual(self) -> tuple[Shape, ...]:
        """Return the shapes that the model is loaded with at first."""
        length = _USUAL_SIDE if self._height == self._width else _USUAL_LINE_LENGTH
        return self._with_sides(*(length if side == OPEN else side for side in (self._width, self._height)))

    def fitting(self, width: float, height: float, long_sides: Sequence[int]) -> tuple[Shape, ...]:
        """Return the shapes for a picture, or a part of one, of this size.

        It gets the first of the `long_sides` that holds it, perhaps once it is shrunk a little, or else the last.
        """
        width, height = max(width, 1), max(height, 1)
        if self._height != OPEN:
            return self._with_sides(_first_holding(_LINE_LENGTHS, self._height * width / height), self._height)
        if self._width != OPEN:
            return self._with_sides(self._width, _first_holding(_LINE_LENGTHS, self._width * height / width))
        long = _first_holding(long_sides, _LEAST_SCALE * max(width, height))
        shorts = [round_up(round(long * proportion), _STRIDE) for proportion in _PROPORTIONS]
        short = _first_holding(shorts, long * min(width, height) / max(width, height))
        return self._with_sides(long, short) if width >= height else self._with_sides(short, long)

    def _with_sides(self, width: int, height: int) -> tuple[Shape, ...]:
        shapes = list(self._shapes)
        shape = shapes[self._picture]
        shapes[self._picture] = (*shape[: self._row_axis], height, width, *shape[self._row_axis + 2 :])
        return tuple(shapes)


def _first_holding(lengths: Sequence[int], needed: float) -> int:
    return next((length for length in lengths if length >= needed), lengths[-1])
