"""Choosing between the GPU and the CPU where the user has named no backend. A small Mali is often the slower."""

from dataclasses import replace
from functools import partial

import msgspec

from edgerun.backends.cpu_acc.settings import threads_per_request
from edgerun.errors import InputError
from edgerun.network.plan import Plan
from edgerun.network.planner import Planner
from edgerun.network.samples import sample_inputs
from edgerun.network.timing import median_seconds
from edgerun.options import ModelOptions

_RIVALS = ("GpuAcc", "CpuAcc")
_TRIAL_SECONDS = 0.3  # For each.
_TRIAL_ROUNDS = 3


def plan_by_preference(planner: Planner) -> Plan:
    """Compile for the listed backends in their order, or with none listed for the device that measures faster."""
    if (
        _has_chosen(planner.model.options)
        or planner.model.is_open
        or not all(name in planner.backends for name in _RIVALS)
    ):
        return planner.preferring()

    plans: dict[str, Plan] = {}

    def measure() -> bytes:
        plans.update({name: planner.preferring(name) for name in _RIVALS})
        inputs = sample_inputs(planner.model.graph)
        runs = {name: partial(plan.run, inputs) for name, plan in plans.items()}
        try:
            return msgspec.json.encode(median_seconds(runs, _TRIAL_SECONDS, _TRIAL_ROUNDS))
        except InputError:  # The model takes no made-up inputs.
            return b"{}"

    devices = [planner.backends[name].device for name in _RIVALS]
    recipe = repr(("faster device", devices, threads_per_request(planner.model.options), planner.model.graph.origin))
    seconds = msgspec.json.decode(planner.cache.remember(recipe.encode(), measure), type=dict[str, float])
    faster = min(seconds, key=seconds.__getitem__, default="CpuAcc")
    plan = plans.get(faster) or planner.preferring(faster)

    if plan.stages and seconds:
        measured = " and ".join(f"{1e3 * seconds[name]:.2f} ms on {name}" for name in _RIVALS)
        first = plan.stages[0]
        notes = (f"{faster} was chosen, since a request took {measured}", *first.description.notes)
        first.description = replace(first.description, notes=notes)
    return plan


def _has_chosen(options: ModelOptions) -> bool:
    """Return whether the options name the backends, or would have no effect if the GPU were passed over."""
    gpu_options = (options.gpu_device, options.gpu_tuning_file, options.gpu_mlgo_file)
    return bool(options.backends or options.force_unsupported) or any(value is not None for value in gpu_options)
