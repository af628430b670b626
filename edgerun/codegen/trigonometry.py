"""Trigonometric functions on float32 vectors, for arguments of any size. They have no branches and call no library."""

import math

from edgerun.codegen.math import polynomial
from edgerun.codegen.values import F32, F64, I32, Value

# The first bits of 1 / (2 pi) after the binary point.
_TURNS_PER_RADIAN = 0x28BE60DB_9391054A_7F09D5F4_7D4D3770_36D8A566_4F10E410
_KNOWN_BITS = 192
_PIECE_BITS = 29  # With the 24 of a float32, a product fills the 53 of a float64 and is exact.
_EXACT_PIECES = 4  # What follows these adds under 2 ** 12 turns to any float32, so its product may be rounded.

# Taylor series of sin(r) / r and of atan(z) / z, in powers of the square. They leave errors under 3e-9 for |r| up to
# pi / 2 and |z| up to tan(pi / 8).
_SINE_SERIES = [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)]
_ARCTANGENT_SERIES = [(-1) ** n / (2 * n + 1) for n in range(9)]


def _turns_per_radian() -> list[float]:
    """Split 1 / (2 pi) into floats that add up to it, the largest first."""
    pieces = []
    rest = _TURNS_PER_RADIAN
    for count in range(1, _EXACT_PIECES + 1):
        lower_bits = rest % 2 ** (_KNOWN_BITS - count * _PIECE_BITS)
        pieces.append(rest - lower_bits)
        rest = lower_bits
    return [piece / 2**_KNOWN_BITS for piece in (*pieces, rest)]


def _fraction(turns: Value) -> Value:
    """Drop whole turns, which leaves at most half a turn either way."""
    return turns - turns.intrinsic("roundeven")


def _turns(radians: Value) -> Value:
    """Convert an angle to float64 turns. Each product loses its whole turns before they can swamp the rest."""
    wide = radians.astype(F64)
    total, *others = (_fraction(wide * piece) for piece in _turns_per_radian())
    for other in others:
        total += other
    return total


def _sine_of_turns(turns: Value) -> Value:
    signed = _fraction(turns)
    magnitude = signed.intrinsic("fabs")
    mirrored = magnitude.minimum(0.5 - magnitude)  # The sine is symmetric about a quarter turn.
    radians = (mirrored * math.tau).astype(F32)
    sine = radians * polynomial(radians * radians, _SINE_SERIES)
    return sine.minimum(1).intrinsic("copysign", signed.astype(F32))


def sin(x: Value) -> Value:
    return x.equals(0).select(x, _sine_of_turns(_turns(x)))  # A zero keeps its sign.


def cos(x: Value) -> Value:
    return _sine_of_turns(_turns(x) + 0.25)


def _arctangent(ratio: Value) -> Value:
    """Compute atan for a ratio from 0 to 1. A large one is measured from the diagonal, where the series is short."""
    is_large = ratio > math.tan(math.pi / 8)
    z = is_large.select((ratio - 1) / (ratio + 1), ratio)
    return z * polynomial(z * z, _ARCTANGENT_SERIES) + is_large.select(z.like(math.pi / 4), 0)


def atan2(y: Value, x: Value) -> Value:
    """Compute the angle of the point (x, y), with C's answers for zeros and infinities."""
    height = y.intrinsic("fabs")
    width = x.intrinsic("fabs")
    is_steep = height > width
    ratio = is_steep.select(width, height) / is_steep.select(height, width)
    if_equal = width.equals(0).select(width, 1)  # Two zeros or two infinities have no quotient.
    angle = _arctangent(height.equals(width).select(if_equal, ratio))
    angle = is_steep.select(math.pi / 2 - angle, angle)
    angle = (x.view(I32) < 0).select(math.pi - angle, angle)
    return angle.intrinsic("copysign", y)
