"""Pre-emption, full queues, and the sharing of cores."""

from collections import Counter
from functools import partial

import pytest

import edgerun
from edgerun.backends.cpu_acc.runtime import executable
from edgerun.scheduler import pool
from edgerun.scheduler.service import Service
from tests.support.census import Census
from tests.support.engine import (
    REF,
    TWO_STAGES,
    Gate,
    assert_same_bits,
    branching,
    collect,
    doubler,
    random_inputs,
    row,
    value,
)


@pytest.mark.parametrize(("running", "arriving"), [("low", "medium"), ("low", "high"), ("medium", "high")])
async def test_lesser_work_yields_and_resumes(net, gate, spawn, running, arriving):
    gate.hold(1)
    lesser = await spawn(net.infer, row(1), priority=running)
    await gate.reached(1)
    assert value(await net.infer(row(2), priority=arriving)) == 4
    gate.release()
    assert value(await lesser) == 2
    assert gate.entered == [1, 2, 1]


@pytest.mark.parametrize("arriving", ["medium", "low"])
async def test_work_that_is_no_more_urgent_waits(net, gate, spawn, arriving):
    gate.hold(1)
    await spawn(net.infer, row(1))
    await gate.reached(1)
    second = await spawn(net.infer, row(2), priority=arriving, timeout=1000)
    gate.release()
    await second
    assert gate.entered == [1, 2]


async def test_a_backlog_on_real_workers_is_served_twelve_three_one(gate, spawn):
    async with edgerun.open_engine(workers={"CpuRef": 1}) as engine:
        net = await engine.load(doubler(), **REF)
        gate.hold(1, stoppable=False)
        await spawn(net.infer, row(1), priority="high")
        await gate.reached(1)
        for key, priority in [(10, "high"), (20, "medium"), (30, "low")] * 40:
            await spawn(net.infer, row(key), priority=priority)
        gate.release()
    assert Counter(gate.finished[16:48]) == {10: 24, 20: 6, 30: 2}


@pytest.mark.parametrize(("timeout", "batched"), [(None, True), (1000, False)])
async def test_a_deep_stream_reports_in_batches_unless_it_has_deadlines(gate, spawn, monkeypatch, timeout, batched):
    sizes, finish = [], pool._report
    monkeypatch.setattr(pool, "_report", lambda outcomes: sizes.append(len(outcomes)) or finish(outcomes))
    monkeypatch.setattr(Service, "window", lambda self: 40)
    async with edgerun.open_engine(workers={"CpuRef": 1}) as engine:
        net = await engine.load(doubler(), **REF)
        gate.hold(1)
        results = await spawn(partial(collect, net, [row(i) for i in range(1, 41)], timeout=timeout))
        await gate.reached(1)
        gate.release()
        assert [value(outputs) for outputs in await results] == list(range(2, 82, 2))
    assert (sizes[0], sizes[-1]) == (8 if batched else 1, 1)


async def test_only_the_least_urgent_worker_yields(gate, spawn):
    async with edgerun.open_engine(workers={"CpuRef": 2}) as engine:
        net = await engine.load(doubler(), **REF)
        gate.hold(1, 2)
        await spawn(net.infer, row(1), priority="low")
        await spawn(net.infer, row(2))
        await gate.reached(1, 2)
        await net.infer(row(3), priority="high")
        gate.release()
    assert gate.stopped == [1]


async def test_compiled_code_gives_the_same_bits_after_yielding(engine, spawn, monkeypatch):
    net = await engine.load(branching(), backends=["CpuAcc"], threads=1)
    lesser, urgent = random_inputs(net, 2)
    want = [await net.infer(feed) for feed in (lesser, urgent)]
    gate, key = Gate(monkeypatch, executable.Context), lesser[0].flat[0]
    gate.hold(key, stoppable=False)
    calls = [await spawn(net.infer, lesser, priority="low")]
    await gate.reached(key)
    calls.append(await spawn(net.infer, urgent, priority="high"))
    gate.release()
    for call, outputs in zip(calls, want, strict=True):
        assert_same_bits(await call, outputs)
    assert gate.stopped == [key]


@pytest.mark.parametrize("options", [REF, TWO_STAGES], ids=["one stage", "two stages"])
async def test_a_full_queue_holds_back_only_its_own_priority(engine, gate, spawn, options):
    net = await engine.load(doubler(), **options)
    gate.hold(1)
    backlog = [await spawn(net.infer, row(i), priority="low") for i in range(1, 11)]
    await gate.reached(1)
    assert value(await net.infer(row(20), priority="high")) == 40
    assert not any(call.done for call in backlog)
    gate.release()
    assert [value(await call) for call in backlog] == list(range(2, 22, 2))


async def test_no_more_than_the_queues_depth_reach_the_device(gate, spawn):
    async with edgerun.open_engine(workers={"CpuRef": 3}, queue_depth=2) as engine:
        net = await engine.load(doubler(), **REF)
        gate.hold(1, 2, 3)
        for i in (1, 2, 3):
            await spawn(net.infer, row(i))
        await gate.reached(1, 2)
        await net.infer(row(4), priority="low")  # The third worker is free.
        gate.release(1)
        await gate.reached(3)
        gate.release()
    assert gate.entered[2:] == [4, 3]


@pytest.mark.parametrize(("threads", "want"), [(0, [4, 3, 1]), (2, [0, 0, 0])], ids=["automatic", "fixed"])
async def test_a_request_gets_the_cores_that_no_other_wants(gate, spawn, monkeypatch, threads, want):
    monkeypatch.setattr("edgerun.scheduler.devices.big_cores", lambda: 4)
    async with edgerun.open_engine(workers={"CpuRef": 2}) as engine:
        net = await engine.load(doubler(), threads=threads, **REF)
        gate.hold(1, 2, 3)
        for i in (1, 2):
            await spawn(net.infer, row(i))
            await gate.reached(i)
        for i in (3, 4, 5, 6):
            await spawn(net.infer, row(i))
        gate.release(1)
        await gate.reached(3)
        gate.release()
    assert [gate.cores[i] for i in (1, 2, 3)] == want


async def test_all_models_share_one_pool_of_the_size_asked_for():
    async with edgerun.open_engine(workers={"CpuRef": 3}) as engine:
        census = Census()
        for _ in range(5):
            await engine.load(doubler(), **REF)
        assert len(census.new_threads()) == 3
