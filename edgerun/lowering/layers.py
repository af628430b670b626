"""The kinds of layer. Each writes one tensor, which is never empty."""

from dataclasses import dataclass, field
from typing import Literal

from edgerun.graph import Array, DType, Shape, Tensor
from edgerun.lowering.expr import Expr
from edgerun.lowering.strided import Strided
from edgerun.ops.window import Slide


@dataclass(frozen=True, eq=False)
class Layer:
    """One pass over memory, which ends in a formula."""

    output: Tensor
    origin: tuple[int, ...]  # The indices of the file's operators whose work it does.

    @property
    def operands(self) -> list[Tensor]:
        """The tensors that the layer reads in a pattern of its own. By default, these are its tensor fields."""
        return [x for name, x in vars(self).items() if isinstance(x, Tensor) and name != "output"]

    @property
    def inputs(self) -> list[Tensor]:
        """All the tensors that the layer reads."""
        return self.operands


@dataclass(frozen=True, eq=False)
class View(Layer):
    """Pick the elements of `x` that `geometry` gives, in order. Usually this only renames the memory of `x`."""

    x: Tensor
    geometry: Strided

    @property
    def is_reshape(self) -> bool:
        return self.geometry.is_dense and self.output.type.size == self.x.type.size


@dataclass(frozen=True, eq=False)
class Join(Layer):
    """Tile the output with tensors, each at its first corner. Usually they are written there in the first place."""

    pieces: tuple[tuple[Tensor, Shape], ...]

    @property
    def operands(self) -> list[Tensor]:
        return [x for x, _ in self.pieces]


@dataclass(frozen=True, eq=False)
class Pad(Layer):
    """Place `x` at `corner` of the output, and surround it with `fill`."""

    x: Tensor
    corner: Shape
    fill: float


@dataclass(frozen=True, eq=False)
class Compute(Layer):
    """A layer that needs a kernel. It stores `value`, in which `result` stands for what it has computed."""

    value: Expr

    @property
    def inputs(self) -> list[Tensor]:
        return [*self.operands, *self.value.tensors()]

    @property
    def description(self) -> str:
        return f"{type(self).__name__} {self.output.type}"


@dataclass(frozen=True, eq=False)
class Map(Compute):
    """Store a formula, and compute nothing else."""


@dataclass(frozen=True, eq=False)
class Windowed(Compute):
    """Slide a window over `x`. It and the output are [batch, rows, columns, channels], less leading axes of 1."""

    x: Tensor
    rows: Slide
    columns: Slide


@dataclass(frozen=True, eq=False)
class Filter(Windowed):
    """The result is bias + sum((x - zero_point) * weights), over the part of each window that is inside `x`.

    Either all is float32, or `x` holds small integers, the weights int16, and the bias and the result int32.
    """

    weights: Array
    bias: Array
    zero_point: int


@dataclass(frozen=True, eq=False)
class Conv(Filter):
    """Weights are [outputs, rows, columns, inputs of one group].

    If there is a `mask`, a kernel need only write the pixels at which it is set. `x` may then hold anything outside the
    windows of those pixels.
    """

    mask: Tensor | None = field(default=None, kw_only=True)  # Boolean [1, rows, columns, 1].


@dataclass(frozen=True, eq=False)
class Depthwise(Filter):
    """Weights are [rows, columns, channels], and each output channel reads only the same input channel."""


@dataclass(frozen=True, eq=False)
class Pool(Windowed):
    """Take the largest value of each window in the type of `x`, or its sum as float32. Padding takes no part."""

    kind: Literal["max", "sum"]


@dataclass(frozen=True, eq=False)
class Reduce(Compute):
    """Combine `x` of [outer, count, inner] along its middle axis, in the type that `value` gives its `result`.

    The output has outer * inner elements, in any shape whose last axis is `inner` (or any at all, if that is 1).
    If there is a `term`, its values are combined in place of those of `x`, which is one of the tensors that it loads.
    """

    x: Tensor
    kind: Literal["add", "mul", "min", "max"]
    term: Expr | None = field(default=None, kw_only=True)  # Only CpuAcc makes one.

    @property
    def operands(self) -> list[Tensor]:
        return [self.x] if self.term is None else self.term.tensors()

    @property
    def result_dtype(self) -> DType:
        return next(node.dtype for node in self.value.walk() if node.kind == "result")


@dataclass(frozen=True, eq=False)
class MatMul(Compute):
    """Multiply float32 matrices at run time: `x` of [..., m, k] by `y` of [..., k, n], which broadcast."""

    x: Tensor
    y: Tensor


@dataclass(frozen=True, eq=False)
class Take(Compute):
    """Pick along one axis of `x` by a vector of int32 indices, which are clamped to the axis."""

    x: Tensor
    axis: int
    indices: Tensor


@dataclass(frozen=True, eq=False)
class Blend(Compute):
    """Interpolate along one axis in float32, as x[lower] + (x[upper] - x[lower]) * fraction with constant vectors."""

    x: Tensor
    axis: int
    lower: Array
    upper: Array
    fraction: Array


@dataclass(frozen=True, eq=False)
class Detect(Compute):
    """Take the best-scoring box and drop those of its group that overlap it, over and over. The first of equals wins.

    The output is a float32 vector of 6 * slots + 1: the corners of each slot, then each class, each score, and the
    number of boxes taken. Unused slots are zero, and `value` is just the result.
    """

    boxes: Tensor  # float32 [4, boxes]: top, left, bottom, right.
    scores: Tensor  # float32 [groups, boxes]
    least_score: float
    most_overlap: float  # Intersection over union.
    limit: int
    limit_per_group: int
    slots_per_box: int
    # Without a table, a box's class is its group. With one of [boxes, classes], its best classes fill its slots.
    table: Tensor | None
    scale: float  # This and the zero point give the real values of the table.
    zero_point: int
    # Whether the groups are taken one after another, and a box's place in `scores` stands in place of its class.
    reports_numbers: bool = False


@dataclass(frozen=True, eq=False)
class Best(Compute):
    """Give the int32 positions of the largest values in each row of `x`, largest first. The first of equals wins.

    `x` is float32 [rows, length], the output is [rows, places], and `value` is just the result.
    """

    x: Tensor


@dataclass(frozen=True, eq=False)
class Scatter(Compute):
    """Start from zeros of [rows, width], and put each row of `updates` at its int32 index, which is clamped.

    `value` is just the result.
    """

    indices: Tensor
    updates: Tensor
    adds: bool  # Whether a row is added to what is there. If not, the last of several stays.


@dataclass(frozen=True, eq=False)
class Scan(Compute):
    """Give the running sums of `x` of [outer, count, inner] along its middle axis. `value` is just the result."""

    x: Tensor


@dataclass(frozen=True)
class Lowered:
    """A lowered graph: layers in an order that they can run in. Every output is written by a layer of its own."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    layers: tuple[Layer, ...]
