"""Operators that read the elements of one tensor in another order, or only some of them."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.ops.base import (
    INDICES,
    Operator,
    constant_ints,
    normalize_axis,
    operator,
    require,
    require_dtype,
    require_rank,
)
from edgerun.ops.shape import MOVABLE, blaming_input, constant_int, constant_shape, constant_vector, moved


class Rearrangement(Operator):
    """An operator whose outputs are strided views of its data input, so that one copy loop can run them all."""

    dtypes = MOVABLE

    def views(self, array: Array, *args: Any, **kwargs: Any) -> list[Array]:
        """For each output, a view of `array` whose elements in C order are the output's. Its rank may differ.

        `array` is C-contiguous and has the data input's shape. The node's inputs follow it.
        """
        raise NotImplementedError

    def has_fixed_views(self, inputs: Sequence[Tensor | None]) -> bool:
        """Whether `views` can be called at load. It cannot for a slice whose start is computed at run time."""
        return all(x is None or x.data is not None for i, x in enumerate(inputs) if i != self.data_input)

    def reference(self, out: Any, *inputs: Tensor) -> Array | list[Array]:
        with blaming_input():
            views = self.views(np.asarray(inputs[self.data_input].array, order="C"), *inputs)
        return views if self.multiple_outputs else views[0]


@operator("TRANSPOSE", "TransposeOptions")
class Transpose(Rearrangement):
    def infer(self, out: TensorType, x: Tensor, order: Tensor) -> TensorType:
        axes = [normalize_axis(axis, x.rank) for axis in constant_vector(order, x.rank)]
        require(len(set(axes)) == x.rank, f"the permutation {axes} repeats an axis")
        return moved(out, x, [x.shape[axis] for axis in axes])

    def views(self, array: Array, x: Tensor, order: Tensor) -> list[Array]:
        return [array.transpose(constant_ints(order))]


@operator("SLICE", "SliceOptions")
class Slice(Rearrangement):
    """A box of the tensor. A size of -1 reaches the end of its axis."""

    def infer(self, out: TensorType, x: Tensor, begin: Tensor, size: Tensor) -> TensorType:
        require_dtype(begin, *INDICES)
        require(begin.shape == (x.rank,), f"tensor {begin} must hold a value per axis of {x}")
        movable = begin.data is None and -1 not in constant_vector(size)
        starts = (0,) * x.rank if movable else constant_ints(begin)
        return moved(out, x, [len(indices) for indices in self._ranges(x, starts, size)])

    def views(self, array: Array, x: Tensor, begin: Tensor, size: Tensor) -> list[Array]:
        return [_select(array, self._ranges(x, constant_ints(begin), size))]

    def _ranges(self, x: Tensor, starts: Sequence[int], size: Tensor) -> list[range]:
        sizes, ranges = constant_vector(size, x.rank), []
        for n, start, length in zip(x.shape, starts, sizes, strict=True):
            stop = n if length == -1 else start + length
            require(0 <= start <= stop <= n, f"a slice of size {list(sizes)} at {list(starts)} does not fit in {x}")
            ranges.append(range(start, stop))
        return ranges


@operator("STRIDED_SLICE", "StridedSliceOptions")
class StridedSlice(Rearrangement):
    """Python's `x[...]`. Bit i of a mask applies to entry i of `begin`, `end` and `strides`."""

    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    offset: bool = False  # `end` counts from `begin`, which fixes the shape even if `begin` comes at run time.

    def infer(self, out: TensorType, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> TensorType:
        require_dtype(begin, *INDICES)
        steps = constant_vector(strides)
        require(begin.shape == strides.shape, f"tensor {begin} must hold {len(steps)} values")
        ends, axes = constant_vector(end, len(steps)), self._axes(x, len(steps))
        shape = []
        for axis, entry in axes:
            if axis is None or entry is None:
                shape.append(1 if axis is None else x.shape[axis])
                continue
            n, step = x.shape[axis], steps[entry]
            require(step != 0, "a stride must not be 0")
            shrinks = self.shrink_axis_mask >> entry & 1
            if begin.data is None and (self.offset or shrinks):
                length = 1 if shrinks else max(-(-ends[entry] // step), 0)
                require(length <= n, f"{length} elements do not fit in an axis of length {n}")
            else:
                start = 0 if self.begin_mask >> entry & 1 else constant_ints(begin)[entry]
                length = len(self._range(n, entry, start, ends[entry], step))
            if not shrinks:
                shape.append(length)
        return moved(out, x, shape)

    def views(self, array: Array, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> list[Array]:
        entries = list(zip(constant_ints(begin), constant_ints(end), constant_ints(strides), strict=True))
        ranges = [
            range(x.shape[axis]) if entry is None else self._range(x.shape[axis], entry, *entries[entry])
            for axis, entry in self._axes(x, len(entries))
            if axis is not None
        ]
        return [_select(array, ranges)]

    def _axes(self, x: Tensor, count: int) -> list[tuple[int | None, int | None]]:
        """Pairs of an axis of `x` (None for a new one) and the entry that slices it (None to take it whole)."""
        ellipses = [i for i in range(count) if self.ellipsis_mask >> i & 1]
        require(len(ellipses) <= 1, "ellipsis_mask has more than one bit set")
        slicing = [i for i in range(count) if not (self.ellipsis_mask | self.new_axis_mask) >> i & 1]
        require(len(slicing) <= x.rank, f"it slices {len(slicing)} axes of tensor {x}")
        axes = iter(range(x.rank))
        pairs: list[tuple[int | None, int | None]] = []
        for i in range(count):
            if i in ellipses:
                pairs += [(next(axes), None) for _ in range(x.rank - len(slicing))]
            else:
                pairs.append((next(axes), i) if i in slicing else (None, None))
        return pairs + [(axis, None) for axis in axes]

    def _range(self, n: int, entry: int, begin: int, end: int, step: int) -> range:
        """The indices that an entry takes from an axis of length `n`."""
        first = None if self.begin_mask >> entry & 1 else begin
        last = None if self.end_mask >> entry & 1 else end
        indices = range(n)[first:last:step]
        if self.shrink_axis_mask >> entry & 1:
            indices = range(indices.start, indices.start + 1)
        elif self.offset:
            indices = range(indices.start, indices.start + end, step)
        fits = not indices or (0 <= indices[0] < n and 0 <= indices[-1] < n)
        require(fits, f"the slice that starts at {begin} runs outside an axis of length {n}")
        return indices


def _select(array: Array, ranges: Iterable[range]) -> Array:
    """The view that has these indices along each axis."""
    # A backward range that reaches index 0 stops at a negative number, which a slice would count from the end.
    slices = [slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0) for r in ranges]
    return array[(*slices, ...)]  # The ellipsis keeps a tensor of rank 0 from turning into a scalar.


@operator("REVERSE_V2", "ReverseV2Options")
class Reverse(Rearrangement):
    def infer(self, out: TensorType, x: Tensor, axes: Tensor) -> TensorType:
        flipped = [normalize_axis(axis, x.rank) for axis in constant_vector(axes)]
        require(len(set(flipped)) == len(flipped), f"the axes {flipped} repeat")
        return moved(out, x, x.shape)

    def views(self, array: Array, x: Tensor, axes: Tensor) -> list[Array]:
        flipped = {axis % x.rank for axis in constant_ints(axes)}
        return [_select(array, [range(n)[:: -1 if axis in flipped else 1] for axis, n in enumerate(x.shape)])]


@operator("BROADCAST_TO", "BroadcastToOptions")
class BroadcastTo(Rearrangement):
    def infer(self, out: TensorType, x: Tensor, shape: Tensor) -> TensorType:
        wanted = constant_shape(shape)
        fits = all(n in (1, m) for n, m in zip(reversed(x.shape), reversed(wanted), strict=False))
        require(fits and x.rank <= len(wanted), f"tensor {x} does not broadcast to {list(wanted)}")
        return moved(out, x, wanted)

    def views(self, array: Array, x: Tensor, shape: Tensor) -> list[Array]:
        return [np.broadcast_to(array, constant_ints(shape))]


@operator("TILE", "TileOptions")
class Tile(Rearrangement):
    def infer(self, out: TensorType, x: Tensor, multiples: Tensor) -> TensorType:
        return moved(out, x, [k * n for k, n in zip(constant_shape(multiples, x.rank), x.shape, strict=True)])

    def views(self, array: Array, x: Tensor, multiples: Tensor) -> list[Array]:
        spaced = array.reshape([m for n in x.shape for m in (1, n)])
        pairs = zip(constant_ints(multiples), x.shape, strict=True)
        return [np.broadcast_to(spaced, [m for pair in pairs for m in pair])]


@operator("DEPTH_TO_SPACE", "DepthToSpaceOptions")
class DepthToSpace(Rearrangement):
    """Spread each pixel's channels over a square of pixels."""

    block_size: int = 0

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        require_rank(x, 4)
        (n, h, w, c), k = x.shape, self.block_size
        require(k > 0 and c % (k * k) == 0, f"the square of block_size {k} must divide the {c} channels")
        return moved(out, x, (n, h * k, w * k, c // (k * k)))

    def views(self, array: Array, x: Tensor) -> list[Array]:
        (n, h, w, c), k = x.shape, self.block_size
        return [array.reshape(n, h, w, k, k, c // (k * k)).swapaxes(2, 3)]


@operator("SPACE_TO_DEPTH", "SpaceToDepthOptions")
class SpaceToDepth(Rearrangement):
    """Gather each square of pixels into the channels of one."""

    block_size: int = 0

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        require_rank(x, 4)
        (n, h, w, c), k = x.shape, self.block_size
        require(k > 0 and h % k == 0 and w % k == 0, f"block_size {k} must divide the height {h} and the width {w}")
        return moved(out, x, (n, h // k, w // k, c * k * k))

    def views(self, array: Array, x: Tensor) -> list[Array]:
        (n, h, w, c), k = x.shape, self.block_size
        return [array.reshape(n, h // k, k, w // k, k, c).swapaxes(2, 3)]


class Splitting(Rearrangement):
    """An operator that cuts its data input along one axis into consecutive pieces."""

    multiple_outputs = True

    def cuts(self, *args: Any, **kwargs: Any) -> tuple[int, list[int]]:
        """Given the node's inputs: the axis, and each piece's length along it."""
        raise NotImplementedError

    def views(self, array: Array, *inputs: Tensor) -> list[Array]:
        axis, lengths = self.cuts(*inputs)
        return [array[(slice(None),) * axis + (slice(*ends),)] for ends in pairwise(accumulate(lengths, initial=0))]

    def _pieces(self, outs: Sequence[TensorType], count: int, *inputs: Tensor) -> list[TensorType]:
        require(0 < count == len(outs), f"has {len(outs)} outputs for {count} pieces")
        x, (axis, lengths) = inputs[self.data_input], self.cuts(*inputs)
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        return [moved(out, x, (*before, n, *after)) for out, n in zip(outs, lengths, strict=True)]


@operator("SPLIT", "SplitOptions")
class Split(Splitting):
    num_splits: int = 0

    data_input = 1

    def infer(self, outs: Sequence[TensorType], axis: Tensor, x: Tensor) -> list[TensorType]:
        return self._pieces(outs, self.num_splits, axis, x)

    def cuts(self, axis: Tensor, x: Tensor) -> tuple[int, list[int]]:
        along = normalize_axis(constant_int(axis), x.rank)
        length, left = divmod(x.shape[along], self.num_splits)
        require(not left, f"axis {along} of tensor {x} does not split into {self.num_splits} equal pieces")
        return along, [length] * self.num_splits


@operator("SPLIT_V", "SplitVOptions")
class SplitV(Splitting):
    """Pieces of given lengths. One may be -1, for what the others leave."""

    num_splits: int = 0

    def infer(self, outs: Sequence[TensorType], x: Tensor, sizes: Tensor, axis: Tensor) -> list[TensorType]:
        return self._pieces(outs, self.num_splits, x, sizes, axis)

    def cuts(self, x: Tensor, sizes: Tensor, axis: Tensor) -> tuple[int, list[int]]:
        require(sizes.shape == (self.num_splits,), f"tensor {sizes} must hold {self.num_splits} lengths")
        along, lengths = normalize_axis(constant_int(axis), x.rank), list(constant_ints(sizes))
        problem = f"the lengths {lengths} do not add up to axis {along} of tensor {x}"
        if -1 in lengths:
            lengths[lengths.index(-1)] = x.shape[along] - (sum(lengths) + 1)
        require(min(lengths) >= 0 and sum(lengths) == x.shape[along], problem)
        return along, lengths


@operator("UNPACK", "UnpackOptions")
class Unpack(Splitting):
    """One output for each index along an axis, without that axis."""

    num: int = 0
    axis: int = 0

    def infer(self, outs: Sequence[TensorType], x: Tensor) -> list[TensorType]:
        along = normalize_axis(self.axis, x.rank)
        require(self.num == x.shape[along], f"num is {self.num}, but axis {along} of tensor {x} has another length")
        shape = x.shape[:along] + x.shape[along + 1 :]
        return [piece.with_shape(shape) for piece in self._pieces(outs, self.num, x)]

    def cuts(self, x: Tensor) -> tuple[int, list[int]]:
        return self.axis % x.rank, [1] * self.num
