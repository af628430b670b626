"""Keeping a broker's retained messages true to one camera, for Home Assistant."""

import contextlib
import threading
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from edgerun.errors import InputError
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.mqtt.broker import KEEPALIVE_SECONDS, PROGRESS_TIMEOUT, RETRY_SECONDS
from edgerun.pipeline.sinks.mqtt.home_assistant import BIRTH_TOPIC, HomeAssistantDevice
from edgerun.vision.records import Record

if TYPE_CHECKING:
    from paho.mqtt.client import Client

_LARGEST_SNAPSHOT = (1280, 1280)
_MOST_WAITING = 1000  # Changes of state. Past this, the oldest go.
_ONLINE = b"online"
_OFFLINE = b"offline"


class Discovery:
    """Publishes one camera's entities and their states.

    It has a connection of its own, whose last will is that the camera is not available.
    `note` and `set_available` are called on the event loop, and the other public methods on the sink's thread.
    """

    def __init__(self, device: HomeAssistantDevice, client: "Client", broker: tuple[str, int]) -> None:
        self.device = device
        self.announcements = device.announcements()
        self.is_withdrawn = False  # Whether a reload has taken the camera away.
        self._client = client
        self._broker = broker
        self._states: dict[str, bytes] = {}
        self._changes: deque[tuple[str, bytes]] = deque(maxlen=_MOST_WAITING)
        self._alerts: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._snapshot: Item | None = None
        self._must_announce = threading.Event()
        self._has_tried = threading.Event()
        client.will_set(device.availability_topic, _OFFLINE, qos=1, retain=True)
        client.reconnect_delay_set(*RETRY_SECONDS)
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: self._has_tried.set()
        client.on_message = self._on_message

    def note(self, item: Item, events: Sequence[Record]) -> None:
        changed = [self._set(topic, state) for topic, state in self.device.states(item).items()]
        if self.device.takes_snapshot(has_news=any(changed) or bool(events)):
            self._snapshot = item.illustration
        self._alerts.extend(self.device.alerts(events))

    def set_available(self, is_available: bool) -> None:
        self._set(self.device.availability_topic, _ONLINE if is_available else _OFFLINE)

    def open(self) -> None:
        self._client.connect_async(*self._broker, keepalive=KEEPALIVE_SECONDS)
        self._client.loop_start()

    def publish(self) -> None:
        """Send what has changed. While the broker is away only alerts are kept, since all else is sent again later."""
        if (item := self._snapshot) is not None:
            self._snapshot = None
            with contextlib.suppress(InputError):  # A large JPEG that is damaged leaves the earlier snapshot standing.
                self._set(self.device.snapshot_topic, item.jpeg(_LARGEST_SNAPSHOT))
        messages = [self._changes.popleft() for _ in range(len(self._changes))]
        if not self._client.is_connected():
            return
        if self._must_announce.is_set():
            self._must_announce.clear()
            changed = {topic for topic, _ in messages}
            unchanged = [(topic, state) for topic, state in self._states.copy().items() if topic not in changed]
            messages = [*self.announcements.items(), *unchanged, *messages]
        for topic, payload in messages:
            self._client.publish(topic, payload, retain=True)
        while self._alerts:
            self._client.publish(self.device.alert_topic, self._alerts.popleft(), qos=1)

    def close(self) -> None:
        """Say that the camera is gone for now, or remove it from Home Assistant if it is gone for good."""
        self._has_tried.wait(PROGRESS_TIMEOUT)  # A short file may end before the connection is made.
        self.publish()
        if self._client.is_connected():
            for topic in self.announcements if self.is_withdrawn else ():
                self._remove(topic)
            farewell = b"" if self.is_withdrawn else _OFFLINE
            with contextlib.suppress(RuntimeError):
                sent = self._client.publish(self.device.availability_topic, farewell, qos=1, retain=True)
                sent.wait_for_publish(PROGRESS_TIMEOUT)
        self._client.disconnect()
        self._client.loop_stop()

    def _set(self, topic: str, state: bytes) -> bool:
        """Return whether that is a change."""
        if self._states.get(topic) == state:
            return False
        self._states[topic] = state
        self._changes.append((topic, state))
        return True

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if not reason.is_failure:  # Or else the sink's other connection reports it.
            self._client.subscribe([(BIRTH_TOPIC, 0), (self.device.announcement_filter, 0)])
            self._must_announce.set()
        self._has_tried.set()

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        if message.topic == BIRTH_TOPIC:
            if message.payload == _ONLINE:
                self._must_announce.set()
        elif message.payload and message.retain and message.topic not in self.announcements:
            self._remove(message.topic)  # It was announced before a reload or a restart.

    def _remove(self, announcement_topic: str) -> None:
        for topic in (announcement_topic, self.device.state_topic_of(announcement_topic)):
            self._client.publish(topic, b"", retain=True)
