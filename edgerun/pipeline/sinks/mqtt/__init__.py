"""Records as MQTT messages."""

import os
import re
import secrets
import ssl
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from edgerun.config.address import Address
from edgerun.config.tls import check_tls_keys, unverified_warning
from edgerun.config.where import Where
from edgerun.errors import missing_extra
from edgerun.notices import log
from edgerun.options import FilePath
from edgerun.pipeline.notifications import Delivering, Notification, Reloading, StateChanged
from edgerun.pipeline.sinks.base import SINKS, RecordSink, RecordSinkConfig, SinkContext
from edgerun.pipeline.sinks.mqtt.broker import STATUS_SUFFIX, BrokerLink
from edgerun.pipeline.sinks.mqtt.discovery import Discovery
from edgerun.pipeline.sinks.mqtt.home_assistant import HomeAssistantDevice
from edgerun.vision.records import Record

if TYPE_CHECKING:
    from paho.mqtt.client import Client

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_STATE_SECONDS = 0.1  # How often what has changed is sent to Home Assistant.
_PROBLEM_SECONDS = 0.5  # How often the state of the connection is looked at.
_LONGEST_STRING = 65535  # Bytes. MQTT gives a string's length in two bytes.
_MOST_TOPIC_LEVELS = 200  # Mosquitto's limit.
# A broker drops the connection for these: control characters, halves of characters, and Unicode's non-characters.
_NON_CHARACTERS = "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
_FORBIDDEN = re.compile(f"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NON_CHARACTERS}]")


class MqttConfig(RecordSinkConfig, frozen=True, kw_only=True, tag="mqtt"):
    """The keys of an `mqtt` sink."""

    uri: str
    topic: str | None = None
    username: str | None = None
    password: str | None = None
    qos: Literal[0, 1, 2] = 0
    retain: bool = False
    tls_verify: bool | None = None
    ca_file: FilePath | None = None
    discovery: bool = False


@SINKS.add(MqttConfig)
class Mqtt(RecordSink):
    """Publishes records, and with `discovery` the camera's states for Home Assistant."""

    def __init__(self, config: MqttConfig, context: SinkContext) -> None:
        super().__init__(config)
        address = _parse_address(config.uri, context.where / "uri")
        topic = config.topic or f"edgerun/{context.pipeline}"
        _check_topic(topic, context.where / "topic")
        check_tls_keys(config.tls_verify, config.ca_file, address.scheme == "mqtts", context.where)
        self.target = f"{address} {topic}"
        self.reads = [Path(config.ca_file)] if config.ca_file else []
        self._is_live = context.live
        self._unverified = str(address) if address.scheme == "mqtts" and config.tls_verify is False else None
        broker = address.hostname, address.port or _PORTS[address.scheme]
        client = _make_client(config, address, context.where)
        self._link = BrokerLink(client, broker, topic, config.qos, config.retain, self.target, self._count_lost)
        self._discovery: Discovery | None = None
        self.tick_seconds = _STATE_SECONDS if config.discovery else _PROBLEM_SECONDS
        if config.discovery:
            device = HomeAssistantDevice(context.pipeline, topic, context.steps)
            self._discovery = Discovery(device, _make_client(config, address, context.where), broker)
            self.identity = config, self._discovery.announcements
        self._device = self._discovery and (broker, self._discovery.device.announcement_filter)

    def listen(self, notification: Notification) -> None:
        if self._discovery is None:
            return
        match notification:
            case Delivering(item, events=events):
                self._discovery.note(item, events)
            case StateChanged(is_watching):
                self._discovery.set_available(is_watching)
            case Reloading(sinks):
                self._discovery.is_withdrawn = all(
                    one._device != self._device for one in sinks if isinstance(one, Mqtt)
                )

    def open(self) -> None:
        if self._unverified:
            log.warning("%s", unverified_warning(self._unverified))
        self._link.open()
        if self._discovery is not None:
            self._discovery.open()

    def tick(self) -> None:
        self.problem = self._link.problem
        if self._discovery is not None:
            self._discovery.publish()

    def write(self, record: Record) -> None:
        self._link.publish(self.as_json(record), wait_for_room=not self._is_live)

    def close(self) -> None:
        if self._discovery is not None:
            self._discovery.close()
        self._link.close()
        if self.lost and self._link.refusal and not self._is_live:
            raise PermissionError(f"{self._link.refusal}; {self.lost} records were not delivered")
        if self.lost:
            log.warning("%s: %d records were not delivered", self.target, self.lost)

    def _count_lost(self, records: int) -> None:
        self.lost += records


def _parse_address(uri: str, where: Where) -> Address:
    with where.blamed():
        address = Address.parse(uri if "://" in uri else f"mqtt://{uri}")
    if address is None or address.scheme not in _PORTS or not address.hostname:
        raise where.error("write it as mqtt://host, mqtt://host:port or mqtts://host")
    if address.rest.rstrip("/") != address.host:
        raise where.error("nothing may follow the host and port; give the topic as `topic`")
    return address


def _check_string(text: str, where: Where) -> None:
    if forbidden := _FORBIDDEN.search(text):
        raise where.error(f"MQTT does not allow the character {forbidden[0]!r}, which is in {text!r}")
    if len(text.encode()) > _LONGEST_STRING:
        raise where.error(f"it is past MQTT's limit of {_LONGEST_STRING} bytes")


def _check_topic(topic: str, where: Where) -> None:
    _check_string(topic, where)
    _check_string(topic + STATUS_SUFFIX, where)
    if "+" in topic or "#" in topic:
        raise where.error(f"a topic to publish to cannot have + or # in it, as {topic!r} does")
    if topic.startswith(("$SYS", "$share")):  # Other topics that start with $ are in use, such as AWS's.
        raise where.error(f"{topic!r} is among the topics that a broker keeps for itself")
    if topic.count("/") >= _MOST_TOPIC_LEVELS:
        raise where.error(f"it is past the limit of {_MOST_TOPIC_LEVELS} levels")


def _make_client(config: MqttConfig, address: Address, where: Where) -> "Client":
    try:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion
    except ModuleNotFoundError:
        raise where.error(missing_extra("the mqtt sink", "mqtt")) from None
    # With the same id, a new connection ends a half-dead one at once, whose will would otherwise come later.
    client = Client(CallbackAPIVersion.VERSION2, f"edgerun{secrets.token_hex(8)}")
    password = config.password or address.password
    if username := config.username or address.user:
        _check_string(username, where / "username")
        # A password is bytes to MQTT, and one from the environment need not be text.
        client.username_pw_set(username, password and os.fsencode(password))  # type: ignore[arg-type]
    elif password:
        raise where.error("MQTT sends a password only with a username; add one")
    if address.scheme == "mqtts":
        client.tls_set(config.ca_file, cert_reqs=ssl.CERT_NONE if config.tls_verify is False else ssl.CERT_REQUIRED)
    return client
