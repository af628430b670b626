"""start_engine, from plain threads and from asyncio."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor, wait

import pytest

import edgerun
from tests.support.census import Census
from tests.support.engine import PATIENCE, REF, accumulator, block_until, doubler, row, value


@pytest.fixture
def engine(gate):
    census = Census()
    with edgerun.start_engine(workers={"CpuRef": 1}, queue_depth=4) as engine:
        yield engine
        gate.release()
    assert census.new() == []


@pytest.fixture
def net(engine):
    return engine.load(doubler(), **REF)


def hold(gate, net):
    """Keep the only worker busy."""
    gate.hold(1)
    future = net.submit(row(1))
    block_until(lambda: 1 in gate.entered)
    return future


def test_many_threads_share_a_network(net):
    with ThreadPoolExecutor(4) as threads:
        got = list(threads.map(lambda i: value(net.submit(row(i)).result(PATIENCE)), range(200)))
    assert got == list(range(0, 400, 2))


def test_asyncio_awaits_and_cancels(net, gate):
    async def main():
        held = asyncio.wrap_future(hold(gate, net))
        others = [asyncio.wrap_future(net.submit(row(i))) for i in (2, 3)]
        held.cancel()
        return await asyncio.gather(*others)

    assert [value(outputs) for outputs in asyncio.run(main())] == [4, 6]
    assert gate.stopped == [1]


def test_submit_copies_its_inputs(net, gate):
    hold(gate, net)
    x = row(2)
    future = net.submit(x)
    x.fill(9)
    gate.release()
    assert value(future.result(PATIENCE)) == 4


def test_a_full_queue_refuses_its_own_priority_until_there_is_room(net, gate):
    futures = [hold(gate, net), *(net.submit(row(2)) for _ in range(3))]
    with pytest.raises(edgerun.Overloaded, match="model has a full queue of medium-priority requests"):
        net.submit(row(3))
    assert value(net.submit(row(4), priority="high").result(PATIENCE)) == 8
    gate.release()
    wait(futures, PATIENCE)
    assert [value(future.result(PATIENCE)) for future in [net.submit(row(3)) for _ in range(4)]] == [6] * 4


def test_a_cancelled_future_is_dropped_and_wakes_those_who_wait(net, gate):
    hold(gate, net)
    future = net.submit(row(2))
    assert future.cancel()
    assert wait([future], PATIENCE).done == {future}
    gate.release()
    net.submit(row(3)).result(PATIENCE)
    assert gate.entered == [1, 3]


def test_a_bad_input_raises_at_once_and_later_errors_come_through_the_future(engine, net, gate):
    with pytest.raises(edgerun.InputError):
        net.submit(row(1)[0])
    with pytest.raises(edgerun.ModelError):
        engine.load(b"nonsense")
    hold(gate, net)
    with pytest.raises(edgerun.DeadlineExceeded):
        net.submit(row(2), timeout=0.001).result(PATIENCE)


def test_state_follows_the_order_of_submission(engine):
    total = engine.load(accumulator(), **REF)
    session = total.session()
    futures = [total.submit(row(1)), total.submit(row(2), priority="high"), session.submit(row(10))]
    total.reset()
    session.close()
    futures.append(total.submit(row(4)))
    assert [value(future.result(PATIENCE)) for future in futures] == [1, 3, 10, 4]


def test_a_callback_may_submit_but_not_wait_for_the_engine(engine, net, gate):
    outcome = Future()

    def callback(_):
        with pytest.raises(edgerun.BackendError, match="cannot wait for the engine"):
            engine.statistics()
        outcome.set_result(net.submit(row(2)))

    hold(gate, net).add_done_callback(callback)
    gate.release()
    assert value(outcome.result(PATIENCE).result(PATIENCE)) == 4


def test_close_drains_and_later_calls_raise(engine, net):
    futures = [net.submit(row(i)) for i in range(4)]
    net.close()
    net.close()
    assert [value(future.result(PATIENCE)) for future in futures] == [0, 2, 4, 6]
    assert engine.statistics().models == {}
    with pytest.raises(edgerun.BackendError, match="model is closed"):
        net.submit(row(1))


def test_leaving_drains_and_later_calls_raise():
    with edgerun.start_engine() as engine:
        net = engine.load(doubler(), **REF)
        futures = [net.submit(row(i)) for i in range(20)]
    assert [value(future.result(0)) for future in futures] == list(range(0, 40, 2))
    net.close()
    for call in (lambda: net.submit(row(1)), lambda: engine.load(doubler()), engine.statistics):
        with pytest.raises(edgerun.BackendError, match="closed"):
            call()


def test_an_error_aborts_every_future(gate):
    with pytest.raises(KeyError), edgerun.start_engine(workers={"CpuRef": 1}) as engine:
        net = engine.load(doubler(), **REF)
        futures = [hold(gate, net), *(net.submit(row(2)) for _ in range(9))]
        raise KeyError
    assert {type(future.exception(0)) for future in futures} == {edgerun.BackendError}
    assert 1 in gate.stopped


def test_bad_options_raise_and_leave_no_thread():
    census = Census()
    with pytest.raises(edgerun.ConfigError, match="unknown option 'worker'"), edgerun.start_engine(worker=1):
        pytest.fail("it started")
    assert census.new_threads() == []
