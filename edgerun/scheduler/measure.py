"""Timing a network's layers and stages, for placement."""

import statistics
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from edgerun.backends import Control
from edgerun.network.plan import Chain
from edgerun.network.runner import Runner
from edgerun.network.samples import sample_inputs

_PROFILE_RUNS = 5
_TRIAL_SECONDS = 0.15


def operator_seconds(chain: Chain) -> dict[int, float]:
    """By index in the file. Operators that were fused into one layer share its time."""
    seconds: dict[int, float] = {}
    for _, layer in Runner(chain).profile(sample_inputs(chain.graph), _PROFILE_RUNS):
        for index in layer.operators:
            seconds[index] = seconds.get(index, 0) + layer.seconds / len(layer.operators)
    return seconds


def stream_rates(
    plans: Mapping[str, Sequence[Chain]], workers: Callable[[str], int], rounds: int = 15
) -> dict[str, float]:
    """Requests per second for each plan's replicas. Plans take turns, and each round is judged within itself.

    A shared machine's speed drifts by more than a slow second device adds, which would often decide plain medians.
    """
    found = [{name: _trial(chains, workers) for name, chains in plans.items()} for _ in range(rounds)]
    typical, best = max((statistics.median(rates[name] for rates in found), name) for name in plans)
    return {name: typical * statistics.median(rates[name] / rates[best] for rates in found) for name in plans}


def _trial(chains: Sequence[Chain], workers: Callable[[str], int]) -> float:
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
    finishes: list[list[float]] = [[] for _ in chains]
    over, control = threading.Event(), Control(cores=1)

    def enough() -> bool:
        counted = all(len(times) >= 2 * len(group) for times, group in zip(finishes, runners, strict=True))
        return counted and time.perf_counter() > start + _TRIAL_SECONDS

    def keep_busy(runner: Runner, times: list[float]) -> None:
        try:
            while not (over.is_set() or enough()):
                for part, context in runner.contexts:
                    pools[part.stage.backend].submit(context.run, runner.workspace.buffers(part), control).result()
                if not over.is_set():  # Later ones have the machine to themselves.
                    times.append(time.perf_counter() - start)
        finally:
            over.set()  # Or the others would wait for ever for one that has failed.

    with ExitStack() as stack:
        pools = {name: stack.enter_context(ThreadPoolExecutor(workers(name))) for name in set().union(*backends)}
        callers, start = stack.enter_context(ThreadPoolExecutor(sum(map(len, runners)))), time.perf_counter()
        jobs = [
            callers.submit(keep_busy, r, times) for group, times in zip(runners, finishes, strict=True) for r in group
        ]
        for job in jobs:
            job.result()
    return sum(len(times) / max(times) for times in finishes)


def _warm(chain: Chain) -> Runner:
    runner = Runner(chain)
    runner.workspace.begin(sample_inputs(chain.graph))
    for part, context in runner.contexts:
        context.run(runner.workspace.buffers(part), Control(cores=1))
    return runner
