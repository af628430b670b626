"""Nurseries whose errors arrive bare, and threads that really end."""

import threading

import pytest
import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from tests.support.engine import PATIENCE, until


async def fail(error):
    raise error


async def test_the_first_error_of_a_nursery_arrives_bare():
    with pytest.raises(KeyError):
        async with bare_nursery() as nursery:
            nursery.start_soon(fail, KeyError())
            try:
                await trio.sleep_forever()
            finally:
                raise ValueError


async def test_an_error_is_not_lost_among_cancellations():
    async def only_cancelled():
        async with trio.open_nursery() as inner:
            inner.start_soon(trio.sleep_forever)

    with pytest.raises(KeyError), trio.CancelScope() as scope:
        async with bare_nursery() as nursery:
            nursery.start_soon(only_cancelled)
            scope.cancel()
            with trio.CancelScope(shield=True):
                await until(lambda: not nursery.child_tasks)
            raise KeyError


async def test_cancellation_passes_through_a_nursery(autojump_clock):
    with trio.move_on_after(1) as scope:
        async with bare_nursery() as nursery:
            nursery.start_soon(trio.sleep_forever)
    assert scope.cancelled_caught


async def test_a_helper_returns_results_and_errors_from_a_thread_that_then_ends():
    async with HelperThread("test") as helper:
        thread = await helper.call(threading.current_thread)
        with pytest.raises(ValueError, match="invalid literal"):
            await helper.call(int, "x")
    assert thread is not threading.current_thread()
    assert not thread.is_alive()


async def test_a_cancelled_call_is_still_made_before_the_block_ends():
    made = []
    with trio.CancelScope() as scope:
        async with HelperThread("test") as helper:
            scope.cancel()
            await helper.call(made.append, 1)
    assert scope.cancelled_caught
    assert made == [1]


async def test_a_call_that_outlasts_the_exit_timeout_is_left_behind():
    release = threading.Event()
    with trio.CancelScope() as scope:
        async with HelperThread("test", exit_timeout=0) as helper:
            thread = await helper.call(threading.current_thread)
            scope.cancel()
            await helper.call(release.wait, PATIENCE)
    assert thread.is_alive()
    release.set()
    await until(lambda: not thread.is_alive())
