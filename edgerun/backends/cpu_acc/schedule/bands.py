"""Running a group of layers a band of rows at a time, so that what passes between them never leaves the cache.

The *kept* tensors are those that the group writes for others to read. Each thread takes a *strip* of their rows, and
computes it in *bands*: every layer advances a few rows, and then the first layer goes on. The other tensors that the
group writes need only their latest rows, in ring buffers.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts.kernel import Span
from edgerun.backends.cpu_acc.schedule.steps import LayerCode
from edgerun.graph import Tensor
from edgerun.integers import round_up


class Call(NamedTuple):
    """One call of a step's kernel."""

    step: LayerCode
    rows: Span
    parts: Span


def share(total: int, index: int, count: int) -> Span:
    """Return number `index` of the `count` nearly equal ranges that cover `total` items."""
    return total * index // count, total * (index + 1) // count


def _covering(first: Span | None, second: Span) -> Span:
    """Return the smallest range that contains both."""
    if first is None:
        return second
    return min(first[0], second[0]), max(first[1], second[1])


def strip_rows(steps: Sequence[LayerCode], kept: Collection[Tensor], index: int, count: int) -> dict[LayerCode, Span]:
    """Return the rows that each step must compute for one of `count` strips of the `kept` tensors.

    It works backwards from the last step. Windows reach past a strip's edge, so earlier steps' strips overlap.
    """
    needed: dict[Tensor, Span] = {}
    rows = {}
    for step in reversed(steps):
        wanted = needed.get(step.writes)
        if step.writes in kept:
            wanted = _covering(wanted, share(step.work.rows, index, count))
        start, stop = wanted or (0, 0)
        if start >= stop:
            continue
        start, stop = rows[step] = step.work.cover(start, stop)
        for owner, reach in step.reads:
            if reach is not None:
                needed[owner] = _covering(needed.get(owner), reach(start, stop))
    return dict(reversed(rows.items()))


def band_calls(rows: dict[LayerCode, Span], kept: Collection[Tensor], bands: int) -> Iterator[Call]:
    """Yield the calls that compute a strip's `rows`, in order.

    Each round advances the kept tensors by one band, and every other step just as far as that needs.
    """
    done_until = {step: start for step, (start, _) in rows.items()}
    for band in range(bands):
        needed_until: defaultdict[Tensor, int] = defaultdict(int)
        calls = []
        for step, (strip_start, strip_stop) in reversed(rows.items()):
            goal = needed_until[step.writes]
            if step.writes in kept:
                _, band_stop = share(strip_stop - strip_start, band, bands)
                goal = max(goal, strip_start + band_stop)
            missing = min(goal, strip_stop) - done_until[step]
            if missing <= 0:
                continue
            stop = min(done_until[step] + round_up(missing, step.work.granule), strip_stop)
            start, stop = step.work.cover(done_until[step], stop)
            done_until[step] = stop
            calls.append(Call(step, (start, stop), (0, step.work.parts)))
            for owner, reach in step.reads:
                if reach is not None:
                    _, read_stop = reach(start, stop)
                    needed_until[owner] = max(needed_until[owner], read_stop)
        yield from reversed(calls)


def ring_rows(calls: Sequence[Call], owners: Collection[Tensor]) -> dict[Tensor, int]:
    """Return how many rows of each tensor must exist at once: from the oldest in use to the newest written."""
    written_until = dict.fromkeys(owners, 0)
    sizes = dict.fromkeys(owners, 1)
    for step, (start, stop), _ in calls:
        if step.writes in sizes:
            written_until[step.writes] = max(written_until[step.writes], stop)
            sizes[step.writes] = max(sizes[step.writes], written_until[step.writes] - start)
        for owner, reach in step.reads:
            if reach is not None and owner in sizes:
                oldest, _ = reach(start, stop)
                sizes[owner] = max(sizes[owner], written_until[owner] - oldest)
    return sizes
