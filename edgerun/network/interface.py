"""A model's inputs and outputs as callers see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np
from numpy import ndarray

from edgerun.backends import Buffer
from edgerun.errors import InputError, suggest
from edgerun.graph import FLOAT32, Array, DType, Shape, Tensor

OPEN = -1  # In place of a length that the model leaves open.
MOST_SHAPES = 16  # That stay loaded of one model. Past this, the one that was used longest ago is unloaded.
Input = Array | Buffer
Inputs = Input | Sequence[Input] | Mapping[str, Input]


def as_array(value: Input) -> Array:
    return value.array if isinstance(value, Buffer) else value


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """An input or output. Its real value is `scale * (stored - zero_point)`; `scale` is 0 if it is not quantised."""

    name: str
    """The tensor's name in the file."""
    shape: Shape
    """Its dimensions. An open one is -1. If an output's length depends on the data, this has the greatest."""
    dtype: DType
    """The type that it is stored in."""
    scale: float
    """The real size of one step."""
    zero_point: int
    """The stored value of real zero."""

    @classmethod
    def _of(cls, x: Tensor) -> "TensorSpec":
        return cls(x.name, x.shape, x.dtype, x.type.scale if x.type.quant else 0.0, x.type.zero_point)


class Outputs(tuple[Array, ...]):
    """A request's results in the file's order. Tensor and signature names work as indices too."""

    _positions: Mapping[str, int]

    def __getitem__(self, key: SupportsIndex | slice | str) -> Any:
        if isinstance(key, str):
            if key not in self._positions:
                raise KeyError(f"no output is named {key!r}. {suggest(key, self._positions)}")
            key = self._positions[key]
        return tuple.__getitem__(self, key)


class Interface:
    """Checks what a caller passes in, and names what comes out."""

    def __init__(
        self,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        input_positions: Mapping[str, int],
        output_positions: Mapping[str, int],
        varying: Sequence[tuple[int, int]] = (),
    ) -> None:
        """`varying` is that of the graph."""
        self.varying = varying
        self.inputs = tuple(TensorSpec._of(x) for x in inputs)
        self.outputs = tuple(TensorSpec._of(x) for x in outputs)
        self.input_positions = input_positions
        self.output_positions = output_positions

    def accept(self, given: Inputs, copy: bool = False) -> tuple[Any, ...]:
        """Return a contiguous, aligned array of the right type for each input: the caller's own, if it is one."""
        # The smallest models run in a few microseconds, so the usual case makes as few calls as it can.
        if type(given) is not list:
            given = self._in_order(given)
        specs = self.inputs
        if len(given) != len(specs):
            names = ", ".join(repr(spec.name) for spec in specs)
            noun = "input" if len(specs) == 1 else "inputs"
            raise InputError(f"the model takes {len(specs)} {noun} ({names}), but got {len(given)}")
        arrays: tuple[Any, ...] = ()
        for x in given:
            spec = specs[len(arrays)]
            if copy or type(x) is not ndarray or x.dtype is not spec.dtype or x.shape != spec.shape:
                x = _convert(spec, x, copy)
            elif not ((flags := x.flags).c_contiguous and flags.aligned):
                x = x.copy()
            arrays += (x,)
        return arrays

    def other_shapes(self, given: Inputs, open_shapes: Sequence[Shape] | None) -> tuple[Shape, ...] | None:
        """Return the shapes of the inputs if they are not the present ones, but fit these. Else return None."""
        if open_shapes is None:
            return None
        shapes = tuple(np.shape(as_array(x)) if isinstance(x, ndarray | Buffer) else () for x in self._in_order(given))
        fits = len(shapes) == len(open_shapes) and all(map(fits_open_shape, shapes, open_shapes))
        return shapes if fits and shapes != tuple(spec.shape for spec in self.inputs) else None

    def copy_of(self, given: Inputs) -> list[Array]:
        """Return copies of the inputs in their order, without checking them."""
        return [np.array(as_array(x)) for x in self._in_order(given)]

    def position_for_buffer(self, key: int | str) -> int:
        """Return the position of the input with this index or name, whose shape must be settled."""
        found = self.input_positions.get(key, -1) if isinstance(key, str) else key
        if not 0 <= found < len(self.inputs):
            raise InputError(f"there is no input {key!r}. {suggest(str(key), self.input_positions)}")
        if any(OPEN in spec.shape for spec in self.inputs):
            raise InputError("the model has open dimensions, so a buffer for it needs input_shapes")
        return found

    def name(self, arrays: Sequence[Array]) -> Outputs:
        """Return the caller's part of a graph's results, which may go on with lengths or with the state."""
        if len(arrays) != len(self.outputs):
            arrays, lengths = list(arrays[: len(self.outputs)]), arrays[len(self.outputs) :]
            for (position, axis), length in zip(self.varying, lengths, strict=False):
                arrays[position] = arrays[position].take(range(int(length)), axis)
        outputs = Outputs(arrays)
        outputs._positions = self.output_positions
        return outputs

    def _in_order(self, given: object) -> Sequence[Any]:
        if isinstance(given, (ndarray, np.generic, Buffer)):
            return (given,)
        if isinstance(given, (list, tuple)):
            return given
        if not isinstance(given, Mapping):
            raise InputError(f"expected an array, a list of arrays or a dict of arrays, but got {type(given).__name__}")
        found = {}
        for name, x in given.items():
            if name not in self.input_positions:
                raise InputError(f"no input is named {name!r}. {suggest(str(name), self.input_positions)}")
            if self.input_positions[name] in found:
                raise InputError(f"input {name!r} is given twice, under its tensor name and its signature name")
            found[self.input_positions[name]] = x
        if absent := [spec.name for i, spec in enumerate(self.inputs) if i not in found]:
            raise InputError(f"no array was given for input {', '.join(map(repr, absent))}")
        return [found[i] for i in range(len(found))]


def fits_open_shape(shape: Shape, open_shape: Shape) -> bool:
    return len(shape) == len(open_shape) and all(b in (a, OPEN) for a, b in zip(shape, open_shape, strict=True))


def _convert(spec: TensorSpec, x: object, copy: bool) -> Input:
    if isinstance(x, Buffer):
        fits = (x.array.shape, x.array.dtype) == (spec.shape, spec.dtype)
        return x if fits and not copy else _convert(spec, x.array, copy)
    wanted = f"input {spec.name!r} must be {spec.dtype}{list(spec.shape)}"
    if not isinstance(x, np.ndarray | np.generic):
        raise InputError(f"{wanted} as a NumPy array, but got {type(x).__name__}")
    dtype = x.dtype.newbyteorder("=")
    if x.shape != spec.shape or not (dtype == spec.dtype or (dtype, spec.dtype) == (np.float64, FLOAT32)):
        hint = "; add the batch dimension with x[None]" if (1, *x.shape) == spec.shape else ""
        raise InputError(f"{wanted}, but got {dtype}{list(x.shape)}{hint}")
    with np.errstate(over="ignore"):  # A float64 beyond float32's range becomes infinite.
        return np.array(x, spec.dtype, order="C")
