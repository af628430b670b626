"""What a step is."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from edgerun.config.where import Where
from edgerun.options import Count, Options
from edgerun.pipeline.frame import Item
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.notifications import Notification
from edgerun.registry import Registry
from edgerun.vision.geometry.shapes import Point


class StepConfig(Options, frozen=True, kw_only=True, tag_field="type"):
    """The keys that every step has."""

    name: str | None = None
    every: Count = 1
    when: str | None = None


@dataclass(frozen=True)
class StepContext:
    """What a step may know while it is built: its place in the file, the models, and the steps before it."""

    where: Where
    models: Mapping[str, DeployedModel]
    earlier: Sequence["Step"]

    @property
    def has_tracks(self) -> bool:
        return any(step.makes_tracks for step in self.earlier)

    def require_objects(self) -> None:
        if not any(step.makes_objects for step in self.earlier):
            raise self.where.error("no earlier step finds objects; put an `infer` step with a detector before this one")

    def require_tracks(self, what: str) -> None:
        if not (self.has_tracks or any(step.runs_user_code for step in self.earlier)):
            raise self.where.error(f"{what}; put a `track` step before this one")

    def model(self, name: str) -> DeployedModel:
        """Return the model that the step's key `model` names."""
        if name not in self.models:
            raise (self.where / "model").unknown("model", name, self.models)
        return self.models[name]

    def require_new_places(self, names: Iterable[str], key: Literal["polygons", "lines"]) -> None:
        """Refuse a zone or a line that has the name of an earlier one, since the history would count both as one."""
        for name in names:
            if any(name in (step.zones if key == "polygons" else step.lines) for step in self.earlier):
                raise (self.where / key / name).error(
                    "an earlier step has this name too; remove one of them, or rename it"
                )

    def require_unused(self, name: str, but: Sequence["Step"] = ()) -> None:
        """Refuse a name that an earlier step has, since the second would overwrite the first one's result."""
        if any(step.name == name and step not in but for step in self.earlier):
            raise self.where.error(f"an earlier step is also named {name!r}; give this one a `name`")


class Savings(NamedTuple):
    """How a model with `incremental` fares on one camera."""

    computed_share: float  # Of the model's arithmetic, over the latest frames.
    kept_bytes: int


class Step:
    """Something that is done to each frame. The constructor raises `ConfigError` unless it fits its pipeline."""

    ordered = False  # A step with memory sees one frame at a time, in order; others see several at once.
    makes_objects = False  # Whether it may add to the record's `objects`.
    makes_tracks = False
    hears = False  # Whether it takes the source's sound.
    finds_change = False  # Whether what it finds is change, so that finding none says nothing of who is there.
    makes_events = False  # Whether it may add to the record's `events`.
    pixels = 0  # How many it can make use of, on a frame's longer side.
    makes_alerts = False
    classes: Mapping[int, str] = {}  # The labels that its objects can have, by class number, if those are known.
    labels: Sequence[str] = ()  # Those that the user has picked out for it.
    runs_user_code = False  # Whether it may leave anything at all in the record, and keep hold of it.
    models: Set[str | None] = frozenset()  # What the objects that it adds give as their `model`.
    marks: Sequence[str] = ()  # The keys that it sets on objects.
    zones: Mapping[str, Sequence[Point]] = {}  # The zones whose counts are its result...
    lines: Mapping[str, Sequence[Point]] = {}  # ...or the lines whose totals are.
    directions: Sequence[str] = ()  # Of its lines: the names of left and of right.
    anchor: str | None = None  # The point of a box that its zones or lines go by.
    reads: Sequence[Path] = ()  # Files that no sink may write.
    savings: Savings | None = None  # If it computes only what has changed.
    memory: Any = None  # All that it knows of earlier frames. At a reload, the step of the same name takes it over.

    def __init__(self, config: StepConfig, context: StepContext, default_name: str | None = None) -> None:
        self.name = config.name or default_name or str(config.__struct_config__.tag)
        self.every = config.every
        self.when = config.when
        names = [step.name for step in context.earlier]
        if self.when is not None and self.when not in names:
            raise (context.where / "when").unknown("earlier step", self.when, names)

    def listen(self, notification: Notification) -> None:
        """Hear of something that happens in the pipeline."""

    def skip(self, item: Item) -> None:
        """Called in place of `process` for a frame that is not due or is too late, in the same order."""

    async def process(self, item: Item) -> bool:
        """Add to the item's record, and say whether anything was found."""
        raise NotImplementedError

    async def end_file(self, item: Item) -> None:
        """Called with a file's last frame, after `process` or `skip`. It may still add to the record."""

    def wants_another_look(self, models: Set[str | None], now: float) -> bool:
        """For a step that makes tracks: whether these detectors should run on a frame, although nothing has moved."""
        return False

    async def close(self) -> None:
        """Called after its last frame, unless another step has taken over its memory."""


STEPS: Registry[Step] = Registry(__package__)
