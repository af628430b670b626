"""The model of a core by which convolutions and matrix products choose their register tiles.

One core stands for every target. Its rates are the usual ones of an out-of-order x86 core. Like all of CpuAcc's cost
constants, they are estimates that were chosen on x86 servers (docs/performance.md names the machine). None comes from a
recorded fit, and none was measured on Arm. They only have to rank the choices: a poor one costs time, never accuracy.
"""

from edgerun.codegen.targets import Target

CACHE_LINE_BYTES = 64
VECTOR_OPS_PER_CYCLE = 2
LOADS_PER_CYCLE = 2
ACCUMULATE_LATENCY_CYCLES = 4  # Before the result of a multiply-add can be added to again.
EXTRA_CYCLES_PER_LOAD = 0.12  # Even where arithmetic is the limit. It favours the tile that loads less.

MAX_TILE_VECTORS = 8  # The most vectors of outputs that a tile is tried with.


def step_cycles(vector_ops: float, loads: float) -> float:
    """Estimate the cycles that one step of an inner loop takes, with all its data in the level-1 cache."""
    arithmetic_cycles = vector_ops / VECTOR_OPS_PER_CYCLE
    load_cycles = loads / LOADS_PER_CYCLE
    return max(arithmetic_cycles, load_cycles, ACCUMULATE_LATENCY_CYCLES) + EXTRA_CYCLES_PER_LOAD * loads


def rows_that_fit(target: Target, vectors: int, spare_registers: int) -> int:
    """Return how many rows of `vectors` accumulators fit in the registers, beside as many vectors of weights."""
    free_registers = target.registers - vectors - spare_registers
    # x86 broadcasts each row's input in turn into a spare register. Arm holds a vector of inputs for every row.
    registers_per_row = vectors if target.is_x86 else vectors + 1
    return free_registers // registers_per_row


def block_sizes(total: int, size: int) -> list[int]:
    """Cut `total` into blocks of `size`, and a shorter last one if something is left over."""
    whole_blocks, rest = divmod(total, size)
    sizes = [size] * whole_blocks
    if rest:
        sizes.append(rest)
    return sizes
