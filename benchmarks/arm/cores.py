"""How one request divides among a board's four cores, and how much of it goes to memory.

    python -m benchmarks.arm.cores MODEL [--core cortex-a72] [--option fp16] [--picture FILE] [--top 10]

Each layer's cycles are modelled as in `layers.py`, and shared out by the schedule that CpuAcc makes for four threads.
A phase lasts as long as its busiest thread. For the traffic, the rows that each call reads and writes are put through
one cache, as large as all of the board's together, that drops what was used longest ago.

This is a model and no measurement. It leaves out the warp and Python, and takes a masked layer's work for even.
"""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from benchmarks.arm import replay
from benchmarks.arm.layers import CORES, argument_parser, open_and_trace
from edgerun.backends.cpu_acc.compiler import compile_program, place_layers
from edgerun.backends.cpu_acc.runtime.program import Schedule
from edgerun.backends.cpu_acc.schedule.steps import LayerCode, generate_steps, ring_candidates, shares_rows
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.codegen.targets import TARGETS

THREADS = 4
BARRIER_CYCLES = 2500  # The scheduler's own estimate.
BLOCK_BYTES = 1024  # The cache is simulated in blocks of this size.


class Board(NamedTuple):
    name: str
    hertz: float
    cache_bytes: int
    copied_bytes_per_second: float


BOARDS = {
    "cortex-a72": Board("Pi 4", 1.8e9, 1 << 20, 2.3e9),
    "cortex-a76": Board("Pi 5", 2.4e9, 4 * (512 << 10) + (2 << 20), 6e9),
}


class Call(NamedTuple):
    step: int
    first_operand: int
    start: int
    stop: int
    first_part: int
    end_part: int

    def share(self, step: LayerCode) -> float:
        return (self.stop - self.start) * (self.end_part - self.first_part) / (step.work.rows * step.work.parts)


def phases_of(schedule: Schedule) -> list[list[list[Call]]]:
    """Return the calls of each thread in each phase."""
    calls = [Call(*row) for row in np.frombuffer(schedule.calls, np.int64).reshape(-1, 6).tolist()]
    bounds = np.frombuffer(schedule.bounds, np.int64).tolist()
    chunks = [calls[start:stop] for start, stop in pairwise(bounds)]
    return [chunks[i : i + schedule.threads] for i in range(0, len(chunks), schedule.threads)]


def blocks_of(call: Call, step: LayerCode, operands: list[list[int]]) -> Iterator[tuple[tuple[int, int], bool]]:
    """Yield each block of memory that a call uses, and whether it writes there."""
    reaches = {read.owner: read.reach for read in step.reads}
    for region, (base, offset, ring_rows, _) in zip(step.regions, operands[call.first_operand :], strict=False):
        owner = region.owner
        origin = offset - region.geometry.offset * owner.dtype.itemsize
        is_written = owner is step.writes and region.geometry.shape == step.layer.output.shape
        if step.streams and shares_rows(region) and (is_written or reaches.get(owner)):
            row_bytes = owner.type.nbytes // owner.shape[1]
            rows = range(call.start, call.stop) if is_written else range(*reaches[owner](call.start, call.stop))
            spans = [((row % ring_rows if ring_rows else row) * row_bytes, row_bytes) for row in rows]
        else:
            low, high = (position * owner.dtype.itemsize for position in region.geometry.span)
            if owner.data is not None:
                first, last = call.first_part / step.work.parts, call.end_part / step.work.parts
            elif is_written or high - low >= step.layer.output.type.nbytes:
                first, last = call.start / step.work.rows, call.stop / step.work.rows
            else:
                first, last = 0, 1
            spans = [(low + int(first * (high - low)), int((last - first) * (high - low)))]
        for start, length in spans:
            for block in range((origin + start) // BLOCK_BYTES, (origin + start + length - 1) // BLOCK_BYTES + 1):
                yield (base, block), is_written


def traffic(schedule: Schedule, steps: list[LayerCode], cache_bytes: int) -> int:
    """Return the bytes that are read from memory and written to it, in the second of two requests."""
    operands = np.frombuffer(schedule.operands, np.int64).reshape(-1, 4).tolist()
    in_turn = [call for phase in phases_of(schedule) for calls in zip_longest(*phase) for call in calls if call]
    is_dirty: OrderedDict[tuple[int, int], bool] = OrderedDict()
    for _ in range(2):
        moved = 0
        for call in in_turn:
            for block, is_written in blocks_of(call, steps[call.step], operands):
                moved += block not in is_dirty and not is_written
                is_dirty[block] = is_dirty.pop(block, False) or is_written
                if len(is_dirty) > cache_bytes // BLOCK_BYTES:
                    moved += is_dirty.popitem(last=False)[1]
    return moved * BLOCK_BYTES


def main() -> None:
    arguments = argument_parser(__doc__, BOARDS).parse_args()
    board = BOARDS[arguments.core]
    network, executed = open_and_trace(arguments)
    cycles = replay.cycles(executed, CORES[arguments.core].pipeline)
    settings = Settings.of(network.options, TARGETS[arguments.core])
    storage = place_layers(network.graph, settings)
    generated = generate_steps(storage, ring_candidates(storage), settings.target, settings.weight_format)
    steps = [step for step, _ in generated]
    schedules = compile_program(network.graph, settings).schedules
    # The trace is of one thread's schedule, which computes a few rows twice where bands meet.
    done = np.zeros(len(steps))
    for call in (call for [calls] in phases_of(schedules[1]) for call in calls):
        done[call.step] += call.share(steps[call.step])

    rows = []
    for phase in phases_of(schedules[THREADS]):
        spent = [sum(cycles[c.step] / done[c.step] * c.share(steps[c.step]) for c in calls) for calls in phase]
        numbers = sorted({call.step for calls in phase for call in calls})
        lasts = max(spent) + BARRIER_CYCLES * (np.count_nonzero(spent) > 1)
        rows.append((lasts - sum(cycles[i] for i in numbers) / THREADS, lasts, np.count_nonzero(spent), numbers))
    print("kcycles lost     lasts  threads  layers")
    for lost, lasts, threads, numbers in sorted(rows, reverse=True)[: arguments.top]:
        last = steps[numbers[-1]].layer.description
        print(f"{lost / 1e3:12.0f} {lasts / 1e3:9.0f} {threads:8}  {numbers[0]} to {numbers[-1]}, ending in {last}")
    busiest = sum(lasts for _, lasts, _, _ in rows)
    moved = traffic(schedules[THREADS], steps, board.cache_bytes)
    print(
        f"{board.name}, modelled: {sum(cycles) / 1e6:.1f} Mcycles on one core, and {busiest / 1e6:.1f} on the busiest "
        f"of four ({sum(cycles) / busiest:.2f}x, {busiest / board.hertz * 1e3:.1f} ms); {moved / 1e6:.0f} MB to and "
        f"from memory ({moved / board.copied_bytes_per_second * 1e3:.1f} ms)"
    )


if __name__ == "__main__":
    main()
