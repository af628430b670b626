"""Records as MQTT messages."""

import contextlib
import logging
import secrets
import sys
import threading
from collections import defaultdict, deque
from typing import TYPE_CHECKING, Any, Literal

from edgerun.errors import missing_extra
from edgerun.pipeline.address import Address
from edgerun.pipeline.frame import Record
from edgerun.pipeline.sinks.base import SINKS, Feed, RecordSink, SinkConfig

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessageInfo

log = logging.getLogger("edgerun")

MAX_BACKLOG = 1000  # Records kept while the broker is away or slow. Past this, the oldest go.
_IN_FLIGHT = 20
_PATIENCE = 5.0  # Seconds without progress before a file stops waiting for the broker, and closing does too.
_PORTS = {"mqtt": 1883, "mqtts": 8883}
# By broker and topic. Pipelines that share a topic share its status, which is offline once the last has ended.
_OPEN: defaultdict[tuple[str, int, str], set["Mqtt"]] = defaultdict(set)


class MqttConfig(SinkConfig, frozen=True, kw_only=True, tag="mqtt"):
    uri: str
    topic: str | None = None
    username: str | None = None
    password: str | None = None
    qos: Literal[0, 1, 2] = 0
    retain: bool = False


@SINKS.add(MqttConfig)
class Mqtt(RecordSink):
    """paho's thread keeps the connection. The backlog is ours, since paho's has no bound that drops the oldest."""

    def __init__(self, config: MqttConfig, feed: Feed) -> None:
        super().__init__(config)
        try:
            from paho.mqtt import client, enums
        except ModuleNotFoundError:
            raise feed.where.error(missing_extra("the mqtt sink", "mqtt")) from None
        with (feed.where / "uri").blamed():
            address = Address.parse(config.uri if "://" in config.uri else f"mqtt://{config.uri}")
        if address is None or address.scheme not in _PORTS or not address.hostname:
            raise (feed.where / "uri").error("write it as mqtt://host, mqtt://host:port or mqtts://host")
        if address.rest.rstrip("/") != address.host:
            raise (feed.where / "uri").error("nothing may follow the host and port; give the topic as `topic`")
        self._topic = config.topic or f"edgerun/{feed.pipeline}"
        if not set(self._topic).isdisjoint("+#\0"):
            raise (feed.where / "topic").error(
                f"a topic to publish to cannot have + or # in it, as {self._topic!r} does"
            )
        self.target = f"{address} {self._topic}"
        self._qos, self._retain, self._live = config.qos, config.retain, feed.live
        self._broker = address.hostname, address.port or _PORTS[address.scheme]
        self._sharers = _OPEN[*self._broker, self._topic]

        # With the same id, a new connection ends a half-dead one at once, whose will would otherwise come later.
        self._client = client.Client(enums.CallbackAPIVersion.VERSION2, f"edgerun{secrets.token_hex(8)}")
        if username := config.username or address.user:
            self._client.username_pw_set(username, config.password or address.password)
        elif config.password or address.password:
            raise feed.where.error("MQTT sends a password only with a username; add one")
        if address.scheme == "mqtts":
            self._client.tls_set()
        self._client.will_set(f"{self._topic}/status", "offline", 1, retain=True)
        self._client.reconnect_delay_set(1, 15)
        self._client.on_connect, self._client.on_publish = self._on_connect, self._on_publish
        self._client.on_disconnect = self._client.on_connect_fail = self._on_lost
        self._backlog: deque[bytes] = deque(maxlen=MAX_BACKLOG)
        self._in_flight = 0
        self._changed = threading.Condition()
        self._connected: bool | None = None  # Not known at first.
        self._greetings: set[int] = set()  # The ids of "online" messages that the broker has yet to confirm.
        self._told: set[str] = set()  # The problems that have been logged in this outage.
        self._refusal: str | None = None  # Why the broker turned the latest connection down.
        self._closing = False
        self._announcing = threading.Lock()  # So that "online" never follows the last "offline".
        self._sender = threading.Thread(target=self._send, name="edgerun mqtt", daemon=True)

    def open(self) -> None:
        self._sharers.add(self)
        self._client.connect_async(*self._broker, keepalive=30)
        self._client.loop_start()
        self._sender.start()

    def write(self, record: Record) -> None:
        payload = self.as_json(record)
        with self._changed:
            if not self._live:
                self._changed.wait_for(lambda: len(self._backlog) < MAX_BACKLOG or self._connected is False, _PATIENCE)
            self.dropped += len(self._backlog) == MAX_BACKLOG
            self._backlog.append(payload)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            while (self._backlog or self._in_flight) and self._connected is not False and self._changed.wait(_PATIENCE):
                pass
            self.dropped += len(self._backlog) + self._in_flight
            self._closing = True
            self._sharers.discard(self)
            self._changed.notify_all()
        if self._sender.is_alive():
            self._sender.join()
        if self._client.is_connected() and not self._sharers:  # Saying goodbye cancels the will.
            with contextlib.suppress(RuntimeError):
                self._announce().wait_for_publish(_PATIENCE)
        self._client.disconnect()
        self._client.loop_stop()
        if self.dropped and self._refusal and not self._live:
            raise PermissionError(f"{self._refusal}; {self.dropped} records were not delivered")
        if self.dropped:
            log.warning("%s: %d records were not delivered", self.target, self.dropped)

    def _announce(self) -> "MQTTMessageInfo":
        with self._announcing:
            return self._client.publish(f"{self._topic}/status", "online" if self._sharers else "offline", 1, True)

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closing or (self._connected and self._backlog and self._in_flight < _IN_FLIGHT)
                )
                if self._closing:
                    return
                payload, self._in_flight = self._backlog.popleft(), self._in_flight + 1
            # Not under our lock: paho holds its own while it calls us back.
            sent = self._client.publish(self._topic, payload, self._qos, self._retain)
            if sent.rc and self._qos == 0:  # The connection broke just now, and no callback will come.
                with self._changed:
                    if self._in_flight:
                        self.dropped, self._in_flight = self.dropped + 1, self._in_flight - 1

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        self._refusal = f"the broker refuses: {reason}" if reason.is_failure else None
        if self._refusal:
            self._note_outage(self._refusal)
        else:
            self._greetings.add(self._announce().mid)

    def _on_publish(self, _client: Any, _data: Any, message: int, *_: Any) -> None:
        with self._changed:
            if message in self._greetings:
                # By now paho has sent again what the last connection left unconfirmed, so nothing overtakes that.
                self._greetings.remove(message)
                if self._told:
                    log.warning("%s: the broker is back", self.target)
                self._connected, self._told = True, set()
            else:
                self._in_flight = max(self._in_flight - 1, 0)
            self._changed.notify_all()

    def _on_lost(self, *_: Any) -> None:
        if not self._told:
            error = sys.exception()  # paho passes no reason, but calls this while it handles the error.
            reason = f" ({error.strerror or error})" if isinstance(error, OSError) else ""
            self._note_outage(f"the broker cannot be reached{reason}")

    def _note_outage(self, problem: str) -> None:
        with self._changed:
            if problem not in self._told and not self._closing:
                log.warning("%s: %s; keeping the latest %d records and trying again", self.target, problem, MAX_BACKLOG)
            if self._qos == 0:  # At the other levels, paho keeps these and sends them again.
                self.dropped, self._in_flight = self.dropped + self._in_flight, 0
            self._connected = False
            self._told.add(problem)
            self._changed.notify_all()
