"""What an operator is, the registry of them, and the checks that shape rules share."""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, INT32, INT64, UINT8, Array, DType, Shape, Tensor, TensorType, dtype_name

QUANTIZED = (UINT8, INT8, INT16)
INDICES = (INT32, INT64)

BAND_SIZE = 1 << 22  # Elements. Fixed-point kernels need some 60 bytes of temporaries for each.


class ShapeError(Exception):
    """The operator's inputs or attributes contradict each other: the model is damaged."""


class Unsupported(Exception):
    """The operator may be valid, but not in a form that edgerun can run."""


class Operator:
    """An operator's attributes (as dataclass fields), shape rule and reference kernel.

    Both methods take the output's type and then the node's inputs. An optional input has the default None. An
    operator with `multiple_outputs` takes and returns sequences in place of one type and one array.
    """

    name: ClassVar[str]  # As the file spells it.
    options: ClassVar[str | None] = None  # The schema's table whose fields have the names of the attributes.
    custom: ClassVar[bool] = False  # Custom operators keep their attributes in a FlexBuffers map...
    packed: ClassVar[str | None] = None  # ...or in a C struct with this `struct` format.
    dtypes: ClassVar[Collection[DType]] = ()  # The types that the data input may have; checked before `infer`.
    data_input: ClassVar[int] = 0
    multiple_outputs: ClassVar[bool] = False
    pointwise: ClassVar[bool] = False  # Each result depends only on the broadcast inputs at its own position.
    shape_only: ClassVar[bool] = False  # `reference` reads its inputs' types but not their data, so it always folds.
    # The inputs that LiteRT updates in place. Their new values are extra outputs, after those that the file lists.
    state_inputs: ClassVar[tuple[int, ...]] = ()

    def infer(self, *args: Any, **kwargs: Any) -> Any:
        """Check everything that a kernel relies on, and return the output's type.

        The type passed in is the declared one: its dtype and quantisation count, its shape does not.
        """
        raise NotImplementedError

    def reference(self, *args: Any, **kwargs: Any) -> Any:
        """Compute what LiteRT's reference kernel does. Never writes to an input."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Unknown(Operator):
    """An operator that a file names and edgerun does not define."""

    name: str  # type: ignore[misc]


OPERATORS: dict[str, type[Operator]] = {}
OperatorT = TypeVar("OperatorT", bound=Operator)


@dataclass_transform(frozen_default=True)
def operator(name: str, options: str | None = None) -> Callable[[type[OperatorT]], type[OperatorT]]:
    """Make the class a frozen dataclass, and register it under the name that files give it."""

    def register(cls: type[OperatorT]) -> type[OperatorT]:
        cls.name, cls.options = name, options
        # Making a dataclass takes half a millisecond, which adds up at import; most operators need no new one.
        OPERATORS[name] = dataclasses.dataclass(frozen=True)(cls) if inspect.get_annotations(cls) else cls
        return cls

    return register


def infer_types(op: Operator, inputs: Sequence[Tensor | None], declared: Sequence[TensorType]) -> list[TensorType]:
    """Apply the checks common to all operators, then the operator's own shape rule."""
    _check_arity(op, inputs)
    data = inputs[op.data_input] if op.data_input < len(inputs) else None
    if op.dtypes and data is not None and data.dtype not in op.dtypes:
        raise Unsupported(f"{dtype_name(data.dtype)} input")
    require(op.multiple_outputs or len(declared) == 1, f"has {len(declared)} outputs, not 1")
    types = list(op.infer(declared, *inputs)) if op.multiple_outputs else [op.infer(declared[0], *inputs)]
    require(len(types) == len(declared), f"has {len(declared)} outputs, not {len(types)}")
    for found, wanted in zip(declared, types, strict=True):
        require(found.dtype == wanted.dtype, f"its output is declared {found.dtype} but would be {wanted.dtype}")
    return types


def evaluate(op: Operator, inputs: Sequence[Tensor | None], types: Sequence[TensorType]) -> list[Array]:
    """Run the reference kernel on inputs that hold data."""
    with np.errstate(all="ignore"):  # Infinities and NaNs are results like any other.
        if op.pointwise and types[0].size > BAND_SIZE:
            return [_evaluate_in_bands(op, [x for x in inputs if x is not None], types[0])]
        arrays = op.reference(types, *inputs) if op.multiple_outputs else [op.reference(types[0], *inputs)]
        return [np.asarray(a).astype(t.dtype, copy=False).reshape(t.shape) for a, t in zip(arrays, types, strict=True)]


def _evaluate_in_bands(op: Operator, inputs: Sequence[Tensor], out: TensorType) -> Array:
    """Halve the outermost axis that can be halved. An axis with a scale for each index stays whole."""
    quants = [found.quant for found in (out, *(x.type for x in inputs))]
    whole = {quant.axis for quant in quants if quant is not None and quant.per_channel}
    axis = next((axis for axis, n in enumerate(out.shape) if n > 1 and axis not in whole), None)
    if axis is None or out.size <= BAND_SIZE:
        return np.asarray(op.reference(out, *inputs)).astype(out.dtype, copy=False)
    bands = []
    for arrays in zip(*(np.array_split(np.broadcast_to(x.array, out.shape), 2, axis) for x in inputs), strict=True):
        halves = [Tensor(x.name, x.type.with_shape(a.shape), a) for x, a in zip(inputs, arrays, strict=True)]
        bands.append(_evaluate_in_bands(op, halves, out.with_shape(arrays[0].shape)))
    return np.concatenate(bands, axis)


@cache
def _input_parameters(rule: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(rule).parameters.values())[2:]


def _check_arity(op: Operator, inputs: Sequence[Tensor | None]) -> None:
    parameters = _input_parameters(type(op).infer)
    if parameters and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        *parameters, rest = parameters
        parameters += [rest] * (len(inputs) - len(parameters))
    require(len(inputs) <= len(parameters), f"has {len(inputs)} inputs, but takes at most {len(parameters)}")
    for i, parameter in enumerate(parameters):
        given = i < len(inputs) and inputs[i] is not None
        optional = parameter.default is None or parameter.annotation == Tensor | None
        require(given or optional, f"lacks input {i} ({parameter.name})")


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ShapeError(problem)


def require_rank(x: Tensor, *ranks: int) -> None:
    if x.rank not in ranks:
        raise ShapeError(f"tensor {x} must have {' or '.join(map(str, ranks))} dimensions")


def require_dtype(x: Tensor, *dtypes: DType) -> None:
    if x.dtype not in dtypes:
        raise ShapeError(f"tensor {x} must be {' or '.join(map(str, dtypes))}")


def require_per_tensor(*types: TensorType) -> None:
    """Arithmetic on 8-bit and 16-bit tensors needs one scale for each."""
    for found in types:
        if found.dtype in QUANTIZED and (found.quant is None or found.quant.per_channel):
            raise ShapeError(f"a tensor of {found} needs exactly one scale")


def constant(x: Tensor) -> Array:
    """The value of an input that decides a shape."""
    if x.data is None:
        raise Unsupported(f"its output shape depends on the run-time value of tensor {x.name!r}")
    return x.data


def constant_ints(x: Tensor) -> tuple[int, ...]:
    """The flattened value of an integer input that decides a shape."""
    require_dtype(x, *INDICES)
    return tuple(constant(x).ravel().tolist())


def normalize_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for {rank} dimensions")
    return axis % rank


def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ShapeError(f"shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast") from None


class Activation(IntEnum):
    """A function fused into the end of an operator."""

    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
    TANH = 4
    SIGN_BIT = 5

    @property
    def bounds(self) -> tuple[float, float]:
        """The real interval that it clamps to. Outside recurrent cells, LiteRT ignores TANH and SIGN_BIT."""
        return {1: (0.0, np.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}.get(self, (-np.inf, np.inf))

    def stored_bounds(self, out: TensorType) -> tuple[float, float]:
        """The interval in the values that `out` stores."""
        if out.dtype == FLOAT32:
            return self.bounds
        limits = np.iinfo(out.dtype)
        with np.errstate(over="ignore"):
            steps = (np.array(self.bounds, np.float32) / np.float32(out.scale)).astype(np.float64)
        low, high = (np.trunc(steps + np.copysign(0.5, steps)) + out.zero_point).tolist()
        return int(min(max(low, limits.min), limits.max)), int(max(min(high, limits.max), limits.min))

    def clamp(self, values: Array, out: TensorType) -> Array:
        """Clamp stored values, which may still be in a wider type."""
        return np.clip(values, *self.stored_bounds(out))
