"""A seeded soak of the engine: random priorities, timeouts, cancellations, abandoned streams and reloads.

    python -m benchmarks.soak [--minutes 10] [MODEL ...]

Fails unless every result has the bits that `Model.run` gives, memory is flat, the idle engine uses next to no CPU, and
the closed engine leaves no thread or descriptor. The models must be stateless.
"""

import argparse
import ctypes
import gc
import os
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import trio

import edgerun

MODULES = Path(__file__).parent.parent / "assets/mediapipe/modules"
MODELS = (MODULES / "face_detection/face_detection_short_range.tflite", MODULES / "face_landmark/face_landmark.tflite")
MOST_GROWTH = 0.05  # Of resident memory, from the middle third of the run to the last.
MOST_IDLE_CPU = 0.02  # Of one core.


class Subject:
    """A model in the engine, with a few inputs and their right answers."""

    network: edgerun.Network

    def __init__(self, model: Path | bytes, **options: Any) -> None:
        self.model, self.options = model, options
        direct, rng = edgerun.load(model, **options), np.random.default_rng(0)
        self.inputs = [[(9 * rng.random(x.shape)).astype(x.dtype) for x in direct.inputs] for _ in range(8)]
        self._answers = [[x.tobytes() for x in direct.run(inputs)] for inputs in self.inputs]

    async def load(self, engine: edgerun.Engine) -> None:
        self.network = await engine.load(self.model, **self.options)

    def judge(self, index: int, outputs: edgerun.Outputs) -> str:
        return "right" if [x.tobytes() for x in outputs] == self._answers[index] else "wrong"


class Soak:
    """`patience` is about the longest timeout, in seconds. `outcomes` counts what became of the requests."""

    def __init__(self, engine: edgerun.Engine, subjects: Sequence[Subject], patience: float, seed: int) -> None:
        self._engine, self._subjects, self._patience, self._seeds = engine, subjects, patience, random.Random(seed)
        self._closing: set[int] = set()  # The identities of networks whose requests may now be refused.
        self._reloading = trio.Lock()
        self.outcomes: Counter[str] = Counter()

    async def run(self, tasks: int, actions: int) -> None:
        async with trio.open_nursery() as nursery:
            for _ in range(tasks):
                nursery.start_soon(self._client, random.Random(self._seeds.random()), actions)
        self._closing.clear()

    async def _client(self, rng: random.Random, actions: int) -> None:
        for _ in range(actions):
            subject = rng.choice(self._subjects)
            network, (action,) = subject.network, rng.choices([self._infer, self._stream, self._reload], [80, 19, 1])
            try:
                await action(rng, subject)
            except edgerun.DeadlineExceeded:
                self.outcomes["late"] += 1
            except edgerun.BackendError:
                if id(network) not in self._closing:
                    raise
                self.outcomes["closed"] += 1

    def _limit(self, rng: random.Random) -> float:
        return self._patience * rng.random() ** 3 if rng.random() < 0.25 else float("inf")

    def _urgency(self, rng: random.Random) -> dict[str, Any]:
        return {"priority": rng.choice(["high", "medium", "low"]), "timeout": self._limit(rng)}

    async def _infer(self, rng: random.Random, subject: Subject) -> None:
        index, outcome = rng.randrange(len(subject.inputs)), "cancelled"
        inputs = [x.copy() for x in subject.inputs[index]]
        try:
            with trio.move_on_after(self._limit(rng)):
                outcome = subject.judge(index, await subject.network.infer(inputs, **self._urgency(rng)))
        finally:
            for x in inputs:  # They are the caller's again, however the call ended.
                x.fill(0)
        self.outcomes[outcome] += 1

    async def _stream(self, rng: random.Random, subject: Subject) -> None:
        indices = rng.choices(range(len(subject.inputs)), k=6)
        frames, wanted = [subject.inputs[i] for i in indices], rng.randrange(len(indices) + 1)
        async with subject.network.stream(rng.choice([frames, iter(frames)]), **self._urgency(rng)) as results:
            for index in indices[:wanted]:
                outputs = await anext(results)
                self.outcomes[subject.judge(index, outputs)] += 1
        self.outcomes["abandoned"] += wanted < len(indices)

    async def _reload(self, rng: random.Random, subject: Subject) -> None:
        limit = self._limit(rng)
        async with self._reloading:
            old = subject.network
            await subject.load(self._engine)
            self._closing.add(id(old))
            with trio.move_on_after(limit):
                await old.aclose()
        self.outcomes["reloaded"] += 1


def resident_bytes() -> int:
    """Without garbage, or the free memory that glibc keeps: that swings by tens of megabytes with the tasks' inputs."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def threads_and_descriptors() -> tuple[int, int]:
    return threading.active_count(), len(os.listdir("/proc/self/fd"))


async def main(paths: Sequence[Path], minutes: float, tasks: int, seed: int) -> bool:
    cuts: list[dict[str, Any]] = [{}, {"force_unsupported": ["RESHAPE"]}]
    subjects = [Subject(path, backends=["CpuAcc", "CpuRef"], **cut) for path in paths for cut in cuts]
    before, memory, end = threads_and_descriptors(), [], time.monotonic() + 60 * minutes
    async with edgerun.open_engine(queue_depth=16) as engine:
        for subject in subjects:
            await subject.load(engine)
        soak = Soak(engine, subjects, patience=0.5, seed=seed)
        while time.monotonic() < end or len(memory) < 3:
            await soak.run(tasks, actions=5)
            memory.append(resident_bytes())
            print(f"round {len(memory)}: {memory[-1] / 1e6:.1f} MB resident", file=sys.stderr)
        await trio.sleep(0.5)
        start = time.process_time()
        await trio.sleep(2)
        idle = (time.process_time() - start) / 2
    await trio.sleep(0.1)  # For the threads of abandoned streams, which end on their own.
    threads, descriptors = (now - then for now, then in zip(threads_and_descriptors(), before, strict=True))
    third = len(memory) // 3
    middle, last = median(memory[third : 2 * third]), median(memory[2 * third :])

    print(f"{len(memory)} rounds: " + ", ".join(f"{count} {name}" for name, count in soak.outcomes.most_common()))
    verdicts = {
        f"{soak.outcomes['wrong']} wrong results": not soak.outcomes["wrong"],
        f"resident memory went from {middle / 1e6:.1f} MB to {last / 1e6:.1f} MB": last <= middle * (1 + MOST_GROWTH),
        f"the idle engine used {idle:.2%} of a core": idle < MOST_IDLE_CPU,
        f"{threads} threads and {descriptors} descriptors were left": threads <= 0 and descriptors <= 0,
    }
    for finding, held in verdicts.items():
        print(f"{'ok    ' if held else 'FAILED'} {finding}")
    return all(verdicts.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path, default=MODELS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    sys.exit(not trio.run(main, given.models, given.minutes, given.tasks, given.seed))
