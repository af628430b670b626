"""What a step is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edgerun.config.where import Where
from edgerun.options import Count, Options
from edgerun.pipeline.frame import Item
from edgerun.pipeline.models import DeployedModel
from edgerun.registry import Registry
from edgerun.vision.geometry.shapes import Point


class StepConfig(Options, frozen=True, kw_only=True, tag_field="type"):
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
        return any("track_id" in step.marks for step in self.earlier)

    def require_objects(self) -> None:
        if not any(step.makes_objects for step in self.earlier):
            raise self.where.error("no earlier step finds objects; put an `infer` step with a detector before this one")

    def require_unused(self, name: str, but: Sequence["Step"] = ()) -> None:
        """Refuse a name that an earlier step has, since the second would overwrite the first one's result."""
        if any(step.name == name and step not in but for step in self.earlier):
            raise self.where.error(f"an earlier step is also named {name!r}; give this one a `name`")


class Step:
    """Checks at construction that it fits its pipeline, raising `ConfigError` if not."""

    ordered = False  # A step with memory sees one frame at a time, in order; others see several at once.
    makes_objects = False  # Whether it may add to the record's `objects`.
    makes_events = False  # Whether it may add to the record's `events`.
    runs_user_code = False  # Whether it may leave anything at all in the record, and keep hold of it.
    marks: Sequence[str] = ()  # The keys that it sets on objects.
    zones: Mapping[str, Sequence[Point]] = {}  # The zones whose counts are its result...
    lines: Mapping[str, Sequence[Point]] = {}  # ...or the lines whose totals are.
    reads: Sequence[Path] = ()  # Files that no sink may write.

    def __init__(self, config: StepConfig, context: StepContext, default_name: str | None = None) -> None:
        self.name = config.name or default_name or str(config.__struct_config__.tag)
        self.every = config.every
        self.when = config.when
        names = [step.name for step in context.earlier]
        if self.when is not None and self.when not in names:
            raise (context.where / "when").unknown("earlier step", self.when, names)

    def is_due(self, item: Item) -> bool:
        """Whether `every` and `when` let it run on this frame."""
        return item.number % self.every == 0 and (self.when is None or self.when in item.found)

    def inherit(self, earlier: Self) -> None:
        """Share the memory of the step that this one replaces, which may still have frames to finish."""

    def skip(self, item: Item) -> None:
        """Called in place of `process` for a frame that is not due or is too late, in the same order."""

    async def process(self, item: Item) -> bool:
        """Add to the item's record, and say whether anything was found."""
        raise NotImplementedError


STEPS: Registry[Step] = Registry(__package__)
