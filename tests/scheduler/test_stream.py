"""Several requests in flight, with their results in order."""

import itertools
import threading

import numpy as np
import pytest
import trio.testing

import edgerun
from tests.support.census import Census
from tests.support.engine import PATIENCE, REF, collect, doubler, row, until, value


async def asynchronous(frames):
    for frame in frames:
        yield frame


def one_array(frames):
    reused = row(0)
    for frame in frames:
        reused[:] = frame
        yield reused


@pytest.mark.parametrize("kind", [list, iter, asynchronous, one_array, np.array])
@pytest.mark.parametrize("count", [0, 30])
async def test_every_frame_gives_its_result_in_order(net, kind, count):
    results = await collect(net, kind([row(i) for i in range(count)]))
    assert [value(outputs) for outputs in results] == list(range(0, 2 * count, 2))


async def test_results_that_finish_early_wait_their_turn(gate, spawn):
    async with edgerun.open_engine(workers={"CpuRef": 2}) as engine:
        gate.hold(1)
        call = await spawn(collect, await engine.load(doubler(), **REF), [row(1), row(2), row(3)])
        await until(lambda: gate.finished == [2, 3])
        gate.release()
        assert [value(outputs) for outputs in await call] == [2, 4, 6]


async def test_an_idle_reader_stops_the_source(net, gate):
    source = itertools.count()
    async with net.stream(asynchronous(map(row, source))):
        await until(lambda: len(gate.finished) == 2)
    assert next(source) == 2  # One running and one waiting for the only worker.


def source_fails(gate):
    yield from (row(1), row(2))
    raise KeyError


def input_is_wrong(gate):
    return [row(1), row(2), np.zeros(3), row(4)]


def backend_fails(gate):
    gate.failures[3] = RuntimeError()
    return [row(1), row(2), row(3), row(4)]


@pytest.mark.parametrize(
    ("frames", "error"),
    [(source_fails, KeyError), (input_is_wrong, edgerun.InputError), (backend_fails, edgerun.BackendError)],
)
async def test_earlier_results_come_before_a_bare_error(net, gate, frames, error):
    got = []
    with pytest.raises(error):
        async with net.stream(frames(gate)) as results:
            async for outputs in results:
                got.append(value(outputs))
    assert got == [2, 4]


async def test_a_reader_may_go_on_after_a_late_frame(net, gate, spawn, mock_clock):
    gate.hold(2)
    async with net.stream([row(2), row(3), row(4)], timeout=5) as results:
        await until(lambda: gate.entered)
        mock_clock.jump(6)
        for _ in range(2):
            with pytest.raises(edgerun.DeadlineExceeded):
                await anext(results)
        assert value(await anext(results)) == 8


async def test_a_result_that_was_in_time_may_be_read_late(engine, net, mock_clock):
    async with net.stream([row(1)], timeout=5) as results:
        await until(lambda: engine.statistics().models["model"].completed)
        mock_clock.jump(6)
        assert value(await anext(results)) == 2


async def test_a_cancelled_read_loses_no_result(net, gate, spawn):
    gate.hold(1)
    async with net.stream([row(1), row(2)]) as results:
        (await spawn(anext, results)).cancel()
        await trio.testing.wait_all_tasks_blocked()
        gate.release()
        assert [value(outputs) async for outputs in results] == [2, 4]


async def test_leaving_the_block_cancels_the_rest(net, gate):
    gate.hold(2)
    async with net.stream([row(i) for i in range(1, 9)]) as results:
        await anext(results)
        await gate.reached(2)
    await net.infer(row(20))
    assert (gate.stopped, gate.finished) == ([2], [1, 20])


async def test_a_blocked_source_stalls_neither_the_engine_nor_the_exit(net):
    camera, census = threading.Event(), Census()

    def frames():
        yield row(1)
        assert camera.wait(PATIENCE)

    async with net.stream(frames()) as results:
        assert value(await anext(results)) == 2
        assert value(await net.infer(row(2))) == 4
    assert census.new_threads() == ["edgerun stream"]
    camera.set()
    await until(lambda: not census.new_threads())


async def test_closing_the_network_ends_a_stream_after_the_frames_it_has_taken(net):
    async with net.stream([row(i) for i in range(1, 9)]) as results:
        await trio.testing.wait_all_tasks_blocked()
        await net.aclose()
        assert [value(await anext(results)) for _ in range(2)] == [2, 4]
        with pytest.raises(edgerun.BackendError, match="closed"):
            await anext(results)


async def test_frames_must_be_iterable(net):
    with pytest.raises(edgerun.InputError, match="takes an iterable or an async iterable of inputs, not int"):
        net.stream(3)
