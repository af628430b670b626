"""Transposed convolutions: each input pixel adds a scaled copy of the filter to the output."""

from enum import IntEnum

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, Array, DType, Shape, Tensor, TensorType
from edgerun.ops.base import Activation, constant_ints, operator, require, require_rank
from edgerun.ops.convolution import mix_channels
from edgerun.ops.fixed_point import rescale
from edgerun.ops.weighted import Rescaler, Weighted, rescale_wide
from edgerun.ops.window import Padding, Slide, window_taps


class Transposed(Weighted):
    """Weights are [output channels, height, width, input channels]."""

    stride_w = 0
    stride_h = 0
    takes_groups = False  # Whether the weights may have the input channels of one group alone.

    @property
    def forward_padding(self) -> Padding:
        raise NotImplementedError

    def slides(self, out: TensorType, weights: Tensor) -> tuple[Slide, Slide]:
        """Return the rows and columns of the convolution that goes from the output back to the input.

        Input i adds to the output at `position(i, tap)`.
        """
        return (
            Slide.of(out.shape[1], weights.shape[1], self.stride_h, 1, self.forward_padding),
            Slide.of(out.shape[2], weights.shape[2], self.stride_w, 1, self.forward_padding),
        )

    def check_inputs(self, x: Tensor, weights: Tensor) -> None:
        require_rank(x, 4)
        require_rank(weights, 4)
        require(weights.type.size, f"weights {weights} are empty")
        groups, rest = divmod(x.shape[3], weights.shape[3])
        fits = not rest and (groups == 1 or (self.takes_groups and groups and weights.shape[0] % groups == 0))
        require(fits, f"weights {weights} do not fit an input of {x.shape[3]} channels")

    def check(self, out: TensorType, shape: Shape, x: Tensor, weights: Tensor, bias: Tensor | None) -> TensorType:
        rows, columns = self.slides(out.with_shape(shape), weights)
        fits = x.shape[:3] == (shape[0], rows.count, columns.count) and shape[3] == weights.shape[0]
        require(fits, f"input {x} and weights {weights} cannot give the shape {list(shape)}")
        return super().check(out, shape, x, weights, bias)

    def accumulate(self, out: TensorType, x: Tensor, weights: Tensor, values: Array, factors: Array) -> Array:
        sums = np.zeros(out.shape, values.dtype)
        for (row, column), inputs, outputs in window_taps(self.slides(out, weights)):
            by_group = factors[:, row, column].reshape(x.shape[3] // weights.shape[3], -1, weights.shape[3])
            sums[outputs] += mix_channels(values[inputs], by_group.swapaxes(1, 2))
        return sums


@operator("TRANSPOSE_CONV", "TransposeConvOptions")
class TransposeConv(Transposed):
    """Its inputs are the output's shape, the weights, the data and the bias."""

    data_input = 2

    padding: Padding = Padding.SAME
    stride_w: int = 0
    stride_h: int = 0
    fused_activation_function: Activation = Activation.NONE
    quantized_bias_type: DType = FLOAT32  # The schema's default, which means that the file does not say.

    @property
    def forward_padding(self) -> Padding:
        return self.padding

    def rescaler(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Rescaler:
        bias_dtype = self.quantized_bias_type if bias is None else bias.dtype
        return rescale_wide if x.dtype == INT16 and bias_dtype != INT32 else rescale

    def infer(  # type: ignore[override]
        self, out: TensorType, output_shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None
    ) -> TensorType:
        self.check_inputs(x, weights)
        require(output_shape.shape == (4,), f"tensor {output_shape} must hold the output's 4 dimensions")
        return self.check(out, constant_ints(output_shape), x, weights, bias)

    def reference(  # type: ignore[override]
        self, out: TensorType, output_shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None
    ) -> Array:
        return super().reference(out, x, weights, bias)


class RuntimePadding(IntEnum):
    """LiteRT's C structs number the kinds of padding differently from the schema."""

    SAME = 1
    VALID = 2


@operator("Convolution2DTransposeBias")
class Convolution2DTransposeBias(Transposed):
    """MediaPipe's transposed convolution, from before the built-in one took a bias."""

    custom = True
    packed = "<iii"
    dtypes = (FLOAT32,)
    weight_dtypes = {FLOAT32: (FLOAT32,)}

    padding: RuntimePadding = RuntimePadding.SAME
    stride_w: int = 0
    stride_h: int = 0

    @property
    def forward_padding(self) -> Padding:
        return Padding[self.padding.name]

    def output_shape(self, x: Tensor, weights: Tensor) -> Shape:
        self.check_inputs(x, weights)
        height = self._output_length(x.shape[1], weights.shape[1], self.stride_h)
        width = self._output_length(x.shape[2], weights.shape[2], self.stride_w)
        return (x.shape[0], height, width, weights.shape[0])

    def _output_length(self, size: int, taps: int, stride: int) -> int:
        return size * stride if self.padding is RuntimePadding.SAME else (size - 1) * stride + taps
