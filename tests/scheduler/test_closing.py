"""Closing networks and engines."""

import gc
import weakref

import pytest
import trio

import edgerun
from tests.support.census import Census
from tests.support.engine import (
    REF,
    TWO_STAGES,
    branching,
    collect,
    doubler,
    random_inputs,
    row,
    until,
    value,
)


async def test_closing_drains_even_the_requests_that_wait_for_room(engine, net, gate, spawn):
    gate.hold(1)
    calls = [await spawn(net.infer, row(i)) for i in range(1, 8)]
    closing = await spawn(net.aclose)
    assert not closing.done
    gate.release()
    await closing
    assert [value(await call) for call in calls] == list(range(2, 16, 2))
    assert engine.statistics().models == {}


@pytest.mark.parametrize("options", [REF, TWO_STAGES], ids=["one stage", "two stages"])
async def test_a_cancelled_close_aborts(engine, gate, spawn, options):
    net = await engine.load(doubler(), **options)
    gate.hold(1)
    calls = [await spawn(net.infer, row(i)) for i in range(1, 8)]
    await gate.reached(1)
    (await spawn(net.aclose)).cancel()
    for call in calls:
        with pytest.raises(edgerun.BackendError, match="model is closed"):
            await call
    await net.aclose()
    assert (gate.stopped, gate.finished) == ([1], [])


async def test_closing_twice_is_safe_and_later_calls_raise(net):
    await net.aclose()
    await net.aclose()
    with pytest.raises(edgerun.BackendError, match="model is closed"):
        await net.infer(row(1))
    for call in (net.reset, net.session, net.input_buffer, lambda: net.stream([])):
        with pytest.raises(edgerun.BackendError, match="model is closed"):
            call()


async def test_closing_one_network_does_not_wait_for_another(engine, net, gate, spawn):
    other = await engine.load(doubler(), **REF)
    gate.hold(1)
    call = await spawn(net.infer, row(1))
    await other.aclose()
    gate.release()
    assert value(await call) == 2


async def test_leaving_the_engine_drains_and_later_calls_raise(gate, spawn):
    async with edgerun.open_engine(workers={"CpuRef": 1}, queue_depth=2) as engine:
        net = await engine.load(doubler(), **REF)
        gate.hold(1)
        calls = [await spawn(net.infer, row(i)) for i in range(1, 6)]
        gate.release()
    assert [value(await call) for call in calls] == [2, 4, 6, 8, 10]
    with pytest.raises(edgerun.BackendError, match="the engine is closed"):
        await engine.load(doubler())
    with pytest.raises(edgerun.BackendError, match="model is closed"):
        await net.infer(row(1))
    await net.aclose()


async def test_cancelling_the_engine_aborts(gate, spawn):
    census = Census()
    with trio.CancelScope() as scope:
        async with edgerun.open_engine(workers={"CpuRef": 1}) as engine:
            net = await engine.load(doubler(), **REF)
            gate.hold(1)
            calls = [await spawn(net.infer, row(i)) for i in (1, 2)]
            await gate.reached(1)
            scope.cancel()
    for call in calls:
        with pytest.raises(edgerun.BackendError, match="model is closed"):
            await call
    assert (gate.stopped, gate.finished) == ([1], [])
    assert census.new() == []


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
async def test_a_closed_engine_holds_no_thread_or_descriptor_while_its_handles_live(tmp_path):
    census = Census()
    async with edgerun.open_engine(trace=tmp_path / "trace.json") as engine:
        net = await engine.load(branching(size=64, channels=32), threads=3, force_unsupported=[4])
        await collect(net, iter(random_inputs(net, 4)))
        with pytest.raises(edgerun.DeadlineExceeded):
            await net.infer(random_inputs(net, 1)[0], timeout=0)
    assert census.new() == []


@pytest.mark.usefixtures("no_collector")
async def test_an_idle_network_holds_none_of_its_callers_arrays():
    async with edgerun.open_engine() as engine:
        net, x = await engine.load(doubler(), **TWO_STAGES), row(1)
        references = weakref.ref(x), weakref.ref((await net.infer(x))[0])
        del x
        await until(lambda: all(reference() is None for reference in references))
