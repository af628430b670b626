"""The mqtt sink, against a real mosquitto."""

import json
import queue
import socket
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from paho.mqtt import client, enums

import edgerun
from edgerun.config.where import Where
from edgerun.pipeline.sinks import mqtt
from edgerun.pipeline.sinks.base import SinkContext
from edgerun.pipeline.sinks.mqtt import broker as link
from tests.support.footage import PATIENCE, pipeline, run, until, write_clip, write_deployment
from tests.support.servers import HOST, Broker, dead_port

STATUS = "edgerun/cam/status"
LOGIN = ("door", "s3cret@:/#?&+ é")


class Subscriber:
    def __init__(self, broker, topic, login=None):
        self._messages, subscribed = queue.Queue(), queue.Queue()
        self._client = client.Client(enums.CallbackAPIVersion.VERSION2)
        self._client.username_pw_set(*login or [None])
        self._client.on_message = lambda _client, _data, message: self._messages.put(message.payload)
        self._client.on_subscribe = lambda *_: subscribed.put(True)
        self._client.connect(HOST, broker.port)
        self._client.subscribe(topic, qos=2)
        self._client.loop_start()
        subscribed.get(timeout=PATIENCE)

    def texts(self, count):
        return [self._messages.get(timeout=PATIENCE).decode() for _ in range(count)]

    def frames(self, count):
        return [json.loads(text)["frame"] for text in self.texts(count)]

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def broker(program, tmp_path, stack):
    return stack.enter_context(closing(Broker(program, tmp_path))).start()


@pytest.fixture
def subscribe(stack):
    return lambda *arguments: stack.enter_context(closing(Subscriber(*arguments)))


def build(uri, **keys):
    where = Where("deployment.yaml", {})
    return mqtt.Mqtt(mqtt.MqttConfig(uri=uri, **keys), SinkContext(where, "cam", True, ()))


@pytest.mark.parametrize("qos", [0, 1, 2])
async def test_every_record_of_a_file_arrives_in_order(tmp_path, broker, subscribe, monkeypatch, qos):
    monkeypatch.setattr(link, "MAX_BACKLOG", 5)
    messages, status = subscribe(broker, "edgerun/cam"), subscribe(broker, STATUS)
    clip = write_clip(tmp_path / "clip.mp4", 100)
    records = await run(tmp_path, pipeline(clip, {"type": "mqtt", "uri": broker.url, "qos": qos}))
    assert list(map(json.loads, messages.texts(100))) == records
    assert status.texts(2) == ["online", "offline"]


async def test_retain_keeps_the_latest_record_for_a_late_subscriber(tmp_path, broker, subscribe):
    sink = {"type": "mqtt", "uri": f"{HOST}:{broker.port}", "topic": "home/door", "retain": True}
    await run(tmp_path, pipeline(write_clip(tmp_path / "clip.mp4"), sink))
    assert subscribe(broker, "home/door").frames(1) == [9]
    assert subscribe(broker, "home/door/status").texts(1) == ["offline"]


async def test_a_name_in_any_script_is_the_topic_as_typed(tmp_path, broker, subscribe):
    name = "Tür 玄関 🐕"
    messages, sink = subscribe(broker, f"edgerun/{name}"), {"type": "mqtt", "uri": broker.url}
    await run(tmp_path, pipelines={name: pipeline(write_clip(tmp_path / "clip.mp4", 1), sink)})
    assert f'"pipeline":"{name}"' in messages.texts(1)[0]


async def test_a_shared_topic_is_online_until_its_last_sink_closes(broker, subscribe):
    messages = subscribe(broker, "edgerun/#")
    with closing(build(broker.url)) as camera:
        camera.open()
        with closing(build(broker.url)) as clip:
            clip.open()
            assert messages.texts(2) == ["online", "online"]
        camera.write({"frame": 0})
    assert messages.texts(2) == ['{"frame":0}', "offline"]


async def test_closing_before_the_greeting_is_confirmed_still_leaves_it_offline(broker, subscribe):
    status, sink = subscribe(broker, STATUS), build(broker.url)
    sink._link._client.on_publish = None
    with closing(sink):
        sink.open()
        assert status.texts(1) == ["online"]
    assert status.texts(1) == ["offline"]


@pytest.mark.parametrize("qos", [0, 1])
async def test_over_a_broker_restart_the_latest_records_are_kept(broker, subscribe, monkeypatch, caplog, qos):
    monkeypatch.setattr(link, "MAX_BACKLOG", 30)
    with closing(build(broker.url, qos=qos)) as sink:
        sink.open()
        await until(lambda: sink._link._connected)
        broker.close()
        await until(lambda: "cannot be reached" in caplog.text)
        for number in range(100):
            sink.write({"frame": number})
        with sink._link._announcing:  # Holds the sink back until somebody listens.
            messages = subscribe(broker.start(), "edgerun/cam")
        assert messages.frames(30) == list(range(70, 100))
        assert subscribe(broker, STATUS).texts(1) == ["online"]
    assert [message.removeprefix(f"{sink.target}: ") for message in caplog.messages] == [
        "the broker cannot be reached; keeping the latest 30 records and trying again",
        "the broker is back",
        "70 records were not delivered",
    ]


async def test_a_file_ends_without_its_broker_and_says_what_was_lost(tmp_path, caplog):
    url = f"mqtt://{HOST}:{dead_port()}"
    assert len(await run(tmp_path, pipeline(write_clip(tmp_path / "clip.mp4"), {"type": "mqtt", "uri": url}))) == 10
    assert "cannot be reached (Connection refused)" in caplog.messages[0]
    assert caplog.messages[1:] == [f"{url} edgerun/cam: 10 records were not delivered"]


def test_the_last_will_reports_a_killed_deployment(tmp_path, broker, subscribe):
    status, clip = subscribe(broker, STATUS), write_clip(tmp_path / "clip.mp4")
    path = write_deployment(tmp_path, pipeline(clip, {"type": "mqtt", "uri": broker.url}, loop=True, realtime=True))
    with subprocess.Popen([sys.executable, "-c", "from edgerun.cli import main; main()", "run", path]) as process:
        try:
            assert status.texts(1) == ["online"]
        finally:
            process.kill()
    assert status.texts(1) == ["offline"]


async def test_the_will_of_a_half_dead_connection_does_not_outlast_the_new_one(broker, subscribe):
    """When the network drops, the broker holds the old connection until its keep-alive runs out."""
    with closing(build(broker.url)) as sink:
        sink.open()
        await until(lambda: sink._link._connected)
        status, messages = subscribe(broker, STATUS), subscribe(broker, "edgerun/#")
        with sink._link._client.socket().dup() as old:
            old.shutdown(socket.SHUT_RD)  # The sink sees the end, and the broker sees nothing.
            assert status.texts(3) == ["online", "offline", "online"]
        sink.write({"frame": 0})
        assert messages.texts(4) == ["online", "offline", "online", '{"frame":0}']


@pytest.mark.parametrize("place", ["uri", "keys"])
async def test_a_password_works_and_is_never_shown(program, tmp_path, stack, subscribe, caplog, place):
    broker = stack.enter_context(closing(Broker(program, tmp_path, LOGIN))).start()
    messages, clip = subscribe(broker, "edgerun/cam", LOGIN), write_clip(tmp_path / "clip.mp4", 2)

    async def publish(password):
        login = {"uri": broker.url, "username": "door", "password": password}
        login = login if place == "keys" else {"uri": broker.url.replace("//", f"//door:{password}@")}
        await run(tmp_path, pipeline(clip, {"type": "mqtt", **login}))

    with pytest.raises(edgerun.BackendError, match=r"refuses: Not authorized; 2 records were not delivered$") as caught:
        await publish(LOGIN[1] + "x")
    await publish(LOGIN[1])
    assert messages.frames(2) == [0, 1]
    assert "the broker refuses: Not authorized" in caplog.text
    assert "s3cret" not in caplog.text + str(caught.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"uri": "http://door:s3cret@127.0.0.1"}, "uri: write it as mqtt://host"),
        ({"uri": "mqtt://door:s3cret"}, "uri: its host or port is malformed"),
        ({"uri": "mqtt://127.0.0.1/door"}, "uri: .* give the topic as `topic`"),
        ({"uri": "127.0.0.1", "topic": "home/#"}, "topic: .* cannot have"),
        *(
            ({"uri": "127.0.0.1", "topic": f"a{bad}"}, "topic: MQTT does not allow")
            for bad in "\n\t\x7f\x85\uffff\udce9"
        ),
        ({"uri": "127.0.0.1", "topic": "a" * 65530}, "topic: .* limit of 65535 bytes"),
        ({"uri": "127.0.0.1", "topic": "$SYS/door"}, "topic: .* keeps for itself"),
        ({"uri": "127.0.0.1", "username": "door\n"}, "username: MQTT does not allow"),
        ({"uri": "127.0.0.1", "ca_file": "ca.pem"}, "ca_file: this needs a uri that starts with"),
        ({"uri": "127.0.0.1", "password": "s3cret"}, "only with a username"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, message):
    with pytest.raises(edgerun.EdgerunError, match=message) as caught:
        build(**keys)
    assert "s3cret" not in str(caught.value)
