"""Choosing the register tile of a convolution, and packing its weights in the order that the tile reads them."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from edgerun.codegen.simd import dot_operand
from edgerun.codegen.targets import Target
from edgerun.graph import FLOAT32, Array, DType

_LEVEL_1_BYTES = 24 * 1024  # What weights may take of the first cache and still stay there.
_LATENCY = 4  # Cycles before a multiply-add's result can be added to again.


@dataclass(frozen=True)
class Problem:
    """One group of a convolution, as a matrix product. Each window is `spans` stretches of `length` inputs."""

    dtype: DType  # Of the input.
    height: int
    width: int
    outputs: int
    spans: int
    length: int
    divisible: int  # If not 0, a step of the inner loop must divide this.
    tall_tiles: bool


@dataclass(frozen=True)
class Tiling:
    """A tile is `height` by `width` pixels by `vectors` of accumulators.

    Each step of the inner loop broadcasts `step` inputs of each pixel. With `fold` above 1, neighbouring lanes hold
    partial sums of the same output, over different inputs: that keeps all lanes busy when there are few outputs.
    """

    height: int
    width: int
    vectors: int
    fold: int
    step: int
    block: int  # Output channels in a tile.
    cycles: float


def choose_tiling(p: Problem, target: Target) -> Tiling:
    group = 1 if p.dtype == FLOAT32 else dot_operand(target, p.dtype)[1]
    folds = [1 << n for n in range(target.lanes.bit_length())]
    folds = [fold for fold in folds if fold * group <= p.length and p.divisible % (fold * group) == 0]
    fused = not target.is_x86 or (target.has("fma") if p.dtype == FLOAT32 else target.dots_bytes)
    instructions = 1 if fused else 2  # For a multiply-add. The second needs a register for the product.
    spare = instructions if target.is_x86 else 3  # An in-order core's schedule loads ahead.
    candidates = []
    for fold, vectors in product(folds, range(1, 9)):
        channels = target.lanes // fold
        needed = -(-p.outputs // channels)
        # x86 broadcasts each pixel in turn into one register; Arm holds a vector of inputs for each.
        fit = (target.registers - vectors - spare) // (vectors + (not target.is_x86))
        pixels = min(max(fit, vectors <= target.registers - 4), 16)
        if vectors > needed:
            continue
        across = -(-p.width // pixels)
        width = -(-p.width // across)
        for height in range(1, min(pixels // width, p.height) + 1 if p.tall_tiles else 2):
            steps = p.spans * -(-p.length // (fold * group))
            blocks = [vectors] * (needed // vectors) + [needed % vectors] * (needed % vectors > 0)
            tile = sum(
                _tile_cycles(height * p.width / across, n, steps, p.spans, fold, instructions, target) for n in blocks
            )
            cycles = tile * across * -(-p.height // height)
            # A second copy of the loops costs compile time, so it has to earn its place.
            score = cycles * (1.02 if needed % vectors else 1)
            candidates.append((score, Tiling(height, width, vectors, fold, fold * group, vectors * channels, cycles)))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _tile_cycles(
    pixels: float, vectors: int, steps: int, spans: int, fold: int, instructions: int, target: Target
) -> float:
    """For a core that does two vector operations and two loads in a cycle."""
    accumulators, loads = pixels * vectors, pixels + vectors
    if not target.is_x86 and fold == 1:  # One load then serves the pixel for four steps or more.
        loads = pixels / 4 + vectors
    step = max(accumulators * instructions / 2, loads / 2, _LATENCY) + 0.12 * loads + 0.3
    # From the second cache come the inputs, once for each block of outputs, and the weights if they fill the first.
    streamed = pixels * fold * 4 / spans
    if steps * vectors * target.vector_bytes > _LEVEL_1_BYTES:
        streamed += vectors * target.vector_bytes / 4  # In order, which the hardware foresees.
    if steps * vectors * target.vector_bytes > target.cache_bytes // 4:  # Too many to prefetch, or even to keep.
        streamed += vectors * target.vector_bytes / 4
    step = max(step, streamed / 8) + streamed / 64
    return steps * step + accumulators * (2 * (1 - 1 / fold) + 1 / fold) + 12


def step_starts(length: int, step: int) -> list[int]:
    """The last step moves back to end with the stretch, so nothing beyond it is ever read."""
    return [min(start, length - step) for start in range(0, length, step)]


def pack_weights(weights: Array, tiling: Tiling, lanes: int) -> Array:
    """From [groups, outputs, spans, length] to [groups, blocks, spans, steps, outputs of a block, inputs of a step].

    Flat within a group, since its last block has only as many vectors as it needs.
    """
    groups, outputs, _, length = weights.shape
    if overlap := -length % tiling.step:  # The inputs that the last step reads again get zero weights there.
        weights = np.insert(weights, [length + overlap - tiling.step] * overlap, 0, axis=3)
    weights = np.pad(weights, ((0, 0), (0, -outputs % (lanes // tiling.fold)), (0, 0), (0, 0)))
    steps = weights.reshape(groups, weights.shape[1], -1, tiling.step)
    blocks = (steps[:, start : start + tiling.block] for start in range(0, outputs, tiling.block))
    return np.concatenate([block.swapaxes(1, 2).reshape(groups, -1) for block in blocks], axis=1)


def pack_bias(bias: Array, tiling: Tiling, lanes: int) -> Array:
    """From [groups, outputs] to the accumulators' starting values, with zeros in the lanes that fold."""
    padding = ((0, 0), (0, -bias.shape[1] % (lanes // tiling.fold)), (0, tiling.fold - 1))
    return np.pad(bias[..., None], padding).reshape(len(bias), -1)
