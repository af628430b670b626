"""Dynamic-range quantisation: a float input is rounded to int8 at run time, to meet int8 weights."""

from enum import Enum

import numpy as np

from edgerun.graph import Array
from edgerun.ops.fixed_point import round_half_away


class Dynamic(Enum):
    """How the scale of a group of inputs (an image, or a row of a matrix) follows from its values."""

    SYMMETRIC = "symmetric"  # The largest magnitude becomes 127.
    ASYMMETRIC = "asymmetric"  # The range, widened to include zero, becomes -128 to 127.

    def quantize(self, x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
        """The int8 values less their zero point, and the scales. Each group spans `axes`, which the scales keep."""
        low, high = x.min(axes, keepdims=True, initial=0), x.max(axes, keepdims=True, initial=0)
        return _symmetric(x, np.maximum(-low, high)) if self is Dynamic.SYMMETRIC else _asymmetric(x, low, high)


def _symmetric(x: Array, reach: Array) -> tuple[Array, Array]:
    reach = np.where(reach == 0, 127, reach)
    return np.clip(round_half_away(x * (127 / reach)), -127, 127), reach / 127


def _asymmetric(x: Array, low: Array, high: Array) -> tuple[Array, Array]:
    # The parameters are chosen in double precision and applied in single.
    low, high = low.astype(np.float64), high.astype(np.float64)
    scale = np.where(low == high, 1, (high - low) / 255)
    from_low_is_closer = 128 - low / scale < 127 + high / scale
    zero_point = round_half_away(np.where(from_low_is_closer, -128 - low / scale, 127 - high / scale))
    scale, zero_point = scale.astype(np.float32), np.clip(zero_point, -128, 127).astype(np.float32)
    return np.clip(round_half_away(zero_point + x * (1 / scale)), -128, 127) - zero_point, scale
