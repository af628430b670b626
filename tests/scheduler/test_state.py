"""Stateful networks and their sessions."""

import pytest

import edgerun
from tests.support.engine import REF, accumulator, collect, row, value

SPLIT = {"backends": ["CpuAcc", "CpuRef"], "force_unsupported": ["MUL"]}


@pytest.fixture(params=[REF, SPLIT], ids=["one stage", "two stages"])
async def total(engine, request):
    return await engine.load(accumulator(), **request.param)


async def test_state_is_kept_until_a_reset(total):
    assert [value(await total.infer(row(i))) for i in (1, 2, 3)] == [1, 3, 6]
    total.reset()
    assert value(await total.infer(row(4))) == 4


async def test_changing_a_result_leaves_the_state_alone(total):
    (await total.infer(row(1)))[0].fill(100)
    assert value(await total.infer(row(2))) == 3


async def test_each_session_has_a_state_of_its_own(total):
    await total.infer(row(1))
    session = total.session()
    assert value(await session.infer(row(10))) == 10
    session.reset()
    assert value(await total.infer(row(2))) == 3


async def test_requests_and_resets_keep_their_order_past_a_full_queue_and_across_priorities(total, gate, spawn):
    gate.hold(1)
    calls = [await spawn(total.infer, row(i), priority="low") for i in range(1, 7)]
    calls.append(await spawn(total.infer, row(7), priority="high"))
    total.reset()
    calls.append(await spawn(total.infer, row(8), priority="high"))
    gate.release()
    assert [value(await call) for call in calls] == [1, 3, 6, 10, 15, 21, 28, 8]


async def test_a_stream_keeps_order_on_several_workers():
    async with edgerun.open_engine(workers={"CpuAcc": 3}) as engine:
        results = await collect(await engine.load(accumulator(), backends=["CpuAcc"]), [row(1)] * 50)
    assert [value(outputs) for outputs in results] == list(range(1, 51))


async def test_a_started_request_finishes_on_the_input_it_was_given_and_a_waiting_one_is_dropped(total, gate, spawn):
    gate.hold(1)
    x = row(1)
    started, waiting = await spawn(total.infer, x), await spawn(total.infer, row(10))
    await gate.reached(1)
    started.cancel()
    waiting.cancel()
    last = await spawn(total.infer, row(100))
    assert started.done and waiting.done
    x.fill(5)
    gate.release()
    assert value(await last) == 101


async def test_a_failed_request_leaves_the_state_as_it_was(total, gate):
    await total.infer(row(1))
    gate.failures[2] = RuntimeError()
    with pytest.raises(edgerun.BackendError):
        await total.infer(row(2))
    assert value(await total.infer(row(3))) == 4


async def test_closing_a_session_drains_it_and_leaves_the_others_open(total, gate, spawn):
    session, other = total.session(), total.session()
    gate.hold(1)
    calls = [await spawn(session.infer, row(i)) for i in (1, 2)]
    closing = await spawn(session.aclose)
    assert not closing.done
    with pytest.raises(edgerun.BackendError, match="this session of model is closed"):
        await session.infer(row(3))
    gate.release()
    await closing
    assert [value(await call) for call in calls] == [1, 3]
    assert [value(await handle.infer(row(5))) for handle in (total, other)] == [5, 5]


async def test_a_cancelled_close_aborts_only_that_session(total, gate, spawn):
    session = total.session()
    gate.hold(1)
    calls = [await spawn(session.infer, row(i)) for i in (1, 2)]
    other = await spawn(total.infer, row(3))
    (await spawn(session.aclose)).cancel()
    for call in calls:
        with pytest.raises(edgerun.BackendError, match="closed"):
            await call
    gate.release()
    assert value(await other) == 3
    assert 2 not in gate.entered


async def test_closing_the_network_closes_its_sessions(total):
    session = total.session()
    await total.aclose()
    with pytest.raises(edgerun.BackendError, match="model is closed"):
        await session.infer(row(1))
