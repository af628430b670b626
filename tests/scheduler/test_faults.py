"""Whatever goes wrong inside the scheduler, every caller gets an answer."""

import pytest
import trio

import edgerun
from edgerun.scheduler.pool import WorkerPool
from edgerun.scheduler.run_queue import RunQueue
from tests.support.engine import PATIENCE, REF, doubler, row, value


async def test_a_network_is_renamed_while_its_requests_wait(engine, net, gate, spawn):
    gate.hold(1)
    calls = [await spawn(net.infer, row(number)) for number in (1, 2, 3)]
    await gate.reached(1)
    engine._scheduler.rename(net.name, "door")
    gate.release()
    assert [value(await call) for call in calls] == [2, 4, 6]
    assert engine.statistics().models["door"].completed == 3


@pytest.mark.parametrize(("owner", "method"), [(RunQueue, "pop"), (WorkerPool, "_finish_run")])
async def test_a_worker_that_fails_answers_its_requests_and_starts_again(net, gate, spawn, monkeypatch, owner, method):
    gate.hold(1)
    first, second = [await spawn(net.infer, row(number)) for number in (1, 2)]
    await gate.reached(1)
    real = getattr(owner, method)

    def fail_once(*arguments):
        monkeypatch.setattr(owner, method, real)
        raise KeyError("a fault")

    monkeypatch.setattr(owner, method, fail_once)
    gate.release()
    with pytest.raises(edgerun.BackendError, match="a worker of CpuRef has failed: KeyError"):
        await second
    assert first.done
    assert value(await net.infer(row(3))) == 6


async def test_a_backend_that_exits_fails_only_its_request(net, gate):
    gate.failures[1] = SystemExit(3)
    with pytest.raises(edgerun.BackendError, match="SystemExit"):
        await net.infer(row(1))
    assert value(await net.infer(row(2))) == 4


async def test_an_actor_that_fails_ends_the_engine(monkeypatch):
    monkeypatch.setattr(WorkerPool, "submit", lambda *_: 1 / 0)
    with trio.fail_after(PATIENCE), pytest.raises((ZeroDivisionError, edgerun.BackendError), match="by zero"):
        async with edgerun.open_engine() as engine:
            net = await engine.load(doubler(), **REF)
            await net.infer(row(1))
