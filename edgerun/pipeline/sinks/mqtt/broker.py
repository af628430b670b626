"""A connection to an MQTT broker that outlasts outages, and keeps a status topic true."""

import contextlib
import ssl
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from edgerun.notices import Outage

if TYPE_CHECKING:
    from paho.mqtt.client import Client, MQTTMessageInfo

STATUS_SUFFIX = "/status"
MAX_BACKLOG = 1000  # Messages kept while the broker is away or slow. Past this, the oldest go.
_MOST_IN_FLIGHT = 20  # Messages, as in paho's own default.
PROGRESS_TIMEOUT = 5.0  # Seconds without progress, after which a file stops waiting for the broker, as does closing.
KEEPALIVE_SECONDS = 30
RETRY_SECONDS = (1, 15)  # The first wait, and the longest.
# By host, port and topic. Pipelines that share a topic share its status, which is offline once the last has ended.
_open_links: defaultdict[tuple[str, int, str], set["BrokerLink"]] = defaultdict(set)


class BrokerLink:
    """Publishes one sink's messages in order, and keeps the latest while the broker is away.

    paho's thread keeps the connection. The backlog is ours, since paho's has no bound that drops the oldest.
    """

    def __init__(
        self,
        client: "Client",
        broker: tuple[str, int],
        topic: str,
        qos: int,
        retain: bool,
        name: str,
        count_lost: Callable[[int], None],
    ) -> None:
        self.refusal: str | None = None  # Why the broker turned the latest connection down.
        self._client = client
        self._broker = broker
        self._topic = topic
        self._qos = qos
        self._retain = retain
        self._name = name
        self._count_lost = count_lost
        self._sharers = _open_links[*broker, topic]
        self._backlog: deque[bytes] = deque(maxlen=MAX_BACKLOG)
        self._in_flight = 0
        self._changed = threading.Condition()
        self._connected: bool | None = None  # It is not known at first.
        self._closing = False
        self._greetings: set[int] = set()  # The ids of "online" messages that the broker has yet to confirm.
        self._outage = Outage()
        self._announcing = threading.Lock()  # So that "online" never follows the last "offline".
        self._sender = threading.Thread(target=self._send, name="edgerun mqtt", daemon=True)
        client.will_set(topic + STATUS_SUFFIX, "offline", qos=1, retain=True)
        client.reconnect_delay_set(*RETRY_SECONDS)
        client.on_connect = self._on_connect
        client.on_publish = self._on_publish
        client.on_disconnect = client.on_connect_fail = self._on_lost

    @property
    def problem(self) -> str:
        return self._outage.problem

    def open(self) -> None:
        self._sharers.add(self)
        self._client.connect_async(*self._broker, keepalive=KEEPALIVE_SECONDS)
        self._client.loop_start()
        self._sender.start()

    def publish(self, payload: bytes, wait_for_room: bool) -> None:
        """Queue a message. Waiting for room ends when the broker is found to be away."""
        with self._changed:
            if wait_for_room:
                self._changed.wait_for(
                    lambda: len(self._backlog) < MAX_BACKLOG or self._connected is False, PROGRESS_TIMEOUT
                )
            if len(self._backlog) == MAX_BACKLOG:
                self._count_lost(1)
            self._backlog.append(payload)
            self._changed.notify_all()

    def close(self) -> None:
        """Send what is queued for as long as the broker takes it, and then disconnect."""
        with self._changed:
            while (self._backlog or self._in_flight) and self._connected is not False:
                if not self._changed.wait(PROGRESS_TIMEOUT):
                    break
            self._count_lost(len(self._backlog) + self._in_flight)
            self._closing = True
            self._sharers.discard(self)
            self._changed.notify_all()
        if self._sender.is_alive():
            self._sender.join()
        if self._client.is_connected() and not self._sharers:  # Disconnecting cancels the will, so say it ourselves.
            with contextlib.suppress(RuntimeError):
                self._announce().wait_for_publish(PROGRESS_TIMEOUT)
        self._client.disconnect()
        self._client.loop_stop()

    def _announce(self) -> "MQTTMessageInfo":
        with self._announcing:
            status = "online" if self._sharers else "offline"
            return self._client.publish(self._topic + STATUS_SUFFIX, status, qos=1, retain=True)

    def _send(self) -> None:
        def can_send() -> bool:
            return bool(self._connected and self._backlog) and self._in_flight < _MOST_IN_FLIGHT

        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or can_send())
                if self._closing:
                    return
                payload = self._backlog.popleft()
                self._in_flight += 1
            # Not under our lock: paho holds its own while it calls us back.
            sent = self._client.publish(self._topic, payload, self._qos, self._retain)
            if sent.rc and self._qos == 0:  # The connection broke just now, and no callback will come.
                with self._changed:
                    if self._in_flight:
                        self._in_flight -= 1
                        self._count_lost(1)

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        self.refusal = f"the broker refuses: {reason}" if reason.is_failure else None
        if self.refusal:
            self._note_outage(self.refusal)
        else:
            self._greetings.add(self._announce().mid)

    def _on_publish(self, _client: Any, _data: Any, message: int, *_: Any) -> None:
        with self._changed:
            if message in self._greetings:
                # By now paho has sent again what the last connection left unconfirmed, so nothing overtakes that.
                self._greetings.remove(message)
                self._outage.end(f"{self._name}: the broker is back")
                self._connected = True
            else:
                self._in_flight = max(self._in_flight - 1, 0)
            self._changed.notify_all()

    def _on_lost(self, *_: Any) -> None:
        error = sys.exception()  # paho passes no reason, but calls this while it handles the error.
        if isinstance(error, ssl.SSLCertVerificationError):
            self.refusal = (
                f"its TLS certificate is not trusted ({error.verify_message}); see `ca_file` and `tls_verify`"
            )
            self._note_outage(self.refusal)
        elif not self._outage.problem:
            reason = f" ({error.strerror or error})" if isinstance(error, OSError) else ""
            self._note_outage(f"the broker cannot be reached{reason}")

    def _note_outage(self, problem: str) -> None:
        with self._changed:
            if not self._closing:
                problem = f"{self._name}: {problem}"
                self._outage.begin(problem, f"{problem}; keeping the latest {MAX_BACKLOG} records and trying again")
                if self._qos == 0:  # At the other levels, paho keeps these and sends them again.
                    self._count_lost(self._in_flight)
                    self._in_flight = 0
            self._connected = False
            self._changed.notify_all()
