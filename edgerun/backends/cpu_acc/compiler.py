"""From a graph to a `Program`: lower, fuse, place, generate, schedule, and lay out memory."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from edgerun.backends.cpu_acc.kernel import RING_SHIFT
from edgerun.backends.cpu_acc.prepare import prepare
from edgerun.backends.cpu_acc.program import ALIGNMENT, ARENA, CONSTANTS, FIRST_BUFFER, Program, Schedule
from edgerun.backends.cpu_acc.schedule import Phase, schedule
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.backends.cpu_acc.steps import Step, generate_steps, ring_candidates
from edgerun.codegen.function import Function
from edgerun.codegen.jit import compile_library
from edgerun.codegen.simd import byte_type
from edgerun.graph import Graph, Tensor
from edgerun.lowering.fusion import fold_pads, fuse
from edgerun.lowering.lower import lower
from edgerun.lowering.storage import Region, Storage, pack_constants
from edgerun.ops import Operator
from edgerun.passes.memory import Lifetime, plan_memory

Place = tuple[int, int]  # A base address's index, and a byte offset from it.


def place_layers(graph: Graph[Operator], settings: Settings) -> Storage:
    return Storage(fuse(prepare(fold_pads(lower(graph, byte_type(settings.target))), settings.target)))


def compile_program(graph: Graph[Operator], settings: Settings) -> Program:
    target, storage = settings.target, place_layers(graph, settings)
    ringed, steps, kernels = ring_candidates(storage), [], []

    def distinct_kernels() -> Iterator[tuple[str, Function]]:
        """Layers of the same shape share one."""
        seen = set()
        for step, function in generate_steps(storage, ringed, target, settings.weight_format):
            steps.append(step)
            kernels.append(name := "k" + hashlib.sha256(function.body.encode()).hexdigest()[:32])
            if name not in seen:
                seen.add(name)
                yield name, function

    code = compile_library(distinct_kernels(), target)
    constants, offsets = pack_constants((region.owner for step in steps for region in step.regions), ALIGNMENT)
    places = {x: (CONSTANTS, offset) for x, offset in offsets.items()}
    places |= {x: (FIRST_BUFFER + i, 0) for i, x in enumerate((*storage.inputs, *storage.outputs))}
    serial = _lay_out(steps, schedule(steps, ringed, storage.outputs, target.cache_bytes, 1), places)
    parallel = None
    if settings.threads > 1:
        parallel = _lay_out(
            steps, schedule(steps, ringed, storage.outputs, target.cache_bytes, settings.threads), places
        )
    layers = [(step.layer.description, step.layer.origin) for step in steps]
    notes = list(dict.fromkeys(step.work.note for step in steps if step.work.note))
    buffers = len(storage.inputs) + len(storage.outputs)
    return Program(
        code,
        memoryview(constants),
        buffers,
        kernels,
        layers,
        notes,
        serial,
        parallel if parallel and parallel.threads > 1 else None,
    )


def _temporaries(phases: Sequence[Phase], fixed: Mapping[Tensor, Place]) -> dict[Hashable, Lifetime]:
    """Whole tensors by themselves, and rings by tensor and thread."""
    found: dict[Hashable, Lifetime] = {}
    for now, phase in enumerate(phases):
        for thread, calls in enumerate(phase.chunks):
            for x in dict.fromkeys(region.owner for call in calls for region in call.step.regions):
                if x in phase.rings:
                    found[x, thread] = Lifetime(x.type.nbytes // x.shape[1] * phase.rings[x], now, now)
                elif x not in fixed:
                    found[x] = Lifetime(x.type.nbytes, found[x].first if x in found else now, now)
    return found


def _lay_out(steps: Sequence[Step], phases: Sequence[Phase], fixed: Mapping[Tensor, Place]) -> Schedule:
    offsets, arena_bytes = plan_memory(_temporaries(phases, fixed), ALIGNMENT)

    def record(region: Region, phase: Phase, thread: int) -> tuple[int, int, int, int]:
        x, rows = region.owner, phase.rings.get(region.owner, 0)
        base, offset = fixed.get(x) or (ARENA, offsets[(x, thread) if rows else x])
        return base, offset + region.geometry.offset * x.dtype.itemsize, rows, rows and (1 << RING_SHIFT) // rows + 1

    threads, numbers = max(len(phase.chunks) for phase in phases), {step: i for i, step in enumerate(steps)}
    operands: list[tuple[int, ...]] = []
    calls: list[tuple[int, ...]] = []
    bounds = [0]
    for phase in phases:
        for thread in range(threads):
            first_records: dict[Step, int] = {}
            for step, rows, parts in phase.chunks[thread] if thread < len(phase.chunks) else ():
                if step not in first_records:
                    first_records[step] = len(operands)
                    operands += [record(region, phase, thread) for region in step.regions]
                calls.append((numbers[step], first_records[step], *rows, *parts))
            bounds.append(len(calls))
    if threads == 1:  # Alone, a run can stop after any call.
        bounds = list(range(len(calls) + 1))
    return Schedule(threads, arena_bytes, *(np.array(table, np.int64).tobytes() for table in (operands, calls, bounds)))
