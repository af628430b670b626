"""Pools, which reduce each window to one value. The padding takes no part in that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, Array, DType, Tensor, TensorType
from edgerun.ops.base import QUANTIZED, Activation, Operator, Unsupported, operator, require, require_rank
from edgerun.ops.window import Padding, Slide


def window_sizes(slide: Slide) -> Array:
    """Return how many inputs each window along an axis covers, which is at least one."""
    starts = np.arange(slide.count) * slide.stride - slide.before
    return np.minimum(starts + slide.taps, slide.size) - np.maximum(starts, 0)


def _reduce(values: Array, slides: Sequence[Slide], combine: np.ufunc, initial: float) -> Array:
    """Reduce along one axis after another, which takes height + width passes and not their product."""
    for axis, slide in enumerate(slides, start=1):
        lines = values.swapaxes(0, axis)
        reduced = np.full_like(lines, initial, shape=(slide.count, *lines.shape[1:]))
        for _, outputs, inputs in slide.overlaps():
            combine(reduced[outputs], lines[inputs], out=reduced[outputs])
        values = reduced.swapaxes(0, axis)
    return values


def _maximum(values: Array, slides: Sequence[Slide]) -> Array:
    lowest = np.finfo(FLOAT32).min if values.dtype == FLOAT32 else np.iinfo(values.dtype).min
    return _reduce(values, slides, np.fmax, float(lowest))


def _average(values: Array, slides: Sequence[Slide]) -> Array:
    counts = np.ones((), np.int64)
    for slide in slides:
        counts = np.multiply.outer(counts, window_sizes(slide))
    counts = counts[..., None]
    if values.dtype == FLOAT32:
        return _reduce(values, slides, np.add, 0) / counts
    sums = _reduce(values.astype(np.int64), slides, np.add, 0)
    return np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)


class Pool(Operator):
    """A pool works on stored values. As in LiteRT, the output's quantisation matters only to the activation."""

    fused_activation_function = Activation.NONE

    def slides(self, x: Tensor) -> tuple[Slide, ...]:
        """Return the window's path along each axis between the batch and the channels."""
        raise NotImplementedError

    def pool(self, values: Array, slides: Sequence[Slide]) -> Array:
        raise NotImplementedError

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        require(out.quant is None or not out.quant.per_channel, "its output must not have a scale for each channel")
        counts = [slide.count for slide in self.slides(x)]
        return TensorType((x.shape[0], *counts, x.shape[-1]), x.dtype, out.quant)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        return self.fused_activation_function.clamp(self.pool(x.array, self.slides(x)), out)


@dataclass(frozen=True)
class Pool2D(Pool):
    dtypes: ClassVar[Collection[DType]] = (FLOAT32, *QUANTIZED)

    padding: Padding = Padding.SAME
    stride_w: int = 0
    stride_h: int = 0
    filter_width: int = 0
    filter_height: int = 0
    fused_activation_function: Activation = Activation.NONE

    def slides(self, x: Tensor) -> tuple[Slide, Slide]:
        require_rank(x, 4)
        return (
            Slide.of(x.shape[1], self.filter_height, self.stride_h, 1, self.padding),
            Slide.of(x.shape[2], self.filter_width, self.stride_w, 1, self.padding),
        )


@operator("AVERAGE_POOL_2D", "Pool2DOptions")
class AveragePool2D(Pool2D):
    """Integer means round half away from zero."""

    pool = staticmethod(_average)


@operator("MAX_POOL_2D", "Pool2DOptions")
class MaxPool2D(Pool2D):
    pool = staticmethod(_maximum)


@operator("L2_POOL_2D", "Pool2DOptions")
class L2Pool2D(Pool2D):
    """Take the root of the mean square of each window."""

    dtypes = (FLOAT32,)

    def pool(self, values: Array, slides: Sequence[Slide]) -> Array:
        return np.sqrt(_average(values * values, slides))


@dataclass(frozen=True)
class Pool3D(Pool):
    """The attributes are TensorFlow's: `ksize` and `strides` have an entry for each of the five axes."""

    custom = True
    dtypes = (FLOAT32, INT8, INT16)

    ksize: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    padding: str = ""
    data_format: str = "NDHWC"

    def slides(self, x: Tensor) -> tuple[Slide, ...]:
        if self.data_format != "NDHWC":
            raise Unsupported(f"data format {self.data_format!r}")
        require_rank(x, 5)
        require(self.padding in Padding.__members__, f"padding {self.padding!r} is neither SAME nor VALID")
        for name, values in (("ksize", self.ksize), ("strides", self.strides)):
            spatial = len(values) == 5 and values[0] == values[4] == 1
            require(spatial, f"{name} {list(values)} must be [1, depth, height, width, 1]")
        return tuple(Slide.of(x.shape[i], self.ksize[i], self.strides[i], 1, Padding[self.padding]) for i in (1, 2, 3))


@operator("AveragePool3D")
class AveragePool3D(Pool3D):
    pool = staticmethod(_average)


@operator("MaxPool3D")
class MaxPool3D(Pool3D):
    pool = staticmethod(_maximum)
