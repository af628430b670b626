"""Timing a network's layers and stages, for placement."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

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


def trial(chains: Sequence[Chain], workers: Callable[[str], int]) -> list[float]:
    """Requests per second through each chain while every worker is busy, as it would be under a stream.

    Devices that share memory or cores slow each other, which no sum of separate timings shows.
    """
    # Each chain's work on each backend gets the workers of that backend, unless another chain leans on it more.
    loads = [Counter(part.stage.backend for part in chain.parts for _ in part.stage.operators) for chain in chains]
    crews = [
        (i, backend, workers(backend))
        for i, load in enumerate(loads)
        for backend in load
        if load[backend] == max(other[backend] for other in loads)
    ]
    loops = [(i, backend, _loop(chains[i], backend)) for i, backend, count in crews for _ in range(count)]
    with ThreadPoolExecutor(len(loops), "edgerun trial") as pool:
        measured = list(pool.map(lambda loop: loop[2](), loops))
    rates: defaultdict[tuple[int, str], float] = defaultdict(float)
    for (i, backend, _), rate in zip(loops, measured, strict=True):
        rates[i, backend] += rate
    return [min((rate for (j, _), rate in rates.items() if j == i), default=0) for i in range(len(chains))]


def _loop(chain: Chain, backend: str) -> Callable[[], float]:
    """Prepare to run the chain's stages on one backend over and over, and return the function that does so."""
    runner, control = Runner(chain), Control(cores=1)
    runner.workspace.begin(sample_inputs(chain.graph))
    for part, context in runner.contexts:  # Which also leaves real values between the stages.
        context.run(runner.workspace.buffers(part), control)

    def run() -> float:
        count, start = 0, time.perf_counter()
        while count < 3 or time.perf_counter() - start < _TRIAL_SECONDS:
            for part, context in runner.contexts:
                if part.stage.backend == backend:
                    context.run(runner.workspace.buffers(part), control)
            count += 1
        return count / (time.perf_counter() - start)

    return run
