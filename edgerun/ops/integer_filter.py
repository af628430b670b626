"""A convolution or a matrix product whose integer sums are its result, as ONNX's dynamic quantisation needs."""

from dataclasses import dataclass

import numpy as np

from edgerun.graph import INT8, INT16, INT32, UINT8, Array, Tensor, TensorType
from edgerun.ops.base import Operator, require_dtype
from edgerun.ops.weighted import Weighted


@dataclass(frozen=True)
class IntegerFilter(Operator):
    """Apply the linear part of an operator to stored bytes and int16 weights. Sums wrap round at 32 bits."""

    linear: Weighted

    name = "INTEGER_FILTER"
    dtypes = (UINT8, INT8)

    def infer(self, out: TensorType, x: Tensor, weights: Tensor) -> TensorType:
        require_dtype(weights, INT16)
        return TensorType(self.linear.output_shape(x, weights), INT32)

    def reference(self, out: TensorType, x: Tensor, weights: Tensor) -> Array:
        # float64 holds these sums exactly, and has BLAS behind it where int64 does not.
        sums = self.linear.accumulate(out, x, weights, x.array.astype(np.float64), weights.array.astype(np.float64))
        return sums.astype(np.int64).astype(INT32)
