"""Choosing the register tile of a convolution: estimate the cycles of every tile that fits, and take the cheapest.

`kernels/conv.py` explains spans, steps, blocks and tiles. The constants here are estimates that were chosen on x86
servers, and not measured on Arm; see `core_model.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from edgerun.backends.cpu_acc import core_model
from edgerun.codegen.simd import dot_operand
from edgerun.codegen.targets import Target
from edgerun.graph import FLOAT32, DType
from edgerun.integers import ceil_div

_MAX_TILE_PIXELS = 16
_ARM_SPARE_REGISTERS = 3  # The schedule for an in-order core loads ahead. With this many to spare, nothing spills.
_ARM_STEPS_PER_INPUT_LOAD = 4  # At least: a vector of inputs holds four floats, or four groups of four bytes.
_SHORT_BLOCK_PENALTY = 1.02  # A factor on the cycles. A shorter last block is a second copy of the loops to compile.

_STEP_OVERHEAD_CYCLES = 0.3  # For the inner loop's counter and branch.
_TILE_OVERHEAD_CYCLES = 12  # For a tile's addresses, and for entering and leaving its loops.
_FINISH_CYCLES_PER_VECTOR = 1  # For each vector of outputs that a tile ends with.
_PAIRWISE_ADD_CYCLES = 2  # For merging two vectors of partial sums into one.

_INPUT_BYTES_PER_LANE = 4  # One float, or one 32-bit group of integers.
_LEVEL_1_WEIGHT_BYTES = 24 * 1024  # The most that a block of weights can take of the level-1 cache and stay there.
_LEVEL_2_BYTES_PER_CYCLE = 8  # What can be streamed from the level-2 cache.
_STALL_CYCLES_PER_BYTE = 1 / 64  # What streaming costs even where it is not the limit.
_SEQUENTIAL_BYTE_COST = 1 / 4  # Of a byte of weights, which the hardware prefetches, relative to a byte of input.


@dataclass(frozen=True)
class Problem:
    """One group of a convolution, seen as a matrix product of its windows and its weights."""

    dtype: DType  # Of the input.
    height: int  # Rows of output, over the whole batch.
    width: int  # Columns of output.
    outputs: int  # Output channels.
    spans: int  # In one window.
    span_length: int  # Inputs in one span.
    step_must_divide: int | None  # If given, the inputs of a step must divide this number.
    allows_tall_tiles: bool  # Whether a tile may have more than one row.


@dataclass(frozen=True)
class Tiling:
    """The chosen tile: `height` by `width` pixels, each with accumulators for `outputs_per_block` channels."""

    height: int
    width: int
    outputs_per_block: int
    # Usually 1. With more, neighbouring lanes hold partial sums of the same output over different inputs, which keeps
    # every lane busy when there are few outputs.
    lanes_per_output: int
    inputs_per_step: int  # Of each pixel.
    cycles: float  # The estimate for the whole problem.


def choose_tiling(problem: Problem, target: Target) -> Tiling:
    """Return the tiling that is estimated to be the fastest. Of equal ones, the first that is tried wins."""

    def score(tiling: Tiling) -> float:
        vectors = tiling.outputs_per_block * tiling.lanes_per_output // target.lanes
        has_short_block = _vectors_needed(problem, target, tiling.lanes_per_output) % vectors != 0
        return tiling.cycles * _SHORT_BLOCK_PENALTY if has_short_block else tiling.cycles

    candidates: list[Tiling] = []
    for lanes_per_output in _lanes_per_output_choices(problem, target):
        most_vectors = min(_vectors_needed(problem, target, lanes_per_output), core_model.MAX_TILE_VECTORS)
        for vectors in range(1, most_vectors + 1):
            candidates += _tilings(problem, target, lanes_per_output, vectors)
    return min(candidates, key=score)


def crowds_level_2(block_bytes: int, target: Target) -> bool:
    """Return whether a block of weights is too large to stay in the level-2 cache while the next one is prefetched."""
    return block_bytes > target.cache_bytes // 4


def _inputs_per_step(problem: Problem, target: Target, lanes_per_output: int) -> int:
    return lanes_per_output * dot_operand(target, problem.dtype).products_per_lane


def _vectors_needed(problem: Problem, target: Target, lanes_per_output: int) -> int:
    """Return how many vectors all the output channels of one pixel fill."""
    return ceil_div(problem.outputs * lanes_per_output, target.lanes)


def _lanes_per_output_choices(problem: Problem, target: Target) -> Iterator[int]:
    """Yield the powers of two, up to a whole vector, whose steps fit the problem's spans."""
    for exponent in range(target.lanes.bit_length()):
        lanes_per_output = 2**exponent
        step = _inputs_per_step(problem, target, lanes_per_output)
        divides = problem.step_must_divide is None or problem.step_must_divide % step == 0
        if step <= problem.span_length and divides:
            yield lanes_per_output


def _instructions_per_multiply_add(dtype: DType, target: Target) -> int:
    if not target.is_x86:
        return 1
    is_fused = target.has("fma") if dtype == FLOAT32 else target.dots_bytes
    return 1 if is_fused else 2


def _most_pixels(problem: Problem, target: Target, vectors: int) -> int:
    """Return the most pixels that a tile with `vectors` accumulators for each can keep in registers."""
    # x86 needs a register for the broadcast input, and another for the product if that is added separately.
    x86_spare_registers = _instructions_per_multiply_add(problem.dtype, target)
    spare_registers = x86_spare_registers if target.is_x86 else _ARM_SPARE_REGISTERS
    pixels = core_model.rows_that_fit(target, vectors, spare_registers)
    return min(max(pixels, 1), _MAX_TILE_PIXELS)


def _tilings(problem: Problem, target: Target, lanes_per_output: int, vectors: int) -> Iterator[Tiling]:
    """Yield the tilings with `vectors` accumulators for each pixel: as wide as fits, and in every height that does."""
    most_pixels = _most_pixels(problem, target, vectors)
    tiles_across = ceil_div(problem.width, most_pixels)
    width = ceil_div(problem.width, tiles_across)
    most_rows = min(most_pixels // width, problem.height) if problem.allows_tall_tiles else 1
    blocks = core_model.block_sizes(_vectors_needed(problem, target, lanes_per_output), vectors)

    for height in range(1, most_rows + 1):
        mean_pixels = height * problem.width / tiles_across
        cycles_by_size = {
            size: _tile_cycles(problem, target, lanes_per_output, mean_pixels, size) for size in set(blocks)
        }
        cycles_of_all_blocks = sum(cycles_by_size[size] for size in blocks)
        yield Tiling(
            height=height,
            width=width,
            outputs_per_block=vectors * target.lanes // lanes_per_output,
            lanes_per_output=lanes_per_output,
            inputs_per_step=_inputs_per_step(problem, target, lanes_per_output),
            cycles=cycles_of_all_blocks * tiles_across * ceil_div(problem.height, height),
        )


def _tile_cycles(problem: Problem, target: Target, lanes_per_output: int, pixels: float, vectors: int) -> float:
    """Estimate the cycles that one tile takes, from loading its bias to handing on its sums."""
    accumulators = pixels * vectors
    steps = problem.spans * ceil_div(problem.span_length, _inputs_per_step(problem, target, lanes_per_output))

    input_loads = pixels
    if not target.is_x86 and lanes_per_output == 1:
        input_loads = pixels / _ARM_STEPS_PER_INPUT_LOAD
    vector_ops = accumulators * _instructions_per_multiply_add(problem.dtype, target)
    compute_cycles = core_model.step_cycles(vector_ops, input_loads + vectors) + _STEP_OVERHEAD_CYCLES

    # Each block reads the inputs from the level-2 cache again. The overlapping windows share what they bring in.
    input_bytes = pixels * lanes_per_output * _INPUT_BYTES_PER_LANE / problem.spans
    streamed_bytes = _with_streamed_weights(input_bytes, target, vectors, steps)
    stream_cycles = streamed_bytes / _LEVEL_2_BYTES_PER_CYCLE
    step_cycles = max(compute_cycles, stream_cycles) + streamed_bytes * _STALL_CYCLES_PER_BYTE

    share_left = 1 / lanes_per_output  # Of the accumulators, once the partial sums of each output are added up.
    finish_cycles = _PAIRWISE_ADD_CYCLES * (1 - share_left) + _FINISH_CYCLES_PER_VECTOR * share_left
    return steps * step_cycles + accumulators * finish_cycles + _TILE_OVERHEAD_CYCLES


def _with_streamed_weights(input_bytes: float, target: Target, vectors: int, steps: int) -> float:
    """Add to the bytes that one step streams its weights, once for each level of cache that their block overflows."""
    weight_bytes = vectors * target.vector_bytes
    block_bytes = steps * weight_bytes
    streamed_bytes = input_bytes
    if block_bytes > _LEVEL_1_WEIGHT_BYTES:
        streamed_bytes += weight_bytes * _SEQUENTIAL_BYTE_COST
    if crowds_level_2(block_bytes, target):
        streamed_bytes += weight_bytes * _SEQUENTIAL_BYTE_COST
    return streamed_bytes
