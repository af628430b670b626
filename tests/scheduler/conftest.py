from functools import partial

import pytest
import trio.testing

import edgerun
from edgerun.backends import cpu_ref
from tests.support.engine import REF, Call, Gate, doubler


@pytest.fixture
def gate(monkeypatch):
    """Holds requests inside CpuRef."""
    return Gate(monkeypatch, cpu_ref.Context)


@pytest.fixture
async def engine(gate):
    """One worker for each backend, and room for four requests of each priority."""
    async with edgerun.open_engine(workers={"CpuRef": 1, "CpuAcc": 1}, queue_depth=4) as engine:
        yield engine
        gate.release()


@pytest.fixture
async def net(engine):
    """Doubles its input, on CpuRef."""
    return await engine.load(doubler(), **REF)


@pytest.fixture
async def spawn(nursery):
    """Start a call, and let it go as far as it can."""

    async def spawn(function, *arguments, **keywords):
        call = Call()
        nursery.start_soon(call.run, partial(function, *arguments, **keywords))
        await trio.testing.wait_all_tasks_blocked()
        return call

    return spawn
