"""The trace, the statistics and dump_dir."""

import json
import shutil

import numpy as np
import pytest

import edgerun
from edgerun.trace import Trace
from tests.support.engine import REF, TWO_STAGES, doubler, row, until, value


def read_trace(path):
    """Its spans in order of their start, each with the name of its lane."""
    events = json.loads(path.read_text())
    lanes = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    return sorted(({**e, "lane": lanes[e["pid"], e["tid"]]} for e in events if e["ph"] == "X"), key=lambda e: e["ts"])


async def test_the_trace_shows_stages_overlapping_on_their_lanes(tmp_path, gate, spawn):
    path = tmp_path / "new" / "trace.json"
    async with edgerun.open_engine(workers={"CpuAcc": 1, "CpuRef": 1}, trace=path) as engine:
        net = await engine.load(doubler(), name="twice", **TWO_STAGES)
        gate.hold(1)
        await spawn(net.infer, row(1))
        await gate.reached(1)
        await spawn(net.infer, row(2))
        await until(lambda: path.read_text().count("twice stage 0") == 2)
        gate.release()
    _, held, beside, _ = spans = read_trace(path)
    stages = [("twice stage 0", "CpuAcc worker 0"), ("twice stage 1", "CpuRef worker 0")]
    assert [(span["name"], span["lane"]) for span in spans] == stages * 2
    assert beside["ts"] + beside["dur"] <= held["ts"] + held["dur"]
    assert beside["args"]["request"] == held["args"]["request"] + 1


async def test_the_trace_shows_preemption(tmp_path, gate, spawn):
    async with edgerun.open_engine(workers={"CpuRef": 1}, trace=tmp_path / "trace.json") as engine:
        net = await engine.load(doubler(), **REF)
        gate.hold(1)
        await spawn(net.infer, row(1), priority="low")
        await gate.reached(1)
        await net.infer(row(2), priority="high")
        gate.release()
    spans = [(span["args"]["priority"], span["args"]["finished"]) for span in read_trace(tmp_path / "trace.json")]
    assert spans == [("low", False), ("high", True), ("low", True)]


async def test_an_engine_that_ran_nothing_leaves_an_empty_trace(tmp_path):
    async with edgerun.open_engine(trace=tmp_path / "trace.json"):
        pass
    assert read_trace(tmp_path / "trace.json") == []


def test_a_counter_is_a_series_of_values(tmp_path):
    trace = Trace(str(tmp_path / "trace.json"))
    for count in (3, 5):
        trace.counter("frames", count)
    trace.close()
    events = json.loads((tmp_path / "trace.json").read_text())
    assert [(e["ph"], e["name"], e["args"]) for e in events] == [("C", "frames", {"value": n}) for n in (3, 5)]


async def test_a_full_disk_ends_the_trace_and_nothing_else(caplog):
    async with edgerun.open_engine(trace="/dev/full") as engine:
        net = await engine.load(doubler(), **REF)
        assert value(await net.infer(row(1))) == 2
    assert caplog.messages == ["the trace in /dev/full ends here: No space left on device"]


async def test_statistics_count_each_outcome(engine, net, gate, spawn, mock_clock):
    gate.failures[2] = RuntimeError()
    gate.hold(1)
    calls = [await spawn(net.infer, row(1))]
    await gate.reached(1)
    calls += [await spawn(net.infer, row(i), timeout=5 if i == 3 else None) for i in (2, 3, 4, 5)]
    calls[3].cancel()
    mock_clock.jump(6)
    await until(lambda: calls[2].done and calls[3].done)
    gate.release()
    await calls[4]
    found = engine.statistics().models["model"]
    assert (found.completed, found.dropped, found.failed) == (2, 2, 1)


async def test_statistics_part_waiting_from_running(gate, spawn, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    async with edgerun.open_engine(workers={"CpuRef": 2}, queue_depth=1) as engine:
        net = await engine.load(doubler(), **REF)
        gate.hold(1, 2)
        calls = [await spawn(net.infer, row(i)) for i in (1, 2)]
        for i, call in enumerate(calls, 1):
            await gate.reached(i)
            now[0] += 4
            assert engine.statistics().devices["CpuRef"].busy_seconds == 4 * i
            gate.release(i)
            await call
        now[0] += 8
        found = engine.statistics()
    model, device = found.models["model"], found.devices["CpuRef"]
    assert (model.run.p50, model.run.p99, model.queue.p50, model.queue.p95) == (4, 4, 2, pytest.approx(3.8))
    assert (device.workers, device.busy_seconds, device.utilisation) == (2, 8, 0.25)


async def test_dump_dir_has_a_file_for_each_request(tmp_path):
    async with edgerun.open_engine(dump_dir=tmp_path / "dumps") as engine:
        net = await engine.load(doubler(), name="front/door", **TWO_STAGES)
        for i in (1, 2):
            await net.infer(row(i))
    paths = sorted((tmp_path / "dumps").glob("front%2Fdoor-*.npz"))
    for i, path in zip((1, 2), paths, strict=True):
        with np.load(path) as arrays:
            np.testing.assert_equal(dict(arrays), {"input_0": row(i), "output_0": row(2 * i)})


async def test_a_dump_that_cannot_be_written_is_a_warning(tmp_path, caplog):
    async with edgerun.open_engine(dump_dir=tmp_path / "dumps") as engine:
        net = await engine.load(doubler(), **REF)
        shutil.rmtree(tmp_path / "dumps")
        assert value(await net.infer(row(1))) == 2
    assert "dump_dir: cannot write" in caplog.text
