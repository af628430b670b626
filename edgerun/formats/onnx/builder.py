"""Adding operators to a graph. Each is checked as it is added, and computed at once if its inputs are constants."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT32, Array, DType, Node, Shape, Tensor, TensorType
from edgerun.ops import Operator, Unsupported
from edgerun.ops.arithmetic import Add, Div, Maximum, Minimum, Mul, Sub
from edgerun.ops.base import normalize_axis, require
from edgerun.ops.conversion import Cast
from edgerun.ops.indexing import Gather
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import BroadcastTo, Slice, StridedSlice, Transpose
from edgerun.ops.logic import Less, SelectV2
from edgerun.ops.padding import Pad, PadV2
from edgerun.ops.reduction import Reduction
from edgerun.ops.shape import Reshape
from edgerun.passes.folding import Folder, checked_tensor

MAX_OPERATORS = 1 << 18  # After loops and recurrent layers are unrolled.
Operand = Tensor | float


def constant(values: Any, dtype: DType | None = None) -> Tensor:
    """Floats of any width become float32, in which everything is computed."""
    with np.errstate(over="ignore"):
        array = np.asarray(values, dtype, order="C")
        if array.dtype.kind == "f":
            array = array.astype(FLOAT32, copy=False)
    return checked_tensor("constant", TensorType(array.shape, array.dtype), array)


def integers(values: Iterable[Any] | int) -> Tensor:
    return constant(values if isinstance(values, int) else list(values), INT32)


def check_size(shape: Iterable[int], dtype: DType = FLOAT32) -> Shape:
    """Refuse the shape of an array that would be too large, before it is made."""
    return checked_tensor("constant", TensorType(tuple(shape), dtype)).shape


class Builder:
    """Collects the graph that the translators make."""

    def __init__(self) -> None:
        self.nodes: list[Node[Operator]] = []
        self.producers: dict[Tensor, Node[Operator]] = {}  # Of constants too, which are in no node of the graph.
        self.index = -1  # The position of the file's node that is being translated...
        self.name = ""  # ...and its first output's name.
        self._folder = Folder()
        self._count = 0

    def emit_many(self, op: Operator, inputs: Sequence[Tensor | None], types: Sequence[TensorType]) -> list[Tensor]:
        """Add an operator. Only the dtypes and the quantisation of `types` count."""
        self._count += 1
        require(self._count <= MAX_OPERATORS, f"the model unrolls past the limit of {MAX_OPERATORS} operators")
        declared = tuple(Tensor(self.name, tensor_type) for tensor_type in types)
        node = self._folder.resolve(Node(op, tuple(inputs), declared, self.index))
        self.producers.update(dict.fromkeys(node.outputs, node))
        self.nodes.append(node)
        return list(node.outputs)

    def emit(self, op: Operator, *inputs: Tensor | None, out: TensorType | DType | None = None) -> Tensor:
        """Add an operator with one output, which by default has the type of its data input."""
        if out is None:
            data = inputs[op.data_input]
            assert data is not None
            out = data.type
        [result] = self.emit_many(op, inputs, [out if isinstance(out, TensorType) else TensorType((), out)])
        return result

    # Arithmetic. A Python number takes the type of the tensor beside it.

    def binary(self, op: Operator, x: Operand, y: Operand, out: DType | None = None) -> Tensor:
        dtype = next(one.dtype for one in (x, y) if isinstance(one, Tensor))
        first, second = (one if isinstance(one, Tensor) else constant(one, dtype) for one in (x, y))
        if dtype.itemsize >= 4:
            return self.emit(op, first, second, out=out or dtype)
        # edgerun's operators take a narrower integer for a quantised value, and do no arithmetic on booleans.
        require(first.dtype == second.dtype, f"tensors {first} and {second} must have one type")
        return self.cast(self.binary(op, self.cast(first, INT32), self.cast(second, INT32), out), out or dtype)

    def add(self, x: Operand, y: Operand) -> Tensor:
        return self.binary(Add(), x, y)

    def sub(self, x: Operand, y: Operand) -> Tensor:
        return self.binary(Sub(), x, y)

    def mul(self, x: Operand, y: Operand) -> Tensor:
        return self.binary(Mul(), x, y)

    def div(self, x: Operand, y: Operand) -> Tensor:
        return self.binary(Div(), x, y)

    def maximum(self, x: Operand, y: Operand) -> Tensor:
        return self.binary(Maximum(), x, y)

    def minimum(self, x: Operand, y: Operand) -> Tensor:
        return self.binary(Minimum(), x, y)

    def less(self, x: Operand, y: Operand) -> Tensor:
        return self.binary(Less(), x, y, BOOL)

    def select(self, condition: Tensor, x: Operand, y: Operand) -> Tensor:
        dtype = next(one.dtype for one in (x, y) if isinstance(one, Tensor))
        choices = (one if isinstance(one, Tensor) else constant(one, dtype) for one in (x, y))
        return self.emit(SelectV2(), condition, *choices, out=dtype)

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype == dtype else self.emit(Cast(), x, out=dtype)

    def reduce(self, kind: type[Reduction], x: Tensor, axes: Iterable[int], keep: bool = True) -> Tensor:
        listed = [normalize_axis(axis, x.rank) for axis in axes]
        return self.emit(kind(keep), x, integers(listed)) if listed else x

    # Moving data. Each of these returns its input if there is nothing to do.

    def reshape(self, x: Tensor, shape: Iterable[int]) -> Tensor:
        lengths = list(shape)
        if -1 in lengths:
            others = -math.prod(lengths)
            lengths[lengths.index(-1)] = x.type.size // others if others > 0 else 0
        require(math.prod(lengths) == x.type.size, f"tensor {x} cannot take the shape {list(shape)}")
        if check_size(lengths, x.dtype) == x.shape:
            return x
        return self.emit(Reshape(), x, integers(lengths))

    def relabel(self, x: Tensor, like: TensorType, name: str | None = None) -> Tensor:
        """Return the same stored values under another quantisation or name."""
        if name is None and x.type.quant == like.quant:
            return x
        result = Tensor(name or x.name, replace(x.type, quant=like.quant), x.data)
        if x.data is None:
            self.nodes.append(Node(Reshape(), (x, integers(x.shape)), (result,), self.index))
        return result

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return x if list(order) == list(range(x.rank)) else self.emit(Transpose(), x, integers(order))

    def move_axis(self, x: Tensor, source: int, destination: int) -> Tensor:
        order = list(range(x.rank))
        order.insert(normalize_axis(destination, x.rank), order.pop(normalize_axis(source, x.rank)))
        return self.transpose(x, order)

    def slice(self, x: Tensor, ranges: dict[int, range]) -> Tensor:
        """Take these indices along some axes, and all along the others."""
        picks = [ranges.get(axis, range(length)) for axis, length in enumerate(x.shape)]
        if picks == [range(length) for length in x.shape]:
            return x
        if not all(picks):
            return constant(np.empty([len(pick) for pick in picks], x.dtype))
        starts = integers(pick[0] for pick in picks)
        if all(pick.step == 1 or len(pick) == 1 for pick in picks):
            return self.emit(Slice(), x, starts, integers(map(len, picks)))
        steps = [pick.step if len(pick) > 1 else 1 for pick in picks]
        ends = [pick[-1] + np.sign(step) for pick, step in zip(picks, steps, strict=True)]
        past_the_start = sum(1 << axis for axis, end in enumerate(ends) if end < 0)
        return self.emit(StridedSlice(end_mask=past_the_start), x, starts, integers(ends), integers(steps))

    def split(self, x: Tensor, axis: int, count: int) -> list[Tensor]:
        """Cut an axis into equal pieces."""
        length, rest = divmod(x.shape[axis], count)
        require(not rest, f"axis {axis} of tensor {x} does not split into {count} equal pieces")
        return [self.slice(x, {axis: range(i * length, (i + 1) * length)}) for i in range(count)]

    def concatenate(self, pieces: Sequence[Tensor], axis: int) -> Tensor:
        filled = [x for x in pieces if x.type.size] or pieces
        if len(filled) == 1:
            return filled[0]
        return self.emit(Concatenation(axis), *(self.relabel(x, filled[0].type) for x in filled))

    def broadcast(self, x: Tensor, shape: Shape) -> Tensor:
        if math.prod(shape) == x.type.size:
            return self.reshape(x, shape)
        return self.emit(BroadcastTo(), x, integers(check_size(shape, x.dtype)))

    def pad(self, x: Tensor, widths: Sequence[tuple[int, int]], value: Tensor | None = None) -> Tensor:
        """Surround with `value`, or else with zeros. A negative width cuts."""
        paddings = integers([max(before, 0), max(after, 0)] for before, after in widths)
        is_zero = value is None or (value.data is not None and not value.data.any())
        if paddings.array.any() and is_zero and x.type.quant is None:
            x = self.emit(Pad(), x, paddings)
        elif paddings.array.any():  # ONNX pads quantised values with a stored zero, and not with a real one.
            x = self.emit(PadV2(), x, paddings, value or constant(0, x.dtype))
        cuts = {
            axis: range(max(-before, 0), x.shape[axis] + min(after, 0)) for axis, (before, after) in enumerate(widths)
        }
        return self.slice(x, cuts)

    def take(self, x: Tensor, indices: Tensor | Array, axis: int = 0) -> Tensor:
        return self.emit(Gather(axis), x, indices if isinstance(indices, Tensor) else constant(indices, INT32))


def known(x: Tensor, what: str) -> Array:
    """Return the value of an input that must be a constant."""
    if x.data is None:
        raise Unsupported(f"its {what} must be known at load, and not be the run-time value of {x.name!r}")
    return x.data


def along(x: Tensor, axis: int, rank: int) -> Shape:
    """Return the shape in which a vector broadcasts along one axis of a tensor of this rank."""
    return (x.type.size, *[1] * (rank - 1 - normalize_axis(axis, rank)))
