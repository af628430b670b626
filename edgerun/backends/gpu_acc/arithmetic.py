"""The number formats and register tiles that the kernels with weights share."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from edgerun.backends.gpu_acc import opencl_c as c
from edgerun.backends.gpu_acc.kernel import Kernel, Operand
from edgerun.backends.gpu_acc.tuning_file import Triple
from edgerun.graph import FLOAT16, FLOAT32, INT8, INT32, Array, DType
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Conv, Filter


class Arithmetic:
    """Float filters sum in float or, where asked for and offered, in half. Integer ones are exact.

    Devices multiply floats several times faster than integers, so those that cannot pass 2 ** 24 sum in float too.
    """

    def __init__(self, k: Kernel, layer: Filter) -> None:
        self._k, self._zero_point, floats = k, layer.zero_point, layer.x.dtype == FLOAT32
        # Only what has been rounded to half already is known to fit it.
        halves = k.traits.half_arithmetic and k.operand(layer.x).dtype == FLOAT16
        self.result: DType = FLOAT32 if floats else INT32
        self.dtype: DType = FLOAT16 if halves else FLOAT32 if floats or _largest_sum(layer) <= 1 << 24 else INT32

    def weights(self, array: Array) -> Operand:
        """In the narrowest type that is allowed to hold them."""
        if array.dtype != FLOAT32:
            return self._k.constant(array.astype(INT8) if -128 <= array.min() <= array.max() <= 127 else array)
        halved = self._k.traits.half_storage and np.abs(array).max() <= np.finfo(FLOAT16).max
        return self._k.constant(array.astype(FLOAT16) if halved else array)

    def factor(self, value: str, width: int) -> str:
        return c.convert(value, self.dtype, width)

    def input(self, value: str, width: int) -> str:
        return self.factor(value, width) + (f" - {self._zero_point}" if self._zero_point else "")

    def finish(self, value: str, width: int) -> str:
        return c.convert(value, self.result, width)


def _largest_sum(layer: Filter) -> int:
    """In magnitude, over any part of a window and any input."""
    low, high = (int(limit) - layer.zero_point for limit in limits(layer.x.dtype))
    weights = layer.weights.astype(np.int64)
    weights = weights.reshape(len(weights), -1) if isinstance(layer, Conv) else weights.reshape(-1, weights.shape[-1]).T
    least, most = (extreme(weights * low, weights * high).sum(axis=1) for extreme in (np.minimum, np.maximum))
    return int((np.maximum(-least, most) + np.abs(layer.bias.astype(np.int64))).max())


@dataclass(frozen=True)
class Tile:
    """`rows` of the left matrix by `vectors` of `width` columns of the right one, `depth` products at a time."""

    rows: int
    vectors: int
    width: int
    depth: int

    @property
    def columns(self) -> int:
        return self.vectors * self.width


def choose_tile(k: Kernel, m: int, n: int, depth: int, converts: bool = False) -> Tile:
    """The kernel's tile (m0, n0, k0), cut down to fit. A GPU needs many small work items, and a CPU few large ones."""
    if k.tile is not None:
        m0, n0, k0 = k.tile
    elif k.traits.is_gpu:
        m0, n0, k0 = (4 if m * n >= 1 << 14 else 2 if m * n >= 1 << 12 else 1), (8 if m * n >= 1 << 16 else 4), 4
    else:
        width = k.width_for(n)
        most = 4 if k.traits.width > 8 else 2
        vectors = min(range(1, min(most, n // width) + 1), key=lambda v: (-n % (v * width) + n) * (1 + 0.5 / v))
        m0, n0, k0 = (6 if vectors > 1 else 8), vectors * width, 4 if converts else 1  # Inputs convert by the vector.
    width = min(k.width_for(n), 1 << max(n0.bit_length() - 1, 0))
    step = 1 << max(min(k0, depth, 16).bit_length() - 1, 0)
    return Tile(max(min(m0, m, 8), 1), max(min(n0 // width, n // width, 8), 1), width, step)


def tile_candidates(k: Kernel) -> list[Triple]:
    """The likeliest first."""
    width, depths = k.traits.width, (4, 2) if k.traits.is_gpu else (1, 4)
    return [
        (m0, vectors * width, k0)
        for k0, m0, vectors in product(depths, (4, 2, 6, 8, 1), (2, 1, 4))
        if m0 * vectors <= 24
    ]


def block_channels(length: int, size: int) -> Array:
    """The channels of each block, as `Kernel.begin` places them: [blocks, size]."""
    return np.minimum(np.arange(0, length, size), length - size)[:, None] + np.arange(size)
