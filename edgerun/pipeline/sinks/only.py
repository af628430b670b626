"""`only`: which events a sink is given."""

import copy
from collections.abc import Sequence

import msgspec

from edgerun.config.where import Where
from edgerun.options import Options
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import Step
from edgerun.vision.records import Record, listed

_MOST_TRACKS = 1000  # Whose labels are remembered.
_TYPES = ("alert", "cross", "enter", "exit", "sound")
Values = str | tuple[str, ...] | None


class Only(Options, frozen=True, kw_only=True):
    """The keys of `only`."""

    type: Values = None
    name: Values = None
    label: Values = None
    zone: Values = None
    line: Values = None


def _wanted(only: Only) -> dict[str, tuple[str, ...]]:
    given = msgspec.structs.asdict(only).items()
    return {key: (values,) if isinstance(values, str) else values for key, values in given if values is not None}


def check_only(only: Only, steps: Sequence[Step], where: Where) -> None:
    """Refuse a value that no event can have, since the sink would stay silent for ever."""
    if any(step.runs_user_code for step in steps):
        return
    known: dict[str, Sequence[str]] = {
        "type": _TYPES,
        "name": [step.name for step in steps if step.makes_alerts],
        "zone": [zone for step in steps for zone in step.zones],
        "line": [line for step in steps for line in step.lines],
    }
    if all(step.classes for step in steps if step.makes_objects or step.hears):
        known["label"] = [label for step in steps for label in step.classes.values()]
    for key, values in _wanted(only).items():
        for value in values:
            if value not in known.get(key, values):
                raise (where / key).unknown(key, value, known[key])


class EventFilter:
    """Keeps the events that match every key. One without a label has its track's."""

    def __init__(self, only: Only) -> None:
        self._wanted = _wanted(only)
        self._labels: dict[int, object] = {}  # By track id. An exit may come after its object was last seen.

    def note(self, item: Item) -> list[Record]:
        """Take note of the next item, and return its events that match."""
        for one in listed(item.record, "objects"):
            if "label" in self._wanted and isinstance(track := one.get("track_id"), int):
                self._labels.pop(track, None)
                self._labels[track] = one.get("track_label", one.get("label"))
                if len(self._labels) > _MOST_TRACKS:
                    del self._labels[next(iter(self._labels))]
        return list(filter(self._matches, listed(item.record, "events")))

    def narrowed(self, item: Item) -> Item:
        """Return a copy whose record has only the events that match."""
        narrow = copy.copy(item)
        narrow.record = item.record | {"events": list(filter(self._matches, listed(item.record, "events")))}
        return narrow

    def _matches(self, event: Record) -> bool:
        track = event.get("track_id")
        full = {"label": self._labels.get(track) if isinstance(track, int) else None} | event
        return all(full.get(key) is not None and str(full[key]) in values for key, values in self._wanted.items())
