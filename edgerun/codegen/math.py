"""Elementary functions on float32 vectors, good to a few units in the last place and calling no library.

`logistic` takes float16 too.
"""

import math
from collections.abc import Sequence

from edgerun.codegen.values import F16, F32, I16, I32, Value

_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_ROUNDER = 1.5 * 2**_MANTISSA_BITS  # Adding this to a float leaves the nearest integer in the sum's low bits.

# The same for float16.
_HALF_MANTISSA_BITS = 10
_HALF_EXPONENT_BIAS = 15
_HALF_ROUNDER = 1.5 * 2**_HALF_MANTISSA_BITS

# log(2) in two parts. The first has so few bits that its multiples are exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH

# Of (exp(r) - 1) / r, in powers of r. They are minimax fits for |r| up to log(2) / 2, with a first term of exactly 1,
# and leave exp(r) with a relative error of 1.1e-7 and of 1.3e-4.
_EXP_SERIES = [1, 0.499992303, 0.166671154, 0.0418903314, 0.00831250073]
_HALF_EXP_SERIES = [1, 0.503944836, 0.166627965]
_ATANH_SERIES = [2 / n for n in (1, 3, 5, 7, 9)]  # Of 2 * atanh(z) / z, in powers of z * z.
_LONG_ATANH_SERIES = [2 / n for n in range(1, 15, 2)]  # The same, with a relative error of 2e-8 for z up to 1 / 3.

# Taylor series of erf(x) / x, in powers of x * x. Its relative error is under 1e-7 for |x| up to the limit.
_ERF_SERIES = [2 / math.sqrt(math.pi) / n for n in (1, -3, 10, -42)]
_ERF_SERIES_LIMIT = 0.25

# Of the fourth root of the normal distribution's upper tail, in powers of x. The root is so smooth that this minimax
# fit needs no exponential. It leaves GELU with an absolute error under 3e-7. Past the limit, the tail is under 1e-8.
_TAIL_ROOT_SERIES = [
    0.840896484,
    -0.167736529,
    -0.0501812981,
    0.00461009593,
    0.00384104107,
    -6.27335268e-05,
    -0.000298398824,
    5.69075005e-05,
    -3.30000539e-06,
]
_TAIL_LIMIT = 5.75


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate a polynomial by Horner's rule. The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _exp_parts(x: Value, sign: int = 1) -> tuple[Value, Value]:
    """Return `scale`, a power of two, and `rest` such that exp(sign * x) = scale + scale * rest.

    The exponent must lie between -88, where the scale is 0, and 89, where it is infinite. In float16, the ends are
    -10 and 10.5. The sign goes into the constants, where it costs nothing.
    """
    is_half = x.dtype == F16
    rounder = _HALF_ROUNDER + _HALF_EXPONENT_BIAS if is_half else _ROUNDER + _EXPONENT_BIAS
    # Write the exponent as power * log(2) + sign * remainder. The low bits of `biased` are then 2 ** power's exponent.
    biased = x * (sign * math.log2(math.e)) + rounder
    power = biased - rounder
    if is_half:
        remainder = x - power * (sign * math.log(2))
        scale = (biased.view(I16) << _HALF_MANTISSA_BITS).view(F16)
    else:
        remainder = x - power * (sign * _LN2_HIGH) - power * (sign * _LN2_LOW)
        scale = (biased.view(I32) << _MANTISSA_BITS).view(F32)
    series = [term * sign**degree for degree, term in enumerate(_HALF_EXP_SERIES if is_half else _EXP_SERIES, 1)]
    return scale, remainder * polynomial(remainder, series)


def exp(x: Value) -> Value:
    scale, rest = _exp_parts(x.maximum(-88).minimum(89))
    return scale * (rest + 1)


def expm1(x: Value) -> Value:
    scale, rest = _exp_parts(x.maximum(-88).minimum(88))
    return scale * rest + (scale - 1)


def logistic(x: Value) -> Value:
    if x.dtype == F16:
        scale, rest = _exp_parts(x.maximum(-10.5).minimum(10), sign=-1)
        return 1 / (scale * rest + (scale + 1))
    # At the low end the scale is infinite and the result exactly 0, so that x * logistic(x) vanishes too.
    scale, rest = _exp_parts(x.maximum(-89).minimum(88), sign=-1)
    return 1 / (scale * (rest + 1) + 1)


def softplus(x: Value) -> Value:
    """Compute log(1 + exp(x)) as max(x, 0) + log(1 + tail), without adding 1 to a tail that may be tiny."""
    tail = exp(-x.intrinsic("fabs"))
    # log(1 + tail) = 2 * atanh(z). The quotient is twice z, so that it is flushed to zero no sooner than the tail.
    doubled = tail / (tail * 0.5 + 1)
    series = [term / 2 / 4**degree for degree, term in enumerate(_LONG_ATANH_SERIES)]
    return doubled * polynomial(doubled * doubled, series) + x.maximum(0)


def tanh(x: Value) -> Value:
    growth = expm1((x + x).minimum(40))  # The result is 1 long before this limit, which keeps the quotient finite.
    return growth / (growth + 2)


def log(x: Value) -> Value:
    # Write x as mantissa * 2 ** exponent, with the mantissa within a factor of sqrt(2) of 1.
    exponent = (x.view(I32) - x.like(math.sqrt(0.5)).view(I32)) >> _MANTISSA_BITS
    mantissa = (x.view(I32) - (exponent << _MANTISSA_BITS)).view(F32)
    z = (mantissa - 1) / (mantissa + 1)  # So that log(mantissa) = 2 * atanh(z).
    ordinary = exponent.astype(F32) * math.log(2) + z * polynomial(z * z, _ATANH_SERIES)

    # Zero gives minus infinity, and a negative number NaN. Infinity and NaN give themselves.
    is_zero = x.equals(0)
    if_not_zero = (x < 0).select(x.like(math.nan), x)
    special = is_zero.select(x.like(-math.inf), if_not_zero)
    return ((x > 0) & (x < math.inf)).select(ordinary, special)


def _erfc_of_magnitude(x: Value) -> Value:
    """Approximate 1 - erf(|x|) by formula 7.1.26 of Abramowitz and Stegun, whose absolute error is under 1.5e-7."""
    t = 1 / (x.intrinsic("fabs") * 0.3275911 + 1)
    series = t * polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    return series * exp(-(x * x))


def erf(x: Value) -> Value:
    near_zero = x * polynomial(x * x, _ERF_SERIES)
    elsewhere = (1 - _erfc_of_magnitude(x)).intrinsic("copysign", x)
    return (x.intrinsic("fabs") < _ERF_SERIES_LIMIT).select(near_zero, elsewhere)


def gelu(x: Value) -> Value:
    """Compute x times the normal distribution's function, as max(x, 0) - |x| * tail(|x|)."""
    magnitude = x.intrinsic("fabs").minimum(_TAIL_LIMIT)
    fourth_root = polynomial(magnitude, _TAIL_ROOT_SERIES)
    square_root = fourth_root * fourth_root
    return x.maximum(0) - magnitude * (square_root * square_root)
