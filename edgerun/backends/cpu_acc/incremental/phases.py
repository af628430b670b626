"""Dividing the passes of an incremental program among threads.

Where a frame has changed is not known until it runs. So each pass is cut into bands of rows, which are dealt out to
the threads in turn. No row is given twice, since an `Update` changes the state in place.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from edgerun.backends.cpu_acc.incremental.passes import Action
from edgerun.backends.cpu_acc.kernels.parts.change_layers import Mark, Update
from edgerun.backends.cpu_acc.schedule.bands import Call
from edgerun.backends.cpu_acc.schedule.phases import Phase, divide_rows, schedule
from edgerun.backends.cpu_acc.schedule.steps import LayerCode
from edgerun.codegen.targets import Core
from edgerun.graph import Tensor
from edgerun.integers import round_up

# These are estimates; see `core_model.py`.
_BAND_CACHE_FRACTION = 1.0  # Of the level-2 cache: what a band would touch if all of it had changed.
_MIN_CYCLES_TO_SHARE = 30_000  # Of a whole layer. A part of a smaller one is done before a helper has started.
_BANDS_PER_THREAD = 4
_BANDS_PER_THREAD_WITH_LARGE_WEIGHTS = 2  # Each band reads them again from the level-2 cache.

Pass = Sequence[tuple[Action, LayerCode]]


def schedule_passes(passes: Sequence[Pass], ringed: Collection[Tensor], core: Core, threads: int) -> Iterator[Phase]:
    for is_whole, neighbours in groupby(passes, key=_is_whole):
        if is_whole:
            steps = [step for one in neighbours for _, step in one]
            yield from schedule(steps, (), [step.writes for step in steps], core.level_2_bytes, threads)
        else:
            for one in neighbours:
                yield _in_bands([step for _, step in one], ringed, core, threads)


def _is_whole(one: Pass) -> bool:
    action, _ = one[0]
    return action.wanted is None and not isinstance(action.layer, Mark | Update)


def _in_bands(steps: Sequence[LayerCode], ringed: Collection[Tensor], core: Core, threads: int) -> Phase:
    work = steps[0].work
    weight_bytes = steps[0].constant_bytes
    image_bytes = sum(
        x.type.nbytes for step in steps for x in (step.layer.output, *step.layer.inputs) if x.data is None
    )
    bands = math.ceil(image_bytes / max(_BAND_CACHE_FRACTION * core.level_2_bytes, weight_bytes))
    if work.cycles < _MIN_CYCLES_TO_SHARE or isinstance(steps[0].layer, Mark):
        threads = 1
    if threads > 1:
        has_large_weights = weight_bytes > core.level_1_bytes // 2
        per_thread = _BANDS_PER_THREAD_WITH_LARGE_WEIGHTS if has_large_weights else _BANDS_PER_THREAD
        bands = round_up(max(bands, per_thread * threads), threads)

    spans = divide_rows((0, work.rows), work.granule, min(bands, work.rows // work.granule))
    calls = [[Call(step, span, (0, step.work.parts)) for step in steps] for span in spans]
    chunks = [[call for band in calls[thread::threads] for call in band] for thread in range(min(threads, len(spans)))]
    band_rows = max(stop - start for start, stop in spans)
    return Phase(chunks, {step.writes: band_rows for step in steps if step.writes in ringed})
