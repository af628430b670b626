"""The base classes of operators that compute each value on its own."""

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.ops.base import QUANTIZED, Operator, broadcast, require_dtype, require_per_tensor
from edgerun.ops.fixed_point import centered, round_half_away, saturate


def is_quantized(tensor_type: TensorType) -> bool:
    """Return whether the stored integers stand for real numbers. Arithmetic ignores a 32-bit tensor's scale."""
    return tensor_type.dtype in QUANTIZED and tensor_type.quant is not None


class Unary(Operator):
    """A function of one tensor. Subclasses give `function`, and `quantized` if they take quantised types."""

    pointwise = True

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        result = TensorType(x.shape, x.dtype, out.quant)
        if self.rescales(x.type):
            require_per_tensor(x.type, result)
            self.check_scales(result, x.type)
        return result

    def reference(self, out: TensorType, x: Tensor) -> Array:
        if not self.rescales(x.type):
            return self.function(x.array)
        if x.dtype.itemsize == 1:
            return self.table(out, x.type)[x.array.view(np.uint8)]
        return self.quantized(out, x)

    def table(self, out: TensorType, x: TensorType) -> Array:
        """Compute the result for each 8-bit input, indexed by the input's bits read as uint8."""
        every_value = Tensor("", x.with_shape([256]), np.arange(256, dtype=np.uint8).view(x.dtype))
        with np.errstate(all="ignore"):
            return self.quantized(out, every_value).astype(out.dtype)

    def rescales(self, x: TensorType) -> bool:
        """Return whether an input of this type goes through `quantized`."""
        return x.dtype in QUANTIZED

    def check_scales(self, out: TensorType, x: TensorType) -> None:
        """Refuse quantisation that `quantized` cannot compute with."""

    def function(self, x: Array) -> Array:
        """Compute the result for floats and plain integers."""
        raise NotImplementedError

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        """Compute the stored result, within the range of `out`."""
        raise NotImplementedError

    def quantized_in_float64(self, out: TensorType, x: Tensor) -> Array:
        """Compute the stored result from real values, for scales at which LiteRT's own arithmetic overflows."""
        steps = self.function(centered(x) * x.type.scale) / out.scale
        steps = np.where(np.isnan(steps), -np.inf, steps)  # LiteRT stores its lowest value for a negative logarithm.
        return saturate(round_half_away(steps) + out.zero_point, out)


class Binary(Operator):
    """A function of two tensors of one dtype, which broadcast."""

    pointwise = True

    def infer(self, out: TensorType, x: Tensor, y: Tensor) -> TensorType:
        require_dtype(y, x.dtype)
        return TensorType(broadcast(x.shape, y.shape), x.dtype, out.quant)

    def reference(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        return self.function(x.array, y.array)

    def function(self, x: Array, y: Array) -> Array:
        """Compute the result for floats and plain integers."""
        raise NotImplementedError
