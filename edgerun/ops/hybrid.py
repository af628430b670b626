"""Dynamic-range quantisation: a float input is rounded to int8 at run time, to meet int8 weights."""

from enum import Enum

import numpy as np

from edgerun.graph import Array
from edgerun.ops.fixed_point import round_half_away


class Dynamic(Enum):
    """The way in which the scale of a group of inputs (an image, or a row of a matrix) follows from its values."""

    SYMMETRIC = "symmetric"  # The largest magnitude becomes 127.
    ASYMMETRIC = "asymmetric"  # The range, widened to include zero, becomes -128 to 127.

    def quantize(self, x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
        """Return the int8 values less their zero point, and a scale for each group, which spans `axes`."""
        low = x.min(axes, keepdims=True, initial=0)
        high = x.max(axes, keepdims=True, initial=0)
        if self is Dynamic.SYMMETRIC:
            return _symmetric(x, np.maximum(-low, high))
        return _asymmetric(x, low, high)


def _symmetric(x: Array, magnitude: Array) -> tuple[Array, Array]:
    magnitude = np.where(magnitude == 0, 127, magnitude)
    return np.clip(round_half_away(x * (127 / magnitude)), -127, 127), magnitude / 127


def _asymmetric(x: Array, low: Array, high: Array) -> tuple[Array, Array]:
    # The roundings are those of LiteRT's vector kernel, which x86 and Arm both use. It finds the span in single
    # precision, chooses the parameters in double, and adds the zero point to steps that are whole already.
    span = (high - low).astype(np.float64)
    scale = np.where(span == 0, 1, span / 255)
    from_low_is_closer = 128 - low / scale < 127 + high / scale
    zero_point = round_half_away(np.where(from_low_is_closer, -128 - low / scale, 127 - high / scale))
    zero_point = np.clip(zero_point, -128, 127).astype(np.float32)
    scale = scale.astype(np.float32)
    stored = np.clip(round_half_away(x * (1 / scale)) + zero_point, -128, 127)
    return stored - zero_point, scale
