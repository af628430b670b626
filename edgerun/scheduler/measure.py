"""Timing a network's layers and plans, for placement."""

import statistics
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import closing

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
_ROUNDS = 15


def operator_seconds(plan: Plan) -> dict[int, float]:
    """Return each operator's time, by its index in the file. Those that were fused into one layer share its time."""
    seconds: dict[int, float] = {}
    for _, layer in plan.profile(sample_inputs(plan.graph), _PROFILE_RUNS):
        for index in layer.operators:
            seconds[index] = seconds.get(index, 0) + layer.seconds / len(layer.operators)
    return seconds


def stream_rates(
    model: ModelFile, candidates: Mapping[str, Sequence[Plan]], options: EngineOptions, rounds: int = _ROUNDS
) -> dict[str, float]:
    """Return the requests per second of each candidate, which is a plan for each of its replicas.

    A shared machine's speed drifts by more than a slow second device adds. So the candidates take turns, and each is
    compared with the fastest within the same round.
    """
    by_round = [{name: _trial(model, plans, options) for name, plans in candidates.items()} for _ in range(rounds)]
    fastest_rate, fastest = max((statistics.median(rates[name] for rates in by_round), name) for name in candidates)
    return {
        name: fastest_rate * statistics.median(rates[name] / rates[fastest] for rates in by_round)
        for name in candidates
    }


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

    async def endless() -> AsyncIterator[Inputs]:
        while True:
            yield inputs

    async with Network(Session(service)).stream(endless()) as results:
        await anext(results)  # Time starts once the first request has been through, and the queues have filled.
        start = time.perf_counter()
        # The tally counts requests as they finish. The stream gives them in order, and so in bursts.
        first = service.tally.completed
        while time.perf_counter() < start + _TRIAL_SECONDS or service.tally.completed < first + window:
            await anext(results)
        return (service.tally.completed - first) / (time.perf_counter() - start)
