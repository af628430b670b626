"""The operators of a spectrogram."""

import numpy as np

from edgerun.graph import COMPLEX64, FLOAT32, Array, Tensor, TensorType
from edgerun.ops.base import Operator, constant_ints, operator, require


@operator("RFFT2D", "Rfft2dOptions")
class Rfft2D(Operator):
    """Compute the non-redundant half of the Fourier transform of the last two axes.

    The input is first cropped, or padded with zeros, to `fft_length`.
    """

    dtypes = (FLOAT32,)

    def infer(self, out: TensorType, x: Tensor, fft_length: Tensor) -> TensorType:
        require(x.rank >= 2 and all(x.shape[-2:]), f"tensor {x} must end in two dimensions that are not empty")
        require(fft_length.shape == (2,), f"tensor {fft_length} must hold a height and a width")
        height, width = constant_ints(fft_length)
        powers_of_two = all(length > 0 and length.bit_count() == 1 for length in (height, width))
        require(powers_of_two, f"lengths {[height, width]} must be powers of two")
        return TensorType((*x.shape[:-2], height, width // 2 + 1), COMPLEX64)

    def reference(self, out: TensorType, x: Tensor, fft_length: Tensor) -> Array:
        height, width = constant_ints(fft_length)
        # Double precision, as in LiteRT: the logarithm that usually follows magnifies errors in the quiet bins.
        return np.fft.rfft2(x.array[..., :height, :width].astype(np.float64), (height, width))


@operator("COMPLEX_ABS")
class ComplexAbs(Operator):
    dtypes = (COMPLEX64,)

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        return TensorType(x.shape, FLOAT32)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        return np.abs(x.array.astype(np.complex128))  # NumPy's single-precision loop is a last bit less exact.
