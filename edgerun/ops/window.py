"""The geometry of a sliding window, shared by convolutions and pools."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from edgerun.integers import ceil_div
from edgerun.ops.base import require

MAX_REACH = 1 << 15  # LiteRT keeps strides, dilations and padding in 16 bits.


class Padding(IntEnum):
    SAME = 0
    VALID = 1


@dataclass(frozen=True, slots=True)
class Slide:
    """A window's path along one axis. Output i reads the inputs `position(i, tap)` that lie in range(size)."""

    size: int  # The length of the input.
    taps: int  # The length of the window, without the gaps of its dilation.
    stride: int
    dilation: int
    before: int  # The padding before the input.
    count: int  # The length of the output.

    @classmethod
    def of(cls, size: int, taps: int, stride: int, dilation: int, padding: Padding) -> "Slide":
        for what, value in (("window size", taps), ("stride", stride), ("dilation", dilation)):
            require(0 < value < MAX_REACH, f"{what} {value} is not between 1 and {MAX_REACH - 1}")
        span = (taps - 1) * dilation + 1
        count = ceil_div(size, stride) if padding is Padding.SAME else (size - span) // stride + 1
        require(count > 0, f"a window of {span} does not fit an input of {size}")
        before = max((count - 1) * stride + span - size, 0) // 2
        require(before < MAX_REACH, f"a window of {span} needs too much padding")
        return cls(size, taps, stride, dilation, before, count)

    @property
    def after(self) -> int:
        """The padding after the input, which is how far the last window reaches past it."""
        return max(self.position(self.count - 1, self.taps - 1) + 1 - self.size, 0)

    @property
    def padded(self) -> bool:
        return self.before > 0 or self.after > 0

    def position(self, output: int, tap: int) -> int:
        return output * self.stride + tap * self.dilation - self.before

    def overlaps(self) -> Iterator[tuple[int, slice, slice]]:
        """Yield each tap that ever lands on the input, the outputs for which it does, and the inputs it reads."""
        for tap in range(self.taps):
            start = self.position(0, tap)
            first = max(ceil_div(-start, self.stride), 0)
            end = min(ceil_div(self.size - start, self.stride), self.count)
            if first < end:
                inputs = slice(self.position(first, tap), self.position(end - 1, tap) + 1, self.stride)
                yield tap, slice(first, end), inputs


def window_taps(slides: Sequence[Slide]) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...], tuple[slice, ...]]]:
    """Yield `Slide.overlaps` over several axes, with a first slice for the batch, so that kernels need not pad."""
    for along_axes in itertools.product(*(slide.overlaps() for slide in slides)):
        tap, outputs, inputs = zip(*along_axes, strict=True)
        yield tap, (slice(None), *outputs), (slice(None), *inputs)
