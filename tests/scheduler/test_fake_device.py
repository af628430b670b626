"""Fairness, deadlines and overlap, on devices whose every job takes one second of a virtual clock."""

from collections import Counter

import pytest
import trio

import edgerun
from edgerun.scheduler.run_queue import RunQueue
from tests.support.engine import REF, TWO_STAGES, collect, doubler, row, value


class FakeDevice:
    def __init__(self, nursery, workers):
        self.workers, self._idle, self._nursery, self._queue = workers, workers, nursery, RunQueue()

    def submit(self, job):
        self._queue.push(job)
        if self._idle:
            self._idle -= 1
            self._nursery.start_soon(self._work)

    def cancel(self, job):
        if self._queue.remove(job):
            job.finish(job.request.error)

    def close(self):
        assert self._idle == self.workers

    async def _work(self):
        while popped := self._queue.pop():
            await trio.sleep(1)
            popped[0].actor.latest_seconds = 1
            popped[0].run()
            popped[0].finish(None)
        self._idle += 1


@pytest.fixture(autouse=True)
def _fake_devices(monkeypatch):
    def make(name, affinities, *_):
        return FakeDevice(trio.lowlevel.current_task().child_nurseries[0], len(affinities))

    monkeypatch.setattr("edgerun.scheduler.devices.WorkerPool", make)


def one_worker_each(**options):
    return edgerun.open_engine(workers={"CpuAcc": 1, "CpuRef": 1}, **options)


async def served_under_saturation(clients):
    """How many of 160 requests each kind of client got."""
    served = []

    async def keep_busy(kind, net, priority):
        while len(served) < 200:
            await net.infer(row(1), priority=priority)
            served.append(kind)

    async with trio.open_nursery() as nursery:
        for client in clients * 8:
            nursery.start_soon(keep_busy, *client)
    return Counter(served[32:192])


@pytest.mark.parametrize("options", [REF, TWO_STAGES], ids=["one stage", "two stages"])
async def test_priorities_are_served_twelve_three_one(options, autojump_clock):
    async with one_worker_each() as engine:
        net = await engine.load(doubler(), **options)
        served = await served_under_saturation([(priority, net, priority) for priority in ("high", "medium", "low")])
    assert served == {"high": 120, "medium": 30, "low": 10}


async def test_models_share_a_device_by_priority_and_evenly_within_one(autojump_clock):
    async with one_worker_each() as engine:
        a, b, c = [await engine.load(doubler(), **REF) for _ in range(3)]
        served = await served_under_saturation([("a", a, "medium"), ("b", b, "medium"), ("c", c, "low")])
    assert served == {"a": 60, "b": 60, "c": 40}


@pytest.mark.parametrize("queue_depth", [64, 1])
async def test_the_earliest_deadline_goes_first_and_then_the_oldest(queue_depth, autojump_clock):
    finished = []

    async def ask(i, timeout):
        await trio.sleep(i / 100)
        await net.infer(row(i), timeout=timeout)
        finished.append(i)

    async with one_worker_each(queue_depth=queue_depth) as engine, trio.open_nursery() as nursery:
        net = await engine.load(doubler(), **REF)
        for i, timeout in enumerate([None, None, 30, 10, None, 20]):
            nursery.start_soon(ask, i, timeout)
    assert finished == [0, 3, 5, 2, 1, 4]


async def test_a_timeout_counts_from_the_call_even_when_the_queue_is_full(autojump_clock):
    async with one_worker_each(queue_depth=1) as engine:
        net = await engine.load(doubler(), **REF)
        async with net.stream([row(1)]):
            await trio.sleep(0.25)
            with pytest.raises(edgerun.DeadlineExceeded):
                await net.infer(row(2), timeout=0.5)
            assert trio.current_time() == 0.75
            await trio.sleep(1)


async def test_the_stages_of_different_requests_overlap(autojump_clock):
    async with one_worker_each() as engine:
        net = await engine.load(doubler(), **TWO_STAGES)
        await net.infer(row(0))
        assert trio.current_time() == 2
        results = await collect(net, [row(i) for i in range(20)])
        assert trio.current_time() == 2 + 21
    assert [value(outputs) for outputs in results] == list(range(0, 40, 2))


async def test_a_stream_keeps_every_worker_busy(autojump_clock):
    async with edgerun.open_engine(workers={"CpuRef": 4}) as engine:
        await collect(await engine.load(doubler(), **REF), [row(1)] * 40)
    assert trio.current_time() == 10


async def test_replicas_add_up(monkeypatch, autojump_clock):
    monkeypatch.setattr("edgerun.scheduler.placement.operator_seconds", lambda plan: {0: 0.5, 1: 0.5})
    monkeypatch.setattr("edgerun.scheduler.measure._trial", lambda model, plans, options: len(plans))
    monkeypatch.setattr("edgerun.scheduler.service._SMOOTHING", 0)  # It learns from the real clock.
    async with one_worker_each() as engine:
        net = await engine.load(doubler(), backends=["CpuAcc", "CpuRef"], placement="replicate", cache=False)
        await collect(net, [row(1)] * 40)
    assert trio.current_time() == 20
