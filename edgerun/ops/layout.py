"""Operators that read the elements of one tensor in another order, or only some of them."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from types import EllipsisType
from typing import Any

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.integers import ceil_div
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
        """Return a view of `array` for each output, with the output's elements in C order but perhaps another rank.

        `array` is C-contiguous and has the data input's shape. The node's inputs follow it.
        """
        raise NotImplementedError

    def has_fixed_views(self, inputs: Sequence[Tensor | None]) -> bool:
        """Return whether `views` can be called at load. It cannot for a slice whose start comes at run time."""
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
    """Cut a box out of the tensor. A size of -1 reaches the end of its axis."""

    def infer(self, out: TensorType, x: Tensor, begin: Tensor, size: Tensor) -> TensorType:
        require_dtype(begin, *INDICES)
        require(begin.shape == (x.rank,), f"tensor {begin} must hold a value per axis of {x}")
        # A start that comes at run time leaves the shape as it is, unless a size is -1.
        start_may_vary = begin.data is None and -1 not in constant_vector(size)
        starts = (0,) * x.rank if start_may_vary else constant_ints(begin)
        return moved(out, x, [len(indices) for indices in self._ranges(x, starts, size)])

    def views(self, array: Array, x: Tensor, begin: Tensor, size: Tensor) -> list[Array]:
        return [_select(array, self._ranges(x, constant_ints(begin), size))]

    def _ranges(self, x: Tensor, starts: Sequence[int], size: Tensor) -> list[range]:
        sizes = constant_vector(size, x.rank)
        ranges = []
        for axis_length, start, length in zip(x.shape, starts, sizes, strict=True):
            stop = axis_length if length == -1 else start + length
            fits = 0 <= start <= stop <= axis_length
            require(fits, f"a slice of size {list(sizes)} at {list(starts)} does not fit in {x}")
            ranges.append(range(start, stop))
        return ranges


def _has_bit(mask: int, bit: int) -> bool:
    return bool((mask >> bit) & 1)


@operator("STRIDED_SLICE", "StridedSliceOptions")
class StridedSlice(Rearrangement):
    """Slice as Python's `x[...]` does. Bit i of a mask applies to entry i of `begin`, `end` and `strides`."""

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
        ends = constant_vector(end, len(steps))
        shape = []
        for axis, entry in self._axes(x, len(steps)):
            if axis is None:
                shape.append(1)
            elif entry is None:
                shape.append(x.shape[axis])
            else:
                length = self._sliced_length(x.shape[axis], entry, begin, ends[entry], steps[entry])
                if not _has_bit(self.shrink_axis_mask, entry):
                    shape.append(length)
        return moved(out, x, shape)

    def _sliced_length(self, axis_length: int, entry: int, begin: Tensor, end: int, step: int) -> int:
        """Check one entry, and return how many elements it takes from its axis."""
        require(step != 0, "a stride must not be 0")
        shrinks = _has_bit(self.shrink_axis_mask, entry)
        if begin.data is None and (self.offset or shrinks):
            steps_to_end = ceil_div(end, step) if step > 0 else ceil_div(-end, -step)
            length = 1 if shrinks else max(steps_to_end, 0)
            require(length <= axis_length, f"{length} elements do not fit in an axis of length {axis_length}")
            return length
        start = 0 if _has_bit(self.begin_mask, entry) else constant_ints(begin)[entry]
        return len(self._range(axis_length, entry, start, end, step))

    def views(self, array: Array, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> list[Array]:
        entries = list(zip(constant_ints(begin), constant_ints(end), constant_ints(strides), strict=True))
        ranges = []
        for axis, entry in self._axes(x, len(entries)):
            if axis is None:
                continue
            length = x.shape[axis]
            ranges.append(range(length) if entry is None else self._range(length, entry, *entries[entry]))
        return [_select(array, ranges)]

    def _axes(self, x: Tensor, count: int) -> list[tuple[int | None, int | None]]:
        """Pair each axis of `x` (None for a new one) with the entry that slices it (None to take it whole)."""
        ellipses = [i for i in range(count) if _has_bit(self.ellipsis_mask, i)]
        require(len(ellipses) <= 1, "ellipsis_mask has more than one bit set")
        slicing = [i for i in range(count) if not _has_bit(self.ellipsis_mask | self.new_axis_mask, i)]
        require(len(slicing) <= x.rank, f"it slices {len(slicing)} axes of tensor {x}")
        axes = iter(range(x.rank))
        pairs: list[tuple[int | None, int | None]] = []
        for i in range(count):
            if i in ellipses:
                pairs += [(next(axes), None) for _ in range(x.rank - len(slicing))]
            elif i in slicing:
                pairs.append((next(axes), i))
            else:
                pairs.append((None, None))
        return pairs + [(axis, None) for axis in axes]

    def _range(self, axis_length: int, entry: int, begin: int, end: int, step: int) -> range:
        """Return the indices that an entry takes from its axis."""
        first = None if _has_bit(self.begin_mask, entry) else begin
        last = None if _has_bit(self.end_mask, entry) else end
        indices = range(axis_length)[first:last:step]
        if _has_bit(self.shrink_axis_mask, entry):
            indices = range(indices.start, indices.start + 1)
        elif self.offset:
            indices = range(indices.start, indices.start + end, step)
        fits = not indices or (0 <= indices[0] < axis_length and 0 <= indices[-1] < axis_length)
        require(fits, f"the slice that starts at {begin} runs outside an axis of length {axis_length}")
        return indices


def _select(array: Array, ranges: Iterable[range]) -> Array:
    """Return the view that has these indices along each axis."""
    # The ellipsis keeps a tensor of rank 0 from turning into a scalar.
    index: tuple[slice | EllipsisType, ...] = (*map(_as_slice, ranges), ...)
    return array[index]


def _as_slice(indices: range) -> slice:
    if not indices:
        return slice(0)
    # A backward range that reaches index 0 stops at a negative number, which a slice would count from the end.
    stop = indices.stop if indices.stop >= 0 else None
    return slice(indices.start, stop, indices.step)


@operator("REVERSE_V2", "ReverseV2Options")
class Reverse(Rearrangement):
    def infer(self, out: TensorType, x: Tensor, axes: Tensor) -> TensorType:
        flipped = [normalize_axis(axis, x.rank) for axis in constant_vector(axes)]
        require(len(set(flipped)) == len(flipped), f"the axes {flipped} repeat")
        return moved(out, x, x.shape)

    def views(self, array: Array, x: Tensor, axes: Tensor) -> list[Array]:
        flipped = {axis % x.rank for axis in constant_ints(axes)}
        ranges = [range(length)[::-1] if axis in flipped else range(length) for axis, length in enumerate(x.shape)]
        return [_select(array, ranges)]


@operator("BROADCAST_TO", "BroadcastToOptions")
class BroadcastTo(Rearrangement):
    def infer(self, out: TensorType, x: Tensor, shape: Tensor) -> TensorType:
        wanted = constant_shape(shape)
        fits = all(own in (1, full) for own, full in zip(reversed(x.shape), reversed(wanted), strict=False))
        require(fits and x.rank <= len(wanted), f"tensor {x} does not broadcast to {list(wanted)}")
        return moved(out, x, wanted)

    def views(self, array: Array, x: Tensor, shape: Tensor) -> list[Array]:
        return [np.broadcast_to(array, constant_ints(shape))]


@operator("TILE", "TileOptions")
class Tile(Rearrangement):
    def infer(self, out: TensorType, x: Tensor, multiples: Tensor) -> TensorType:
        counts = constant_shape(multiples, x.rank)
        return moved(out, x, [count * length for count, length in zip(counts, x.shape, strict=True)])

    def views(self, array: Array, x: Tensor, multiples: Tensor) -> list[Array]:
        # Each axis gets a new one before it, along which it repeats.
        spaced = []
        repeated = []
        for count, length in zip(constant_ints(multiples), x.shape, strict=True):
            spaced += [1, length]
            repeated += [count, length]
        return [np.broadcast_to(array.reshape(spaced), repeated)]


@operator("DEPTH_TO_SPACE", "DepthToSpaceOptions")
class DepthToSpace(Rearrangement):
    """Spread each pixel's channels over a square of pixels."""

    block_size: int = 0

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        require_rank(x, 4)
        batch, height, width, channels = x.shape
        block = self.block_size
        fits = block > 0 and channels % block**2 == 0
        require(fits, f"the square of block_size {block} must divide the {channels} channels")
        return moved(out, x, (batch, height * block, width * block, channels // block**2))

    def views(self, array: Array, x: Tensor) -> list[Array]:
        batch, height, width, channels = x.shape
        block = self.block_size
        return [array.reshape(batch, height, width, block, block, channels // block**2).swapaxes(2, 3)]


@operator("SPACE_TO_DEPTH", "SpaceToDepthOptions")
class SpaceToDepth(Rearrangement):
    """Gather each square of pixels into the channels of one."""

    block_size: int = 0

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        require_rank(x, 4)
        batch, height, width, channels = x.shape
        block = self.block_size
        fits = block > 0 and height % block == 0 and width % block == 0
        require(fits, f"block_size {block} must divide the height {height} and the width {width}")
        return moved(out, x, (batch, height // block, width // block, channels * block**2))

    def views(self, array: Array, x: Tensor) -> list[Array]:
        batch, height, width, channels = x.shape
        block = self.block_size
        return [array.reshape(batch, height // block, block, width // block, block, channels).swapaxes(2, 3)]


class Splitting(Rearrangement):
    """An operator that cuts its data input along one axis into consecutive pieces."""

    multiple_outputs = True

    def cuts(self, *args: Any, **kwargs: Any) -> tuple[int, list[int]]:
        """Take the node's inputs, and return the axis to cut and each piece's length along it."""
        raise NotImplementedError

    def views(self, array: Array, *inputs: Tensor) -> list[Array]:
        axis, lengths = self.cuts(*inputs)
        earlier_axes = (slice(None),) * axis
        edges = accumulate(lengths, initial=0)
        return [array[*earlier_axes, start:stop] for start, stop in pairwise(edges)]

    def _pieces(self, outs: Sequence[TensorType], count: int, *inputs: Tensor) -> list[TensorType]:
        require(0 < count == len(outs), f"has {len(outs)} outputs for {count} pieces")
        x = inputs[self.data_input]
        axis, lengths = self.cuts(*inputs)
        before = x.shape[:axis]
        after = x.shape[axis + 1 :]
        return [moved(out, x, (*before, length, *after)) for out, length in zip(outs, lengths, strict=True)]


@operator("SPLIT", "SplitOptions")
class Split(Splitting):
    num_splits: int = 0

    data_input = 1

    def infer(self, outs: Sequence[TensorType], axis: Tensor, x: Tensor) -> list[TensorType]:
        return self._pieces(outs, self.num_splits, axis, x)

    def cuts(self, axis: Tensor, x: Tensor) -> tuple[int, list[int]]:
        along = normalize_axis(constant_int(axis), x.rank)
        length, remainder = divmod(x.shape[along], self.num_splits)
        require(not remainder, f"axis {along} of tensor {x} does not split into {self.num_splits} equal pieces")
        return along, [length] * self.num_splits


@operator("SPLIT_V", "SplitVOptions")
class SplitV(Splitting):
    """Cut pieces of the given lengths. One length may be -1, which takes what the others leave."""

    num_splits: int = 0

    def infer(self, outs: Sequence[TensorType], x: Tensor, sizes: Tensor, axis: Tensor) -> list[TensorType]:
        return self._pieces(outs, self.num_splits, x, sizes, axis)

    def cuts(self, x: Tensor, sizes: Tensor, axis: Tensor) -> tuple[int, list[int]]:
        require(sizes.shape == (self.num_splits,), f"tensor {sizes} must hold {self.num_splits} lengths")
        along = normalize_axis(constant_int(axis), x.rank)
        lengths = list(constant_ints(sizes))
        problem = f"the lengths {lengths} do not add up to axis {along} of tensor {x}"
        if -1 in lengths:
            others = sum(lengths) + 1
            lengths[lengths.index(-1)] = x.shape[along] - others
        require(min(lengths) >= 0 and sum(lengths) == x.shape[along], problem)
        return along, lengths


@operator("UNPACK", "UnpackOptions")
class Unpack(Splitting):
    """Make an output for each index along an axis, without that axis."""

    num: int = 0
    axis: int = 0

    def infer(self, outs: Sequence[TensorType], x: Tensor) -> list[TensorType]:
        along = normalize_axis(self.axis, x.rank)
        require(self.num == x.shape[along], f"num is {self.num}, but axis {along} of tensor {x} has another length")
        shape = x.shape[:along] + x.shape[along + 1 :]
        return [piece.with_shape(shape) for piece in self._pieces(outs, self.num, x)]

    def cuts(self, x: Tensor) -> tuple[int, list[int]]:
        return self.axis % x.rank, [1] * self.num
