"""Spreading a network over the devices: by preference, split, replicated, or whichever measures best."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, permutations

import msgspec

from edgerun.cores import available_cores
from edgerun.errors import ConfigError, InputError
from edgerun.graph.digest import digest
from edgerun.network.plan import Chain, Planner
from edgerun.scheduler.measure import operator_seconds, stream_rates

_HAND_OFF_SECONDS = 100e-6  # Through the event loop, from one worker to the next.
_HAND_OFF_SECONDS_PER_BYTE = 0.2e-9  # The next device finds none of it in cache.
_LEAST_SECONDS = 1e-6  # For a network that compiles to nothing.
_WORTHWHILE = 1.03  # How much better than one device a plan with several must measure.


class Split(msgspec.Struct, frozen=True):
    first: str
    second: str
    cut: int  # How many of the graph's nodes go to the first.


class Survey(msgspec.Struct, frozen=True):
    """What was measured of a network on this machine."""

    latency: dict[str, float]  # Seconds for one request on each device.
    split: Split | None
    rates: dict[str, float]  # Requests per second: on each device, split, and replicated.


@dataclass(frozen=True)
class Placement:
    chains: Sequence[Chain]  # Replicas.
    latencies: Sequence[float] = ()  # Of each, if there are several.
    explanation: Sequence[str] = ()


def place(planner: Planner, workers: Callable[[str], int]) -> Placement:
    """Blocks while it compiles and, the first time on a machine, measures."""
    how, graph = planner.options.placement, planner.source.graph
    if how == "preference":
        return Placement([planner.preferring()])
    if len(devices := _devices(planner)) < 2:
        return Placement([planner.preferring()], explanation=[f"placement {how}: there is no second device to use"])

    machine = platform.node(), available_cores(), [(planner.backends[name].device, workers(name)) for name in devices]
    options = msgspec.structs.replace(planner.options, placement="auto")  # One survey serves every placement.
    recipe = repr(("survey", machine, options)).encode() + digest(graph)
    survey = msgspec.json.decode(
        planner.cache.remember(recipe, lambda: _survey(planner, devices, workers)), type=Survey
    )
    choice = _choose(how, survey, devices, stateful=bool(graph.state))
    explanation = [f"placement {how}: chose {choice}"]
    explanation += [f"{name} alone takes {1e3 * seconds:.2f} ms a request" for name, seconds in survey.latency.items()]
    explanation += [f"{name} streams {rate:.1f} requests a second" for name, rate in survey.rates.items()]
    if choice == "replicate":
        chains = [planner.preferring(name, replica) for replica, name in enumerate(devices)]
        return Placement(chains, [survey.latency[name] for name in devices], explanation)
    chain = _split_chain(planner, survey.split) if choice == "split" and survey.split else planner.preferring(choice)
    return Placement([chain], explanation=explanation)


def _devices(planner: Planner) -> list[str]:
    """The backends to spread the work over. CpuRef is only a fallback, unless it is one of a pair that was named."""
    paired, nodes = len(set(planner.options.backends or ())) == 2, planner.source.graph.nodes
    names = [name for name in planner.backends if paired or name != "CpuRef"]
    return [name for name in names if any(planner.choose(node, name) == name for node in nodes)]


def _choose(how: str, survey: Survey, devices: Sequence[str], stateful: bool) -> str:
    if how in survey.rates and not (stateful and how == "replicate"):
        return how
    if stateful:  # Its requests run one at a time, so only latency counts.
        return min(devices, key=survey.latency.__getitem__)
    return max(survey.rates, key=lambda name: survey.rates[name] / (1 if name in devices else _WORTHWHILE))


def _survey(planner: Planner, devices: Sequence[str], workers: Callable[[str], int]) -> bytes:
    chains = {name: planner.preferring(name) for name in devices}
    try:
        seconds = {name: operator_seconds(chain) for name, chain in chains.items()}
        latency = {name: max(sum(times.values()), _LEAST_SECONDS) for name, times in seconds.items()}
        plans = {name: [chain] for name, chain in chains.items()}
        alone = stream_rates(plans, workers, rounds=1)
        # Scaled to a device's share of a request under a stream, with all its workers busy.
        shares = {name: {i: t / latency[name] / alone[name] for i, t in seconds[name].items()} for name in devices}
        if (split := _balance(planner, shares)) is not None:
            plans["split"] = [_split_chain(planner, split)]
        rates = stream_rates(plans | {"replicate": list(chains.values())}, workers)
    except InputError as error:
        raise ConfigError(f"placement: the model cannot be timed on made-up inputs ({error}); use preference") from None
    return msgspec.json.encode(Survey(latency, split, rates))


def _balance(planner: Planner, seconds: dict[str, dict[int, float]]) -> Split | None:
    """The cut that leaves the slower of two stages quickest, its hand-off included."""
    nodes = planner.source.graph.nodes
    crossing = [0] * (len(nodes) + 1)  # Bytes that start or stop being alive at each cut.
    last_read = {x: i for i, node in enumerate(nodes) for x in node.sources}
    for i, node in enumerate(nodes):
        for x in filter(last_read.__contains__, node.outputs):
            crossing[i + 1] += x.type.nbytes
            crossing[last_read[x] + 1] -= x.type.nbytes
    hand_offs = [_HAND_OFF_SECONDS + size * _HAND_OFF_SECONDS_PER_BYTE for size in accumulate(crossing)]
    totals = {name: [0, *accumulate(times.get(node.index, 0) for node in nodes)] for name, times in seconds.items()}

    def period(split: Split) -> float:
        head, tail = totals[split.first], totals[split.second]
        return max(head[split.cut], tail[-1] - tail[split.cut]) + hand_offs[split.cut]

    splits = (Split(*pair, cut) for pair in permutations(seconds, 2) for cut in range(1, len(nodes)))
    return min(splits, key=period, default=None)


def _split_chain(planner: Planner, split: Split) -> Chain:
    nodes = enumerate(planner.source.graph.nodes)
    return planner.compile(
        {node: planner.choose(node, split.first if i < split.cut else split.second) for i, node in nodes}
    )
