"""`hide`: covering people and places in every picture that leaves a pipeline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgerun.config.where import Where
from edgerun.notices import log
from edgerun.options import Options
from edgerun.pipeline.chain import Chain
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.steps.base import Step
from edgerun.pipeline.steps.labels import labels_named
from edgerun.pipeline.steps.places import in_pixels
from edgerun.pipeline.steps.zones import Polygon
from edgerun.vision.decoders.base import Classes
from edgerun.vision.geometry.shapes import Point, Rectangle, iou
from edgerun.vision.pictures.covered import CoveredPicture
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Record, listed

# Lengths are in sizes of the object, where a size is the root of its box's area.
_MARGIN = 0.15
_LEAST_SPEED = 0.3  # Sizes a second, by which the cover of an object that is not seen grows on every side...
_SPEED_ALLOWANCE = 1.5  # ...plus this many times the object's own speed.
_UNKNOWN_SPEED = 1.5  # Sizes a second: a brisk walk.
_STANDING_SPEED = 0.5  # Sizes a second. A standing person's box drifts more slowly than this.
_SMOOTHING_SECONDS = 0.4
_HOLD_SECONDS = 2.0  # For which a cover stays and grows after a miss...
_LONG_HOLD_SECONDS = 5.0  # ...and stays, if its object is likely still there. It also stays while its track lasts.
_SECONDS_BETWEEN_LOOKS = 5.0  # Of a detector with `when: motion`, since a slow or small newcomer is no motion.
_LONGEST_BLIND = 1.0  # Seconds without a look, after which anybody may be anywhere.
_SAME_OBJECT = 0.3  # The overlap at which a box without an id continues a cover.
_WHOLE = ((0, 0), (1, 0), (1, 1), (0, 1))


class HideConfig(Options, frozen=True, kw_only=True):
    """The keys of `hide`."""

    classes: Classes | None = None
    areas: tuple[Polygon, ...] | dict[str, Polygon] = ()


@dataclass(eq=False)
class _Cover:
    """Where an object was last seen."""

    box: Sequence[float]
    track: object
    velocity: complex | None = None  # Sizes a second, across and down, once it has been seen twice.
    unseen: float = 0.0  # Seconds in which it may have moved.
    missed: float = 0.0  # Seconds in which a detector has looked for it in vain.

    @property
    def size(self) -> float:
        return math.sqrt(max(abs((self.box[2] - self.box[0]) * (self.box[3] - self.box[1])), 1))

    @property
    def centre(self) -> complex:
        return complex(*Rectangle.of_box(*self.box).centre)

    def follow(self, earlier: "_Cover") -> None:
        """Learn the object's velocity. It is smoothed, since a box's jitter would pass for speed."""
        latest = (self.centre - earlier.centre) / self.size / earlier.unseen
        weight = min(earlier.unseen / _SMOOTHING_SECONDS, 1)
        self.velocity = latest if earlier.velocity is None else weight * latest + (1 - weight) * earlier.velocity

    def hold_seconds(self, frame: Frame) -> float:
        """Return how long it stays after a miss.

        Something that moves may have left the picture. Without an id, it may also have been given another cover.
        """
        left, top, right, bottom = self.box
        is_at_edge = min(left, top, frame.width - right, frame.height - bottom) < _MARGIN * self.size
        is_standing = self.velocity is not None and abs(self.velocity) <= _STANDING_SPEED
        return _LONG_HOLD_SECONDS if is_standing or not (is_at_edge or self.track is None) else _HOLD_SECONDS

    def polygon(self, frame: Frame) -> list[Point]:
        speed = _UNKNOWN_SPEED if self.velocity is None else abs(self.velocity)
        growth = (_LEAST_SPEED + _SPEED_ALLOWANCE * speed) * min(self.unseen, _HOLD_SECONDS)
        margin = self.size * (_MARGIN + growth)
        left, right = max(min(self.box[::2]) - margin, -1), min(max(self.box[::2]) + margin, frame.width + 1)
        top, bottom = max(min(self.box[1::2]) - margin, -1), min(max(self.box[1::2]) + margin, frame.height + 1)
        return [(left, top), (right, top), (right, bottom), (left, bottom)]


def prepare_to_hide(config: HideConfig, chain: Chain, where: Where) -> None:
    """Tell a chain which labels to hide. Refuse a `hide` that would hide less than it says."""
    if config.classes is None and not config.areas:
        raise where.error("give the `classes` or the `areas` to hide")
    chain.hidden_labels = labels_named(config.classes or (), chain.steps, where / "classes")
    known = {label for step in chain.steps if step.makes_objects for label in step.classes.values()}
    if known and (unknown := sorted(chain.hidden_labels - known)):
        log.warning("no model gives the label %r, so `hide` covers it only if your own code adds it", unknown[0])
    finders = {name for label in chain.hidden_labels for name in _finders(chain.steps, label)}
    for runner in chain.runners:
        if runner.waits_for_change and runner.step.name in finders:
            runner.seconds_between_looks = _SECONDS_BETWEEN_LOOKS


class Hider:
    """Covers one camera's frames, which it is given in order.

    A newcomer may be anywhere in a frame that the detector has skipped, so that gets the picture of the frame before.
    """

    def __init__(self, config: HideConfig) -> None:
        self._areas = list(config.areas.values() if isinstance(config.areas, dict) else config.areas)
        self._covers: list[_Cover] = []
        self._clock = 0.0  # Of the latest frame.
        self._looked: dict[str, float] = {}  # When each detector last ran, or had no need to.
        self._shown: Picture | None = None  # The latest covered picture that was searched.

    def cover(self, item: Item, steps: Sequence[Step], labels: set[str]) -> None:
        """Give the item a covered frame in place of its own."""
        frame = item.frame
        finders_by_label = [_finders(steps, label) for label in labels]
        finders = sorted({name for names in finders_by_label for name in names})
        self._age(item, finders)
        for one in _objects_to_hide(item, labels):
            self._see(one)
        live = item.live_tracks or ()
        self._covers = [one for one in self._covers if one.missed <= one.hold_seconds(frame) or one.track in live]
        if not any(item.unwritten.issuperset(names) for names in finders_by_label):
            polygons = [in_pixels(area, frame.width, frame.height) for area in self._areas]
            polygons += [one.polygon(frame) for one in self._covers]
            self._shown = CoveredPicture(frame.picture, polygons) if polygons else frame.picture
        picture = self._shown
        if (
            picture is None
            or (picture.width, picture.height) != (frame.width, frame.height)
            or self._is_blind(item, finders)
        ):
            picture = CoveredPicture(frame.picture, [in_pixels(_WHOLE, frame.width, frame.height)])
        item.frame = replace(frame, picture=picture)

    def _age(self, item: Item, finders: Sequence[str]) -> None:
        seconds, self._clock = item.frame.clock - self._clock, item.frame.clock
        for name in finders:
            if name not in item.unwritten or (name in item.still and name in self._looked):
                self._looked[name] = self._clock
        if not item.still.issuperset(finders):
            for one in self._covers:
                one.unseen += max(seconds, 1e-6)
                one.missed += seconds if item.unwritten.isdisjoint(finders) else 0

    def _is_blind(self, item: Item, finders: Sequence[str]) -> bool:
        """Whether a detector is late, or has not looked for so long that it may have missed a newcomer."""
        waits = (self._clock - self._looked.get(name, -math.inf) for name in finders)
        return not item.late.isdisjoint(finders) or any(wait > _LONGEST_BLIND for wait in waits)

    def _see(self, found: Record) -> None:
        cover = _Cover(found["box"], found.get("track_id"))

        def likeness(other: _Cover) -> float:
            if cover.track is not None and other.track is not None:
                return float(cover.track == other.track)
            return iou(cover.box, other.box)

        earlier = max((one for one in self._covers if one.unseen), key=likeness, default=None)
        if earlier is not None and likeness(earlier) >= _SAME_OBJECT:
            self._covers.remove(earlier)
            cover.follow(earlier)
        self._covers.append(cover)


def _objects_to_hide(item: Item, labels: set[str]) -> list[Record]:
    """Return one for each box, among the record's objects and those that a user's step has taken out of it."""
    objects = [*item.earlier_objects, *listed(item.record, "objects")]
    wanted = (one for one in objects if {str(one.get("label")), str(one.get("track_label"))} & labels)
    return list({tuple(one["box"]): one for one in wanted}.values())


def _finders(steps: Sequence[Step], label: str) -> list[str]:
    """Name the steps that may find a label. If a model gives it, a user's step counts once it has added an object."""
    makers = [step for step in steps if step.makes_objects]
    is_known = any(label in step.classes.values() for step in makers)
    return [
        step.name
        for step in makers
        if (label in step.classes.values() if step.classes else step.models or not is_known)
    ]
