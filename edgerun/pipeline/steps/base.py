"""What a step is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edgerun.options import Count, Options
from edgerun.pipeline.config.where import Where
from edgerun.pipeline.frame import Item
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.registry import Registry


class StepConfig(Options, frozen=True, kw_only=True, tag_field="type"):
    name: str | None = None
    every: Count = 1
    when: str | None = None


@dataclass(frozen=True)
class Surroundings:
    """What a step is built in."""

    where: Where
    models: Mapping[str, DeployedModel]
    earlier: Sequence["Step"]

    def require_objects(self) -> None:
        if not any(step.makes_objects for step in self.earlier):
            raise self.where.error("no earlier step finds objects; put an `infer` step with a detector before this one")

    def require_unused(self, name: str, but: Sequence["Step"] = ()) -> None:
        """For a step that writes to `results`, where a second of the same name would overwrite the first."""
        if any(step.name == name and step not in but for step in self.earlier):
            raise self.where.error(f"an earlier step is also named {name!r}; give this one a `name`")


class Step:
    """Checks at construction that it fits its pipeline, raising `ConfigError` if not."""

    ordered = False  # A step with memory sees one frame at a time, in order; others see several at once.
    makes_objects = False  # Whether it may add to the record's `objects`.
    makes_events = False  # Likewise, to its `events`.
    marks: str | None = None  # The key that it sets on objects, if it does that and has no result.

    def __init__(self, config: StepConfig, around: Surroundings, default_name: str | None = None) -> None:
        self.name = config.name or default_name or str(config.__struct_config__.tag)
        self.every, self.when = config.every, config.when
        names = [step.name for step in around.earlier]
        if self.when is not None and self.when not in names:
            raise (around.where / "when").unknown("earlier step", self.when, names)

    def skip(self, item: Item) -> None:
        """Called in place of `process` for a frame that `every` or `when` leaves out, in the same order."""

    async def process(self, item: Item) -> bool:
        """Add to the item's record, and say whether anything was found."""
        raise NotImplementedError


STEPS: Registry[Step] = Registry(__package__)
