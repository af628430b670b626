"""The few operators that ONNX needs and that TFLite's cannot stand in for. No TFLite file can name them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgerun.errors import InputError
from edgerun.graph import FLOAT32, INT32, INT64, Array, DType, Tensor, TensorType
from edgerun.ops.activations import erfc
from edgerun.ops.arithmetic import Mul
from edgerun.ops.base import Operator, broadcast, require, require_dtype
from edgerun.ops.conversion import Quantize
from edgerun.ops.convolution import Conv3D, mix_channels
from edgerun.ops.detection import overlaps, zero_filled
from edgerun.ops.elementwise import Binary, Unary
from edgerun.ops.fixed_point import saturate
from edgerun.ops.indexing import ScatterNd
from edgerun.ops.reduction import Extreme, ReduceMax, ReduceMin
from edgerun.ops.transposed import TransposeConv

_ERF_LINEAR_LIMIT = 2**-12  # Below this, erf is a straight line to within float32's precision.


class UnfusedMul(Mul):
    """A product of floats that is rounded before anything is added to it."""


class IntegerPower(Binary):
    """Raise integers to whole powers. The result is exact, and wraps round on overflow as a product does."""

    name = "INTEGER_POWER"
    dtypes = (INT64,)

    def function(self, x: Array, y: Array) -> Array:
        if ((x == 0) & (y < 0)).any():
            raise InputError("the integer 0 cannot be raised to a negative power")
        # A negative power is a fraction, which rounds toward zero, unless the base is 1 or -1.
        if_negative = np.where((x == 1) | (x == -1), np.power(x, y & 1), 0)
        return np.where(y < 0, if_negative, np.power(x, np.maximum(y, 0)))


class MixedPower(Operator):
    """Raise integers to float powers, or floats to integer powers. It works in float64, which holds 53 bits of them."""

    name = "MIXED_POWER"
    dtypes = (FLOAT32, INT64)
    pointwise = True

    def infer(self, out: TensorType, x: Tensor, y: Tensor) -> TensorType:
        require_dtype(y, INT64 if x.dtype == FLOAT32 else FLOAT32)
        return TensorType(broadcast(x.shape, y.shape), x.dtype)

    def reference(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        return np.power(x.array, y.array, dtype=np.float64)


class Erf(Unary):
    name = "ERF"
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        is_small = np.abs(x) < _ERF_LINEAR_LIMIT  # Here the subtraction would leave few correct digits.
        return np.where(is_small, x * (2 / math.sqrt(math.pi)), 1 - erfc(x))


class Softplus(Unary):
    """Compute log(1 + exp(x)), without overflow far above zero or loss of precision far below it."""

    name = "SOFTPLUS"
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.logaddexp(x, 0)


class Sinh(Unary):
    name = "SINH"
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.sinh(x)


class Cosh(Unary):
    name = "COSH"
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.cosh(x)


class UnboundedExtreme(Extreme):
    """A maximum or a minimum that may be infinite, where TFLite's starts from the largest finite float."""

    @staticmethod
    def limits(dtype: DType) -> tuple[float, float]:
        return (-math.inf, math.inf) if dtype == FLOAT32 else Extreme.limits(dtype)


class UnboundedMax(UnboundedExtreme, ReduceMax):
    pass


class UnboundedMin(UnboundedExtreme, ReduceMin):
    pass


@dataclass(frozen=True)
class QuantizeToEven(Quantize):
    """Quantise floats with one scale. Ties go to the even step, where TFLite's go away from zero."""

    must_divide: bool = False  # Whether a backend is forbidden to multiply by the reciprocal of the scale.

    def reference(self, out: TensorType, x: Tensor) -> Array:
        return saturate(np.nan_to_num(np.rint(x.array / np.float32(out.scale))) + out.zero_point, out)


@dataclass(frozen=True)
class Suppress(Operator):
    """For each class in turn, take the best box and drop those that overlap it, over and over.

    It returns the places in the flattened scores of the boxes that were taken, and their count. TFLite's operator drops
    a box at exactly the threshold too, and takes one without an area again and again.
    """

    limit: int  # For each class.
    most_overlap: float  # Intersection over union.
    score_to_beat: float

    name = "SUPPRESS"
    dtypes = (FLOAT32,)
    multiple_outputs = True

    def infer(self, outs: Sequence[TensorType], boxes: Tensor, scores: Tensor) -> list[TensorType]:
        require_dtype(scores, FLOAT32)
        fits = scores.rank == 2 and boxes.shape == (scores.shape[1], 4)
        require(fits, f"tensor {boxes} must have a box for each score of a class")
        return [TensorType((scores.shape[0] * self.limit,), INT32), TensorType((), INT32)]

    def reference(self, outs: Sequence[TensorType], boxes: Tensor, scores: Tensor) -> list[Array]:
        places = [i * len(row) + box for i, row in enumerate(scores.array) for box in self._taken(boxes.array, row)]
        return [zero_filled(np.array(places, INT32), outs[0]), np.array(len(places))]

    def _taken(self, boxes: Array, scores: Array) -> list[int]:
        order = np.argsort(-scores, kind="stable")
        remaining = order[scores[order] > self.score_to_beat]
        kept: list[int] = []
        while len(remaining) and len(kept) < self.limit:
            kept.append(remaining[0])
            others = remaining[1:]
            remaining = others[~(overlaps(boxes[kept[-1]], boxes[others]) > self.most_overlap)]
        return kept


class GroupedConv3D(Conv3D):
    """Its weights may have the inputs of one group alone."""

    def check_channels(self, x: Tensor, weights: Tensor) -> None:
        groups, rest = divmod(x.shape[4], weights.shape[3])
        fits = groups and not rest and weights.shape[4] % groups == 0
        require(fits, f"weights {weights} do not fit an input of {x.shape[4]} channels")

    def apply_tap(self, pixels: Array, factors: Array, tap: tuple[int, ...]) -> Array:
        depth = factors.shape[3]
        return mix_channels(pixels, factors[tap].reshape(depth, pixels.shape[4] // depth, -1).swapaxes(0, 1))


class GroupedTransposeConv(TransposeConv):
    takes_groups = True


class ScatterLast(ScatterNd):
    """Scatter a vector by a column of indices. Of several values for one place, the last stays."""

    def reference(self, out: TensorType, indices: Tensor, updates: Tensor, shape: Tensor) -> Array:
        super().reference(out, indices, updates, shape)  # It checks the indices.
        result = np.zeros(out.shape, out.dtype)
        result[indices.array[:, 0]] = updates.array
        return result
