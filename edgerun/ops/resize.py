"""Resizing images. The stored values are resampled as they are, whatever the output's quantisation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, UINT8, Array, DType, Tensor, TensorType
from edgerun.ops.base import QUANTIZED, Operator, constant_ints, operator, require, require_rank
from edgerun.ops.fixed_point import round_half_away

FIXED_ONE = 1 << 10  # The unit of positions in the signed integer kernels.
MAX_SIDE = 1 << 20  # In pixels; past it, float32 positions have almost no fraction left.
_BAND_SIZE = 1 << 16  # The number of output elements that the bilinear kernel computes at a time.


@dataclass(frozen=True)
class Resize(Operator):
    dtypes = (FLOAT32, *QUANTIZED)

    align_corners: bool = False
    half_pixel_centers: bool = False

    def ratio(self, size: int, count: int) -> tuple[int, int]:
        """Return the input pixels for each output pixel, as a fraction, when `size` pixels become `count`."""
        return (size - 1, count - 1) if self.align_corners and count > 1 else (size, count)

    def centers(self, size: int, count: int) -> Array:
        """Return where each output pixel lies in the input, with float32's rounding."""
        inputs, outputs = self.ratio(size, count)
        offset = 0.5 if self.half_pixel_centers else 0
        return (np.arange(count).astype(np.float32) + offset) * (np.float32(inputs) / np.float32(outputs))

    def infer(self, out: TensorType, x: Tensor, size: Tensor) -> TensorType:
        require_rank(x, 4)
        require(size.type.size == 2, f"tensor {size} must hold a height and a width")
        height, width = constant_ints(size)
        sides = height, width, *x.shape[1:3]
        require(all(0 < side <= MAX_SIDE for side in sides), f"cannot resize {x} to {height} by {width}")
        return TensorType((x.shape[0], height, width, x.shape[3]), x.dtype, out.quant)


@operator("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighborOptions")
class ResizeNearestNeighbor(Resize):
    def sources(self, size: int, count: int) -> Array:
        """Return the input that each of `count` outputs copies, along an axis of `size` inputs."""
        centers = self.centers(size, count)
        nearest = round_half_away(centers) if self.align_corners else np.floor(centers)
        return np.minimum(nearest.astype(np.int64), size - 1)

    def reference(self, out: TensorType, x: Tensor, size: Tensor) -> Array:
        rows = self.sources(x.shape[1], out.shape[1])
        columns = self.sources(x.shape[2], out.shape[2])
        return x.array[:, rows[:, None], columns]


class Blend(NamedTuple):
    """Output i is input[lower[i]] * (1 - fraction[i]) + input[upper[i]] * fraction[i].

    At the edges the two indices are equal, and the fraction may lie outside 0 to 1.
    """

    lower: Array
    upper: Array
    fraction: Array  # float32


@operator("RESIZE_BILINEAR", "ResizeBilinearOptions")
class ResizeBilinear(Resize):
    def sources(self, size: int, count: int, dtype: DType) -> Blend:
        """Return the inputs that each of `count` outputs mixes, along an axis of `size` inputs."""
        if dtype in (INT8, INT16):
            # The step is rounded to 1/1024, so these positions drift from the true ones along the axis.
            inputs, outputs = self.ratio(size, count)
            step = (FIXED_ONE * inputs + outputs // 2) // outputs
            start = step // 2 - FIXED_ONE // 2 if self.half_pixel_centers else 0
            positions = (start + step * np.arange(count)) / FIXED_ONE
        else:
            positions = self.centers(size, count) - (0.5 if self.half_pixel_centers else 0)
        lower = np.clip(np.floor(positions).astype(np.int64), 0, size - 1)
        upper = np.clip(np.ceil(positions).astype(np.int64), 0, size - 1)
        return Blend(lower, upper, (positions - lower).astype(np.float32))

    def infer(self, out: TensorType, x: Tensor, size: Tensor) -> TensorType:
        both = self.align_corners and self.half_pixel_centers
        require(not both, "align_corners and half_pixel_centers exclude each other")
        return super().infer(out, x, size)

    def reference(self, out: TensorType, x: Tensor, size: Tensor) -> Array:
        rows = self.sources(x.shape[1], out.shape[1], x.dtype)
        columns = self.sources(x.shape[2], out.shape[2], x.dtype)
        result = np.empty(out.shape, out.dtype)
        # A band at a time, since the sums take up to eight times the room of the output.
        height = max(_BAND_SIZE * out.shape[1] // max(out.size, 1), 1)
        for top in range(0, out.shape[1], height):
            band = slice(top, top + height)
            result[:, band] = _blend(x.array, Blend(*(values[band] for values in rows)), columns)
        return result


def _blend(images: Array, rows: Blend, columns: Blend) -> Array:
    fixed = images.dtype in (INT8, INT16)
    precision = np.float64 if fixed else np.float32  # float64 holds the fixed-point products exactly.
    down = rows.fraction.astype(precision)[:, None, None]
    across = columns.fraction.astype(precision)[:, None]
    corners = [
        images[:, row[:, None], column] * row_weight * column_weight
        for column, column_weight in ((columns.lower, 1 - across), (columns.upper, across))
        for row, row_weight in ((rows.lower, 1 - down), (rows.upper, down))
    ]
    total = sum(corners[1:], start=corners[0])
    if images.dtype == UINT8:
        return np.floor(total + 0.5)
    return round_half_away(total) if fixed else total
