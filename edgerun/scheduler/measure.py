"""Timing a network's layers and stages, for placement."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from edgerun.backends import Control
from edgerun.network.plan import Chain
from edgerun.network.runner import Runner
from edgerun.network.samples import sample_inputs

_PROFILE_RUNS = 5
_TRIAL_SECONDS = 0.4


def operator_seconds(chain: Chain) -> dict[int, float]:
    """By index in the file. Operators that were fused into one layer share its time."""
    seconds: dict[int, float] = {}
    for _, layer in Runner(chain).profile(sample_inputs(chain.graph), _PROFILE_RUNS):
        for index in layer.operators:
            seconds[index] = seconds.get(index, 0) + layer.seconds / len(layer.operators)
    return seconds


def trial(chains: Sequence[Chain], workers: Callable[[str], int]) -> float:
    """Requests per second through all the chains together, while they keep every worker busy as a stream would.

    Devices that share memory or cores slow each other, and so do chains that share a device, which no sum of separate
    timings shows.
    """
    backends = [{part.stage.backend for part in chain.parts} for chain in chains]
    # For each worker that a chain uses, one request is running and one is waiting.
    runners = [
        [_warm(chain) for name in used for _ in range(2 * workers(name))]
        for chain, used in zip(chains, backends, strict=True)
    ]
    counts = {runner: 0 for group in runners for runner in group}
    over, control = threading.Event(), Control(cores=1)

    def keep_busy(runner: Runner) -> float:
        try:
            while not over.is_set() and (time.perf_counter() < start + _TRIAL_SECONDS or min(counts.values()) < 2):
                for part, context in runner.contexts:
                    pools[part.stage.backend].submit(context.run, runner.workspace.buffers(part), control).result()
                counts[runner] += 1
            return time.perf_counter() - start
        finally:
            over.set()  # Or the others would wait for ever for one that has failed.

    with ExitStack() as stack:
        pools = {name: stack.enter_context(ThreadPoolExecutor(workers(name))) for name in set().union(*backends)}
        callers, start = stack.enter_context(ThreadPoolExecutor(len(counts))), time.perf_counter()
        seconds = dict(zip(counts, callers.map(keep_busy, counts), strict=True))
    return sum(sum(counts[runner] for runner in group) / max(seconds[runner] for runner in group) for group in runners)


def _warm(chain: Chain) -> Runner:
    runner = Runner(chain)
    runner.workspace.begin(sample_inputs(chain.graph))
    for part, context in runner.contexts:
        context.run(runner.workspace.buffers(part), Control(cores=1))
    return runner
