"""Forks and Ctrl-C, each in a program of its own."""

import subprocess
import sys
import textwrap

import pytest

from tests.support.engine import PATIENCE, doubler

PRELUDE = f"""
import os, signal, sys, threading
import numpy as np, trio, edgerun

MODEL, X = {doubler()!r}, np.ones((1, 4), np.float32)

def attempt(call):
    try:
        call()
    except edgerun.BackendError as error:
        print(error, flush=True)
"""
INHERITED = "this engine belongs to the parent process; after a fork, open a new one"


def run(program, folder):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_an_inherited_engine_raises_and_a_fresh_one_works(tmp_path):
    program = """
        with edgerun.start_engine(trace="trace.json") as engine:
            net = engine.load(MODEL, backends=["CpuAcc"], threads=2)
            net.submit(X).result()
            if not os.fork():
                for call in (lambda: net.submit(X), lambda: engine.load(MODEL), engine.statistics, net.close):
                    attempt(call)
                with edgerun.start_engine() as fresh:
                    print(fresh.load(MODEL, backends=["CpuAcc"], threads=2).submit(X).result()[0].sum())
                sys.exit()
            print(os.wait()[1], net.submit(X).result()[0].sum())
        import json
        print(sum(event["ph"] == "X" for event in json.load(open("trace.json"))))
    """
    assert run(program, tmp_path) == [*[INHERITED] * 4, "8.0", "0 8.0", "2"]


def test_an_inherited_async_network_raises(tmp_path):
    program = """
        async def main():
            async with edgerun.open_engine() as engine:
                net = await engine.load(MODEL, backends=["CpuRef"])
                if not os.fork():
                    for call in (net.infer(X), net.aclose(), engine.load(MODEL)):
                        attempt(lambda: call.send(None))
                    attempt(lambda: net.stream([X]))
                    os._exit(0)
                print(os.wait()[1], (await net.infer(X))[0].sum())

        trio.run(main)
    """
    assert run(program, tmp_path) == [*[INHERITED] * 4, "0 8.0"]


BUSY_TASKS = """
    async def main():
        async with edgerun.open_engine() as engine:
            net = await engine.load(MODEL, backends=["CpuRef"])
            async with net.stream([X] * 10**6) as results:
                await anext(results)
                timer.start()
                async for _ in results:
                    await net.infer(X)

    def program():
        trio.run(main)
"""
BUSY_THREAD = """
    def program():
        with edgerun.start_engine() as engine:
            net = engine.load(MODEL, backends=["CpuRef"])
            timer.start()
            while True:
                net.submit(X).result()
"""


@pytest.mark.parametrize("busy", [BUSY_TASKS, BUSY_THREAD], ids=["open_engine", "start_engine"])
def test_ctrl_c_arrives_bare_wherever_it_lands_and_leaves_no_thread(tmp_path, busy):
    program = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for i in range(20):
        timer = threading.Timer(i / 5000, os.kill, [os.getpid(), signal.SIGINT])
        try:
            program()
        except KeyboardInterrupt:
            timer.join()
            print(threading.active_count())
    """
    assert run(busy + program, tmp_path) == ["1"] * 20


def test_an_inherited_future_that_is_pending_raises(tmp_path):
    program = """
        with edgerun.start_engine() as engine:
            net, held = engine.load(MODEL, backends=["CpuRef"]), threading.Event()
            (done := net.submit(X)).result()
            engine._loop.soon(held.wait)
            pending = net.submit(X)
            if not os.fork():
                attempt(pending.result), attempt(pending.exception)
                print(done.result()[0].sum(), flush=True)
                os._exit(0)
            os.wait(), held.set()
            print(pending.result()[0].sum())
    """
    assert run(program, tmp_path) == [INHERITED, INHERITED, "8.0", "8.0"]


def test_under_asyncio_the_async_interfaces_say_what_to_use(tmp_path):
    program = """
        import asyncio
        for opened in (edgerun.open_engine(), edgerun.open_deployment("any.yaml")):
            try:
                asyncio.run(opened.__aenter__())
            except edgerun.ConfigError as error:
                print(error)
    """
    engine, deployment = run(program, tmp_path)
    assert engine == "open_engine must be called inside trio.run; under asyncio, use start_engine"
    assert "use start_deployment" in deployment
