"""The number formats in which convolutions and depthwise convolutions store their weights and compute their sums."""

import numpy as np

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.kernel import Kernel, Operand
from edgerun.graph import FLOAT16, FLOAT32, INT8, INT32, Array, DType
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Conv, Filter

_MAX_EXACT_FLOAT = 1 << 24  # float32 holds every integer up to this one.


class Arithmetic:
    """Chooses the type of a layer's sums, and converts values to it and from it.

    Float layers sum in float or, where that is asked for and the device offers it, in half. Integer layers are exact.
    Devices multiply floats several times faster than integers, so a layer sums in float wherever that is exact.
    """

    def __init__(self, kernel: Kernel, layer: Filter, sum_dtype: DType | None = None) -> None:
        self._kernel = kernel
        self._zero_point = layer.zero_point
        self._result_dtype = FLOAT32 if layer.x.dtype == FLOAT32 else INT32
        self.sum_dtype = _sum_dtype(kernel, layer) if sum_dtype is None else sum_dtype

    def store_weights(self, weights: Array) -> Operand:
        """Store the weights with the program, in the narrowest type that is allowed to hold them."""
        if weights.dtype == FLOAT32:
            if self._kernel.traits.half_storage and _fits_half(weights):
                weights = weights.astype(FLOAT16)
        elif weights.min() >= -128 and weights.max() <= 127:
            weights = weights.astype(INT8)
        return self._kernel.constant(weights)

    def to_sum_type(self, value: str, width: int) -> str:
        return opencl_c.convert(value, self.sum_dtype, width)

    def centered_input(self, value: str, width: int) -> str:
        """Convert an input to the type of the sums, and subtract its zero point."""
        converted = self.to_sum_type(value, width)
        return f"{converted} - {self._zero_point}" if self._zero_point else converted

    def to_result_type(self, value: str, width: int) -> str:
        """Convert a finished sum to the type that the layer's formula takes."""
        return opencl_c.convert(value, self._result_dtype, width)


def _fits_half(values: Array) -> bool:
    return bool(np.abs(values).max() <= np.finfo(FLOAT16).max)


def _sum_dtype(kernel: Kernel, layer: Filter) -> DType:
    # Only inputs that have been rounded to half already are known to fit it.
    has_half_inputs = kernel.operand(layer.x).dtype == FLOAT16
    if kernel.traits.half_arithmetic and has_half_inputs and _fits_half(layer.weights) and _fits_half(layer.bias):
        return FLOAT16
    if layer.x.dtype == FLOAT32 or _largest_sum(layer) <= _MAX_EXACT_FLOAT:
        return FLOAT32
    return INT32


def _largest_sum(layer: Filter) -> int:
    """Return a bound on the magnitude of an integer layer's sums, over any part of a window and for any input."""
    weights = layer.weights.astype(np.int64)
    outputs = len(layer.bias)
    by_output = weights.reshape(outputs, -1) if isinstance(layer, Conv) else weights.reshape(-1, outputs).T
    lowest_input, highest_input = limits(layer.x.dtype)
    with_lowest = by_output * (int(lowest_input) - layer.zero_point)
    with_highest = by_output * (int(highest_input) - layer.zero_point)
    least = np.minimum(with_lowest, with_highest).sum(axis=1)
    most = np.maximum(with_lowest, with_highest).sum(axis=1)
    return int((np.maximum(-least, most) + np.abs(layer.bias.astype(np.int64))).max())
