"""Discovery, as a subscriber of a real broker sees it."""

import io
import json
import re
from contextlib import closing

import numpy as np
import pytest
from paho.mqtt import client, enums
from PIL import Image

import edgerun
from tests.support import command
from tests.support.footage import pipeline, python_step, until, write_clip, write_deployment
from tests.support.servers import HOST, Broker

NAME = "Front door/+#é"
WALKER = "x = int(frame.rgb()[0, 0, 0]); record['objects'].append({'label': 'cat', 'box': [x - 20, 30, x + 20, 70]})"
RIGHT = [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]
# Home Assistant's own pattern for what follows its prefix.
DISCOVERY_TOPIC = re.compile(r"homeassistant/\w+/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config")


class Watcher:
    """Keeps the latest message of each topic, as Home Assistant does."""

    def __init__(self, broker):
        self.latest, self.history = {}, []
        self.client = client.Client(enums.CallbackAPIVersion.VERSION2)
        self.client.on_message = self._on_message
        self.client.on_connect = lambda *_: self.client.subscribe("#")
        self.client.connect(HOST, broker.port)
        self.client.loop_start()

    def _on_message(self, _client, _data, message):
        self.latest[message.topic] = message.payload
        self.history.append(message.topic)

    def entities(self):
        found = [
            json.loads(text) for topic, text in self.latest.copy().items() if text and DISCOVERY_TOPIC.fullmatch(topic)
        ]
        return {entity["name"]: entity for entity in found}

    def states(self):
        return {
            name: self.latest.get(one.get("state_topic") or one["image_topic"]) for name, one in self.entities().items()
        }

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


@pytest.fixture
def broker(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(Broker(program, tmp_path).start()) as broker:
        yield broker


def door(folder, broker, zone="till"):
    steps = [python_step(folder, WALKER), {"type": "track"}, {"type": "zones", "polygons": {zone: RIGHT}}]
    steps.append({"type": "lines", "lines": {"in/out": [[0.5, 1], [0.5, 0]]}})
    sink = {"type": "mqtt", "uri": broker.url, "topic": "shop", "emit": "events", "discovery": True}
    return {"pipelines": {NAME: pipeline("push:", sink, steps=steps), "other": pipeline("push:")}}


async def test_a_camera_is_a_device_whose_states_are_retained_and_sent_on_change(tmp_path, broker):
    with closing(Watcher(broker)) as early:
        async with edgerun.open_deployment(door(tmp_path, broker)) as deployment:
            for x in range(40, 170, 5):
                await deployment.push(NAME, np.full((100, 200, 3), x, np.uint8))
            await until(lambda: early.states().get("in/out right") == b"1" and early.states()["Snapshot"])
            assert early.history.count(early.entities()["till count"]["state_topic"]) <= 2
            with closing(Watcher(broker)) as late:
                await until(lambda: late.states() == early.states())
                states = late.states()
        await until(lambda: early.states()["Camera"] == b"offline")
        entities = early.entities().values()
    assert Image.open(io.BytesIO(states.pop("Snapshot"))).size == (200, 100)
    expected = {"Camera": "online", "occupancy": "ON", "count": "1", "till occupancy": "ON", "till count": "1"}
    assert {name: state.decode() for name, state in states.items()} == expected | {
        "in/out left": "0",
        "in/out right": "1",
    }
    assert len({one["unique_id"] for one in entities}) == 8
    assert {one["device"]["name"] for one in entities} == {NAME}


async def test_it_announces_again_for_home_assistant_and_for_a_new_broker(tmp_path, broker):
    with closing(Watcher(broker)) as watcher:
        async with edgerun.open_deployment(door(tmp_path, broker)):
            await until(lambda: watcher.states().get("Camera") and len(watcher.entities()) == 8)
            watcher.latest.clear()
            watcher.client.publish("homeassistant/status", "online")
            await until(lambda: watcher.states().get("Camera") and len(watcher.entities()) == 8)
            broker.close()
            watcher.latest.clear()
            broker.start()
            await until(lambda: watcher.states().get("Camera") == b"online")


async def test_a_reload_removes_what_it_took_away(tmp_path, broker):
    with closing(Watcher(broker)) as watcher:
        async with edgerun.open_deployment(door(tmp_path, broker)) as deployment:
            await until(lambda: "till count" in watcher.entities())
            await deployment.apply(door(tmp_path, broker, "queue"))
            await until(lambda: {"till count", "queue count"} & watcher.entities().keys() == {"queue count"})
            await deployment.apply({"pipelines": {"other": pipeline("push:")}})
            await until(lambda: not watcher.entities())


async def test_a_killed_process_is_unavailable(tmp_path, broker):
    sink = {"type": "mqtt", "uri": broker.url, "discovery": True}
    path = write_deployment(tmp_path, pipeline(write_clip(tmp_path / "clip.mp4"), sink, loop=True, realtime=True))
    with closing(Watcher(broker)) as watcher:
        with command.started(path):
            await until(lambda: watcher.states().get("Camera") == b"online")
        await until(lambda: watcher.states()["Camera"] == b"offline")


async def test_counts_by_label_an_alert_and_named_directions(tmp_path, broker):
    document = door(tmp_path, broker)
    steps = document["pipelines"][NAME]["steps"]
    steps[3]["directions"] = {"left": "away", "right": "home"}
    steps.append({"type": "alert", "name": "visit", "classes": ["cat", "person"], "zones": ["till"]})
    with closing(Watcher(broker)) as early:
        async with edgerun.open_deployment(document) as deployment:
            for x in range(40, 170, 5):
                await deployment.push(NAME, np.full((100, 200, 3), x, np.uint8))
            states = await until(lambda: (now := early.states()).get("Alert") and now["in/out home"] == b"1" and now)
            with closing(Watcher(broker)) as late:
                await until(lambda: late.states() == early.states() | {"Alert": None})
    assert [states[f"till {label} occupancy"] for label in ("cat", "person")] == [b"ON", b"OFF"]
    assert json.loads(states["Alert"]) == {"event_type": "visit", "label": "cat", "zone": "till"}
    assert early.entities()["Alert"]["event_types"] == ["visit"]


async def test_only_chooses_among_the_alerts(tmp_path, broker):
    document = door(tmp_path, broker)
    camera = document["pipelines"][NAME]
    camera["steps"] += [{"type": "alert", "name": "anywhere"}, {"type": "alert", "name": "paying", "zones": ["till"]}]
    camera["sinks"][0]["only"] = {"name": "paying"}
    with closing(Watcher(broker)) as watcher:
        async with edgerun.open_deployment(document) as deployment:
            for x in range(40, 170, 5):
                await deployment.push(NAME, np.full((100, 200, 3), x, np.uint8))
            await until(lambda: b"paying" in (watcher.states().get("Alert") or b""))
    assert sum(topic.endswith("/alert") for topic in watcher.history) == 1
