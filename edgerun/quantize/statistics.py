"""Measuring the values that reach each layer of a float model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgerun.cache import Cache
from edgerun.errors import InputError
from edgerun.graph import Array, Graph, Tensor
from edgerun.network.model_file import ModelFile
from edgerun.network.planner import Planner
from edgerun.ops import Operator
from edgerun.passes.prune import prune

Inputs = tuple[Array, ...]


@dataclass
class Statistics:
    """What was seen in each channel of a tensor. The range always includes 0, which padding needs."""

    low: Array
    high: Array
    total: Array
    count: int = 0  # Values in each channel.

    @property
    def mean(self) -> Array:
        return self.total / self.count

    def add(self, values: Array) -> None:
        self.low = np.minimum(self.low, _by_channel(np.minimum, values))
        self.high = np.maximum(self.high, _by_channel(np.maximum, values))
        self.total += _by_channel(np.add, values)
        self.count += values.size // values.shape[-1]


def _by_channel(combine: np.ufunc, values: Array) -> Array:
    """Reduce an axis at a time from the front, which lets NumPy work on long runs even if there are few channels."""
    while values.ndim > 1:
        values = combine.reduce(values, axis=0)
    return values


def compile_probe(file: ModelFile, graph: Graph[Operator]) -> Callable[[Inputs], Sequence[Array]]:
    """Compile a variant of the model's graph for this machine's CPU, in full precision. No cache keeps it."""
    exact = file.with_options(backends=("CpuAcc", "CpuRef"), fp16=False, bf16=False, fast_math=False, cpu_target=None)
    probe = replace(exact, graph=prune(replace(graph, origin=b"", state=())))
    return Planner(probe, Cache(False)).preferring().run


def measure(
    file: ModelFile, graph: Graph[Operator], tensors: Iterable[Tensor], samples: Iterable[Inputs]
) -> dict[Tensor, Statistics]:
    """Run the graph on the samples. A model with state carries it from each sample to the next."""
    found = {x: Statistics(*np.zeros((3, x.shape[-1]))) for x in tensors}
    state_outputs = graph.outputs[len(graph.outputs) - len(graph.state) :]
    run = compile_probe(file, replace(graph, outputs=(*found, *state_outputs)))
    state = graph.state
    for inputs in samples:
        outputs = run((*inputs, *state))
        state = tuple(outputs[len(found) :])
        for (x, statistics), values in zip(found.items(), outputs, strict=False):
            with np.errstate(all="ignore"):
                statistics.add(values)
            if not np.isfinite(statistics.total).all():
                raise InputError(f"tensor {x.name!r} of {file.name} is infinite or not a number on these inputs")
    return found
