"""What a rule uses to turn an operator into layers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgerun.graph import COMPLEX64, FLOAT32, INT8, UINT8, Array, DType, Shape, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.expr import Expr, Rounding
from edgerun.lowering.layers import Compute, Join, Layer, Map, Pad, View
from edgerun.lowering.strided import Strided
from edgerun.ops.base import Activation
from edgerun.ops.elementwise import is_quantized


class Builder:
    """Collects layers. Their tensors are not the graph's, and carry no quantisation: `stored` maps one to the other.

    With a `byte_type`, every 8-bit tensor of the graph is kept in that type, with its zero point moved to suit, so
    that kernels need only the signedness which the machine multiplies best. A complex tensor is kept as
    float32, with a last axis of its two parts.
    """

    def __init__(self, byte_type: DType | None = None) -> None:
        self.layers: list[Layer] = []
        self.origin: tuple[int, ...] = ()
        self._byte_type = byte_type
        self._stored: dict[Tensor, Tensor] = {}
        self._views: dict[Tensor, View] = {}

    # From the graph's tensors to layers' tensors, and back.

    def flips(self, dtype: DType) -> bool:
        return self._byte_type is not None and dtype in (INT8, UINT8) and dtype != self._byte_type

    def stored_dtype(self, found: TensorType) -> DType:
        if found.dtype == COMPLEX64:
            return FLOAT32
        return expr.flipped(found.dtype) if self.flips(found.dtype) else found.dtype

    def stored_shape(self, found: TensorType) -> Shape:
        return (*found.shape, 2) if found.dtype == COMPLEX64 else found.shape

    def stored_value(self, found: TensorType, value: Any) -> Any:
        return value + expr.flip_offset(found.dtype) if self.flips(found.dtype) else value

    def zero_point(self, found: TensorType) -> int:
        return self.stored_value(found, found.zero_point)

    def stored(self, x: Tensor) -> Tensor:
        """The tensor that holds `x`, a tensor of the graph."""
        if x not in self._stored:
            if x.dtype == COMPLEX64:  # The same bytes under another type.
                parts = None if x.data is None else x.data.ravel().view(FLOAT32).reshape(*x.shape, 2)
                self._stored[x] = Tensor(x.name, TensorType((*x.shape, 2), FLOAT32), parts)
            elif x.data is None:  # An input of the graph, which arrives as the file has it.
                self._stored[x] = self.from_raw(expr.load(x), x.shape) if self.flips(x.dtype) else x
            else:
                self._stored[x] = expr.constant(expr.flip_array(x.data) if self.flips(x.dtype) else x.data)
        return self._stored[x]

    def bind(self, x: Tensor, stored: Tensor) -> None:
        assert stored.dtype == self.stored_dtype(x.type), f"{x} cannot be held in {stored}"
        self._stored[x] = self.reshape(stored, self.stored_shape(x.type))

    def raw(self, x: Tensor) -> Expr:
        """The values of `x` as the file would store them."""
        value = expr.load(self.stored(x))
        return expr.flip(value) if self.flips(x.dtype) else value

    def steps(self, x: Tensor) -> Expr:
        """The values of `x` less its zero point, as float32."""
        value = expr.load(self.stored(x))
        return value if x.dtype == FLOAT32 else expr.centered(value, self.zero_point(x.type))

    def real(self, x: Tensor) -> Expr:
        return self.steps(x).scaled(x.type.scale) if is_quantized(x.type) else self.steps(x)

    def from_raw(self, value: Expr, shape: Shape) -> Tensor:
        return self.map(expr.flip(value) if self.flips(value.dtype) else value, shape)

    def rounded(
        self, steps: Expr, out: TensorType, activation: Activation = Activation.NONE, bounded: bool = False
    ) -> Expr:
        """What to store for a float32 value that is given in steps of the output's scale."""
        low, high = activation.stored_bounds(out)
        if out.dtype == FLOAT32:
            return steps.clamp(low, high)
        zero_point, least, most = (self.stored_value(out, int(value)) for value in (out.zero_point, low, high))
        return expr.quantize(steps, self.stored_dtype(out), Rounding(zero_point, least, most, bounded))

    def from_real(self, value: Expr, out: TensorType, activation: Activation = Activation.NONE) -> Tensor:
        return self.map(self.rounded(value.scaled(1 / out.scale), out, activation), out.shape)

    # Layers. Each method returns the tensor that its layer writes.

    def add(self, kind: Callable[..., Layer], shape: Shape, dtype: DType, *fields: Any) -> Tensor:
        output = Tensor(f"layer {len(self.layers)}", TensorType(tuple(shape), dtype))
        self.layers.append(kind(output, self.origin, *fields))
        return output

    def compute(self, kind: type[Compute], shape: Shape, value: Expr, *fields: Any) -> Tensor:
        return self.add(kind, shape, value.dtype, value, *fields)

    def map(self, value: Expr, shape: Shape | None = None) -> Tensor:
        """By default, in the shape that the formula's tensors broadcast to."""
        if shape is None:
            shape = np.broadcast_shapes(*(x.shape for x in value.tensors()))
        if value.kind == "load" and value.detail.shape == shape:
            return value.detail
        return self.compute(Map, shape, value)

    def view(self, x: Tensor, pick: Callable[[Array], Array], shape: Shape | None = None) -> Tensor:
        """`pick` takes a NumPy view of an array shaped like `x`. The result is reshaped to `shape`, if given."""
        return self.views(x, lambda array: [pick(array)], [shape])[0]

    def views(self, x: Tensor, pick: Callable[[Array], list[Array]], shapes: Sequence[Shape | None]) -> list[Tensor]:
        base = np.empty(x.shape, np.uint8) if x.data is None else x.data  # Only its addresses are looked at.
        results = []
        for picked, wanted in zip(pick(base), shapes, strict=True):
            shape = picked.shape if wanted is None else wanted
            if x.data is not None or not picked.size:
                results.append(expr.constant(picked.astype(x.dtype).reshape(shape)))
            else:
                assert np.may_share_memory(picked, base), "a view must not copy"
                offset = picked.ctypes.data - base.ctypes.data
                results.append(self._view(x, Strided(picked.shape, picked.strides, offset), shape))
        return results

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        if x.shape == shape:
            return x
        return self._view(x, Strided.dense(shape), shape) if x.data is None else expr.constant(x.data.reshape(shape))

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return self.view(x, lambda array: array.transpose(order))

    def _view(self, x: Tensor, geometry: Strided, shape: Shape) -> Tensor:
        if (earlier := self._views.get(x)) and (composed := earlier.geometry.through(geometry)):
            x, geometry = earlier.x, composed  # So transposes that cancel leave nothing behind.
        if shape == x.shape and geometry.is_dense:
            return x
        output = self.add(View, shape, x.dtype, x, geometry)
        self._views[output] = View(output, self.origin, x, geometry)
        return output

    def concatenate(self, pieces: Sequence[Tensor], axis: int) -> Tensor:
        pieces = [x for x in pieces if x.type.size]
        if len(pieces) == 1:
            return pieces[0]
        shape, placed, length = pieces[0].shape, [], 0
        for x in pieces:
            placed.append((x, tuple(length if i == axis else 0 for i in range(x.rank))))
            length += x.shape[axis]
        return self.add(Join, (*shape[:axis], length, *shape[axis + 1 :]), pieces[0].dtype, tuple(placed))

    def pad(self, x: Tensor, widths: Sequence[tuple[int, int]], fill: float) -> Tensor:
        shape = tuple(low + n + high for n, (low, high) in zip(x.shape, widths, strict=True))
        if math.prod(shape) == x.type.size:
            return x
        return self.add(Pad, shape, x.dtype, x, tuple(low for low, _ in widths), fill)
