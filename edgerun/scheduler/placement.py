"""Spreading a network over the devices: by preference, split, replicated, or whichever measures best."""

import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, permutations

import msgspec

from edgerun.cores import available_cores
from edgerun.errors import ConfigError, InputError
from edgerun.graph import Node
from edgerun.network.default_device import plan_by_preference
from edgerun.network.plan import Plan
from edgerun.network.planner import Planner
from edgerun.ops import Operator
from edgerun.options import EngineOptions
from edgerun.scheduler.devices import worker_count
from edgerun.scheduler.measure import operator_seconds, stream_rates

# Estimates from an x86 server. They only propose where to cut; the cut is then measured.
_HAND_OFF_SECONDS = 100e-6  # Through the event loop, from one worker to the next.
_HAND_OFF_SECONDS_PER_BYTE = 0.2e-9  # The next device finds none of the data in its cache.
_LEAST_SECONDS = 1e-6  # For a network that compiles to nothing.
_LEAST_WORTHWHILE_GAIN = 1.03  # Over the best single device. A smaller one is within the noise of the trials.


class Split(msgspec.Struct, frozen=True):
    """A network cut in two, with a device for each part."""

    first: str
    second: str
    cut: int  # How many of the graph's nodes go to the first.


class Survey(msgspec.Struct, frozen=True):
    """What was measured of a network on this machine."""

    latency: dict[str, float]  # Seconds for one request on each device.
    split: Split | None
    rates: dict[str, float]  # Requests per second: on each device, for "split" and for "replicate".


def place(planner: Planner, options: EngineOptions) -> tuple[list[Plan], list[str]]:
    """Return a plan for each replica, and sentences that explain the choice.

    This blocks while it compiles and, the first time on a machine, measures.
    """
    how = planner.model.options.placement
    if how == "preference":
        return [plan_by_preference(planner)], []
    devices = _devices(planner)
    if len(devices) < 2:
        return [planner.preferring()], [f"placement {how}: there is no second device to use"]

    survey = _remembered_survey(planner, devices, options)
    choice = _choose(how, survey, devices, is_stateful=bool(planner.model.graph.state))
    explanation = [f"placement {how}: chose {choice}"]
    explanation += [f"{name} alone takes {1e3 * seconds:.2f} ms a request" for name, seconds in survey.latency.items()]
    explanation += [f"{name} streams {rate:.1f} requests a second" for name, rate in survey.rates.items()]
    if choice == "replicate":
        plans = [planner.preferring(name, replica) for replica, name in enumerate(devices)]
        for plan, name in zip(plans, devices, strict=True):
            plan.measured_seconds = survey.latency[name]
        return plans, explanation
    if choice == "split" and survey.split is not None:
        return [_split_plan(planner, survey.split)], explanation
    return [planner.preferring(choice)], explanation


def _devices(planner: Planner) -> list[str]:
    """Return the backends to spread the work over. CpuRef is only a fallback, unless it is one of a named pair."""
    is_pair = len(set(planner.model.options.backends or ())) == 2
    names = [name for name in planner.backends if is_pair or name != "CpuRef"]
    return [name for name in names if any(planner.choose(node, name) == name for node in planner.model.graph.nodes)]


def _choose(how: str, survey: Survey, devices: Sequence[str], is_stateful: bool) -> str:
    """Return "split", "replicate" or a device's name. What the user asked for is chosen if it is possible."""
    if how in survey.rates and not (is_stateful and how == "replicate"):
        return how
    if is_stateful:  # Its requests run one at a time, so only latency counts.
        return min(devices, key=survey.latency.__getitem__)
    return max(survey.rates, key=lambda name: survey.rates[name] / (1 if name in devices else _LEAST_WORTHWHILE_GAIN))


def _remembered_survey(planner: Planner, devices: Sequence[str], options: EngineOptions) -> Survey:
    hardware = [(planner.backends[name].device, worker_count(options, name)) for name in devices]
    model_options = msgspec.structs.replace(planner.model.options, placement="auto")  # One survey serves them all.
    recipe = repr(("survey", platform.node(), available_cores(), hardware, model_options, planner.model.graph.origin))
    # Trials leave no dumps, and are as urgent as the thread that waits for them.
    trial_options = EngineOptions(workers=options.workers, queue_depth=options.queue_depth)
    stored = planner.cache.remember(
        recipe.encode(), lambda: msgspec.json.encode(_survey(planner, devices, trial_options))
    )
    return msgspec.json.decode(stored, type=Survey)


def _survey(planner: Planner, devices: Sequence[str], options: EngineOptions) -> Survey:
    whole = {name: planner.preferring(name) for name in devices}
    try:
        seconds = {name: operator_seconds(plan) for name, plan in whole.items()}
        latency = {name: max(sum(times.values()), _LEAST_SECONDS) for name, times in seconds.items()}
        for name, plan in whole.items():
            plan.measured_seconds = latency[name]

        candidates = {name: [plan] for name, plan in whole.items()}
        alone = stream_rates(planner.model, candidates, options, rounds=1)
        # Scale each operator's time to what it takes of the device in a stream, when all the workers are busy.
        streamed = {name: {i: t / latency[name] / alone[name] for i, t in seconds[name].items()} for name in devices}
        split = _best_split(planner.model.graph.nodes, streamed)
        if split is not None:
            candidates["split"] = [_split_plan(planner, split)]
        candidates["replicate"] = list(whole.values())
        return Survey(latency, split, stream_rates(planner.model, candidates, options))
    except InputError as error:
        raise ConfigError(f"placement: the model cannot be timed on made-up inputs ({error}); use preference") from None


def _node_seconds(nodes: Sequence[Node[Operator]], times: Mapping[int, float]) -> list[float]:
    """Return each node's time. The nodes that were inlined for one operator have its index, and share its time."""
    counts = Counter(node.index for node in nodes)
    return [times.get(node.index, 0) / counts[node.index] for node in nodes]


def _best_split(nodes: Sequence[Node[Operator]], seconds: Mapping[str, Mapping[int, float]]) -> Split | None:
    """Return the cut that leaves the slower of two stages quickest, its hand-off included."""
    hand_offs = [_HAND_OFF_SECONDS + size * _HAND_OFF_SECONDS_PER_BYTE for size in _bytes_crossing(nodes)]
    # For each device, entry n is the time of the first n nodes.
    totals = {name: [0, *accumulate(_node_seconds(nodes, times))] for name, times in seconds.items()}

    def seconds_per_request(split: Split) -> float:
        head = totals[split.first][split.cut]
        tail = totals[split.second][-1] - totals[split.second][split.cut]
        return max(head, tail) + hand_offs[split.cut]

    splits = (Split(*pair, cut) for pair in permutations(seconds, 2) for cut in range(1, len(nodes)))
    return min(splits, key=seconds_per_request, default=None)


def _bytes_crossing(nodes: Sequence[Node[Operator]]) -> list[int]:
    """Return, for each cut, the size of the tensors that are written before it and read after it."""
    changes = [0] * (len(nodes) + 1)
    last_read = {x: i for i, node in enumerate(nodes) for x in node.sources}
    for i, node in enumerate(nodes):
        for x in node.outputs:
            if x in last_read:
                changes[i + 1] += x.type.nbytes
                changes[last_read[x] + 1] -= x.type.nbytes
    return list(accumulate(changes))


def _split_plan(planner: Planner, split: Split) -> Plan:
    placed = {}
    for i, node in enumerate(planner.model.graph.nodes):
        placed[node] = planner.choose(node, split.first if i < split.cut else split.second)
    return planner.compile(placed)
