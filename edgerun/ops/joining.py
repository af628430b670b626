"""Operators that join tensors along an axis."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import INT8, UINT8, Array, Tensor, TensorType
from edgerun.ops.base import (
    Activation,
    Operator,
    Unsupported,
    normalize_axis,
    operator,
    require,
    require_dtype,
    require_per_tensor,
)
from edgerun.ops.fixed_point import round_half_away, saturate
from edgerun.ops.shape import MOVABLE, moved


def rescaling_table(x: TensorType, out: TensorType) -> Array | None:
    """Return what CONCATENATION makes of each stored value of an input, or None if it copies them as they are."""
    if x.dtype != UINT8 or x.quant == out.quant:
        return None
    with np.errstate(all="ignore"):
        ratio = np.float32(x.scale) * (np.float32(1) / np.float32(out.scale))
        steps = np.arange(256, dtype=np.float32) * ratio + np.float32(-x.zero_point) * ratio
    if not np.isfinite(steps).all():  # LiteRT's float32 arithmetic has overflowed.
        steps = (np.arange(256) - x.zero_point) * (x.scale / out.scale)
    return saturate(round_half_away(steps) + out.zero_point, out)


def _require_same_scale(out: TensorType, inputs: Sequence[Tensor]) -> None:
    for x in inputs:
        require(x.type.quant == out.quant, f"tensor {x} must have the output's scale and zero point")


@operator("CONCATENATION", "ConcatenationOptions")
class Concatenation(Operator):
    """Only uint8 inputs are converted to the output's scale. Scalars are joined into a vector."""

    axis: int = 0
    fused_activation_function: Activation = Activation.NONE

    dtypes = MOVABLE

    def infer(self, out: TensorType, first: Tensor, *others: Tensor) -> TensorType:
        if self.fused_activation_function != Activation.NONE:
            raise Unsupported("a fused activation")
        inputs = (first, *others)
        shapes = [x.shape or (1,) for x in inputs]
        axis = normalize_axis(self.axis, len(shapes[0]))
        before = shapes[0][:axis]
        after = shapes[0][axis + 1 :]
        for x, shape in zip(inputs, shapes, strict=True):
            require_dtype(x, first.dtype)
            fits = x.rank == first.rank and shape[:axis] == before and shape[axis + 1 :] == after
            require(fits, f"tensors {first} and {x} may differ only along axis {axis}")
        result = moved(out, first, (*before, sum(shape[axis] for shape in shapes), *after))
        if first.dtype == INT8:
            _require_same_scale(result, inputs)
        for x in inputs:
            if rescaling_table(x.type, result) is not None:
                require_per_tensor(x.type, result)
        return result

    def reference(self, out: TensorType, *inputs: Tensor) -> Array:
        arrays = []
        for x in inputs:
            table = rescaling_table(x.type, out)
            arrays.append(np.atleast_1d(x.array if table is None else table[x.array]))
        return np.concatenate(arrays, self.axis)


@operator("PACK", "PackOptions")
class Pack(Operator):
    """Stack tensors of one shape along a new axis."""

    values_count: int = 0
    axis: int = 0

    dtypes = MOVABLE

    def infer(self, out: TensorType, first: Tensor, *others: Tensor) -> TensorType:
        require(self.values_count == 1 + len(others), f"has {1 + len(others)} inputs, not {self.values_count}")
        for x in others:
            require((x.shape, x.dtype) == (first.shape, first.dtype), f"tensors {first} and {x} must have one type")
        _require_same_scale(out, (first, *others))
        axis = normalize_axis(self.axis, first.rank + 1)
        return moved(out, first, (*first.shape[:axis], self.values_count, *first.shape[axis:]))

    def reference(self, out: TensorType, *inputs: Tensor) -> Array:
        return np.stack([x.array for x in inputs], self.axis)
