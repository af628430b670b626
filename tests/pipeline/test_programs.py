"""Deployments that a program drives: dicts, pushed pictures, threads, and changes while they run."""

import asyncio
import contextlib
import copy
import gc
import math
import signal
import threading

import numpy as np
import pytest
import trio

import edgerun
from edgerun import BackendError, ConfigError
from edgerun.deployment import record_queue
from edgerun.engine.loop_thread import LoopThread
from edgerun.pipeline.models import DeployedModel
from tests.support import command
from tests.support.census import Census
from tests.support.footage import (
    PATIENCE,
    jsonl,
    pipeline,
    python_step,
    read_lines,
    take,
    until,
    write_clip,
    write_deployment,
)
from tests.support.vision import write_echo_model

PICTURE = np.zeros((100, 200, 3), np.uint8)
TRACK = {"type": "track"}
DOOR = {"type": "lines", "lines": {"door": [[0.5, 1], [0.5, 0]]}}
# An object whose x is the picture's first byte.
WALKER = "x = int(frame.rgb()[0, 0, 0]); record['objects'].append({'label': 'cat', 'box': [x - 20, 30, x + 20, 70]})"


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pushed(*steps, sinks=(), **top):
    return {"pipelines": {"door": pipeline("push:", *sinks, steps=list(steps))}, **top}


def constant_model(folder, value, name="m.tflite"):
    path = write_echo_model(folder / name, constants=[[value]])
    return {"path": path, "input": {"range": [0, 1]}, "backends": ["CpuRef"]}


INFER = {"type": "infer", "model": "m"}


async def test_each_push_gets_its_own_record_and_the_sinks_get_all(tmp_path):
    document = pushed(python_step(tmp_path, "return frame.rgb()[0, 0]"), sinks=[jsonl()])
    answers = {}

    async def push(value):
        answers[value] = await deployment.push("door", PICTURE + np.uint8([value, 0, 1]), color="bgr")

    async with edgerun.open_deployment(document) as deployment, trio.open_nursery() as nursery:
        for value in range(30):
            nursery.start_soon(push, value)
    assert all(record["results"]["step"] == [1, 0, value] for value, record in answers.items())
    assert read_lines(tmp_path / "out.jsonl") == sorted(answers.values(), key=lambda record: record["frame"])


async def test_a_push_that_cannot_be_served_says_why(tmp_path):
    async with edgerun.open_deployment(pushed(python_step(tmp_path, "1 / (1 - record['frame'])"))) as deployment:
        with pytest.raises(ConfigError, match=r"no pipeline named 'dor'.*Did you mean 'door'"):
            await deployment.push("dor", PICTURE)
        with pytest.raises(edgerun.InputError, match="OpenCV gives None"):
            await deployment.push("door", None)
        assert (await deployment.push("door", PICTURE, media_time=7))["media_time"] == 7
        for _ in range(2):
            with pytest.raises(BackendError, match="step 'step', frame 1: ZeroDivisionError"):
                await deployment.push("door", PICTURE)


@pytest.mark.parametrize("source", ["source:\n      uri: push:", "source: {uri: push:}", "source: {uri: 'push:'}"])
def test_push_may_be_typed_without_quotes(tmp_path, source):
    (tmp_path / "d.yaml").write_text(f"pipelines:\n  door:\n    {source}\n")
    with edgerun.start_deployment("d.yaml") as deployment:
        assert deployment.push("door", PICTURE)["width"] == 200


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"pipelines": {"door": pipeline("push:", max_fps=5)}}, r"door\.source\.max_fps: this has no effect"),
        (pushed({"type": "trak"}), r"^<deployment>: pipelines\.door\.steps\[0\]\.type: unknown type 'trak'"),
        (pushed({"type": "python", "call": print}), "may hold only what a YAML file could"),
    ],
)
def test_a_faulty_dict_is_refused_with_its_key(document, message):
    with pytest.raises(ConfigError, match=message), edgerun.start_deployment(document):
        pass


def test_threads_and_asyncio(tmp_path):
    census = Census()

    async def main():
        futures = [deployment.submit("door", PICTURE + x, media_time=x / 100) for x in range(40, 170, 10)]
        return await asyncio.gather(*map(asyncio.wrap_future, futures))

    with edgerun.start_deployment(pushed(python_step(tmp_path, WALKER), TRACK, DOOR)) as deployment:
        assert asyncio.run(main())[-1]["results"]["lines"]["door"]["right"] == 1
        last = deployment.submit("door", PICTURE)
    assert last.result(0)["frame"] == 13
    with pytest.raises(BackendError, match="the deployment is closed"):
        deployment.push("door", PICTURE)
    assert not census.new()


def test_a_plain_program_reads_a_files_records_and_hears_of_a_failure(tmp_path):
    cam = pipeline(write_clip(tmp_path / "clip.mp4"), steps=[python_step(tmp_path, "1 / (6 - record['frame'])")])
    frames = []
    with (
        edgerun.start_deployment({"pipelines": {"cam": cam}}) as deployment,
        pytest.raises(BackendError, match="frame 6"),
    ):
        frames.extend(record["frame"] for record in deployment.records())
    assert frames == list(range(6))


def test_each_takes_the_objects_of_a_python_step(tmp_path):
    for each in ({"model": "step"}, {"classes": ["cat"]}, {}):
        models = {"m": constant_model(tmp_path, 5)}
        with edgerun.start_deployment(
            pushed(python_step(tmp_path, WALKER), INFER | {"each": each}, models=models)
        ) as d:
            assert d.push("door", PICTURE)["objects"][0]["results"] == {"m": {"outputs": [[5]]}}


async def test_a_late_frame_skips_the_step_and_is_counted(tmp_path):
    async with edgerun.open_deployment(
        pushed(INFER | {"timeout": 1e-9}, models={"m": constant_model(tmp_path, 5)})
    ) as d:
        record = await d.push("door", PICTURE)
        assert (record["late"], record["results"]) == (["m"], {})
        assert d.status().pipelines["door"].parts[1].lost == 1


async def test_ids_and_totals_outlast_a_change_of_zones_model_and_sinks(tmp_path):
    def document(value, *more, **sink):
        steps = python_step(tmp_path, WALKER), INFER, TRACK, *more, DOOR
        return pushed(*steps, sinks=[jsonl(**sink)], models={"m": constant_model(tmp_path, value)})

    async def walk(xs):
        return [await deployment.push("door", PICTURE + x) for x in xs][-1]

    async with edgerun.open_deployment(document(1)) as deployment:
        await walk(range(40, 170, 10))
        zone = {"type": "zones", "polygons": {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}}
        await deployment.apply(document(2, zone, omit=["box"]))
        record = await walk(range(160, 40, -10))
        assert list(deployment.engine.statistics().models) == ["m"]
    assert (record["frame"], record["objects"][0]["track_id"]) == (24, 1)
    results = record["results"]
    assert (results["m"], results["zones"]) == ({"outputs": [[2]]}, {"all": 1})
    assert results["lines"]["door"]["labels"] == {"cat": {"left": 1, "right": 1}}
    assert ["box" in line["objects"][0] for line in read_lines(tmp_path / "out.jsonl")] == [True] * 13 + [False] * 12


async def test_a_file_loses_no_frame_while_a_hundred_changes_leak_nothing(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4")
    models = [constant_model(tmp_path, value, f"{value}.tflite") for value in (0, 1)]

    def document(n):
        pipelines = {"steady": pipeline(clip, jsonl(omit=["width"][: n % 2]), steps=[INFER], loop=True)}
        pipelines[f"extra {n % 3}"] = pipeline(clip, jsonl("extra.jsonl"), loop=True, realtime=True)
        return {"models": {"m": models[n % 2]}, "pipelines": pipelines}

    census = Census()
    async with edgerun.open_deployment(document(0)) as deployment:
        for n in range(1, 101):
            await deployment.apply(document(n))
        assert len(census.new_threads()) < 12
        assert len(census.new_descriptors()) < 12
        gc.collect()
        alive = [one for one in gc.get_objects() if type(one) is DeployedModel and str(tmp_path) in one.config.path]
        assert len(alive) == 1
        assert list(deployment.status().pipelines) == ["steady", "extra 1"]
    assert not [name for name in census.new() if not name.startswith("Trio thread")]  # trio keeps its own for 10 s.
    records = read_lines(tmp_path / "out.jsonl")
    assert [record["frame"] for record in records] == list(range(len(records)))
    assert all(record["results"]["m"]["outputs"] == [["width" not in record]] for record in records)
    assert len({"width" in record for record in records}) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["pipelines"]["door"]["steps"].append({"type": "lines"}), "the key 'lines' is missing"),
        (lambda d: d["models"]["m"].update(path="absent.tflite"), "absent.tflite"),
        (
            lambda d: d["models"].update(a=d["models"]["m"], b=d["models"]["m"] | {"force_unsupported": [9]}),
            "no operator 9",
        ),
        (lambda d: d.update(engine={"queue_depth": 3}), "engine: a change here needs a restart"),
    ],
    ids=["a key", "a model's file", "a model's compiling", "the engine"],
)
async def test_a_faulty_change_changes_nothing(tmp_path, change, message):
    document = pushed(INFER, models={"m": constant_model(tmp_path, 1)})
    faulty = copy.deepcopy(document)
    change(faulty)
    async with edgerun.open_deployment(document) as deployment:
        with pytest.raises(edgerun.EdgerunError, match=message):
            await deployment.apply(faulty)
        assert (await deployment.push("door", PICTURE))["results"] == {"m": {"outputs": [[1]]}}
        assert list(deployment.engine.statistics().models) == ["m"]


async def test_the_only_pipeline_can_be_replaced(tmp_path):
    async with edgerun.open_deployment(pushed()) as deployment:
        records = deployment.records()
        await deployment.apply({"pipelines": {"door": pipeline(write_clip(tmp_path / "clip.mp4"))}})
        assert len([record async for record in records]) == 10
        with pytest.raises(BackendError, match="has ended"):
            await deployment.apply(pushed())


async def test_frames_in_flight_finish_with_the_steps_that_they_began_with(tmp_path, monkeypatch):
    monkeypatch.setattr(threading, "gate", threading.Event(), raising=False)
    waits = python_step(tmp_path, "import threading; threading.gate.wait(); return 'old'")
    async with edgerun.open_deployment(pushed(waits, sinks=[jsonl()])) as deployment, trio.open_nursery() as nursery:
        records, [door] = deployment.records(), deployment._pipelines
        nursery.start_soon(deployment.push, "door", PICTURE)
        await until(lambda: door._waits)
        nursery.start_soon(deployment.apply, pushed(sinks=[jsonl("new.jsonl")]))
        await until(lambda: not door.chain.steps)
        nursery.start_soon(deployment.push, "door", PICTURE)
        threading.gate.set()
        assert [record["results"] for record in await take(records, 2)] == [{"step": "old"}, {}]
    assert [[line["frame"] for line in read_lines(tmp_path / name)] for name in ("out.jsonl", "new.jsonl")] == [
        [0],
        [1],
    ]


def frames_in(*paths):
    return [line["frame"] for path in paths for line in read_lines(path)]


async def test_a_reader_that_applies_a_change_does_not_hold_up_the_frames_in_flight(tmp_path, monkeypatch):
    monkeypatch.setattr(record_queue, "CAPACITY", 2)
    monkeypatch.setattr("edgerun.pipeline.pipeline.STOP_SECONDS", math.inf)
    clip = write_clip(tmp_path / "clip.mp4", 40)
    async with edgerun.open_deployment({"pipelines": {"door": pipeline(clip, jsonl())}}) as deployment:
        stream, [door] = deployment.records(), deployment._pipelines
        await until(lambda: door.frames_taken > door.frames > 2)
        with trio.fail_after(PATIENCE):
            await deployment.apply({"pipelines": {"door": pipeline(clip, jsonl("new.jsonl"))}})
        records = [record async for record in stream]
    assert [record["frame"] for record in records] == list(range(40))
    assert frames_in(tmp_path / "out.jsonl", tmp_path / "new.jsonl") == list(range(40))


async def test_a_frame_that_a_change_has_stopped_waiting_for_goes_to_the_new_sinks(tmp_path, monkeypatch):
    monkeypatch.setattr(threading, "gate", threading.Event(), raising=False)
    waits = python_step(tmp_path, "import threading; threading.gate.wait()")
    async with edgerun.open_deployment(pushed(waits, sinks=[jsonl()])) as deployment, trio.open_nursery() as nursery:
        nursery.start_soon(deployment.push, "door", PICTURE)
        await until(lambda: deployment._pipelines[0]._waits)
        with monkeypatch.context() as patch:
            patch.setattr("edgerun.pipeline.pipeline.STOP_SECONDS", 0)
            await deployment.apply(pushed(waits, sinks=[jsonl("new.jsonl")]))
        threading.gate.set()
    assert frames_in(tmp_path / "new.jsonl") == [0]


async def test_sighup_applies_the_file_or_says_why_not(tmp_path):
    cam = pipeline(write_clip(tmp_path / "clip.mp4"), jsonl(), loop=True, realtime=True)
    path = write_deployment(tmp_path, cam)
    with command.started(path) as process:
        await until(lambda: read_lines(tmp_path / "out.jsonl"))
        path.write_text("pipelines: {cam: {}}")
        process.send_signal(signal.SIGHUP)
        assert "the key 'source' is missing; nothing has changed" in process.stderr.readline()
        write_deployment(tmp_path, pipelines={"cam": cam, "more": pipeline("clip.mp4", jsonl("more.jsonl"))})
        process.send_signal(signal.SIGHUP)
        await until(lambda: len(read_lines(tmp_path / "more.jsonl")) == 10)
        process.terminate()
        status, out, _ = command.finish(process)
    assert (status, "more: 10 frames" in out) == (0, True)


def test_another_thread_can_read_the_status_while_the_deployment_drains(tmp_path, monkeypatch):
    monkeypatch.setattr(threading, "gate", threading.Event(), raising=False)
    waits = python_step(tmp_path, "import threading; threading.gate.wait()")
    states = []

    def watch():
        try:
            trio.run(until, lambda: deployment._loop.is_closed and deployment._deployment._pipelines[0]._waits)
            states.append(deployment.status().pipelines["door"].state)
        finally:
            threading.gate.set()

    with edgerun.start_deployment(pushed(waits)) as deployment:
        deployment.submit("door", PICTURE)
        (watcher := threading.Thread(target=watch)).start()
    watcher.join()
    assert [*states, deployment.status().pipelines["door"].state] == ["running", "finished"]


def test_an_interrupt_cancels_the_opening(monkeypatch):
    is_opening, was_undone = threading.Event(), threading.Event()

    @contextlib.asynccontextmanager
    async def open_slowly():
        try:
            is_opening.set()
            yield await trio.sleep_forever()
        finally:
            was_undone.set()

    def interrupted_wait():
        is_opening.wait()
        raise KeyboardInterrupt

    loop = LoopThread(open_slowly, lambda portal: portal)
    monkeypatch.setattr(loop._opened, "exception", interrupted_wait)
    with pytest.raises(KeyboardInterrupt), loop:
        pass
    assert was_undone.is_set() and not loop._thread.is_alive()
