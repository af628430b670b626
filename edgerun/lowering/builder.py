"""The builder with which a rule turns an operator into layers."""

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
    """Collect layers. Their tensors are not the graph's and carry no quantisation; `stored` maps one to the other.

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
        """Return whether tensors of this dtype are kept with the other signedness."""
        return self._byte_type is not None and dtype in (INT8, UINT8) and dtype != self._byte_type

    def stored_dtype(self, tensor_type: TensorType) -> DType:
        if tensor_type.dtype == COMPLEX64:
            return FLOAT32
        return expr.flipped(tensor_type.dtype) if self.flips(tensor_type.dtype) else tensor_type.dtype

    def stored_shape(self, tensor_type: TensorType) -> Shape:
        return (*tensor_type.shape, 2) if tensor_type.dtype == COMPLEX64 else tensor_type.shape

    def stored_value(self, tensor_type: TensorType, value: Any) -> Any:
        """Convert a value as the file would store it to the value that a layer's tensor holds."""
        return value + expr.flip_offset(tensor_type.dtype) if self.flips(tensor_type.dtype) else value

    def zero_point(self, tensor_type: TensorType) -> int:
        """Return the value that stands for real zero in a layer's tensor."""
        return self.stored_value(tensor_type, tensor_type.zero_point)

    def stored(self, x: Tensor) -> Tensor:
        """Return the layer's tensor that holds `x`, a tensor of the graph."""
        if x not in self._stored:
            self._stored[x] = self._store_source(x)
        return self._stored[x]

    def _store_source(self, x: Tensor) -> Tensor:
        """Make the tensor for a constant or for an input of the graph, which arrives as the file has it."""
        if x.dtype == COMPLEX64:  # The same bytes serve under another type.
            parts = None if x.data is None else x.data.ravel().view(FLOAT32).reshape(*x.shape, 2)
            return Tensor(x.name, TensorType((*x.shape, 2), FLOAT32), parts)
        if x.data is None:
            return self.from_raw(expr.load(x), x.shape) if self.flips(x.dtype) else x
        return expr.constant(expr.flip_array(x.data) if self.flips(x.dtype) else x.data)

    def bind(self, x: Tensor, stored: Tensor) -> None:
        """Record that `stored` holds `x`, a tensor of the graph."""
        assert stored.dtype == self.stored_dtype(x.type), f"{x} cannot be held in {stored}"
        self._stored[x] = self.reshape(stored, self.stored_shape(x.type))

    def raw(self, x: Tensor) -> Expr:
        """Return a formula for the values of `x` as the file would store them."""
        value = expr.load(self.stored(x))
        return expr.flip(value) if self.flips(x.dtype) else value

    def steps(self, x: Tensor) -> Expr:
        """Return a float32 formula for the values of `x` less its zero point."""
        value = expr.load(self.stored(x))
        return value if x.dtype == FLOAT32 else expr.centered(value, self.zero_point(x.type))

    def real(self, x: Tensor) -> Expr:
        """Return a float32 formula for the real values of `x`."""
        return self.steps(x).scaled(x.type.scale) if is_quantized(x.type) else self.steps(x)

    def from_raw(self, value: Expr, shape: Shape) -> Tensor:
        """Store a formula whose values are as the file would store them."""
        return self.map(expr.flip(value) if self.flips(value.dtype) else value, shape)

    def rounded(
        self, steps: Expr, out: TensorType, activation: Activation = Activation.NONE, bounded: bool = False
    ) -> Expr:
        """Round and clamp a float32 formula, given in steps of the output's scale, to what the output stores.

        `bounded` promises that the steps are within the range of int32, which saves a comparison.
        """
        low, high = activation.stored_bounds(out)
        if out.dtype == FLOAT32:
            return steps.clamp(low, high)
        rounding = Rounding(
            zero_point=self.zero_point(out),
            low=self.stored_value(out, int(low)),
            high=self.stored_value(out, int(high)),
            bounded=bounded,
        )
        return expr.quantize(steps, self.stored_dtype(out), rounding)

    def from_real(self, value: Expr, out: TensorType, activation: Activation = Activation.NONE) -> Tensor:
        """Store a formula of real values in the output's quantisation."""
        return self.map(self.rounded(value.scaled(1 / out.scale), out, activation), out.shape)

    # Layers. Each method returns the tensor that its layer writes.

    def add(self, kind: Callable[..., Layer], shape: Shape, dtype: DType, *fields: Any) -> Tensor:
        """Add a layer of any kind. `fields` are those that its class adds to `Layer`."""
        output = Tensor(f"layer {len(self.layers)}", TensorType(tuple(shape), dtype))
        self.layers.append(kind(output, self.origin, *fields))
        return output

    def compute(self, kind: type[Compute], shape: Shape, value: Expr, *fields: Any) -> Tensor:
        """Add a layer that stores `value`. `fields` are those that its class adds to `Compute`."""
        return self.add(kind, shape, value.dtype, value, *fields)

    def map(self, value: Expr, shape: Shape | None = None) -> Tensor:
        """Store a formula, by default in the shape that its tensors broadcast to."""
        if shape is None:
            shape = np.broadcast_shapes(*(x.shape for x in value.tensors()))
        if value.kind == "load" and value.detail.shape == shape:
            return value.detail
        return self.compute(Map, shape, value)

    def view(self, x: Tensor, pick: Callable[[Array], Array], shape: Shape | None = None) -> Tensor:
        """Add the view that `pick` takes of a NumPy array shaped like `x`, reshaped to `shape` if that is given."""
        return self.views(x, lambda array: [pick(array)], [shape])[0]

    def views(self, x: Tensor, pick: Callable[[Array], list[Array]], shapes: Sequence[Shape | None]) -> list[Tensor]:
        """Add several views of one tensor, as `view` adds one."""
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
        if x.data is not None:
            return expr.constant(x.data.reshape(shape))
        return self._view(x, Strided.dense(shape), shape)

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return self.view(x, lambda array: array.transpose(order))

    def laid_out(self, x: Tensor) -> Tensor:
        """Return `x`, and have later views taken of it even if it is a view itself. It is then copied at most once."""
        self._views.pop(x, None)
        return x

    def _view(self, x: Tensor, geometry: Strided, shape: Shape) -> Tensor:
        # A view of a view is taken of the first tensor instead, so transposes that cancel leave nothing behind.
        earlier = self._views.get(x)
        if earlier and (composed := earlier.geometry.through(geometry)):
            x = earlier.x
            geometry = composed
        if shape == x.shape and geometry.is_dense:
            return x
        output = self.add(View, shape, x.dtype, x, geometry)
        self._views[output] = View(output, self.origin, x, geometry)
        return output

    def concatenate(self, pieces: Sequence[Tensor], axis: int) -> Tensor:
        pieces = [x for x in pieces if x.type.size]
        if len(pieces) == 1:
            return pieces[0]
        placed = []
        length = 0
        for x in pieces:
            corner = tuple(length if i == axis else 0 for i in range(x.rank))
            placed.append((x, corner))
            length += x.shape[axis]
        first = pieces[0]
        shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
        return self.add(Join, shape, first.dtype, tuple(placed))

    def pad(self, x: Tensor, widths: Sequence[tuple[int, int]], fill: float) -> Tensor:
        shape = tuple(before + length + after for length, (before, after) in zip(x.shape, widths, strict=True))
        if math.prod(shape) == x.type.size:
            return x
        corner = tuple(before for before, _ in widths)
        return self.add(Pad, shape, x.dtype, x, corner, fill)
