"""The geometry of a sliding window, shared by convolutions and pools."""

from dataclasses import dataclass
from enum import IntEnum

from edgerun.ops.base import require

MAX_REACH = 1 << 15  # LiteRT keeps strides, dilations and padding in 16 bits.


class Padding(IntEnum):
    SAME = 0
    VALID = 1


@dataclass(frozen=True, slots=True)
class Slide:
    """A window's path along one axis. Output i reads the inputs `position(i, tap)` that lie in range(size)."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    count: int  # Of outputs.

    @classmethod
    def of(cls, size: int, taps: int, stride: int, dilation: int, padding: Padding) -> "Slide":
        for what, value in (("window size", taps), ("stride", stride), ("dilation", dilation)):
            require(0 < value < MAX_REACH, f"{what} {value} is not between 1 and {MAX_REACH - 1}")
        span = (taps - 1) * dilation + 1
        count = -(-size // stride) if padding is Padding.SAME else (size - span) // stride + 1
        require(count > 0, f"a window of {span} does not fit an input of {size}")
        before = max((count - 1) * stride + span - size, 0) // 2
        require(before < MAX_REACH, f"a window of {span} needs too much padding")
        return cls(size, taps, stride, dilation, before, count)

    @property
    def after(self) -> int:
        """How far the last window reaches past the input."""
        return max(self.position(self.count - 1, self.taps - 1) + 1 - self.size, 0)

    @property
    def padded(self) -> bool:
        return self.before > 0 or self.after > 0

    def position(self, output: int, tap: int) -> int:
        return output * self.stride + tap * self.dilation - self.before
