"""Tensors whose length along one axis is known only at run time, as after NonZero or NonMaxSuppression.

Every shape in edgerun is fixed. So such a tensor has the greatest length that it could have, and a *count* says how
much of that is in use. The rest holds values that are harmless and mean nothing. If such a tensor is an output,
its count becomes one too, and the caller gets only the part that is in use.

To find where the varying axis goes, a node is translated a second time on *shadows*: the tensors as they would be if
the count were one less. Lengths and shape arithmetic that change with the count then differ from their shadows.
`counts.py` follows that arithmetic.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgerun.formats.onnx.builder import Builder, constant
from edgerun.formats.onnx.call import TRANSLATORS, Call
from edgerun.formats.onnx.counts import ARITHMETIC, Counts, Number
from edgerun.formats.onnx.operators.elementwise import ELEMENTWISE
from edgerun.formats.onnx.operators.movement import slice_ranges
from edgerun.graph import FLOAT32, Tensor
from edgerun.ops import Unsupported
from edgerun.ops.base import normalize_axis

# Each element of the output depends on one position along the varying axis, if the output has that axis at all.
_PASSING = {*ELEMENTWISE, "Concat", "Expand", "Gather", "GatherND", "Slice", "Transpose"}
_RESHAPING = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}
_COUNTING = ("NonZero", "NonMaxSuppression")  # Their translators return the count after the result.


class _Length(NamedTuple):
    axis: int
    used: Tensor  # The count, as an int32 scalar.
    unit: int = 1  # The elements along the axis that each step of the count stands for.


class VaryingLengths:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._lengths: dict[Tensor, _Length] = {}
        self._counts = Counts(builder)

    def varies(self, x: Tensor | None) -> bool:
        return x in self._lengths or x in self._counts.numbers

    def require_fixed(self, x: Tensor | None, name: str) -> None:
        if self.varies(x):
            raise Unsupported(f"the length of {name!r} depends on the input's values")

    def require_all_fixed(self, tensors: Iterable[Tensor | None]) -> None:
        for x in tensors:
            self.require_fixed(x, x.name if x else "")

    def as_output(self, x: Tensor) -> tuple[Tensor, tuple[int, Tensor] | None]:
        """Return what to deliver for a result. If its length varies, also return that axis and its length."""
        b = self._builder
        if x in self._lengths:
            axis, used, unit = self._lengths[x]
            unused = b.mul(b.sub(self._counts.capacities[used], used), unit)
            return x, (axis, b.sub(x.shape[axis], unused))
        return self._counts.at_run_time(x), None

    def translate(self, call: Call, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """Run the node's translator, and note how its outputs vary."""
        if call.name in _COUNTING:
            return [self._counted(call, inputs)]
        if call.name == "Pad":
            inputs = [self._filled(inputs[0], inputs[2] if len(inputs) > 2 else None), *inputs[1:]]
        reads_a_count = any(self._counts.count_behind(x) is not None for x in inputs)
        if call.name in ARITHMETIC and reads_a_count and self._lengths.keys().isdisjoint(inputs):
            return [self._counts.compute(call, inputs)]
        varying = [x for x in inputs if x is not None and self.varies(x)]
        if not varying:
            return self._run(call, inputs)
        if call.name == "Slice" and (shortened := self._first_few(call, inputs)) is not None:
            return [shortened]
        if call.name == "TopK":
            return self._best_few(call, inputs)
        is_pick = call.name in ("Gather", "GatherND") and inputs[0] in self._lengths and inputs[1] in self._lengths
        if is_pick:  # The indices stay within the count of the data, which need not be their own.
            varying = varying[1:]
        if call.name not in (*_PASSING, *_RESHAPING, "Shape", "Pad") or len(set(map(self._count_of, varying))) > 1:
            self.require_all_fixed(varying)

        [result] = self._run(call, inputs)
        added = len(self._builder.nodes)
        [shadow] = self._run(call, [self._shadow(x) if x is not None and x in varying else x for x in inputs])
        del self._builder.nodes[added:]
        return [self._compare(call, result, shadow, varying)]

    def _run(self, call: Call, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        results = TRANSLATORS[call.name](self._builder, call, *inputs)
        return [results] if isinstance(results, Tensor) else list(results)

    def _count_of(self, x: Tensor) -> Tensor:
        return self._lengths[x].used if x in self._lengths else self._counts.numbers[x].used

    def _shadow(self, x: Tensor) -> Tensor:
        if x not in self._lengths:
            return constant(x.array - self._counts.numbers[x].step, x.dtype)
        shorter = list(x.shape)
        shorter[self._lengths[x].axis] -= self._lengths[x].unit
        return Tensor(x.name, x.type.with_shape(shorter))

    def _is_capped_length(self, number: Tensor | None, x: Tensor | None) -> bool:
        """Return whether the number is the varying length of `x`, or the smaller of that and a limit."""
        if number is None or x is None or x not in self._lengths:
            return False
        return self._lengths[x].unit == 1 and self._counts.is_capped_count(number, self._lengths[x].used)

    def _compare(self, call: Call, result: Tensor, shadow: Tensor, varying: Sequence[Tensor]) -> Tensor:
        count = self._count_of(varying[0])
        sources = [x for x in varying if x in self._lengths]
        axes = [axis for axis, pair in enumerate(zip(result.shape, shadow.shape, strict=True)) if pair[0] != pair[1]]
        if not axes and result.data is not None and shadow.data is not None:
            if not np.array_equal(result.data, shadow.data):
                self._counts.numbers[result] = Number(count, result.data - shadow.data)
            return result
        if not axes and call.name == "Pad":  # It has been padded to a fixed length.
            return self._builder.relabel(result, result.type, result.name)  # With nothing to add, it is the input.
        if len(axes) != 1 or not all(self._keeps_order(call, x, result, axes[0]) for x in sources):
            self.require_all_fixed(varying)
        [axis] = axes
        return self._note(result, _Length(axis, count, result.shape[axis] - shadow.shape[axis]))

    def _keeps_order(self, call: Call, source: Tensor, result: Tensor, axis: int) -> bool:
        """Return whether the unused part of the source is that of the result."""
        own_axis = self._lengths[source].axis
        if call.name in _RESHAPING:
            return math.prod(source.shape[:own_axis]) == math.prod(result.shape[:axis])
        return source.shape[own_axis] == result.shape[axis]

    def _note(self, x: Tensor, length: _Length) -> Tensor:
        if x.shape[length.axis] < length.unit:
            raise Unsupported("a varying length that is always 0")
        self._lengths[x] = length
        return x

    def _counted(self, call: Call, inputs: Sequence[Tensor | None]) -> Tensor:
        """Translate an operator that picks some elements. Those past the count of its input must not be picked."""
        if call.name == "NonZero":
            inputs = [self._filled(inputs[0], None)]
        else:
            self.require_all_fixed(inputs[2:])
            inputs = [inputs[0], self._filled(inputs[1], constant(-np.inf)), *inputs[2:]]
        result, count = self._run(call, inputs)
        axis = 1 if call.name == "NonZero" else 0
        if count.data is not None:
            return self._builder.slice(result, {axis: range(count.data.item())})
        self._counts.capacities[count] = result.shape[axis]
        return self._note(result, _Length(axis, count))

    def _first_few(self, call: Call, inputs: Sequence[Tensor | None]) -> Tensor | None:
        """Translate a slice along the varying axis, which must start at 0. Return None for any other slice."""
        x = inputs[0]
        if x not in self._lengths:
            return None
        ends_at_length = len(inputs) > 2 and self._is_capped_length(inputs[2], x)
        self.require_all_fixed([inputs[1], *inputs[3:]] if ends_at_length else inputs[1:])
        length = self._lengths[x]
        ranges = slice_ranges(call, x, *inputs[1:])
        if length.axis not in ranges:
            self.require_all_fixed(inputs[1:])
            return None
        kept = ranges[length.axis]
        counts_from_the_end = kept != slice_ranges(call, self._shadow(x), *inputs[1:])[length.axis]
        is_whole = kept == range(x.shape[length.axis])
        if kept != range(len(kept)) or length.unit != 1 or (counts_from_the_end and not is_whole):
            self.require_all_fixed([x])
        count = self._counts.at_most(length.used, len(kept))
        return self._note(self._builder.slice(x, ranges), length._replace(used=count))

    def _best_few(self, call: Call, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """Translate a TopK along the varying axis. It must ask for the largest floats, and no more than there are."""
        x, k = [*inputs, None][:2]
        if x is None or k is None or not self._is_capped_length(k, x):
            raise Unsupported("its k may be more than a length that depends on the input's values")
        axis = normalize_axis(call.integer("axis", -1), x.rank)
        if axis != self._lengths[x].axis or x.dtype != FLOAT32 or not call.integer("largest", 1):
            self.require_all_fixed(inputs)
        results = self._run(call, [self._filled(x, constant(-np.inf)), k])
        return [self._note(result, _Length(axis, self._count_of(k))) for result in results]

    def _filled(self, x: Tensor | None, value: Tensor | None) -> Tensor | None:
        """Return the tensor with `value`, or else zeros, in its unused part."""
        if x is None or x not in self._lengths:
            return x
        b = self._builder
        length = self._lengths[x]
        steps = np.arange(x.shape[length.axis], dtype=np.int32) // length.unit
        is_used = b.less(constant(steps.reshape(-1, *[1] * (x.rank - 1 - length.axis))), length.used)
        return self._note(b.select(is_used, x, 0 if value is None else b.reshape(value, ())), length)
