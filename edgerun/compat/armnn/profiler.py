"""Per-layer times in the JSON of Arm NN's profiler."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from edgerun.network.interface import Input
from edgerun.network.plan import Plan


class Profiler:
    """Timing layers holds a network to one core, so each inference is timed whole and then run again for its layers."""

    def __init__(self, plan: Plan, operator_names: Mapping[int, str]) -> None:
        self._names = operator_names
        self._plan = plan
        self._graph = plan.graph
        self._totals: list[float] = []
        self._layers: list[tuple[str, str]] = []  # Each one's backend and name.
        self._runs: list[list[float]] = []  # Each layer's seconds, for each inference.

    def record(self, inputs: Sequence[Input], seconds: float) -> None:
        found = self._plan.profile((*inputs, *self._graph.state), repeats=1)
        names = self._names
        self._layers = [
            (stage.backend, "_".join(names[i] for i in layer.operators if i in names) or layer.description)
            for stage, layer in found
        ]
        self._runs.append([layer.seconds for _, layer in found])
        self._totals.append(seconds)

    def latest(self) -> list[tuple[str, float]]:
        return [(" ".join(names), seconds) for names, seconds in zip(self._layers, self._runs[-1], strict=True)]

    def report(self) -> str:
        numbers = count(1)

        def event(seconds: Iterable[float], clock: str = "Wall clock time") -> dict[str, Any]:
            measurement = {"type": "Measurement", "raw": [round(1e6 * s, 3) for s in seconds], "unit": "us"}
            return {"type": "Event", f"{clock}_#{next(numbers)}": measurement}

        key = f"inference_measurements_#{next(numbers)}"
        whole = event(self._totals)
        execute = whole.setdefault(f"Execute_#{next(numbers)}", event(map(sum, self._runs)))
        for (backend, name), seconds in zip(self._layers, zip(*self._runs, strict=True), strict=True):
            clock = "OpenClKernelTimer" if backend == "GpuAcc" else "Wall clock time"
            execute[f"{backend}_{name}_#{next(numbers)}"] = event(seconds, clock)
        return json.dumps({"ArmNN": {key: whole}}, indent="\t")
