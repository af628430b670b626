"""Say who each track is: a name from a gallery, or a number that all the cameras share."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import trio

from edgerun.graph import Array
from edgerun.notices import Notices, log
from edgerun.options import FilePath, Fraction, Positive
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.notifications import Notification, Started
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.steps.identify.gallery import Gallery, list_pictures
from edgerun.pipeline.steps.infer import Infer
from edgerun.pipeline.steps.places import Sightings
from edgerun.vision.decoders.embedding import Embedding
from edgerun.vision.geometry.shapes import Rectangle
from edgerun.vision.identity import Appearance, Likeness, Measure, Population, Strangers, compare
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Record, listed, results_of
from edgerun.vision.voting import unit_vector

_ATTRIBUTE = "identity"
_NO_GALLERY: dict[str, Array] = {}
_SAME_VECTOR = 0.9995  # A track is identified again once its vector is less like the earlier one than this.


class IdentifyConfig(StepConfig, frozen=True, kw_only=True, tag="identify"):
    """The keys of an `identify` step."""

    model: str | None = None
    gallery: FilePath | None = None
    threshold: Fraction | None = None
    forget: Positive = 600


@dataclass
class _Track:
    """What is known of who one track is."""

    appearance: Appearance
    total: Array  # Of its vectors, if there is one for each frame.
    likeness: Likeness | None = None
    gallery: object = None  # The version that `likeness` is from.
    is_counted: bool = False  # Whether it is in the population's average.

    @property
    def identity(self) -> str | int | None:
        if self.likeness is None:
            return None
        return self.appearance.number if self.likeness.is_stranger else self.likeness.name


@dataclass
class _Memory:
    """One camera's tracks, by their ids."""

    tracks: dict[int, _Track] = field(default_factory=dict)
    sightings: Sightings = field(default_factory=Sightings)
    strangers: Strangers | None = None  # Those that the tracks' vectors can be compared with.
    clock_start: float | None = None  # When the source's clock was at 0, by the monotonic clock.
    notices: Notices = field(default_factory=Notices)


@STEPS.add(IdentifyConfig)
class Identify(Step):
    """Gives each track the attribute `identity`, or none while it is unsure."""

    ordered = True
    memory: _Memory

    def __init__(self, config: IdentifyConfig, context: StepContext) -> None:
        super().__init__(config, context)
        context.require_tracks("it is tracks that are identified")
        self._config = config
        infers = [step for step in context.earlier if isinstance(step, Infer)]
        self._embedder = _embedder_among(infers, config.model, context)
        self._detectors = [step for step in infers if step.makes_objects and not step.model.is_stateful]
        shared = self._embedder.model.shared
        self._strangers: Strangers = shared.setdefault(Strangers, Strangers())
        self._population: Population = shared.setdefault(Population, Population())
        self._gallery: Gallery | None = None
        if config.gallery is not None:
            folder = Path(config.gallery)
            _check_gallery(folder, context)
            self.reads = [file.path for file in list_pictures(folder)]
            key = Gallery, folder, self._embedder.config.crop
            self._gallery = shared.setdefault(key, Gallery(folder, self._population))
        self._refreshing = trio.CancelScope()
        self.memory = _Memory()

    def listen(self, notification: Notification) -> None:
        if isinstance(notification, Started):
            self._is_camera = notification.source.is_camera
            self._nursery = notification.nursery
            if self.memory.strangers is not self._strangers:  # A reload has changed the model.
                self.memory.strangers = self._strangers
                self.memory.tracks = {}
            self._tracks = self.memory.tracks  # A frame from before a reload keeps to the tracks of its own model.

    async def process(self, item: Item) -> bool:
        await self._follow_gallery()
        now = self._note_time(item)
        for one in item.record["objects"]:
            if "track_id" in one:
                self._update(one, item, now)
        return self._annotate(item)

    def skip(self, item: Item) -> None:
        self._note_time(item)
        self._annotate(item)

    async def close(self) -> None:
        self._refreshing.cancel()

    def _note_time(self, item: Item) -> float:
        """Return the frame's time. Note who is seen then, and forget the strangers who have been away too long."""
        now = self._shared_time(item.frame)
        self._strangers.forget_before(now - self._config.forget)
        for one in item.record["objects"]:
            if one.get("track_id") in self._tracks:
                self._tracks[one["track_id"]].appearance.last_seen = now
        return now

    def _shared_time(self, frame: Frame) -> float:
        """Cameras share the monotonic clock. Any other source's time runs on from when it began."""
        if self.memory.clock_start is None or self._is_camera:
            self.memory.clock_start = frame.arrival - frame.clock
        return self.memory.clock_start + frame.clock

    def _update(self, found: Record, item: Item, now: float) -> None:
        track = self._tracks.get(found["track_id"])
        vector = item.details.vectors.get((self._embedder.name, id(found)))
        if vector is None:  # Without `per_track`, each frame has a vector of its own.
            results = (results_of(crop).get(self._embedder.name) for crop in self._embedder.crops_of(found, item))
            if (vector := item.details.array_of(next(results, None))) is None:
                return
            if track is not None:
                track.total = track.total + vector
                vector = unit_vector(track.total)
        if track is None:
            track = self._tracks[found["track_id"]] = _Track(Appearance(self.memory, now, now, vector), vector)
        gallery = _NO_GALLERY if self._gallery is None else self._gallery.by_name
        if gallery is None or (track.gallery is gallery and vector @ track.appearance.vector >= _SAME_VECTOR):
            return
        track.gallery = gallery
        track.appearance.vector = vector
        others = (other for other in self._tracks.values() if other is not track)
        if not track.is_counted and any(other.appearance.last_seen == now for other in others):
            track.is_counted = True
            self._population.add(vector)
        measure = self._population.measure if self._config.threshold is None else Measure(self._config.threshold)
        track.likeness = compare(vector, gallery, measure)
        if gallery and measure.doubt and track.likeness.name is None:
            self.memory.notices.warn(
                f"step {self.name!r} has seen too few individuals to tell how alike they look, so it may miss names; "
                "give it a `threshold`, or more names in its gallery"
            )
        if track.likeness.is_stranger:
            self._strangers.identify(track.appearance, measure)
        else:
            self._strangers.drop(track.appearance)

    def _annotate(self, item: Item) -> bool:
        """If two in one picture have the same identity, only the likelier keeps it."""
        tracks = self._tracks
        present = [(one, tracks[one["track_id"]]) for one in item.record["objects"] if one.get("track_id") in tracks]
        holders: dict[object, _Track] = {}
        for one, track in sorted(present, key=lambda pair: -pair[1].likeness.similarity if pair[1].likeness else 0):
            if track.identity is not None and holders.setdefault(track.identity, track) is track:
                one.setdefault("attributes", {})[_ATTRIBUTE] = track.identity
            else:
                item.withdrawn.add((_ATTRIBUTE, one["track_id"]))
        for ended in tracks.keys() - self.memory.sightings.live_tracks(item):
            del tracks[ended]
        return bool(holders)

    async def _follow_gallery(self) -> None:
        """A camera does not wait for the gallery. It identifies nobody until that has been read once."""
        gallery = self._gallery
        if gallery is None or not gallery.is_due:
            return
        if not self._is_camera or self._nursery is None:
            await gallery.refresh(self._embed)
        elif not gallery.is_refreshing.locked():
            self._refreshing = trio.CancelScope()
            self._nursery.start_soon(self._refresh_aside, gallery, self._refreshing)

    async def _refresh_aside(self, gallery: Gallery, scope: trio.CancelScope) -> None:
        try:
            with scope:
                await gallery.refresh(self._embed)
        except Exception as error:  # Such as when a reload unloads the model.
            log.warning("the gallery %s could not be read, and is tried again: %s", self._config.gallery, error)

    async def _embed(self, picture: Picture) -> Array:
        """Return the vector of the largest object that the pipeline would crop in a picture, or else of all of it."""
        item = Item(Frame(picture), {})
        objects = [one for step in self._detectors for one in listed(await step.run_on_still(item), "objects")]
        if crops := await self._embedder.crops_in_still(item, objects):
            largest = max(crops, key=lambda one: math.prod(Rectangle.of_box(*one["box"]).extent))
            result: Record | None = (await self._embedder.run_on(item, [largest], math.inf))[0]
        else:
            result = await self._embedder.run_on_still(item)
        vector = item.details.array_of(result)
        assert vector is not None
        return vector


def _embedder_among(steps: list[Infer], name: str | None, context: StepContext) -> Infer:
    embedders = [step for step in steps if isinstance(step.model.decoder, Embedding) and step.config.each is not None]
    if not embedders:
        raise context.where.error(
            "put an `infer` step before this one, with `each` and a model with `output: embedding`"
        )
    chosen = [step for step in embedders if name in (None, step.name, step.config.model)]
    if len(chosen) != 1:
        names = ", ".join(step.name for step in embedders)
        raise (context.where / "model").error(f"name one of the steps that give embeddings: {names}")
    return chosen[0]


def _check_gallery(folder: Path, context: StepContext) -> None:
    where = context.where / "gallery"
    if not folder.is_dir():
        raise where.error(f"{folder} is not a folder")
    if not list_pictures(folder) and (loose := [one for one in folder.glob("[!.]*") if one.is_file()]):
        raise where.error(f"each name needs a subfolder; move {loose[0].name} to {folder / loose[0].stem}/")
