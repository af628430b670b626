"""`each.per_track`: a few runs for each track, whose combined answer stays on its object."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import DeadlineExceeded
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.infer.budget import Budget
from edgerun.pipeline.steps.infer.quality import QualityMeter, is_cut
from edgerun.pipeline.steps.places import Sightings
from edgerun.vision.records import Record
from edgerun.vision.voting import Reading, combine

if TYPE_CHECKING:
    from edgerun.pipeline.steps.infer import Infer

_MOST_HELD_FRAMES = 4  # Of a camera, whose runs go on after their records have left.
_WAIT_SHARE = 0.5  # Of the time between a camera's frames. A frame waits no longer than this for its runs...
_LONGEST_WAIT = 0.1  # ...nor longer than this many seconds.


@dataclass
class _Track:
    """What is known of one track. The readings and the answers are by the name of a step."""

    budget: Budget
    is_running: bool = False
    has_news: bool = False  # Whether there are answers that no record has had.
    readings: defaultdict[str, list[Reading]] = field(default_factory=lambda: defaultdict(list))
    answers: dict[str, Any] = field(default_factory=dict)


@dataclass
class Tracks:
    """The tracks of one camera, by their ids. They outlast a reload that leaves their steps and models as they are."""

    made_by: object = None  # Those steps' keys and models.
    by_id: dict[int, _Track] = field(default_factory=dict)
    sightings: Sightings = field(default_factory=Sightings)


class _Look:
    """One run for one sighting. It works on a copy of the object, since the record may leave before it ends."""

    def __init__(self, item: Item, found: Record, track: _Track, quality: float) -> None:
        self.found = found
        self.track = track
        self.quality = quality
        self.copy = copy.deepcopy(found)
        self.item = Item(item.frame, {})
        self.item.details.note_whole_box(self.copy, item.details.box_of(found))
        self.is_done = False


class PerTrack:
    """Runs a step, and the steps that crop what it finds, on the sightings that are worth it."""

    def __init__(self, step: "Infer", runs: int) -> None:
        self.steps = [step]  # Those that follow from it are added as they are built.
        self.nursery: trio.Nursery | None = None  # Set if frames may not wait for their runs.
        self._runs = runs
        self._meter = QualityMeter()
        self._unfinished: set[trio.CancelScope] = set()  # One for each frame whose runs go on.
        self._failure: Exception | None = None  # Of such a run.
        self._previous_clock = 0.0
        self._tracks = Tracks()

    def take_over(self, earlier: Tracks) -> Tracks:
        """Go on with the tracks from before a reload if their answers still hold, and return those that it now has."""
        made_by = [(step.config, step.model) for step in self.steps]
        self._tracks = earlier if earlier.made_by == made_by else Tracks(made_by)
        return self._tracks

    async def process(self, item: Item, deadline: float) -> None:
        interval, self._previous_clock = item.frame.clock - self._previous_clock, item.frame.clock
        if looks := await self._choose(item):
            if self.nursery is None:
                await self._run_all(looks, deadline)
            else:
                await self._run_aside(self.nursery, looks, deadline, min(_WAIT_SHARE * interval, _LONGEST_WAIT))
        for look in looks:
            if look.is_done and "results" in look.copy:
                look.found["results"] = look.copy["results"]
                item.details.masks += look.item.details.masks
        if (failure := self._failure) is not None:
            self._failure = None
            raise failure
        self.annotate(item)

    def annotate(self, item: Item) -> None:
        """Give each object the answers of its track, and forget the tracks that have ended."""
        tracks = self._tracks.by_id
        for one in item.record["objects"]:
            if one.get("track_id") not in tracks:
                continue
            track = tracks[one["track_id"]]
            track.has_news = False
            for name, answer in track.answers.items():
                if answer is None:
                    item.withdrawn.add((name, one["track_id"]))
                elif isinstance(answer, np.ndarray):
                    item.details.vectors[name, id(one)] = answer
                else:
                    one.setdefault("attributes", {})[name] = answer
        for number, track in tracks.items():
            if track.is_running:
                item.late_attributes.setdefault(number, {})
            if track.has_news:  # Its run has ended after the object left.
                track.has_news = False
                texts = {name: answer for name, answer in track.answers.items() if isinstance(answer, str)}
                item.late_attributes.setdefault(number, {}).update(texts)
        for ended in tracks.keys() - self._tracks.sightings.live_tracks(item):
            if not tracks[ended].is_running:
                del tracks[ended]

    def close(self) -> None:
        for scope in self._unfinished:
            scope.cancel()

    async def _choose(self, item: Item) -> list[_Look]:
        """While earlier runs go on, only a track's first may start."""
        if len(self._unfinished) >= _MOST_HELD_FRAMES:
            return []
        now = item.frame.clock
        looks = []
        for one in item.record["objects"]:
            if "track_id" not in one or not self.steps[0].crops_of(one, item):
                continue
            if (track := self._tracks.by_id.get(one["track_id"])) is None:
                track = self._tracks.by_id[one["track_id"]] = _Track(Budget(self._runs, now))
            if track.is_running or track.budget.is_used_up or (track.budget.spent and self._unfinished):
                continue
            box = item.details.box_of(one)
            quality = await self._meter.rate(item.frame.picture, box)
            if track.budget.wants(quality, now, is_cut(item.frame.picture, box)):
                track.is_running = True
                looks.append(_Look(item, one, track, quality))
        return looks

    async def _run_aside(self, nursery: trio.Nursery, looks: Sequence[_Look], deadline: float, patience: float) -> None:
        scope = trio.CancelScope()
        has_ended = trio.Event()

        async def run() -> None:
            with scope:
                await self._run_all(looks, deadline)
            self._unfinished.remove(scope)
            has_ended.set()

        self._unfinished.add(scope)
        nursery.start_soon(run)
        with trio.move_on_after(patience):
            await has_ended.wait()

    async def _run_all(self, looks: Sequence[_Look], deadline: float) -> None:
        async with bare_nursery() as nursery:
            for look in looks:
                nursery.start_soon(self._run, look, deadline)

    async def _run(self, look: _Look, deadline: float) -> None:
        """A run that is late costs the track nothing. Any failure is raised with the next frame."""
        track = look.track
        try:
            for step in self.steps:
                if len(track.readings[step.name]) < (step.runs_per_track or self._runs):
                    results = await step.run_on(look.item, step.crops_of(look.copy, look.item), deadline)
                    if reading := step.reading_of(results, look.item.details, look.quality):
                        track.readings[step.name].append(reading)
                        track.answers[step.name] = combine(track.readings[step.name])
                        track.has_news = True
            look.is_done = True
        except Exception as error:
            self._failure = self._failure or error
            if isinstance(error, DeadlineExceeded):
                return
        finally:
            track.is_running = False
        track.budget.spend(look.quality)
