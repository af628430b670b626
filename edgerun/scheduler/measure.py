"""Timing a network's layers and plans, for placement."""

import math
import statistics
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, closing

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.network.interface import Inputs
from edgerun.network.model_file import ModelFile
from edgerun.network.plan import Plan
from edgerun.network.samples import sample_inputs
from edgerun.options import EngineOptions
from edgerun.scheduler.devices import Devices
from edgerun.scheduler.network import Network
from edgerun.scheduler.service import Service
from edgerun.scheduler.session import Session

_PROFILE_RUNS = 5
_TRIAL_SECONDS = 0.15  # At the least. Many short trials follow a machine's changes of speed better than a few long.
_FEWEST_ROUNDS = 5
_MOST_ROUNDS = 60  # For candidates that stay too close to tell apart.
_STANDARD_ERRORS = 3  # How far behind a candidate must be to be dropped.


def operator_seconds(plan: Plan) -> dict[int, float]:
    """Return each operator's time, by its index in the file. Those that were fused into one layer share its time."""
    seconds: dict[int, float] = {}
    for _, layer in plan.profile(sample_inputs(plan.graph), _PROFILE_RUNS):
        for index in layer.operators:
            seconds[index] = seconds.get(index, 0) + layer.seconds / len(layer.operators)
    return seconds


def stream_rates(
    model: ModelFile, candidates: Mapping[str, Sequence[Plan]], options: EngineOptions, rounds: int = _MOST_ROUNDS
) -> dict[str, float]:
    """Return the requests per second of each candidate, which is a plan for each of its replicas.

    A machine's speed drifts by more than a slow second device adds. So the candidates take turns, and are compared only
    within a round. Those that are clearly behind drop out, which leaves the time to those that are close.
    """
    rates: dict[str, list[float]] = {name: [] for name in candidates}
    racing = list(candidates)
    for finished_rounds in range(1, rounds + 1):
        for name in racing:
            rates[name].append(_trial(model, candidates[name], options))
        leader = max(racing, key=lambda name: statistics.median(_ratios(rates[name], rates[racing[0]])))
        if finished_rounds >= _FEWEST_ROUNDS:
            racing = [name for name in racing if not _is_clearly_below_one(_ratios(rates[name], rates[leader]))]
        if len(racing) == 1:
            break
        racing.reverse()  # So that none always follows the same one.
    leading_rate = statistics.median(rates[leader])
    return {name: leading_rate * statistics.median(_ratios(rates[name], rates[leader])) for name in candidates}


def _ratios(rates: Sequence[float], others: Sequence[float]) -> list[float]:
    """Compare two candidates in each round that both ran in."""
    return [rate / other for rate, other in zip(rates, others, strict=False)]


def _is_clearly_below_one(ratios: Sequence[float]) -> bool:
    standard_error = statistics.stdev(ratios) / math.sqrt(len(ratios))
    return statistics.mean(ratios) + _STANDARD_ERRORS * standard_error < 1


def _trial(model: ModelFile, plans: Sequence[Plan], options: EngineOptions) -> float:
    """Stream through the plans on a service and workers like the engine's own, and return the requests per second.

    Devices that share memory or cores slow each other, and hand-offs take time, which no sum of layers' times shows.
    The trial has an event loop to itself, so that the engine's other networks go on.
    """

    async def run() -> float:
        with closing(Devices(options)) as devices:
            service = Service(model.name, model, plans, devices, options)
            async with bare_nursery() as nursery:
                nursery.start_soon(service.run)
                rate = await _steady_rate(service)
                service.close()
        return rate

    return trio.run(run)


async def _steady_rate(service: Service) -> float:
    inputs = sample_inputs(service.model.graph)[: len(service.model.interface.inputs)]
    window = service.window()

    async def endless() -> AsyncGenerator[Inputs, None]:
        while True:
            yield inputs

    async with aclosing(endless()) as requests, Network(Session(service)).stream(requests) as results:
        await anext(results)  # Time starts once the first request has been through, and the queues have filled.
        start = time.perf_counter()
        # The counts counts requests as they finish. The stream gives them in order, and so in bursts.
        first = service.counts.completed
        while time.perf_counter() < start + _TRIAL_SECONDS or service.counts.completed < first + window:
            await anext(results)
        return (service.counts.completed - first) / (time.perf_counter() - start)
