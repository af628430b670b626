"""The model of a core by which convolutions and matrix products choose their register tiles.

A target's `Core` gives its rates and caches. The other cost constants of CpuAcc are estimates that were chosen on x86
servers, and checked for Arm on a model of its pipelines (docs/performance.md). None comes from a recorded fit. They
only have to rank the choices: a poor one costs time, never accuracy.
"""

from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import MicroKernel
from edgerun.codegen.targets import Target

CACHE_LINE_BYTES = 64
ACCUMULATE_LATENCY_CYCLES = 4  # Before the result of a multiply-add can be added to again.
EXTRA_CYCLES_PER_LOAD = 0.12  # Even where arithmetic is the limit. It favours the tile that loads less.
STEP_OVERHEAD_CYCLES = 0.3  # For an inner loop's counter and branch.

MAX_TILE_VECTORS = 8  # The most vectors of outputs that a tile is tried with.
# The most terms that are added in float16 in one go. The rounding errors of as many add up to about 0.3% of the sum.
MAX_HALF_TERMS = 512


def step_cycles(
    target: Target, micro_kernel: MicroKernel, rows: float, vectors: int, lanes_per_output: int = 1
) -> float:
    """Estimate the cycles of one step of a tile of `rows` by `vectors`, with all its data in the level-1 cache."""
    core = target.core
    vector_ops = rows * (vectors * micro_kernel.vector_ops + micro_kernel.shuffles_per_step(target, lanes_per_output))
    steps_per_load = micro_kernel.steps_per_load(target, lanes_per_output * micro_kernel.products_per_lane)
    loads = vectors + rows * micro_kernel.pixels_per_vector / steps_per_load

    arithmetic_cycles = vector_ops / core.vector_ops_per_cycle
    load_cycles = loads / core.loads_per_cycle
    if core.in_order:  # It issues a load of a whole vector only between two multiply-adds.
        arithmetic_cycles += load_cycles
    busy_cycles = max(arithmetic_cycles, load_cycles, ACCUMULATE_LATENCY_CYCLES)
    return busy_cycles + EXTRA_CYCLES_PER_LOAD * loads + STEP_OVERHEAD_CYCLES


def rows_that_fit(target: Target, micro_kernel: MicroKernel, vectors: int, lanes_per_output: int = 1) -> int:
    """Return how many rows of `vectors` accumulators fit in the registers, beside as many vectors of weights."""
    weight_registers = vectors * micro_kernel.weight_registers(target, lanes_per_output)
    free_registers = target.registers - weight_registers - micro_kernel.spare_registers
    held_inputs = micro_kernel.pixels_per_vector if micro_kernel.holds_inputs else 0
    return free_registers // (vectors + held_inputs)


def block_sizes(total: int, size: int) -> list[int]:
    """Cut `total` into blocks of `size`, and a shorter last one if something is left over."""
    whole_blocks, rest = divmod(total, size)
    sizes = [size] * whole_blocks
    if rest:
        sizes.append(rest)
    return sizes
