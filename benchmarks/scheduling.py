"""What the scheduler gains and what it costs. Needs two idle cores, and OpenCL for `overlap` and `placement`.

    python -m benchmarks.scheduling [--model M] [--heavy M] [--urgent M] [MEASURE ...]

PoCL is held to one thread, so that on a machine with no GPU two cores stand in for two devices.
"""

import argparse
import os
import queue
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import trio

import edgerun
from edgerun.formats.tflite import write_module
from edgerun.graph import FLOAT32, Graph, Module, Node, Tensor, TensorType
from edgerun.ops.arithmetic import Add

MODULES = Path(__file__).parent.parent / "assets/mediapipe/modules"
ROUNDS = 3  # Things that are compared take turns this often, and each keeps its best.
CPU: dict[str, Any] = {"backends": ["CpuAcc"], "threads": 1}
Request = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Setup:
    model: Path
    heavy: Path
    urgent: Path
    seconds: float  # Of each timing.


def noise(net: edgerun.Network) -> list[Any]:
    return [np.random.default_rng(0).random(x.shape).astype(x.dtype) for x in net.inputs]


def asking(net: edgerun.Network, **options: Any) -> Request:
    return partial(net.infer, noise(net), **options)


def smallest_model() -> bytes:
    x, y = (Tensor(name, TensorType((1,), FLOAT32)) for name in "xy")
    return write_module(Module((Graph((x,), (y,), (Node(Add(), (x, x), (y,)),)),)))


async def latency(request: Request, seconds: float, percentile: float = 50, pause: float = 0) -> float:
    await request()
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < 5:
        await request()
        times.append(time.perf_counter() - start)
        if pause:
            await trio.sleep(pause)
    return float(np.percentile(times, percentile))


async def serial_rate(net: edgerun.Network, seconds: float) -> float:
    request, count, start = asking(net), 0, time.perf_counter()
    while time.perf_counter() < start + seconds:
        await request()
        count += 1
    return count / (time.perf_counter() - start)


async def stream_rate(net: edgerun.Network, seconds: float) -> float:
    """Counted from the first frame to the last result, so that filling and draining are paid for."""
    inputs, start = noise(net), time.perf_counter()

    async def frames() -> AsyncIterator[list[Any]]:
        while time.perf_counter() < start + seconds:
            yield inputs

    async with net.stream(frames()) as results:
        count = len([None async for _ in results])
    return count / (time.perf_counter() - start)


async def in_turns(best: Callable[..., float], *timings: Callable[[], Awaitable[float]]) -> list[float]:
    rounds = [[await timing() for timing in timings] for _ in range(ROUNDS)]
    return [best(figures) for figures in zip(*rounds, strict=True)]


async def stream_gain(net: edgerun.Network, seconds: float) -> float:
    serial, streamed = await in_turns(max, partial(serial_rate, net, seconds), partial(stream_rate, net, seconds))
    return streamed / serial


async def scaling(setup: Setup) -> str:
    async with edgerun.open_engine(workers={"CpuAcc": 2}) as engine:
        gain = await stream_gain(await engine.load(setup.model, **CPU), setup.seconds)
    return f"a stream on two workers runs {gain:.2f} times as fast as one request at a time (goal: at least 1.8)"


async def urgency(setup: Setup) -> str:
    async def saturate(request: Request) -> None:
        while True:
            await request()

    async with edgerun.open_engine(workers={"CpuAcc": 2}) as engine, trio.open_nursery() as nursery:
        heavy = asking(await engine.load(setup.heavy, **CPU), priority="low")
        urgent = asking(await engine.load(setup.urgent, **CPU), priority="high")
        p95 = partial(latency, urgent, ROUNDS * setup.seconds, percentile=95, pause=0.005)
        heavy_run, alone = await latency(heavy, setup.seconds), await p95()
        for _ in range(4):
            nursery.start_soon(saturate, heavy)
        loaded = await p95()
        nursery.cancel_scope.cancel()
    return (
        f"an urgent model's p95 goes from {1e3 * alone:.2f} to {1e3 * loaded:.2f} ms beside a heavy one: "
        f"{(loaded - alone) / heavy_run:.2f} of a heavy run of {1e3 * heavy_run:.1f} ms (goal: at most 0.15)"
    )


async def overlap(setup: Setup) -> str:
    async with edgerun.open_engine(workers={"CpuAcc": 1}) as engine:
        net = await engine.load(setup.model, backends=["GpuAcc", "CpuAcc"], threads=1, placement="split", cache=False)
        gain = await stream_gain(net, setup.seconds)
    stages = " and ".join(f"{len(stage.operators)} operators on {stage.backend}" for stage in net.plan)
    return f"{stages} stream {gain:.2f} times as fast as one request at a time (goal: at least 1.6)"


async def placement(setup: Setup) -> str:
    choices = ["CpuAcc"], ["GpuAcc"], ["GpuAcc", "CpuAcc"]
    async with edgerun.open_engine(workers={"CpuAcc": 1}) as engine:
        load = partial(engine.load, setup.model, threads=1, placement="auto", cache=False)
        nets = [await load(backends=backends) for backends in choices]
        cpu, gpu, both = await in_turns(max, *(partial(stream_rate, net, 2 * setup.seconds) for net in nets))
    return (
        f"CpuAcc streams {cpu:.1f} requests a second, GpuAcc {gpu:.1f} and auto {both:.1f}, which adds "
        f"{(both - max(cpu, gpu)) / min(cpu, gpu):.2f} of the slower to the faster (goal: at least 0.6)"
    )


@contextmanager
def standing_worker() -> Iterator[Request]:
    """The least that a round trip from trio to a thread can do."""
    events: queue.SimpleQueue[trio.Event | None] = queue.SimpleQueue()
    token = trio.lowlevel.current_trio_token()

    def serve() -> None:
        while (event := events.get()) is not None:
            token.run_sync_soon(event.set)

    async def round_trip() -> None:
        events.put(event := trio.Event())
        await event.wait()

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield round_trip
    finally:
        events.put(None)
        thread.join()


async def overhead(setup: Setup) -> str:
    async with edgerun.open_engine() as engine:
        request = asking(await engine.load(smallest_model(), **CPU))
        with standing_worker() as round_trip:
            bare, ours = await in_turns(min, *(partial(latency, one, setup.seconds) for one in (round_trip, request)))
    return (
        f"a request that adds two numbers takes {1e6 * ours:.0f} us, {ours / bare:.2f} times a bare round trip "
        f"to a thread of {1e6 * bare:.0f} us (goal: at most 2)"
    )


@contextmanager
def busy_thread(switch_interval: float) -> Iterator[None]:
    def spin() -> None:
        while not over.is_set():
            pass

    over, thread, usual = threading.Event(), threading.Thread(target=spin), sys.getswitchinterval()
    sys.setswitchinterval(switch_interval)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        sys.setswitchinterval(usual)


async def contention(setup: Setup) -> str:
    async with edgerun.open_engine() as engine:
        p99 = partial(latency, asking(await engine.load(setup.urgent, **CPU)), ROUNDS * setup.seconds, percentile=99)
        figures = [f"p99 is {1e3 * await p99():.2f} ms alone"]
        for interval in (0.005, 0.0005):
            with busy_thread(interval):
                figures.append(f"{1e3 * await p99():.2f} ms beside a busy Python thread at switch interval {interval}")
    return ", ".join(figures)


async def models(setup: Setup) -> str:
    """The same four networks take the requests throughout, so that only the idle ones differ."""
    nets, figures = [], []
    async with edgerun.open_engine() as engine:
        for count in (4, 40):
            nets += [await engine.load(setup.urgent, **CPU) for _ in range(count - len(nets))]
            times = await in_turns(min, *(partial(latency, asking(net), setup.seconds / 4) for net in nets[:4]))
            figures.append(f"{1e3 * np.mean(times):.3f} ms and {threading.active_count()} threads with {count} loaded")
    return f"a request takes {', '.join(figures)}"


MEASURES = {f.__name__: f for f in (scaling, urgency, overlap, placement, overhead, contention, models)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"of {', '.join(MEASURES)}; all by default")
    parser.add_argument("--model", type=Path, default=MODULES / "hand_landmark/hand_landmark_lite.tflite")
    parser.add_argument("--heavy", type=Path, default=MODULES / "pose_detection/pose_detection.tflite")
    parser.add_argument("--urgent", type=Path, default=MODULES / "face_detection/face_detection_short_range.tflite")
    parser.add_argument("--seconds", type=float, default=1.0, help="the length of each timing")
    given = parser.parse_args()
    if unknown := set(given.measures) - set(MEASURES):
        parser.error(f"unknown measure {unknown.pop()!r}")
    for variable in ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"):  # Before and since PoCL 4.
        os.environ.setdefault(variable, "1")
    for name in given.measures or MEASURES:
        finding = trio.run(MEASURES[name], Setup(given.model, given.heavy, given.urgent, given.seconds))
        print(f"{name}: {finding}", flush=True)
