"""Tiny models for the engine's tests, and ways to hold a request at a chosen point."""

import time
from concurrent.futures import Future

import numpy as np
import trio
import trio.testing

from edgerun.graph import FLOAT32, TensorType
from edgerun.ops.arithmetic import Add, Mul, Sub
from edgerun.ops.base import Activation
from edgerun.ops.control_flow import CallOnce
from tests.support.builder import Builder
from tests.support.layers import conv, depthwise
from tests.support.subgraphs import Subgraph, initializer, model_of

PATIENCE = 30  # Seconds after which a wait has hung.
REF = {"backends": ["CpuRef"]}
TWO_STAGES = {"backends": ["CpuAcc", "CpuRef"], "force_unsupported": [1]}
ROW = TensorType((1, 4), FLOAT32)


def row(value):
    return np.full(ROW.shape, value, ROW.dtype)


def value(outputs):
    """What the first output is filled with."""
    (only,) = set(outputs[0].flat)
    return only


def doubler():
    """Two operators that give 2x. The first leaves x as it is, so a `Gate` knows a request in either."""
    b = Builder()
    x = b.input(ROW.shape)
    return b.build(b.op(Add(), b.op(Mul(), x, b.constant(1.0)), x))


def accumulator():
    """Two operators and a variable, which give the sum of the inputs so far."""
    b = Subgraph()
    b.unchecked(CallOnce(1))
    x, total = b.input(ROW.shape), b.handle("total")
    result = b.op(Add(), b.op(Mul(), x, b.constant(1.0)), b.read(total, ROW))
    b.assign(total, result)
    return model_of(b.graph([result]), initializer(total=row(0)))


def branching(dtype="float32", size=12, channels=8):
    """Five operators and three outputs. The input and the first result are read again at the end."""
    b = Builder()
    x = b.input((1, size, size, channels), dtype)
    stem = conv(b, x, channels, 3, activation=Activation.RELU)
    left = depthwise(b, stem)
    right = conv(b, left, channels)
    joined = b.op(Add(), right, stem)
    return b.build([b.op(Sub(), joined, x), left, stem])


def random_inputs(network, count):
    b = Builder(seed=1)
    return [[b.random(spec.shape, spec.dtype) for spec in network.inputs] for _ in range(count)]


def assert_same_bits(got, want):
    assert [(x.shape, x.dtype, x.tobytes()) for x in got] == [(x.shape, x.dtype, x.tobytes()) for x in want]


async def collect(network, frames, **options):
    async with network.stream(frames, **options) as results:
        return [outputs async for outputs in results]


def block_until(condition):
    give_up = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.001)


async def until(condition):
    """Wait for something that another thread does, whichever clock trio has."""
    give_up = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up, "the condition never came true"
        await trio.testing.wait_all_tasks_blocked(0.001)
    await trio.testing.wait_all_tasks_blocked()


class Call:
    """An async call in a task of its own. Awaiting it gives its outcome."""

    def __init__(self):
        self._future, self._scope = Future(), trio.CancelScope()
        self.cancel = self._scope.cancel

    @property
    def done(self):
        return self._future.done()

    async def run(self, function):
        with self._scope:
            try:
                self._future.set_result(await function())
            except Exception as error:
                self._future.set_exception(error)
        self._future.cancel()

    def __await__(self):
        yield from until(self._future.done).__await__()
        return self._future.result()


class Gate:
    """Keeps requests inside a backend, as a long model would. Each is known by the first number of its input."""

    def __init__(self, monkeypatch, context_class):
        self.entered, self.stopped, self.finished = [], [], []  # A request that resumes enters again.
        self.cores, self.buffers, self.failures = {}, {}, {}
        self._held = {}
        real_run = context_class.run

        def run(context, buffers, control=None):
            key = getattr(buffers[0], "array", buffers[0]).flat[0]
            self.cores[key], self.buffers[key] = control and control.cores, buffers
            self.entered.append(key)
            block_until(lambda: key not in self._held or (self._held.get(key) and control.stop))
            if key in self.failures:
                raise self.failures[key]
            done = key not in self._held and real_run(context, buffers, control)
            (self.finished if done else self.stopped).append(key)
            return done

        monkeypatch.setattr(context_class, "run", run)

    def hold(self, *keys, stoppable=True):
        """One that is not stoppable is in the middle of an operator."""
        self._held.update(dict.fromkeys(keys, stoppable))

    def release(self, *keys):
        """These, or all."""
        for key in keys or list(self._held):
            del self._held[key]

    async def reached(self, *keys):
        await until(lambda: set(keys) <= set(self.entered))


def jobs_on(engine, backend):
    return engine._scheduler.devices.pool(backend).load
