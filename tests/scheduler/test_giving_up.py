"""Timeouts and cancellation."""

import pytest
import trio.testing

import edgerun
from tests.support.engine import TWO_STAGES, doubler, jobs_on, row, until, value


@pytest.fixture(params=["timeout", "cancellation"])
def give_up(request, mock_clock):
    """Ends a call that was made with a timeout of 5, and checks that it returns without waiting for any worker."""

    async def give_up(call):
        assert not call.done
        if request.param == "timeout":
            mock_clock.jump(6)
        else:
            call.cancel()
        await trio.testing.wait_all_tasks_blocked()
        assert call.done
        if request.param == "timeout":
            with pytest.raises(edgerun.DeadlineExceeded):
                await call

    return give_up


@pytest.mark.parametrize("ahead", [1, 4], ids=["queued", "waiting for room"])
async def test_work_that_has_not_started_is_dropped(engine, net, gate, spawn, mock_clock, give_up, ahead):
    gate.hold(1)
    others = [await spawn(net.infer, row(1)) for _ in range(ahead)]
    await gate.reached(1)
    await give_up(await spawn(net.infer, row(2), timeout=5))
    gate.release()
    assert [value(await call) for call in others] == [2] * ahead
    assert value(await net.infer(row(3))) == 6
    assert 2 not in gate.entered
    assert engine.statistics().models["model"].dropped == 1


async def test_running_work_stops_between_operators(net, gate, spawn, mock_clock, give_up):
    gate.hold(1)
    call = await spawn(net.infer, row(1), timeout=5)
    await gate.reached(1)
    await give_up(call)
    assert value(await net.infer(row(2))) == 4
    assert (gate.stopped, gate.finished) == ([1], [2])


async def test_the_context_of_a_half_run_request_starts_afresh(net, gate, spawn, mock_clock, give_up):
    gate.hold(1, stoppable=False)
    call = await spawn(net.infer, row(1), timeout=5)
    await gate.reached(1)
    await give_up(call)
    gate.release()
    assert value(await net.infer(row(2))) == 4
    assert (gate.stopped, gate.finished) == ([1], [2])


async def test_work_inside_an_operator_keeps_its_buffers(gate, spawn, mock_clock, give_up):
    async with edgerun.open_engine(workers={"CpuRef": 2}) as engine:
        net = await engine.load(doubler(), **TWO_STAGES)
        gate.hold(1, stoppable=False)
        call = await spawn(net.infer, row(1), timeout=5)
        await gate.reached(1)
        await give_up(call)
        assert value(await net.infer(row(2))) == 4
        gate.release()
    assert gate.stopped == [1]
    assert gate.buffers[1][0] is not gate.buffers[2][0]


async def test_a_request_between_stages_is_dropped(engine, gate, spawn, mock_clock, give_up):
    net = await engine.load(doubler(), **TWO_STAGES)
    gate.hold(1)
    others = [await spawn(net.infer, row(1)) for _ in range(2)]  # Which take the second stage's slots.
    await gate.reached(1)
    call = await spawn(net.infer, row(2), timeout=5)
    await until(lambda: not jobs_on(engine, "CpuAcc"))
    await give_up(call)
    gate.release()
    assert [value(await other) for other in others] == [2, 2]
    assert value(await net.infer(row(3))) == 6
    assert 2 not in gate.entered


async def test_a_request_that_is_late_with_nobody_waiting_never_runs(net, gate, spawn, mock_clock):
    gate.hold(1)
    await spawn(net.infer, row(1))
    await gate.reached(1)
    async with net.stream([row(2)], timeout=5) as results:
        await trio.testing.wait_all_tasks_blocked()
        mock_clock.jump(6)
        gate.release()
        await net.infer(row(3))
        with pytest.raises(edgerun.DeadlineExceeded):
            await anext(results)
    assert gate.entered == [1, 3]


async def test_a_call_that_is_already_cancelled_starts_nothing(net, gate):
    with trio.CancelScope() as scope:
        scope.cancel()
        await net.infer(row(1))
    await net.infer(row(2))
    assert scope.cancelled_caught
    assert gate.entered == [2]
