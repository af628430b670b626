"""Tensor types and quantisation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

FLOAT32: DType = np.dtype(np.float32)
FLOAT16: DType = np.dtype(np.float16)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)
COMPLEX64: DType = np.dtype(np.complex64)
RESOURCE: DType = np.dtype("V4", metadata={"name": "resource"})  # A handle to a variable.

MAX_RANK = 8
MAX_TENSOR_BYTES = 1 << 29


def opaque(name: str) -> DType:
    """Stands for strings, variants or whatever else no operator here computes on. Its `kind` is "V"."""
    return np.dtype("V1", metadata={"name": name})


def dtype_name(dtype: DType) -> str:
    return dtype.metadata["name"] if dtype.metadata else str(dtype)


@dataclass(frozen=True, slots=True)
class Quant:
    """real = scale * (stored - zero_point), for the whole tensor or for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    @classmethod
    def of(cls, scale: float, zero_point: int = 0) -> "Quant":
        """Per-tensor quantisation, with the scale rounded as a file would store it."""
        return cls((float(np.float32(scale)),), (int(zero_point),))

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1

    @property
    def scale(self) -> float:
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        return self.zero_points[0]


@dataclass(frozen=True, slots=True)
class TensorType:
    """A tensor's shape, element type and quantisation."""

    shape: Shape
    dtype: DType
    quant: Quant | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def scale(self) -> float:
        """The per-tensor scale; 1 when not quantised."""
        return 1.0 if self.quant is None else self.quant.scale

    @property
    def zero_point(self) -> int:
        """The stored value of real zero."""
        return 0 if self.quant is None else self.quant.zero_point

    def with_shape(self, shape: Iterable[int]) -> "TensorType":
        return TensorType(tuple(int(n) for n in shape), self.dtype, self.quant)

    def __str__(self) -> str:
        return f"{dtype_name(self.dtype)}{list(self.shape)}"


@dataclass(frozen=True, slots=True, eq=False)
class Blocks:
    """A block-quantised matrix. Each row is cut into equal blocks, and in each of those, real = scale * stored."""

    values: Array  # int8[rows, columns]
    scales: Array  # float16[rows, blocks in a row]
    bits: int  # That a value takes in the file: 4 or 8.

    @property
    def block_size(self) -> int:
        return self.values.shape[1] // self.scales.shape[1]

    def real(self, rows: Array | slice) -> Array:
        """Return these rows as float32, which holds them exactly."""
        values = self.values[rows]
        by_block = values.reshape(len(values), self.scales.shape[1], self.block_size)
        return (by_block * self.scales[rows].astype(np.float32)[..., None]).reshape(values.shape)


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """A value in a graph, compared by identity. Constants have `data`, and so has every argument of a kernel."""

    name: str
    type: TensorType
    data: Array | None = None
    variable: bool = False  # The file marks it as state that its operator updates in place.
    dynamic_axes: tuple[int, ...] = ()  # Those whose length the file leaves open; `shape` has a placeholder.
    # A block-quantised constant is opaque as read. It becomes int8 only as the `block_input` of an operator.
    blocks: Blocks | None = None

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def array(self) -> Array:
        """The data, where the caller knows that there is some."""
        assert self.data is not None, f"{self.name} has no value"
        return self.data

    def __repr__(self) -> str:
        return f"{self.name!r} {self.type}"


def constant_tensor(values: ArrayLike, dtype: DTypeLike, quant: Quant | None = None) -> Tensor:
    """Make a constant that is not in the file."""
    array = np.asarray(values, dtype, order="C")
    return Tensor("constant", TensorType(array.shape, array.dtype, quant), array)
