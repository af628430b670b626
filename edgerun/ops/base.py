"""The base class of operators, their registry, and the checks that shape rules share."""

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

# A larger pointwise result is computed in pieces, since fixed-point kernels need some 60 bytes for each element.
BAND_SIZE = 1 << 22  # Elements.


class ShapeError(Exception):
    """The operator's inputs or attributes contradict each other: the model is damaged."""


class Unsupported(Exception):
    """The operator may be valid, but not in a form that edgerun can run."""


class Operator:
    """An operator holds its attributes as dataclass fields, with its shape rule and its reference kernel.

    Both methods take the output's type and then the node's inputs. An optional input has the default None. An
    operator with `multiple_outputs` takes and returns sequences in place of one type and one array.
    """

    name: ClassVar[str]  # As the file spells it.
    options: ClassVar[str | None] = None  # The schema's table whose fields have the names of the attributes.
    custom: ClassVar[bool] = False  # Custom operators keep their attributes in a FlexBuffers map...
    packed: ClassVar[str | None] = None  # ...or in a C struct with this `struct` format.
    dtypes: ClassVar[Collection[DType]] = ()  # The types that the data input may have; checked before `infer`.
    data_input: ClassVar[int] = 0
    block_input: ClassVar[int | None] = None  # The input that may be a block-quantised constant.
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
    """The file names this operator, but edgerun does not define it."""

    name: str  # type: ignore[misc]


OPERATORS: dict[str, type[Operator]] = {}
OperatorT = TypeVar("OperatorT", bound=Operator)


@dataclass_transform(frozen_default=True)
def operator(name: str, options: str | None = None) -> Callable[[type[OperatorT]], type[OperatorT]]:
    """Make the class a frozen dataclass, and register it under the name that files give it."""

    def register(cls: type[OperatorT]) -> type[OperatorT]:
        cls.name = name
        cls.options = options
        # Making a dataclass takes half a millisecond, which adds up at import; most operators need no new one.
        has_new_fields = bool(inspect.get_annotations(cls))
        OPERATORS[name] = dataclasses.dataclass(frozen=True)(cls) if has_new_fields else cls
        return cls

    return register


def infer_types(op: Operator, inputs: Sequence[Tensor | None], declared: Sequence[TensorType]) -> list[TensorType]:
    """Apply the checks common to all operators, then the operator's own shape rule."""
    _check_arity(op, inputs)
    _refuse_opaque([x.type for x in inputs if x is not None], "input")
    _refuse_opaque(declared, "output")
    data = inputs[op.data_input] if op.data_input < len(inputs) else None
    if op.dtypes and data is not None and data.dtype not in op.dtypes:
        raise Unsupported(f"{dtype_name(data.dtype)} input")
    if op.multiple_outputs:
        types = list(op.infer(declared, *inputs))
    else:
        require(len(declared) == 1, f"has {len(declared)} outputs, not 1")
        types = [op.infer(declared[0], *inputs)]
    require(len(types) == len(declared), f"has {len(declared)} outputs, not {len(types)}")
    for stated, inferred in zip(declared, types, strict=True):
        require(stated.dtype == inferred.dtype, f"its output is declared {stated.dtype} but would be {inferred.dtype}")
    return types


def _refuse_opaque(types: Sequence[TensorType], role: str) -> None:
    """Name a type that nothing here computes on, before a shape rule can take it for damage."""
    for tensor_type in types:
        if tensor_type.dtype.kind == "V":
            raise Unsupported(f"{dtype_name(tensor_type.dtype)} {role}")


def evaluate(op: Operator, inputs: Sequence[Tensor | None], types: Sequence[TensorType]) -> list[Array]:
    """Run the reference kernel on inputs that hold data."""
    with np.errstate(all="ignore"):  # Infinities and NaNs are results like any other.
        if op.pointwise and types[0].size > BAND_SIZE:
            return [_evaluate_in_bands(op, [x for x in inputs if x is not None], types[0])]
        arrays = op.reference(types, *inputs) if op.multiple_outputs else [op.reference(types[0], *inputs)]
        return [
            np.asarray(array).astype(out.dtype, copy=False).reshape(out.shape)
            for array, out in zip(arrays, types, strict=True)
        ]


def _evaluate_in_bands(op: Operator, inputs: Sequence[Tensor], out: TensorType) -> Array:
    """Run a pointwise operator on each half of its inputs, halving again until the pieces are small enough."""
    axis = _axis_to_halve(inputs, out)
    if axis is None or out.size <= BAND_SIZE:
        return np.asarray(op.reference(out, *inputs)).astype(out.dtype, copy=False)
    split_inputs = [np.array_split(np.broadcast_to(x.array, out.shape), 2, axis) for x in inputs]
    bands = []
    for arrays in zip(*split_inputs, strict=True):
        shape = arrays[0].shape
        halves = [Tensor(x.name, x.type.with_shape(shape), array) for x, array in zip(inputs, arrays, strict=True)]
        bands.append(_evaluate_in_bands(op, halves, out.with_shape(shape)))
    return np.concatenate(bands, axis)


def _axis_to_halve(inputs: Sequence[Tensor], out: TensorType) -> int | None:
    """Return the outermost axis that is longer than 1 and has no scale for each index."""
    quants = [out.quant, *(x.type.quant for x in inputs)]
    scaled_axes = {quant.axis for quant in quants if quant is not None and quant.per_channel}
    for axis, length in enumerate(out.shape):
        if length > 1 and axis not in scaled_axes:
            return axis
    return None


@cache
def _input_parameters(rule: Callable[..., Any]) -> list[inspect.Parameter]:
    """Return the parameters of an `infer` method that follow `self` and the output's type."""
    return list(inspect.signature(rule).parameters.values())[2:]


def _check_arity(op: Operator, inputs: Sequence[Tensor | None]) -> None:
    """Check the node's inputs against the signature of the operator's `infer`."""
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
    """Raise `ShapeError` with this problem unless the condition holds."""
    if not condition:
        raise ShapeError(problem)


def require_rank(x: Tensor, *ranks: int) -> None:
    if x.rank not in ranks:
        raise ShapeError(f"tensor {x} must have {' or '.join(map(str, ranks))} dimensions")


def require_dtype(x: Tensor, *dtypes: DType) -> None:
    if x.dtype not in dtypes:
        raise ShapeError(f"tensor {x} must be {' or '.join(map(str, dtypes))}")


def require_per_tensor(*types: TensorType) -> None:
    """Require exactly one scale of each 8-bit or 16-bit type, as arithmetic on it needs."""
    for tensor_type in types:
        quant = tensor_type.quant
        if tensor_type.dtype in QUANTIZED and (quant is None or quant.per_channel):
            raise ShapeError(f"a tensor of {tensor_type} needs exactly one scale")


def constant(x: Tensor) -> Array:
    """Return the value of an input that decides a shape, and so must be known at load."""
    if x.data is None:
        raise Unsupported(f"its output shape depends on the run-time value of tensor {x.name!r}")
    return x.data


def constant_ints(x: Tensor) -> tuple[int, ...]:
    """Return the flattened value of an integer input that decides a shape."""
    require_dtype(x, *INDICES)
    return tuple(constant(x).ravel().tolist())


def normalize_axis(axis: int, rank: int) -> int:
    """Check an axis, which may count from the end, and return it counted from the front."""
    require(-rank <= axis < rank, f"axis {axis} is out of range for {rank} dimensions")
    return axis % rank


def broadcast(*shapes: Shape) -> Shape:
    """Return the shape that these shapes broadcast to."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise ShapeError(f"shapes {listed} do not broadcast") from None


class Activation(IntEnum):
    """An activation function that is fused into the end of an operator."""

    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
    TANH = 4
    SIGN_BIT = 5

    @property
    def bounds(self) -> tuple[float, float]:
        """The real interval that it clamps to. Outside recurrent cells, LiteRT ignores TANH and SIGN_BIT."""
        match self:
            case Activation.RELU:
                return 0.0, np.inf
            case Activation.RELU_N1_TO_1:
                return -1.0, 1.0
            case Activation.RELU6:
                return 0.0, 6.0
        return -np.inf, np.inf

    def stored_bounds(self, out: TensorType) -> tuple[float, float]:
        """Return `bounds` in the values that `out` stores."""
        if out.dtype == FLOAT32:
            return self.bounds
        limits = np.iinfo(out.dtype)
        with np.errstate(over="ignore"):
            steps = (np.array(self.bounds, np.float32) / np.float32(out.scale)).astype(np.float64)
        rounded = np.trunc(steps + np.copysign(0.5, steps))
        low, high = (rounded + out.zero_point).tolist()
        low = min(max(low, limits.min), limits.max)
        high = max(min(high, limits.max), limits.min)
        return int(low), int(high)

    def apply(self, x: Array) -> Array:
        """Apply the function to floats, as a recurrent cell does."""
        if self is Activation.TANH:
            return np.tanh(x)
        if self is Activation.SIGN_BIT:
            return np.signbit(x).astype(np.float32)
        return np.clip(x, *self.bounds)

    def clamp(self, values: Array, out: TensorType) -> Array:
        """Clamp stored values, which may still be in a wider type."""
        return np.clip(values, *self.stored_bounds(out))
