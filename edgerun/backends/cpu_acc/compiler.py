"""From a graph to a `Program`: lower, fuse, place, generate, schedule, and lay out memory.

The result depends on the graph and the settings alone, so any machine can compile for any other.
"""

import hashlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.kernel import RING_SHIFT
from edgerun.backends.cpu_acc.rewrites.half_activations import use_half_activations
from edgerun.backends.cpu_acc.rewrites.integer_convolutions import prepare
from edgerun.backends.cpu_acc.rewrites.narrow_floats import float_filter_operators, use_bfloat16, use_float16
from edgerun.backends.cpu_acc.rewrites.reduced_formulas import fuse_into_reductions
from edgerun.backends.cpu_acc.rewrites.winograd_choice import choose_winograd
from edgerun.backends.cpu_acc.runtime.program import ALIGNMENT, ARENA, CONSTANTS, FIRST_BUFFER, Program, Schedule
from edgerun.backends.cpu_acc.schedule.phases import Phase, schedule
from edgerun.backends.cpu_acc.schedule.steps import LayerCode, generate_steps, ring_candidates
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.codegen.function import Function
from edgerun.codegen.jit import compile_library
from edgerun.codegen.simd import byte_type
from edgerun.codegen.values import BF16, F16
from edgerun.graph import Graph, Tensor
from edgerun.graph.sharing import LEAST_SHARED_BYTES
from edgerun.lowering.fusion import fold_pads, fuse
from edgerun.lowering.layers import Filter
from edgerun.lowering.lower import lower
from edgerun.lowering.storage import Region, Storage, pack_constants
from edgerun.ops import Operator
from edgerun.passes.memory import Lifetime, plan_memory
from edgerun.progress import Progress

_SCORES_SHARE_OF_CACHE = 1 / 3  # Of level 2. Their exponentials take as much, and the keys and values the rest.
_NARROW_NOTES = {
    F16: "the body of the network is computed and stored in float16",
    BF16: "convolutions in the body of the network multiply in bfloat16, and add in float32",
}


class Place(NamedTuple):
    base: int  # Which of the base addresses.
    offset: int  # In bytes.


class Kernels(NamedTuple):
    """The compiled kernels of a program's layers."""

    steps: list[LayerCode]
    names: list[str]  # Of each step's function.
    code: bytes


def place_layers(graph: Graph[Operator], settings: Settings, is_incremental: bool = False) -> Storage:
    """Turn operators into fused layers, and decide which tensors are views of others."""
    target = settings.target
    layers = fold_pads(lower(graph, byte_type(target), int(_SCORES_SHARE_OF_CACHE * target.core.level_2_bytes)))
    if settings.weight_format == "float16" and target.has("fullfp16"):
        layers = use_float16(layers, float_filter_operators(graph))
    elif settings.weight_format == "bfloat16" and target.has("bf16"):
        layers = use_bfloat16(layers, float_filter_operators(graph))
    layers = choose_winograd(layers, target, settings.fast_math, is_incremental)
    layers = fuse_into_reductions(fuse(prepare(layers, target), stores_bytes=is_incremental))
    return Storage(use_half_activations(layers) if target.has("fullfp16") else layers)


def compile_program(graph: Graph[Operator], settings: Settings) -> Program:
    storage = place_layers(graph, settings)
    ringed = ring_candidates(storage)
    generated = generate_steps(storage, ringed, settings.target, settings.weight_format)
    kernels = compile_kernels(generated, len(storage.layers), settings)
    buffers = (*storage.inputs, *storage.outputs)
    places = {x: Place(FIRST_BUFFER + i, 0) for i, x in enumerate(buffers)}
    cache_bytes = settings.target.core.level_2_bytes
    phases = {n: schedule(kernels.steps, ringed, storage.outputs, cache_bytes, n) for n in settings.thread_counts}
    return assemble(kernels, len(buffers), places, phases)


def assemble(
    kernels: Kernels, buffers: int, places: Mapping[Tensor, Place], phases: Mapping[int, Sequence[Phase]]
) -> Program:
    """Lay out the constants and the arena. `places` are in the buffers, and `phases` for each number of threads."""
    steps = kernels.steps
    constants, offsets = pack_constants((region.owner for step in steps for region in step.regions), ALIGNMENT)
    fixed = {x: Place(CONSTANTS, offset) for x, offset in offsets.items()} | dict(places)
    return Program(
        code=kernels.code,
        constants=memoryview(constants),
        weights=_large_constants(constants, offsets),
        buffers=buffers,
        kernels=kernels.names,
        layers=[(step.layer.description, step.layer.origin) for step in steps],
        notes=_precision_notes(steps),
        schedules={threads: _lay_out(steps, of_threads, fixed) for threads, of_threads in phases.items()},
    )


def _large_constants(constants: bytearray, offsets: Mapping[Tensor, int]) -> list[tuple[int, int, bytes]]:
    spans = pairwise(sorted({*offsets.values(), len(constants)}))
    large = [(start, stop) for start, stop in spans if stop - start >= LEAST_SHARED_BYTES]
    return [(start, stop, hashlib.sha256(constants[start:stop]).digest()) for start, stop in large]


def _precision_notes(steps: Sequence[LayerCode]) -> list[str]:
    dtypes = {step.layer.x.dtype for step in steps if isinstance(step.layer, Filter)}
    notes = [note for dtype, note in _NARROW_NOTES.items() if dtype in dtypes]
    return notes + list(dict.fromkeys(step.work.note for step in steps if step.work.note))


def compile_kernels(generated: Iterable[tuple[LayerCode, Function]], count: int, settings: Settings) -> Kernels:
    """Compile the functions of `count` steps, as they are generated."""
    steps = []
    names: list[str] = []

    def distinct_kernels() -> Iterator[tuple[str, Function]]:
        """A kernel is named after its code, so layers of the same shape share one."""
        seen = set()
        for step, function in generated:
            name = "k" + hashlib.sha256(function.body.encode()).hexdigest()[:32]
            steps.append(step)
            names.append(name)
            if name in seen:
                progress.advance(1)
            else:
                seen.add(name)
                yield name, function

    with Progress(f"Compiling layers for {settings.target.name}", count) as progress:
        code = compile_library(distinct_kernels(), settings.target, progress.advance)
    return Kernels(steps, names, code)


def _temporaries(phases: Sequence[Phase], fixed: Mapping[Tensor, Place]) -> dict[Hashable, Lifetime]:
    """Return what the arena has to hold. A whole tensor is its own key, and a ring's key is (tensor, thread)."""
    lifetimes: dict[Hashable, Lifetime] = {}
    for now, phase in enumerate(phases):
        for thread, calls in enumerate(phase.chunks):
            for x in dict.fromkeys(region.owner for call in calls for region in call.step.regions):
                if x in phase.rings:
                    row_bytes = x.type.nbytes // x.shape[1]
                    lifetimes[x, thread] = Lifetime(row_bytes * phase.rings[x], now, now)
                elif x not in fixed:
                    first_use = lifetimes[x].first if x in lifetimes else now
                    lifetimes[x] = Lifetime(x.type.nbytes, first_use, now)
    return lifetimes


def _lay_out(steps: Sequence[LayerCode], phases: Sequence[Phase], fixed: Mapping[Tensor, Place]) -> Schedule:
    """Give each temporary its place in the arena, and write the phases out as tables."""
    offsets, arena_bytes = plan_memory(_temporaries(phases, fixed), ALIGNMENT)

    def operand_record(region: Region, phase: Phase, thread: int) -> tuple[int, int, int, int]:
        x = region.owner
        ring_rows = phase.rings.get(x, 0)
        place = fixed.get(x) or Place(ARENA, offsets[(x, thread) if ring_rows else x])
        multiplier = (1 << RING_SHIFT) // ring_rows + 1 if ring_rows else 0
        return place.base, place.offset + region.geometry.offset * x.dtype.itemsize, ring_rows, multiplier

    threads = max(len(phase.chunks) for phase in phases)
    step_numbers = {step: i for i, step in enumerate(steps)}
    operands: list[tuple[int, ...]] = []
    calls: list[tuple[int, ...]] = []
    bounds = [0]
    for phase in phases:
        for thread in range(threads):
            first_records: dict[LayerCode, int] = {}
            for step, rows, parts in phase.chunks[thread] if thread < len(phase.chunks) else ():
                if step not in first_records:
                    first_records[step] = len(operands)
                    operands += [operand_record(region, phase, thread) for region in step.regions]
                calls.append((step_numbers[step], first_records[step], *rows, *parts))
            bounds.append(len(calls))
    if threads == 1:  # Each call becomes a phase, so that a run can be stopped after any.
        bounds = list(range(len(calls) + 1))
    return Schedule(threads, arena_bytes, _table(operands), _table(calls), _table(bounds))


def _table(rows: Sequence[object]) -> bytes:
    return np.array(rows, np.int64).tobytes()
