"""A camera as a device of Home Assistant: its entities, announced through MQTT discovery, and their states."""

import hashlib
import math
import re
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import Step
from edgerun.vision.records import Record, encode, listed, results_of

PREFIX = "homeassistant"  # Its default for discovery.
BIRTH_TOPIC = f"{PREFIX}/status"  # It says `online` here whenever it starts.

_SECONDS_BETWEEN_SNAPSHOTS = (1, 60)  # At least, when there are events; and at most, when there are none.
_LONGEST_SLUG = 40
_SIDES = ("left", "right")  # An entity keeps its id whatever its direction is named.
_USUAL_LABELS = ("person", "car", "bicycle", "dog", "cat")  # An entity for each of 80 classes would be too many.


class Entity(NamedTuple):
    """One thing that Home Assistant shows of a camera."""

    platform: str
    key: str  # Its part of a topic, which also makes it unique within its device.
    settings: dict[str, Any]


def slug(name: str) -> str:
    """Return a name in the characters that discovery allows. If that changes it, a hash keeps two names apart."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:_LONGEST_SLUG]
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class HomeAssistantDevice:
    """Makes the messages, by topic. All but the alerts are to be retained."""

    def __init__(self, pipeline: str, topic: str, steps: Sequence[Step]) -> None:
        self._name = pipeline
        self._base = f"{topic}/{slug(pipeline)}"
        self._id = f"edgerun-{slug(pipeline)}-{hashlib.sha256(topic.encode()).hexdigest()[:8]}"
        self._zones = {zone: step.name for step in steps for zone in step.zones}
        self._lines = {line: step for step in steps for line in step.lines}
        self._alerts = [step.name for step in steps if step.makes_alerts]
        self._labels = _labels_of_interest(steps)
        self._sightings: dict[object, Record] = {}  # The latest of each track that has not ended.
        self._finds_objects = any(step.makes_objects for step in steps)
        self._snapshot_time = -math.inf
        self._snapshot_is_wanted = False
        self.availability_topic = f"{self._base}/available"
        self.snapshot_topic = f"{self._base}/snapshot"
        self.alert_topic = f"{self._base}/alert"
        self.announcement_filter = f"{PREFIX}/+/{self._id}/+/config"

    def announcements(self) -> dict[str, bytes]:
        shared = {
            "device": {"identifiers": [self._id], "name": self._name, "manufacturer": "edgerun", "model": "Camera"},
            "origin": {"name": "edgerun", "sw_version": version("edgerun")},
        }
        messages = {}
        for platform, key, settings in self._entities():
            # The entity that says whether the camera is there must itself be there when it is not.
            availability = {} if key == "available" else {"availability_topic": self.availability_topic}
            where = {"image_topic" if platform == "image" else "state_topic": f"{self._base}/{key}"}
            own = {"unique_id": f"{self._id}-{key}", **availability}
            messages[f"{PREFIX}/{platform}/{self._id}/{key}/config"] = encode(settings | where | own | shared)
        return messages

    def state_topic_of(self, announcement_topic: str) -> str:
        return f"{self._base}/{announcement_topic.split('/')[-2]}"

    def states(self, item: Item) -> dict[str, bytes]:
        """Return what this record says. A step that was skipped says nothing, so its last states stand."""
        results = results_of(item.record)
        states: dict[str, object] = {}
        if item.live_tracks is not None:
            states |= _occupancy("all", len(item.live_tracks))
        elif self._finds_objects and not item.unsearched:
            states |= _occupancy("all", len(listed(item.record, "objects")))
        for zone, step in self._zones.items():
            if isinstance(count := _look_up(results, step, zone), int):
                states |= _occupancy(f"zone-{slug(zone)}", count)
        for line, counter in self._lines.items():
            for side, direction in zip(_SIDES, counter.directions, strict=True):
                if isinstance(total := _look_up(results, counter.name, line, direction), int):
                    states[f"line-{slug(line)}-{side}"] = total
        if item.live_tracks is not None or not item.unsearched:
            states |= self._counts_by_label(item)
        return {f"{self._base}/{key}": str(value).encode() for key, value in states.items()}

    def alerts(self, events: Sequence[Record]) -> list[bytes]:
        """Return a message for each alert. These are not to be retained, or a restart would repeat them."""
        alerts = (one for one in events if one.get("type") == "alert" and one.get("name") in self._alerts)
        return [
            encode({"event_type": one["name"], "label": one.get("label"), "zone": one.get("zone")}) for one in alerts
        ]

    def _counts_by_label(self, item: Item) -> dict[str, object]:
        present = listed(item.record, "objects")
        if item.live_tracks is not None:  # A tracker knows of those who are hidden for a moment.
            for one in present:
                if isinstance(track := one.get("track_id"), int):
                    self._sightings[track] = self._sightings.get(track, {}) | one
            self._sightings = {track: one for track, one in self._sightings.items() if track in item.live_tracks}
            present = list(self._sightings.values())
        states: dict[str, object] = {}
        for label in self._labels:
            own = [one for one in present if one.get("track_label", one.get("label")) == label]
            states |= _occupancy(f"label-{slug(label)}-all", len(own))
            for zone in self._zones:
                count = sum(zone in one.get("zones", ()) for one in own)
                states |= _occupancy(f"label-{slug(label)}-zone-{slug(zone)}", count)
        return states

    def takes_snapshot(self, has_news: bool) -> bool:
        """Say whether this frame is to be the latest snapshot. News that comes too soon is put off."""
        self._snapshot_is_wanted |= has_news
        least, most = _SECONDS_BETWEEN_SNAPSHOTS
        if time.monotonic() - self._snapshot_time < (least if self._snapshot_is_wanted else most):
            return False
        self._snapshot_time = time.monotonic()
        self._snapshot_is_wanted = False
        return True

    def _entities(self) -> Iterator[Entity]:
        connection = {"device_class": "connectivity", "payload_on": "online", "payload_off": "offline"}
        yield Entity("binary_sensor", "available", {"name": "Camera", "entity_category": "diagnostic", **connection})
        yield Entity("image", "snapshot", {"name": "Snapshot", "content_type": "image/jpeg"})
        areas = {"all": ""} if self._finds_objects else {}
        areas |= {f"zone-{slug(zone)}": f"{zone} " for zone in self._zones}
        areas |= {
            f"label-{slug(label)}-{key}": f"{name}{label} " for key, name in areas.items() for label in self._labels
        }
        if self._alerts:
            yield Entity("event", "alert", {"name": "Alert", "event_types": self._alerts})
        for key, name in areas.items():
            yield Entity("binary_sensor", f"{key}-occupancy", {"name": f"{name}occupancy", "device_class": "occupancy"})
            yield Entity("sensor", f"{key}-count", {"name": f"{name}count", "state_class": "measurement"})
        for line, step in self._lines.items():
            for side, direction in zip(_SIDES, step.directions, strict=True):
                total = {"name": f"{line} {direction}", "state_class": "total_increasing"}
                yield Entity("sensor", f"line-{slug(line)}-{side}", total)


def _labels_of_interest(steps: Sequence[Step]) -> list[str]:
    """Return the labels that any step's `classes` names. If a detector has none, add the usual ones that it knows."""
    named = {label for step in steps for label in step.labels}
    known = {label for step in steps if not step.labels for label in step.classes.values()}
    return sorted(named | (known if len(known) <= len(_USUAL_LABELS) else known.intersection(_USUAL_LABELS)))


def _occupancy(key: str, count: int) -> dict[str, object]:
    return {f"{key}-count": count, f"{key}-occupancy": "ON" if count else "OFF"}


def _look_up(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
