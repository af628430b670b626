"""Running a group of layers a band of rows at a time, so that what passes between them never leaves the cache."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernel import Span
from edgerun.backends.cpu_acc.steps import Step
from edgerun.graph import Tensor


class Call(NamedTuple):
    step: Step
    rows: Span
    parts: Span


def share(total: int, index: int, count: int) -> Span:
    return total * index // count, total * (index + 1) // count


def strip(steps: Sequence[Step], kept: Collection[Tensor], index: int, count: int) -> dict[Step, Span]:
    """The rows of each step that go into one of `count` strips of the `kept` tensors. Neighbouring strips overlap."""
    needed: dict[Tensor, Span] = {}
    found = {}
    for step in reversed(steps):
        wanted = [share(step.work.rows, index, count)] if step.writes in kept else []
        wanted += [needed[step.writes]] if step.writes in needed else []
        start, stop = min((s[0] for s in wanted), default=0), max((s[1] for s in wanted), default=0)
        if start < stop:
            stop = max(stop, step.work.granule)
            found[step] = start, stop = min(start, stop - step.work.granule), stop
            for owner, reach in step.reads:
                if reach is not None:
                    low, high = reach(start, stop)
                    old = needed.get(owner, (low, high))
                    needed[owner] = min(low, old[0]), max(high, old[1])
    return dict(reversed(found.items()))


def band_calls(rows: dict[Step, Span], kept: Collection[Tensor], bands: int) -> Iterator[Call]:
    """Each round advances the kept tensors by one band, and every other step just as far as that needs."""
    done = {step: start for step, (start, _) in rows.items()}
    for band in range(bands):
        needed: defaultdict[Tensor, int] = defaultdict(int)
        calls = []
        for step, (first, last) in reversed(rows.items()):
            due = first + share(last - first, band, bands)[1] if step.writes in kept else 0
            missing, granule = min(max(due, needed[step.writes]), last) - done[step], step.work.granule
            if missing > 0:
                stop = min(done[step] + -(-missing // granule) * granule, last)
                start, done[step] = min(done[step], stop - granule), stop
                calls.append(Call(step, (start, stop), (0, step.work.parts)))
                for owner, reach in step.reads:
                    if reach is not None:
                        needed[owner] = max(needed[owner], reach(start, stop)[1])
        yield from reversed(calls)


def ring_rows(calls: Sequence[Call], owners: Collection[Tensor]) -> dict[Tensor, int]:
    """How many rows of each tensor must exist at once: from the oldest that is touched to the newest written."""
    newest, size = dict.fromkeys(owners, 0), dict.fromkeys(owners, 1)
    for step, (start, stop), _ in calls:
        if step.writes in newest:
            newest[step.writes] = max(newest[step.writes], stop)
        for owner, oldest in [(step.writes, start), *((x, reach(start, stop)[0]) for x, reach in step.reads if reach)]:
            if owner in size:
                size[owner] = max(size[owner], newest[owner] - oldest)
    return size
