"""Whether a record says anything new, apart from the scores and positions that change in every frame."""

from collections import defaultdict

from edgerun.pipeline.frame import Item
from edgerun.vision.records import Record, best_label, listed, results_of

_FRAME = object()  # Stands for the frame itself, in place of a model's name.
_PRESENCE = object()  # Stands for an object's being there at all, in place of a key.
# What a record says, by whom it is about (the frame, or a model's objects) and the key that a step wrote it under.
Facts = dict[tuple[object, object], list[str]]


class Changes:
    """Tells which records differ from the one before.

    A step that was skipped has no say: what it last found stands until it runs again.
    """

    def __init__(self) -> None:
        self._known: Facts | None = None

    def is_new(self, item: Item) -> bool:
        before = self._known
        now = _facts(item.record)
        for (owner, key), values in (before or {}).items():
            still_there = owner is _FRAME or (owner, _PRESENCE) in now
            if owner in item.unsearched or (still_there and key in item.unwritten):
                now.setdefault((owner, key), values)
        self._known = now
        return now != before


def _facts(record: Record) -> Facts:
    facts: Facts = defaultdict(list)
    for name, result in results_of(record).items():
        facts[_FRAME, name].append(repr(_gist(result)))
    for one in listed(record, "objects"):
        for key, value in _aspects(one).items():
            facts[one.get("model"), key].append(repr((one.get("label"), value)))
    return {key: sorted(values) for key, values in facts.items()}


def _aspects(found: Record) -> dict[object, object]:
    marks: dict[object, object] = {key: found[key] for key in ("track_id", "zones", "attributes") if key in found}
    return {_PRESENCE: None, **marks, **{name: _gist(result) for name, result in results_of(found).items()}}


def _gist(result: object) -> object:
    """Return the parts of a result that stay the same while the scene does."""
    if not isinstance(result, dict):
        return result
    plain = [(key, value) for key, value in result.items() if isinstance(value, str | int)]
    return best_label(result), sorted(map(repr, _facts(result).items())), plain
