"""Operators that surround a tensor with values."""

from enum import IntEnum
from typing import Literal

import numpy as np

from edgerun.graph import BOOL, FLOAT32, Array, Tensor, TensorType
from edgerun.ops.base import INDICES, QUANTIZED, Operator, constant_ints, operator, require


def pad_widths(x: Tensor, paddings: Tensor) -> list[tuple[int, int]]:
    """Return the widths before and after each axis of `x`."""
    require(paddings.shape == (x.rank, 2), f"tensor {paddings} must hold a pair of widths per axis of {x}")
    flat = constant_ints(paddings)
    require(min(flat, default=0) >= 0, f"the widths {list(flat)} must not be negative")
    return list(zip(flat[::2], flat[1::2], strict=True))


@operator("PAD", "PadOptions")
class Pad(Operator):
    """Surround a tensor with `value`, or else with real zeros."""

    dtypes = (FLOAT32, *QUANTIZED, *INDICES, BOOL)

    def infer(self, out: TensorType, x: Tensor, paddings: Tensor, value: Tensor | None = None) -> TensorType:
        if value is not None:
            require(value.type.size == 1 and value.dtype == x.dtype, f"tensor {value} must be one {x.dtype} value")
        widths = pad_widths(x, paddings)
        shape = tuple(before + length + after for length, (before, after) in zip(x.shape, widths, strict=True))
        return TensorType(shape, x.dtype, out.quant)

    def reference(self, out: TensorType, x: Tensor, paddings: Tensor, value: Tensor | None = None) -> Array:
        # A quantised tensor stores real 0.0 as its zero point; a literal 0 would tint the border.
        fill = out.zero_point if value is None else value.array.item()
        return np.pad(x.array, pad_widths(x, paddings), constant_values=fill) if x.rank else x.array


@operator("PADV2", "PadV2Options")
class PadV2(Pad):
    pass


class MirrorMode(IntEnum):
    REFLECT = 0  # The edge is the mirror, and is not repeated.
    SYMMETRIC = 1

    @property
    def numpy_mode(self) -> Literal["reflect", "symmetric"]:
        return "reflect" if self == MirrorMode.REFLECT else "symmetric"


@operator("MIRROR_PAD", "MirrorPadOptions")
class MirrorPad(Operator):
    """Surround a tensor with its own mirror images."""

    mode: MirrorMode = MirrorMode.REFLECT

    dtypes = (FLOAT32, *QUANTIZED, *INDICES)

    def infer(self, out: TensorType, x: Tensor, paddings: Tensor) -> TensorType:
        shape = []
        for length, (before, after) in zip(x.shape, pad_widths(x, paddings), strict=True):
            available = max(length - 1, 0) if self.mode == MirrorMode.REFLECT else length
            widest = max(before, after)
            require(widest <= available, f"an axis of length {length} cannot be mirrored by {widest}")
            shape.append(before + length + after)
        return TensorType(tuple(shape), x.dtype, out.quant)

    def reference(self, out: TensorType, x: Tensor, paddings: Tensor) -> Array:
        if not x.rank:
            return x.array
        return np.pad(x.array, pad_widths(x, paddings), self.mode.numpy_mode)
