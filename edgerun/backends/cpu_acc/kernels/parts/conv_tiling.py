"""Choosing the register tile of a convolution: estimate the cycles of every tile that fits, and take the cheapest.

`kernels/conv.py` explains spans, steps, blocks and tiles. The constants here are estimates; see `core_model.py`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts import core_model
from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import MicroKernel
from edgerun.codegen.targets import Target
from edgerun.integers import ceil_div

_MAX_TILE_PIXELS = 16
_SHORT_BLOCK_PENALTY = 1.02  # A factor on the cycles. A shorter last block is a second copy of the loops to compile.

_TILE_OVERHEAD_CYCLES = 12  # For a tile's addresses, and for entering and leaving its loops.
_FINISH_CYCLES_PER_VECTOR = 1  # For each vector of outputs that a tile ends with.
_PAIRWISE_ADD_CYCLES = 2  # For merging two vectors of partial sums into one.

_LEVEL_1_WEIGHT_FRACTION = 0.75  # The most that a block of weights can take of the level-1 cache and stay there.
_LEVEL_2_BYTES_PER_CYCLE = 8  # What can be streamed from the level-2 cache.
_STALL_CYCLES_PER_BYTE = 1 / 64  # What streaming costs even where it is not the limit.
_SEQUENTIAL_BYTE_COST = 1 / 4  # Of a byte of weights, which the hardware prefetches, relative to a byte of input.

# A patch of changed pixels is taken to be this part of the image's side, and this many pixels more.
_CHANGES_ALONG_SIDE = 80
_CHANGE_MARGIN_PIXELS = 1


@dataclass(frozen=True)
class Problem:
    """One group of a convolution, seen as a matrix product of its windows and its weights."""

    micro_kernels: Sequence[MicroKernel]  # To choose from.
    height: int  # Rows of output, over the whole batch.
    width: int  # Columns of output.
    outputs: int  # Output channels.
    spans: int  # In one window.
    span_length: int  # Inputs in one span.
    step_must_divide: int | None  # If given, the inputs of a step must divide this number.
    allows_tall_tiles: bool  # Whether a tile may have more than one row.
    is_sparse: bool = False  # Whether only the pixels that have changed are computed, so that large tiles waste work.


@dataclass(frozen=True)
class Tiling:
    """The chosen tile: `height` by `width` pixels, each with accumulators for `outputs_per_block` channels."""

    micro_kernel: MicroKernel
    height: int
    width: int
    outputs_per_block: int
    # Usually 1. With more, neighbouring lanes hold partial sums of the same output over different inputs, which keeps
    # every lane busy when there are few outputs.
    lanes_per_output: int
    inputs_per_step: int  # Of each pixel.
    cycles: float  # The estimate for the whole problem.


class _Method(NamedTuple):
    """How the inner loop multiplies."""

    micro_kernel: MicroKernel
    lanes_per_output: int
    outputs_per_vector: int

    @property
    def inputs_per_step(self) -> int:
        return self.lanes_per_output * self.micro_kernel.products_per_lane


def choose_tiling(problem: Problem, target: Target) -> Tiling:
    """Return the tiling that is estimated to be the fastest. Of equal ones, the first that is tried wins."""
    methods = list(_methods(problem, target))
    dense = _cheapest(replace(problem, is_sparse=False), target, methods)
    if not problem.is_sparse:
        return dense
    if dense.micro_kernel.sum_dtype.kind == "f":  # Another method would round otherwise.
        methods = [one for one in methods if one[:2] == (dense.micro_kernel, dense.lanes_per_output)]
    return _cheapest(problem, target, methods)


def computed_per_wanted(rows: int, columns: int, tile_height: int, tile_width: float) -> float:
    """Estimate how many pixels are computed for each that has changed, in an image of this size."""
    height, width = (side / _CHANGES_ALONG_SIDE + _CHANGE_MARGIN_PIXELS for side in (rows, columns))
    return (1 + (tile_height - 1) / height) * (1 + (tile_width - 1) / width)


def _cheapest(problem: Problem, target: Target, methods: Sequence[_Method]) -> Tiling:
    scores = {}
    for method in methods:
        vectors_needed = ceil_div(problem.outputs, method.outputs_per_vector)
        for vectors in range(1, min(vectors_needed, core_model.MAX_TILE_VECTORS) + 1):
            penalty = _SHORT_BLOCK_PENALTY if vectors_needed % vectors else 1
            for tiling in _tilings(problem, target, method, core_model.block_sizes(vectors_needed, vectors)):
                scores[tiling] = tiling.cycles * penalty
                if problem.is_sparse:  # A tile starts where a change does, so it can stick out at one end only.
                    width = (1 + tiling.width) / 2
                    scores[tiling] *= computed_per_wanted(problem.height, problem.width, tiling.height, width)
    return min(scores, key=scores.__getitem__)


def crowds_level_2(block_bytes: int, target: Target) -> bool:
    """Return whether a block of weights is too large to stay in the level-2 cache while the next one is prefetched."""
    return block_bytes > target.core.level_2_bytes // 4


def _methods(problem: Problem, target: Target) -> Iterator[_Method]:
    """Yield those whose steps fit the problem's spans."""
    for micro_kernel in problem.micro_kernels:
        for lanes_per_output in micro_kernel.lanes_per_output_choices(target):
            method = _Method(micro_kernel, lanes_per_output, micro_kernel.lanes(target) // lanes_per_output)
            divides = problem.step_must_divide is None or problem.step_must_divide % method.inputs_per_step == 0
            if method.inputs_per_step <= problem.span_length and divides:
                yield method


def _tilings(problem: Problem, target: Target, method: _Method, blocks: Sequence[int]) -> Iterator[Tiling]:
    """Yield the tilings whose `blocks` have these numbers of vectors: as wide as fits, in every height that does."""
    micro_kernel = method.micro_kernel
    rows_of_sums = core_model.rows_that_fit(target, micro_kernel, blocks[0], method.lanes_per_output)
    if rows_of_sums < 1:
        return
    most_pixels = min(rows_of_sums * micro_kernel.pixels_per_vector, _MAX_TILE_PIXELS)
    tiles_across = ceil_div(problem.width, most_pixels)
    width = ceil_div(problem.width, tiles_across)
    most_rows = min(most_pixels // width, problem.height) if problem.allows_tall_tiles else 1

    for height in range(1, most_rows + 1):
        mean_rows = ceil_div(height * problem.width, micro_kernel.pixels_per_vector) / tiles_across
        cycles_by_size = {size: _tile_cycles(problem, target, method, mean_rows, size) for size in set(blocks)}
        cycles_of_all_blocks = sum(cycles_by_size[size] for size in blocks)
        yield Tiling(
            micro_kernel=micro_kernel,
            height=height,
            width=width,
            outputs_per_block=blocks[0] * method.outputs_per_vector,
            lanes_per_output=method.lanes_per_output,
            inputs_per_step=method.inputs_per_step,
            cycles=cycles_of_all_blocks * tiles_across * ceil_div(problem.height, height),
        )


def _tile_cycles(problem: Problem, target: Target, method: _Method, rows: float, vectors: int) -> float:
    """Estimate the cycles of a tile of `rows` by `vectors` accumulators, from loading its bias to handing them on."""
    micro_kernel = method.micro_kernel
    steps = problem.spans * ceil_div(problem.span_length, method.inputs_per_step)
    compute_cycles = core_model.step_cycles(target, micro_kernel, rows, vectors, method.lanes_per_output)

    # Each block reads the inputs from the level-2 cache again. The overlapping windows share what they bring in.
    pixels = rows * micro_kernel.pixels_per_vector
    input_bytes = pixels * method.inputs_per_step * micro_kernel.input_dtype.itemsize / problem.spans
    weight_bytes = vectors * method.outputs_per_vector * method.inputs_per_step * micro_kernel.weight_dtype.itemsize
    streamed_bytes = input_bytes + _streamed_weight_bytes(target, weight_bytes, steps)
    stream_cycles = streamed_bytes / _LEVEL_2_BYTES_PER_CYCLE
    step_cycles = max(compute_cycles, stream_cycles) + streamed_bytes * _STALL_CYCLES_PER_BYTE

    # Of the accumulators, this share is left once the partial sums of each output are added up.
    share_left = micro_kernel.pixels_per_vector / method.lanes_per_output
    finish_cycles = _PAIRWISE_ADD_CYCLES * (1 - share_left) + _FINISH_CYCLES_PER_VECTOR * share_left
    return steps * step_cycles + rows * vectors * finish_cycles + _TILE_OVERHEAD_CYCLES


def _streamed_weight_bytes(target: Target, bytes_per_step: int, steps: int) -> float:
    """Count a step's weights once for each level of cache that their block overflows."""
    block_bytes = steps * bytes_per_step
    overflows_level_1 = block_bytes > _LEVEL_1_WEIGHT_FRACTION * target.core.level_1_bytes
    return (overflows_level_1 + crowds_level_2(block_bytes, target)) * bytes_per_step * _SEQUENTIAL_BYTE_COST
