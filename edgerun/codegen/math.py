"""Elementary functions on float32 vectors, good to a few units in the last place and calling no library."""

import math
from collections.abc import Sequence

from edgerun.codegen.values import F32, I32, Value

_LN2_HIGH = 355 / 512  # Few enough bits that its multiples are exact.
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # Adding it leaves the nearest integer in the low bits.


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _exp_parts(x: Value) -> tuple[Value, Value]:
    """(s, t) with exp(x) = s + s * t, for x from -88 (where s is 0) to 89 (where it is infinite)."""
    shifted = x * math.log2(math.e) + (_ROUNDER + 127)
    n = shifted - (_ROUNDER + 127)
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    return (shifted.view(I32) << 23).view(F32), r * _polynomial(r, [1 / math.factorial(k) for k in range(1, 7)])


def exp(x: Value) -> Value:
    scale, rest = _exp_parts(x.maximum(-88).minimum(89))
    return scale * (rest + 1)


def expm1(x: Value) -> Value:
    scale, rest = _exp_parts(x.maximum(-88).minimum(88))
    return scale * rest + (scale - 1)


def logistic(x: Value) -> Value:
    scale, rest = _exp_parts((-x).maximum(-88).minimum(88))
    return 1 / (scale * rest + (scale + 1))


def tanh(x: Value) -> Value:
    grown = expm1((x + x).minimum(40))
    return grown / (grown + 2)


def log(x: Value) -> Value:
    # x = m * 2 ** e with m within a factor of sqrt(2) of 1; then log(m) = 2 * atanh((m - 1) / (m + 1)).
    exponent = (x.view(I32) - x.like(math.sqrt(0.5)).view(I32)) >> 23
    m = (x.view(I32) - (exponent << 23)).view(F32)
    z = (m - 1) / (m + 1)
    finite = exponent.astype(F32) * math.log(2) + z * _polynomial(z * z, [2 / k for k in (1, 3, 5, 7, 9)])
    special = x.equals(0).select(x.like(-math.inf), (x < 0).select(x.like(math.nan), x))
    return ((x > 0) & (x < math.inf)).select(finite, special)


def erf(x: Value) -> Value:
    """Formula 7.1.26 of Abramowitz and Stegun, whose absolute error is under 1.5e-7."""
    t = 1 / (x.intrinsic("fabs") * 0.3275911 + 1)
    series = t * _polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    return (1 - series * exp(-(x * x))).intrinsic("copysign", x)
