"""Steps, sinks and decoders that are the user's own classes."""

import asyncio
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import edgerun
from tests.support.footage import python_step
from tests.support.vision import FACE, records_of, write_echo_model, write_pictures

OWN = """\
import threading

log = []

class Witness:
    def __init__(self, name):
        self.name, self.thread = name, threading.get_ident()
        self.note("made")

    def note(self, what):
        assert threading.get_ident() == self.thread
        log.append((self.name, what))

    def __call__(self, frame, record):
        self.note(record["frame"])
        record["results"]["mine"] = self.name

    def track_ended(self, track_id):
        self.note(f"end {track_id}")

    def close(self):
        self.note("closed")

def visitor(frame, record):
    if record["frame"] in (0, 3):
        record["objects"].append({"box": [0, 0, 9, 9]})

class Second:
    def __init__(self, engine, path):
        self.task = engine.load_task(path)

    def __call__(self, frame, record):
        return len(self.task.submit(frame.rgb()).result().objects)

    def close(self):
        self.task.close()
        log.append("closed")

class Brightest:
    def __init__(self, label):
        self.label, self.calls = label, 0

    def __call__(self, outputs):
        self.calls += 1
        y, x = divmod(int(outputs[0][0, :, :, 0].argmax()), outputs[0].shape[2])
        return [{"box": [x, y, x + 1, y + 1], "label": self.label, "calls": self.calls}]

def mean(outputs):
    return {"mean": outputs[0].mean()}

def nonsense(outputs):
    return [{"box": "here"}]

class Mute: ...

class Deaf:
    def __call__(self): ...

class Broken(Witness):
    def __init__(self):
        raise ValueError("no port")
"""
PICTURE = np.zeros((16, 16, 3), np.uint8)
PICTURE[4:6, 10:12] = 255


@pytest.fixture(autouse=True)
def _own_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)


def log_of(folder, name=None):
    log = sys.modules[f"edgerun step {folder / 'own.py'}"].log
    return log if name is None else [what for who, what in log if who == name]


def own(target, **args):
    return {"type": "python", "call": f"own.py:{target}", "args": args}


def pushed(*steps, sinks=(), names=("cam",), **top):
    return {"pipelines": {name: {"source": {"uri": "push:"}, "steps": steps, "sinks": sinks} for name in names}, **top}


def test_a_class_is_made_once_hears_of_tracks_and_is_closed_all_on_one_thread(tmp_path):
    steps = own("visitor"), {"type": "track", "max_age": 0.5}, own("Witness", name="step")
    sinks = [own("Witness", name="sink"), own("Witness", name="quiet") | {"emit": "events"}]
    with edgerun.start_deployment(pushed(*steps, sinks=sinks)) as deployment:
        records = [deployment.push("cam", PICTURE, media_time=n) for n in range(4)]
    assert log_of(tmp_path, "step") == log_of(tmp_path, "sink") == ["made", 0, 1, "end 1", 2, 3, "end 2", "closed"]
    assert log_of(tmp_path, "quiet") == ["made", "end 1", "end 2", "closed"]
    assert records[0]["results"] == {"mine": "step"}


def test_a_reload_keeps_an_object_unless_its_arguments_change(tmp_path):
    with edgerun.start_deployment(pushed(own("Witness", name="a"))) as deployment:
        for steps in ([own("Witness", name="a"), {"type": "motion"}], [own("Witness", name="b")], []):
            deployment.push("cam", PICTURE)
            deployment.apply(pushed(*steps))
        expected = [("a", "made"), ("a", 0), ("a", 1), ("a", "closed"), ("b", "made"), ("b", 2), ("b", "closed")]
        assert log_of(tmp_path) == expected


def test_a_class_may_run_models_on_the_engine(tmp_path, assets):
    with edgerun.start_deployment(pushed(own("Second", path=str(assets / FACE)))) as deployment:
        assert deployment.push("cam", PICTURE)["results"] == {"Second": 0}
        assert [model.completed for model in deployment.status().engine.models.values()] == [1]
    assert log_of(tmp_path) == ["closed"]


@pytest.fixture
def echo(tmp_path):
    return {"path": write_echo_model(tmp_path / "echo.tflite"), "input": {"range": [0, 255]}}


def test_each_pipeline_has_a_decoder_of_its_own_whose_objects_are_tracked(echo):
    models = {"m": echo | {"output": own("Brightest", label="lamp")}}
    with edgerun.start_deployment(
        pushed({"type": "infer", "model": "m"}, {"type": "track"}, names="ab", models=models)
    ) as d:
        found = [d.push(name, PICTURE)["objects"] for name in "aab"]
    assert [one["calls"] for [one] in found] == [1, 2, 1]
    assert found[2] == [
        {
            "model": "m",
            "label": "lamp",
            "score": 1,
            "box": [10, 4, 12, 6],
            "calls": 1,
            "track_id": 1,
            "track_label": "lamp",
        }
    ]


def test_a_task_takes_a_decoder_too(echo):
    def task(target, **args):
        return edgerun.load_task(echo["path"], input=echo["input"], output=own(target, **args))

    assert task("Brightest", label="lamp")(PICTURE).objects == (edgerun.FoundObject("lamp", 1, (10, 4, 12, 6)),)
    assert list(task("mean")(PICTURE).to_dict()["results"].values()) == [{"mean": pytest.approx(255 / 64)}]
    with pytest.raises(edgerun.BackendError, match=r"nonsense returned the wrong thing: .*box"):
        task("nonsense")(PICTURE)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (own("Mute"), r"call: the class Mute needs a method __call__\(self, frame, record\)"),
        (own("Deaf"), r"call: Deaf.__call__ must take \(self, frame, record\)"),
        (own("Witness", nam="a"), r"args: it cannot be called as Witness\(\*\*args\)"),
    ],
)
@pytest.mark.parametrize("place", ["steps", "sinks"])
def test_a_class_that_does_not_fit_is_refused(step, message, place):
    document = pushed(step) if place == "steps" else pushed(sinks=[step])
    with pytest.raises(edgerun.ConfigError, match=rf"{place}\[0\]\.{message}"), edgerun.start_deployment(document):
        pass


def test_a_constructor_that_raises_names_its_line():
    raises = pytest.raises(edgerun.BackendError, match=r"ValueError: no port \(.*own\.py:\d+\)")
    with edgerun.start_deployment(pushed(own("Broken"))) as deployment, raises:
        deployment.push("cam", PICTURE)


def test_async_with_under_asyncio(tmp_path):
    async def main():
        async with edgerun.start_deployment(pushed(own("Witness", name="a"))) as deployment:
            record = await asyncio.wrap_future(deployment.submit("cam", PICTURE))
        async with edgerun.start_engine() as engine:
            return record["frame"], engine.statistics().models

    assert asyncio.run(main()) == (0, {})
    assert log_of(tmp_path, "a") == ["made", 0, "closed"]


def test_a_key_that_would_do_nothing_is_refused():
    document = pushed(sinks=[{"type": "snapshot", "path": "a.jpg", "omit": ["box"]}])
    with pytest.raises(edgerun.ConfigError, match=r"sinks\[0\]\.omit: unknown key"), edgerun.start_deployment(document):
        pass


@pytest.mark.parametrize("every", [1, 2], ids=["the last frame is due", "it is skipped"])
def test_the_manuals_example_counts_the_tracks_that_a_file_ends_with(tmp_path, every):
    page = (Path(__file__).parents[2] / "docs/own-code.md").read_text()
    (tmp_path / "mine.py").write_text(re.findall(r"```python\n(.*?)```", page, re.S)[0])
    visits = {"type": "python", "call": "mine.py:Visits", "args": {"least_frames": 3}, "every": every}
    steps = [python_step(tmp_path, "record['objects'].append({'box': [0, 0, 9, 9]})"), {"type": "track"}, visits]
    source = write_pictures(tmp_path, [PICTURE] * 6)
    records = records_of({"pipelines": {"cam": {"source": source, "steps": steps}}})
    assert [record.get("events") for record in records] == [None] * 5 + [[{"type": "visit", "frames": 6 // every}]]


def test_a_function_that_was_added_after_the_import_is_said_to_need_a_restart(tmp_path):
    with edgerun.start_deployment(pushed(own("visitor"))) as deployment:
        (tmp_path / "own.py").write_text(OWN + "def added(frame, record): pass\n")
        with pytest.raises(edgerun.ConfigError, match="was imported earlier, and a change to it needs a restart"):
            deployment.apply(pushed(own("added")))
        with pytest.raises(edgerun.ConfigError, match="Did you mean 'visitor'"):
            deployment.apply(pushed(own("visiter")))


@pytest.mark.parametrize(
    ("step", "remembered"),
    [
        ({"type": "lines", "lines": {"door": [[0.9, 0], [0.9, 1]]}}, "walks"),
        ({"type": "zones", "polygons": {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}}, "stays"),
    ],
)
def test_ids_from_a_users_step_are_forgotten_once_unseen_for_long(tmp_path, step, remembered):
    ids = python_step(
        tmp_path, "record['objects'] += [{'box': [0, 0, 9, 9], 'track_id': n} for n in (0, record['frame'])]"
    )
    with edgerun.start_deployment(pushed(ids, step)) as deployment:
        for number in range(20):
            deployment.push("cam", PICTURE, media_time=4 * number)
        memory = deployment._deployment._pipelines[0].chain.steps[1].memory
        assert set(getattr(memory, remembered)) == {0, 17, 18, 19}
