"""Convolutions, computed a filter tap at a time."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT64, Array, DType, Shape, Tensor, TensorType
from edgerun.ops.base import Activation, operator, require, require_rank
from edgerun.ops.fixed_point import rescale
from edgerun.ops.hybrid import Dynamic
from edgerun.ops.weighted import Rescaler, Weighted, rescale_wide, weight_scales
from edgerun.ops.window import Padding, Slide, window_taps


def mix_channels(pixels: Array, matrices: Array) -> Array:
    """Multiply each group of channels (the last axis) by its own matrix from [groups, inputs, outputs]."""
    groups, inputs, outputs = matrices.shape
    leading = pixels.shape[:-1]
    by_group = pixels.reshape(math.prod(leading), groups, inputs).swapaxes(0, 1)
    products = by_group @ matrices
    return products.swapaxes(0, 1).reshape(*leading, groups * outputs)


@dataclass(frozen=True)
class Convolution(Weighted):
    """Slide weights of [_, height, width, _] over images of [batch, height, width, channels]."""

    spatial_axes: ClassVar[int] = 2

    padding: Padding = Padding.SAME
    stride_w: int = 0
    stride_h: int = 0
    fused_activation_function: Activation = Activation.NONE
    dilation_w_factor: int = 1
    dilation_h_factor: int = 1

    def slides(self, x: Tensor, weights: Tensor) -> tuple[Slide, ...]:
        """Return the window's path down the rows and along the columns."""
        return (
            Slide.of(x.shape[1], weights.shape[1], self.stride_h, self.dilation_h_factor, self.padding),
            Slide.of(x.shape[2], weights.shape[2], self.stride_w, self.dilation_w_factor, self.padding),
        )

    def check_channels(self, x: Tensor, weights: Tensor) -> None:
        raise NotImplementedError

    def apply_tap(self, pixels: Array, factors: Array, tap: tuple[int, ...]) -> Array:
        """Return what one position of the filter adds to the outputs, given the pixels under it."""
        raise NotImplementedError

    def output_shape(self, x: Tensor, weights: Tensor) -> Shape:
        require_rank(x, self.spatial_axes + 2)
        require_rank(weights, self.spatial_axes + 2)
        require(x.shape[-1] and weights.type.size, "neither the input's channels nor the weights may be empty")
        self.check_channels(x, weights)
        counts = (slide.count for slide in self.slides(x, weights))
        return (x.shape[0], *counts, weights.shape[self.channel_axis(weights)])

    def accumulate(self, out: TensorType, x: Tensor, weights: Tensor, values: Array, factors: Array) -> Array:
        sums = np.zeros(out.shape, values.dtype)
        for tap, outputs, inputs in window_taps(self.slides(x, weights)):
            sums[outputs] += self.apply_tap(values[inputs], factors, tap)
        return sums


@operator("CONV_2D", "Conv2DOptions")
class Conv2D(Convolution):
    """Weights are [output channels, height, width, input channels of one group]."""

    quantized_bias_type: DType = FLOAT32  # The schema's default, which means that the file does not say.

    def groups(self, x: Tensor, weights: Tensor) -> int:
        return x.shape[3] // weights.shape[3]

    def check_channels(self, x: Tensor, weights: Tensor) -> None:
        fits = x.shape[3] % weights.shape[3] == 0 and weights.shape[0] % self.groups(x, weights) == 0
        require(fits, f"weights {weights} do not fit an input of {x.shape[3]} channels")

    def apply_tap(self, pixels: Array, factors: Array, tap: tuple[int, ...]) -> Array:
        row, column = tap
        depth = factors.shape[3]
        groups = pixels.shape[3] // depth
        by_group = factors[:, row, column].reshape(groups, -1, depth)
        return mix_channels(pixels, by_group.swapaxes(1, 2))

    def dynamic(self, x: Tensor, weights: Tensor) -> Dynamic:
        # LiteRT's symmetric kernel knows neither groups nor channels with different scales.
        plain = self.groups(x, weights) == 1 and np.ptp(weight_scales(weights)) == 0
        return Dynamic.SYMMETRIC if plain else Dynamic.ASYMMETRIC

    def rescaler(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Rescaler:
        wide = x.dtype == INT16 and (bias is None or bias.dtype == INT64)
        return rescale_wide if wide else rescale


class MaskedConv2D(Conv2D):
    """A convolution whose result is read only at the pixels where a Boolean mask is set. No file can name it.

    The mask is a fourth input of [1, height, width, 1]. A backend may leave any values at the other pixels.
    """

    def reference(
        self, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None, mask: Tensor | None = None
    ) -> Array:
        return super().reference(out, x, weights, bias)


@operator("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions")
class DepthwiseConv2D(Convolution):
    """Weights are [1, height, width, output channels]; output channel c reads input channel c // multiplier."""

    depth_multiplier: int = 0  # Some files get it wrong, so kernels go by `multiplier`.

    def multiplier(self, x: Tensor, weights: Tensor) -> int:
        return weights.shape[3] // x.shape[3]

    def channel_axis(self, weights: Tensor) -> int:
        return 3

    def check_channels(self, x: Tensor, weights: Tensor) -> None:
        fits = weights.shape[0] == 1 and weights.shape[3] % x.shape[3] == 0
        require(fits, f"weights {weights} do not fit an input of {x.shape[3]} channels")

    def apply_tap(self, pixels: Array, factors: Array, tap: tuple[int, ...]) -> Array:
        multiplier = factors.shape[3] // pixels.shape[3]
        if multiplier != 1:
            pixels = pixels.repeat(multiplier, axis=3)
        return pixels * factors[0, *tap]


@operator("CONV_3D", "Conv3DOptions")
class Conv3D(Convolution):
    """Inputs are [batch, depth, height, width, channels], and weights [depth, height, width, inputs, outputs]."""

    dtypes = (FLOAT32,)
    weight_dtypes = {FLOAT32: (FLOAT32,)}
    spatial_axes = 3

    stride_d: int = 0
    dilation_d_factor: int = 1

    def slides(self, x: Tensor, weights: Tensor) -> tuple[Slide, ...]:
        """Return the window's path in depth, down the rows and along the columns."""
        return (
            Slide.of(x.shape[1], weights.shape[0], self.stride_d, self.dilation_d_factor, self.padding),
            Slide.of(x.shape[2], weights.shape[1], self.stride_h, self.dilation_h_factor, self.padding),
            Slide.of(x.shape[3], weights.shape[2], self.stride_w, self.dilation_w_factor, self.padding),
        )

    def channel_axis(self, weights: Tensor) -> int:
        return 4

    def check_channels(self, x: Tensor, weights: Tensor) -> None:
        require(weights.shape[3] == x.shape[4], f"weights {weights} do not fit an input of {x.shape[4]} channels")

    def apply_tap(self, pixels: Array, factors: Array, tap: tuple[int, ...]) -> Array:
        return mix_channels(pixels, factors[None, *tap])
