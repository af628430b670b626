"""Matrix products."""

import math
from dataclasses import replace

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, INT32, UINT8, Array, Blocks, DType, Shape, Tensor, TensorType
from edgerun.ops.base import (
    BAND_SIZE,
    Activation,
    Unsupported,
    broadcast,
    operator,
    require,
    require_per_tensor,
    require_rank,
)
from edgerun.ops.fixed_point import round_half_away
from edgerun.ops.hybrid import Dynamic
from edgerun.ops.weighted import Rescaler, Weighted, is_hybrid, rescale_wide


class MatrixProduct(Weighted):
    """In hybrid form, each row of the left-hand matrix has its own scale."""

    weight_dtypes = {**Weighted.weight_dtypes, INT16: (INT8, INT16)}
    offset_weights = (UINT8, INT8)
    asymmetric_quantize_inputs = False

    def dynamic(self, x: Tensor, weights: Tensor) -> Dynamic:
        return Dynamic.ASYMMETRIC if self.asymmetric_quantize_inputs else Dynamic.SYMMETRIC

    def dynamic_axes(self, x: Tensor) -> tuple[int, ...]:
        return (x.rank - 1,)


@operator("FULLY_CONNECTED", "FullyConnectedOptions")
class FullyConnected(MatrixProduct):
    """Weights are [units, depth]. The input is read as rows of that depth, whatever its shape."""

    block_input = 1

    fused_activation_function: Activation = Activation.NONE
    weights_format: int = 0
    keep_num_dims: bool = False
    asymmetric_quantize_inputs: bool = False
    quantized_bias_type: DType = FLOAT32  # The schema's default, which means that the file does not say.

    def rows(self, x: Tensor, weights: Tensor) -> int:
        depth = weights.shape[1]
        return x.type.size // depth if depth else math.prod(x.shape[:-1])

    def output_shape(self, x: Tensor, weights: Tensor) -> Shape:
        if self.weights_format:
            raise Unsupported("shuffled weights")
        require_rank(weights, 2)
        units, depth = weights.shape
        rows = self.rows(x, weights)
        fits = x.shape[-1:] == (depth,) if self.keep_num_dims else rows * depth == x.type.size
        require(fits, f"input {x} does not consist of rows of {depth} values")
        return (*x.shape[:-1], units) if self.keep_num_dims else (rows, units)

    def _check_weight_quant(self, x: Tensor, weights: Tensor) -> None:
        if weights.blocks is None:
            super()._check_weight_quant(x, weights)
        elif x.dtype != FLOAT32:
            raise Unsupported(f"{x.dtype} input with block-quantised weights")

    def output_dtype(self, out: TensorType, x: Tensor) -> DType:
        return INT16 if (x.dtype, out.dtype) == (UINT8, INT16) else x.dtype

    def rescaler(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Rescaler:
        return rescale_wide if weights.dtype == INT16 else _rescale_in_float

    def accumulate(self, out: TensorType, x: Tensor, weights: Tensor, values: Array, factors: Array) -> Array:
        return values @ factors.T

    def reference(self, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Array:
        matrix = x.array.reshape(self.rows(x, weights), weights.shape[1])
        if weights.blocks is None:
            return super().reference(out, _with_data(x, matrix), weights, bias)
        bias_values = 0 if bias is None else bias.array.ravel()
        return self.fused_activation_function.clamp(_block_product(matrix, weights.blocks) + bias_values, out)


@operator("BATCH_MATMUL", "BatchMatMulOptions")
class BatchMatMul(MatrixProduct):
    """Multiply the last two axes and broadcast the others. A matrix is transposed first if its `adj` is set."""

    dtypes = (FLOAT32, INT8, INT16)

    adj_x: bool = False
    adj_y: bool = False
    asymmetric_quantize_inputs: bool = False

    def channel_axis(self, weights: Tensor) -> int:
        return weights.rank - (2 if self.adj_y else 1)

    def output_shape(self, x: Tensor, weights: Tensor) -> Shape:
        require(min(x.rank, weights.rank) >= 2, "both inputs must have at least 2 dimensions")
        rows, depth = _matrix_shape(x, self.adj_x)
        weights_depth, columns = _matrix_shape(weights, self.adj_y)
        require(depth == weights_depth, f"rows of {depth} values cannot multiply columns of {weights_depth}")
        return (*broadcast(x.shape[:-2], weights.shape[:-2]), rows, columns)

    def output_dtype(self, out: TensorType, x: Tensor) -> DType:
        return INT32 if (x.dtype, out.dtype) == (INT8, INT32) else x.dtype

    def accumulate(self, out: TensorType, x: Tensor, weights: Tensor, values: Array, factors: Array) -> Array:
        return values @ (factors.swapaxes(-1, -2) if self.adj_y else factors)

    def infer(self, out: TensorType, x: Tensor, weights: Tensor) -> TensorType:  # type: ignore[override]
        if self.output_dtype(out, x) == INT32 and weights.dtype == INT8:
            return TensorType(self.output_shape(x, weights), INT32, out.quant)
        if not is_hybrid(x, weights):
            require_per_tensor(weights.type)
        return super().infer(out, x, weights)

    def reference(self, out: TensorType, x: Tensor, weights: Tensor) -> Array:  # type: ignore[override]
        if self.adj_x:
            x = _with_data(x, x.array.swapaxes(-1, -2))
        if out.dtype == INT32:  # The sums of the stored values, with no regard for quantisation.
            return self.accumulate(out, x, weights, x.array.astype(np.float64), weights.array.astype(np.float64))
        return super().reference(out, x, weights)


def _block_product(rows: Array, weights: Blocks) -> Array:
    """Multiply by block-quantised weights. LiteRT rounds each row asymmetrically first, whatever the options say."""
    steps, scales = Dynamic.ASYMMETRIC.quantize(rows, (1,))
    units, depth = weights.values.shape
    units_at_once = max(BAND_SIZE // depth, 1)  # So that a large matrix is never widened whole.
    bands = (weights.real(slice(start, start + units_at_once)) for start in range(0, units, units_at_once))
    return np.concatenate([steps @ band.T for band in bands], axis=1) * scales


def _matrix_shape(x: Tensor, transposed: bool) -> tuple[int, int]:
    rows, columns = x.shape[-2:]
    return (columns, rows) if transposed else (rows, columns)


def _rescale_in_float(sums: Array, multipliers: Array) -> Array:
    return round_half_away(sums * multipliers)


def _with_data(x: Tensor, array: Array) -> Tensor:
    return replace(x, type=x.type.with_shape(array.shape), data=array)
