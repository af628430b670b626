"""The ways to multiply inputs by a vector of weights, and add the products to a vector of sums.

The convolutions are written once over these, so a new instruction is one more row of `_MICRO_KERNELS`.
`kernels/conv.py` explains steps and tiles.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from edgerun.codegen import products, simd
from edgerun.codegen.function import Function
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import BF16, F16, F32, I8, I16, I32, I64, U8, DType, Value, concat
from edgerun.graph import Array
from edgerun.lowering.expr import limits


@dataclass(frozen=True)
class MicroKernel:
    """A multiply-add in which each lane of the sums takes a few neighbouring inputs of one pixel."""

    feature: str  # That the target must have.
    input_dtype: DType
    weight_dtype: DType
    sum_dtype: DType
    products_per_lane: int  # How many inputs are added into each lane.
    multiply_add: Callable[[Value, Value, Value], Value]  # Of the sums, the inputs and the weights.
    vector_ops: float = 1  # That one multiply-add takes, for the cost model.
    spare_registers: int = 1  # That a tile must leave free.
    # Arm multiplies by one lane of a register, so it loads a whole vector of each pixel's inputs and takes several
    # steps from that. x86 broadcasts a step's inputs straight from memory.
    holds_inputs: bool = False

    pixels_per_vector = 1  # Of sums.

    @property
    def weight_range(self) -> tuple[float, float]:
        """The weights that are multiplied exactly, however many of them meet."""
        return limits(self.weight_dtype)

    def lanes(self, target: Target) -> int:
        """Return how many sums fill a vector."""
        return target.vector_bytes // self.sum_dtype.itemsize

    def lanes_per_output_choices(self, target: Target) -> list[int]:
        """Return the numbers of lanes over which one output's sum may be spread."""
        return [2**exponent for exponent in range(self.lanes(target).bit_length())]

    def steps_per_load(self, target: Target, inputs_per_step: int) -> int:
        if not self.holds_inputs:
            return 1
        return target.vector_bytes // self.input_dtype.itemsize // inputs_per_step

    def shuffles_per_step(self, target: Target, lanes_per_output: int) -> int:
        """Return the vector operations that bring one step's inputs into place, for each row of a tile."""
        return 1 if self.holds_inputs and 1 < lanes_per_output < self.lanes(target) else 0

    def weight_registers(self, target: Target, lanes_per_output: int) -> int:
        """Return the registers that one vector of weights takes."""
        return 1

    def arrange(self, weights: Array, inputs_per_step: int) -> Array:
        """Reorder packed weights, in whose vectors each output has its step's inputs side by side."""
        return weights

    def load_weights(self, weights: Pointer, inputs_per_step: int) -> Value:
        return weights.load(self.lanes(weights.function.target) * self.products_per_lane)

    def load(self, inputs: Pointer, inputs_per_step: int, steps: int) -> Value:
        """Load one pixel's inputs for `steps` steps in a row.

        They are moved as whole words rather than one by one, because a load instruction can broadcast a word unaided.
        """
        word = self._word(inputs_per_step)
        words = steps * inputs_per_step * self.input_dtype.itemsize // word.itemsize
        if word.itemsize == 2 and words == 2:  # LLVM would widen each lane of so short a vector.
            return inputs.cast(I32).load().repeat(2).view(word)
        return inputs.cast(word).load(words)

    def spread(self, words: Value, inputs_per_step: int, step: int) -> Value:
        """Repeat the loaded inputs of one step, so that they meet a vector of weights."""
        length = self.lanes(words.function.target) * self.products_per_lane
        return _repeat(words, inputs_per_step, step, length, self.input_dtype)

    def _word(self, inputs_per_step: int) -> DType:
        """Return the type that holds a step's inputs, or an equal part of them."""
        if self.input_dtype.kind == "f" and inputs_per_step == 1:
            return self.input_dtype
        return {2: I16, 4: I32}.get(inputs_per_step * self.input_dtype.itemsize, I64)

    def merge_pixels(self, inputs: Sequence[Value], step: int) -> Value:
        """Turn the spread inputs of the pixels that share a vector of sums into one operand."""
        return inputs[0]

    def end_row(self, function: Function) -> None:
        """Mark the end of one step's multiply-adds for one row of a tile."""

    def finish(self, sums: Sequence[Value], lanes_per_output: int) -> list[Value]:
        """Turn a row of a tile's accumulators into the outputs of each pixel in that row."""
        vectors = list(sums)
        while lanes_per_output > 1:
            vectors = [even + odd for even, odd in _unzip(vectors)]
            lanes_per_output //= 2
        return [concat(vectors)]

    def interleave(self, rows: list[Value]) -> list[Value]:
        """Turn vectors of bytes into four of inputs, in which each lane multiplies one byte of every row."""
        return simd.interleave(rows, self.products_per_lane)


class BytePairs(MicroKernel):
    """For Arm without `sdot`: multiply eight bytes, add the products of eight more, and add neighbours into the sums.

    It gives twice the products of a 16-bit multiply-add from the one multiplier that a Cortex-A72 has. Two products
    fit an int16 unless both are -128 times -128; see `can_pair`.

    The low half of a vector takes the first half of a step's inputs, for every output, and the high half the rest.
    """

    @property
    def weight_range(self) -> tuple[float, float]:
        return -127, 127

    def shuffles_per_step(self, target: Target, lanes_per_output: int) -> int:
        return 2 if lanes_per_output < self.lanes(target) else 0

    def arrange(self, weights: Array, inputs_per_step: int) -> Array:
        outputs_per_vector = simd.SEGMENT_BYTES // inputs_per_step
        halves = weights.reshape(-1, outputs_per_vector, 2, inputs_per_step // 2)
        return halves.swapaxes(1, 2).reshape(weights.shape)

    def load_weights(self, weights: Pointer, inputs_per_step: int) -> Value:
        if inputs_per_step == simd.SEGMENT_BYTES:
            return weights.load(simd.SEGMENT_BYTES)
        half = simd.SEGMENT_BYTES // 2  # Each half gets a register, to meet inputs that are spread over half of one.
        return concat([weights.load(half), (weights + half).load(half)])

    def weight_registers(self, target: Target, lanes_per_output: int) -> int:
        return 2 if lanes_per_output < self.lanes(target) else 1

    def end_row(self, function: Function) -> None:
        function.fence()  # Each product waits in a register until it is added, and there is room for only one row's.

    def spread(self, words: Value, inputs_per_step: int, step: int) -> Value:
        if inputs_per_step == simd.SEGMENT_BYTES:
            return words.view(I8)
        low = _repeat(words, inputs_per_step // 2, 2 * step, simd.SEGMENT_BYTES // 2, I8)
        high = _repeat(words, inputs_per_step // 2, 2 * step + 1, simd.SEGMENT_BYTES // 2, I8)
        return concat([low, high])

    def _word(self, inputs_per_step: int) -> DType:
        return super()._word(inputs_per_step // 2)

    def interleave(self, rows: list[Value]) -> list[Value]:
        first, second, third, fourth = rows + [rows[0].like(0)] * (self.products_per_lane - len(rows))
        lows = concat(simd.interleave_segments(first, second, simd.SEGMENT_BYTES)).split(8)
        highs = concat(simd.interleave_segments(third, fourth, simd.SEGMENT_BYTES)).split(8)
        return [concat(halves) for halves in zip(lows, highs, strict=True)]


class MatrixProduct(MicroKernel):
    """Half a vector of weights for each of two outputs, times half a vector of inputs for each of two pixels.

    Each output has two lanes of the sums, one for each pixel. That is twice the products of a dot product.
    """

    pixels_per_vector = 2

    def lanes_per_output_choices(self, target: Target) -> list[int]:
        return [2]

    def spread(self, words: Value, inputs_per_step: int, step: int) -> Value:
        return words.repeat(2) if words.lanes == 1 else words

    def merge_pixels(self, inputs: Sequence[Value], step: int) -> Value:
        first = inputs[0].view(I64)
        second = inputs[-1].view(I64)
        return first.shuffle([step, 2 + step], second).view(self.input_dtype)

    def finish(self, sums: Sequence[Value], lanes_per_output: int) -> list[Value]:
        return [concat(of_one_pixel) for of_one_pixel in zip(*_unzip(sums), strict=True)]


# With three registers to spare, nothing spills when the schedule for an in-order core loads ahead.
_ARM: dict[str, Any] = {"spare_registers": 3, "holds_inputs": True}
# Where the product is added by a second instruction, it needs a register beside that of the broadcast input.
_UNFUSED: dict[str, Any] = {"vector_ops": 2, "spare_registers": 2}

# The best comes first.
_MICRO_KERNELS = (
    MatrixProduct("i8mm", I8, I8, I32, 4, products.smmla, **_ARM),
    MatrixProduct("bf16", BF16, BF16, F32, 2, products.bfmmla, **_ARM),
    MicroKernel("bf16", BF16, BF16, F32, 2, products.bfdot, **_ARM),
    MicroKernel("dotprod", I8, I8, I32, 4, products.sdot, **_ARM),
    BytePairs("neon", I8, I8, I32, 4, products.byte_pairs, vector_ops=2, spare_registers=6, holds_inputs=True),
    MicroKernel("neon", I16, I16, I32, 1, products.widening, **_ARM),
    MicroKernel("fullfp16", F16, F16, F16, 1, products.fused, **_ARM),
    MicroKernel("neon", F32, F32, F32, 1, products.fused, **_ARM),
    MicroKernel("avx512vnni", U8, I8, I32, 4, products.vnni),
    MicroKernel("avx512vnni", I16, I16, I32, 2, products.vnni),
    MicroKernel("avxvnni", U8, I8, I32, 4, products.vnni),
    MicroKernel("avxvnni", I16, I16, I32, 2, products.vnni),
    MicroKernel("fma", F32, F32, F32, 1, products.fused),
    MicroKernel("sse2", U8, I16, I32, 2, products.word_pairs, **_UNFUSED),  # Of bytes that `interleave` has widened.
    MicroKernel("sse2", I16, I16, I32, 2, products.word_pairs, **_UNFUSED),
    MicroKernel("sse2", F32, F32, F32, 1, products.fused, **_UNFUSED),
)


def micro_kernel(target: Target, inputs: DType) -> MicroKernel:
    """Return the best way to multiply inputs of this type on the target, one pixel at a time."""
    return next(kernel for kernel in _offered(target, inputs) if kernel.pixels_per_vector == 1)


def convolution_kernels(target: Target, inputs: DType) -> list[MicroKernel]:
    """Return those that a convolution may choose from. All of them take their weights in the same type."""
    offered = _offered(target, inputs)
    return offered[: offered.index(micro_kernel(target, inputs)) + 1]


def can_pair(weights: Array) -> bool:
    """Return whether `BytePairs` is exact for these weights, which have an output to each row of their first axis."""
    return bool(((weights == -128).reshape(len(weights), -1).sum(axis=1) <= 1).all())


def _offered(target: Target, inputs: DType) -> list[MicroKernel]:
    return [kernel for kernel in _MICRO_KERNELS if target.has(kernel.feature) and kernel.input_dtype == inputs]


def _unzip(vectors: Sequence[Value]) -> list[tuple[Value, Value]]:
    """Return the even and the odd lanes of every two vectors."""
    pairs = [concat(vectors[first : first + 2]) for first in range(0, len(vectors), 2)]
    return [(pair[0::2], pair[1::2]) for pair in pairs]


def _repeat(words: Value, size: int, number: int, length: int, dtype: DType) -> Value:
    """Cut `words` into groups of `size` values of `dtype`, and repeat one of the groups until there are `length`."""
    words_per_group = size * dtype.itemsize // words.dtype.itemsize
    picks = tuple(range(number * words_per_group, (number + 1) * words_per_group))
    return words.shuffle(picks * (length // size)).view(dtype)
