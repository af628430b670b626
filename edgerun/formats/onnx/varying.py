"""Tensors whose length along one axis is known only at run time, as after NonZero or NonMaxSuppression.

Every shape in edgerun is fixed. So such a tensor has the greatest length that it could have, and a *count* says how
much of that is in use. The rest holds values that mean nothing. If such a tensor is an output, its count becomes one
too, and the caller gets only the part that is in use.

To find where the varying axis goes, a node is translated a second time on *shadows*: the tensors as they would be if
the count were one less. Lengths and shape arithmetic that change with the count then differ from their shadows.
`counts.py` follows that arithmetic, and `lengths.py` keeps what is found.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from edgerun.formats.onnx.builder import Builder, constant
from edgerun.formats.onnx.call import TRANSLATORS, Call
from edgerun.formats.onnx.counts import ARITHMETIC, Counts, Number
from edgerun.formats.onnx.lengths import Length, Lengths
from edgerun.formats.onnx.operators.elementwise import ELEMENTWISE
from edgerun.formats.onnx.operators.movement import pad_value, slice_ranges
from edgerun.graph import FLOAT32, Tensor
from edgerun.ops import Unsupported
from edgerun.ops.base import normalize_axis

# Each element of the output depends on one position along the varying axis, if the output has that axis at all.
_PASSING = {*ELEMENTWISE, "Concat", "Expand", "Gather", "GatherND", "Slice", "Transpose"}
_RESHAPING = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}
_FOLLOWED = {*_PASSING, *_RESHAPING, "Pad", "Shape"}
# The input through which a count may set the result's length.
_LENGTH_INPUT = {"Expand": 1, "Pad": 1, "Reshape": 1, "Slice": 2}
_COUNTING = ("NonZero", "NonMaxSuppression")  # Their translators return the count after the result.


def _value_inputs(call: Call, inputs: Sequence[Tensor | None]) -> Sequence[int]:
    """Return the positions of the inputs that hold values or indices. The others, such as axes, are settings."""
    if call.name in (*ELEMENTWISE, "Concat", "Gather", "GatherND"):
        return range(len(inputs))
    return (0, 2) if call.name == "Pad" else (0,)


def _moves_only_the_end(call: Call, inputs: Sequence[Tensor | None], setting: Tensor, number: Number) -> bool:
    """Return whether a setting that depends on a count only lengthens the result at its end, and does so evenly."""
    changes = number.step.ravel() != 0
    if call.name == "Pad":
        return not changes[: len(changes) // 2].any()  # Those are the widths at the start.
    if call.name == "Slice" and (x := inputs[0]) is not None:
        ranges = slice_ranges(call, x, *inputs[1:]).items()
        for (axis, kept), end, is_changing in zip(ranges, setting.array.ravel(), changes, strict=True):
            if is_changing and (kept.step != 1 or end > x.shape[axis]):
                return False
    return True


class VaryingLengths:
    """Translates nodes, and keeps track of which of their results have a varying length."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._counts = Counts(builder)
        self._lengths = Lengths(builder, self._counts.capacities)

    def varies(self, x: Tensor | None) -> bool:
        return x in self._lengths or x in self._counts.numbers

    def require_fixed(self, x: Tensor | None, name: str) -> None:
        if self.varies(x):
            subject = f"the length of {name!r}" if x in self._lengths else "a length that it is given"
            raise Unsupported(f"{subject} depends on the input's values")

    def require_all_fixed(self, tensors: Iterable[Tensor | None]) -> None:
        for x in tensors:
            self.require_fixed(x, x.name if x else "")

    def as_output(self, x: Tensor) -> tuple[Tensor, tuple[int, Tensor] | None]:
        """Return what to deliver for a result. If its length varies, also return that axis and its length."""
        if x in self._lengths:
            axis = self._lengths[x].axis
            return x, (axis, self._builder.sub(x.shape[axis], self._lengths.unused(x)))
        return self._counts.at_run_time(x), None

    def translate(self, call: Call, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """Run the node's translator, and note how its outputs vary."""
        if call.name in _COUNTING:
            return [self._counted(call, [x if x is None else self._counts.at_run_time(x) for x in inputs])]
        reads_a_count = any(self._counts.count_behind(x) is not None for x in inputs)
        if call.name in ARITHMETIC and reads_a_count and not any(x in self._lengths for x in inputs):
            return [self._counts.compute(call, inputs)]
        if not any(map(self.varies, inputs)):
            return self._run(call, inputs)
        if call.name == "Slice" and (shortened := self._first_few(call, inputs)) is not None:
            return [shortened]
        if call.name == "TopK":
            return self._best_few(call, inputs)
        if call.name not in _FOLLOWED:
            self.require_all_fixed(inputs)
        self._check_settings(call, inputs)
        return [self._follow(call, self._with_true_values(call, inputs))]

    def _follow(self, call: Call, inputs: Sequence[Tensor | None]) -> Tensor:
        """Translate a node, and translate it again on shadows to find how its result varies."""
        indices = self._indices_into_used_part(call, inputs)
        inputs = self._with_safe_unused_parts(call, inputs if indices is None else [inputs[0], indices])
        # Such indices stay within the count of the data, which need not be their own. So theirs alone is followed.
        followed = inputs if indices is None else inputs[1:]
        varying = [x for x in followed if x is not None and self.varies(x)]
        if not varying:
            return self._run(call, inputs)[0]
        if len(set(map(self._count_of, varying))) > 1:
            self.require_all_fixed(varying)

        [result] = self._run(call, inputs)
        added = len(self._builder.nodes)
        [shadow] = self._run(call, [self._shadow(x) if x is not None and x in varying else x for x in inputs])
        del self._builder.nodes[added:]
        if result in inputs:  # With nothing to do, a translator returns its input, whose own length must stay as it is.
            result = self._builder.relabel(result, result.type, result.name)
        return self._compare(call, result, shadow, varying)

    def _check_settings(self, call: Call, inputs: Sequence[Tensor | None]) -> None:
        """Refuse a count that does more than move the end of the result, since a shadow shows nothing else."""
        values = _value_inputs(call, inputs)
        for position, x in enumerate(inputs):
            if position in values or x is None:
                continue
            number = self._counts.numbers.get(x)
            may_vary = position == _LENGTH_INPUT.get(call.name)
            if not (number and may_vary and _moves_only_the_end(call, inputs, x, number)):
                self.require_all_fixed([x])

    def _with_true_values(self, call: Call, inputs: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
        """Give the numbers that serve as values their run-time value, unless they are only moved among constants."""
        all_are_constant = all(x is None or (x.data is not None and x not in self._lengths) for x in inputs)
        if all_are_constant and (call.name == "Concat" or not any(map(self.varies, inputs[1:]))):
            return inputs
        values = _value_inputs(call, inputs)
        return [self._counts.at_run_time(x) if x is not None and i in values else x for i, x in enumerate(inputs)]

    def _with_safe_unused_parts(self, call: Call, inputs: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
        """Fill the unused part of an input where its values could cause an error, or end up in the result."""
        if call.name in ("Gather", "GatherND"):
            return [inputs[0], self._lengths.filled(inputs[1])]
        if call.name in ("Div", "Mod") and inputs[1] is not None and inputs[1].dtype != FLOAT32:
            return [inputs[0], self._lengths.filled(inputs[1], constant(1, inputs[1].dtype))]
        if call.name == "Pad" and inputs[0] is not None:
            if call.word("mode", "constant") != "constant":
                self.require_all_fixed(inputs)
            value = pad_value(call, inputs[0], inputs[2] if len(inputs) > 2 else None)
            return [self._lengths.filled(inputs[0], value), *inputs[1:]]
        return inputs

    def _indices_into_used_part(self, call: Call, inputs: Sequence[Tensor | None]) -> Tensor | None:
        """Return the indices, if the node gathers along a varying axis with a varying number of them.

        A negative index counts from the end of the part that is in use, so it is moved by the unused length.
        """
        if call.name not in ("Gather", "GatherND"):
            return None
        x, indices = inputs
        if x is None or indices is None or x not in self._lengths or indices not in self._lengths:
            return None
        if call.name == "Gather":
            indexed_axes = np.array(normalize_axis(call.integer("axis", 0), x.rank))
        else:
            indexed_axes = call.integer("batch_dims", 0) + np.arange(indices.shape[-1])
        is_varying = indexed_axes == self._lengths[x].axis
        if not is_varying.any():
            return None
        b = self._builder
        shifts = b.mul(b.cast(self._lengths.unused(x), indices.dtype), constant(is_varying, indices.dtype))
        return self._lengths.note(b.select(b.less(indices, 0), b.sub(indices, shifts), indices), self._lengths[indices])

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
        return self._lengths.is_the_count(x) and self._counts.is_capped_count(number, self._lengths[x].used)

    def _compare(self, call: Call, result: Tensor, shadow: Tensor, varying: Sequence[Tensor]) -> Tensor:
        count = self._count_of(varying[0])
        sources = [x for x in varying if x in self._lengths]
        axes = [axis for axis, pair in enumerate(zip(result.shape, shadow.shape, strict=True)) if pair[0] != pair[1]]
        if not axes and result.data is not None and shadow.data is not None:
            if not np.array_equal(result.data, shadow.data):
                self._counts.numbers[result] = Number(count, result.data - shadow.data)
            return result
        if not axes and call.name == "Pad":  # It has been padded to a fixed length.
            return result
        if len(axes) != 1 or not all(self._keeps_order(call, x, result, axes[0]) for x in sources):
            self.require_all_fixed(varying)
        [axis] = axes
        return self._lengths.note(result, Length(axis, count, result.shape[axis] - shadow.shape[axis]))

    def _keeps_order(self, call: Call, source: Tensor, result: Tensor, axis: int) -> bool:
        """Return whether the unused part of the source is that of the result."""
        own_axis = self._lengths[source].axis
        if call.name in _RESHAPING:
            return math.prod(source.shape[:own_axis]) == math.prod(result.shape[:axis])
        return source.shape[own_axis] == result.shape[axis]

    def _counted(self, call: Call, inputs: Sequence[Tensor | None]) -> Tensor:
        """Translate an operator that picks some elements. Those past the count of its input must not be picked."""
        if call.name == "NonZero":
            inputs = [self._lengths.filled(inputs[0])]
        else:
            self.require_all_fixed(inputs[2:])
            inputs = [inputs[0], self._lengths.filled(inputs[1], constant(-np.inf)), *inputs[2:]]
        result, count = self._run(call, inputs)
        axis = 1 if call.name == "NonZero" else 0
        if count.data is not None:
            return self._builder.slice(result, {axis: range(count.data.item())})
        self._counts.capacities[count] = result.shape[axis]
        return self._lengths.note(result, Length(axis, count))

    def _first_few(self, call: Call, inputs: Sequence[Tensor | None]) -> Tensor | None:
        """Translate a slice along the varying axis, which must start at 0. Return None for any other slice."""
        x = inputs[0]
        if x is None or x not in self._lengths:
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
        if kept != range(len(kept)) or not self._lengths.is_the_count(x) or (counts_from_the_end and not is_whole):
            self.require_all_fixed([x])
        count = self._counts.at_most(length.used, len(kept))
        return self._lengths.note(self._builder.slice(x, ranges), length._replace(used=count))

    def _best_few(self, call: Call, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """Translate a TopK along the varying axis. It must ask for the largest floats, and no more than there are."""
        x, k = [*inputs, None][:2]
        if x is None or k is None or not self._is_capped_length(k, x):
            raise Unsupported("its k may be more than a length that depends on the input's values")
        axis = normalize_axis(call.integer("axis", -1), x.rank)
        if axis != self._lengths[x].axis or x.dtype != FLOAT32 or not call.integer("largest", 1):
            self.require_all_fixed(inputs)
        results = self._run(call, [self._lengths.filled(x, constant(-np.inf)), k])
        return [self._lengths.note(result, Length(axis, self._count_of(k))) for result in results]
