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
from edgerun.vision.records import encode, listed, results_of

PREFIX = "homeassistant"  # Its default for discovery.
BIRTH_TOPIC = f"{PREFIX}/status"  # It says `online` here whenever it starts.

_SECONDS_BETWEEN_SNAPSHOTS = (1, 60)  # At least, when there are events; and at most, when there are none.
_LONGEST_SLUG = 40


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
    """Makes the messages, by topic. All of them are to be retained."""

    def __init__(self, pipeline: str, topic: str, steps: Sequence[Step]) -> None:
        self._name = pipeline
        self._base = f"{topic}/{slug(pipeline)}"
        self._id = f"edgerun-{slug(pipeline)}-{hashlib.sha256(topic.encode()).hexdigest()[:8]}"
        self._zones = {zone: step.name for step in steps for zone in step.zones}
        self._lines = {line: step.name for step in steps for line in step.lines}
        self._finds_objects = any(step.makes_objects for step in steps)
        self._snapshot_time = -math.inf
        self._snapshot_is_wanted = False
        self.availability_topic = f"{self._base}/available"
        self.snapshot_topic = f"{self._base}/snapshot"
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
        for line, step in self._lines.items():
            for direction in ("left", "right"):
                if isinstance(total := _look_up(results, step, line, direction), int):
                    states[f"line-{slug(line)}-{direction}"] = total
        return {f"{self._base}/{key}": str(value).encode() for key, value in states.items()}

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
        for key, name in areas.items():
            yield Entity("binary_sensor", f"{key}-occupancy", {"name": f"{name}occupancy", "device_class": "occupancy"})
            yield Entity("sensor", f"{key}-count", {"name": f"{name}count", "state_class": "measurement"})
        for line in self._lines:
            for direction in ("left", "right"):
                total = {"name": f"{line} {direction}", "state_class": "total_increasing"}
                yield Entity("sensor", f"line-{slug(line)}-{direction}", total)


def _occupancy(key: str, count: int) -> dict[str, object]:
    return {f"{key}-count": count, f"{key}-occupancy": "ON" if count else "OFF"}


def _look_up(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
