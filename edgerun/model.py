"""The synchronous interface: `load` a model and `run` it on the calling thread."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgerun.cache import Cache
from edgerun.errors import ConfigError
from edgerun.graph import Array
from edgerun.network.assignment import assign, open_backends
from edgerun.network.interface import Inputs, Outputs, TensorSpec
from edgerun.network.plan import Part, Stage, compile_parts
from edgerun.network.source import ModelLike, Source, blaming, open_source
from edgerun.network.workspace import Workspace
from edgerun.options import ModelOptions, from_keywords


def load(model: ModelLike, **options: Any) -> "Model":
    """Read, check and compile a `.tflite` file, given as a path or as its bytes."""
    settings = from_keywords(ModelOptions, options)
    if settings.placement != "preference":
        raise ConfigError(f"placement {settings.placement!r} needs an engine: load the model through open_engine()")
    source = open_source(model, settings)
    backends = open_backends(settings, Cache(settings.cache, settings.cached_network))
    with blaming(source.name):
        assignment = assign(source, backends, settings)
        return Model(source, compile_parts(source.graph, assignment.preferred(), backends, assignment))


class Model:
    """A compiled model. Any number of threads may run it at once."""

    def __init__(self, source: Source, parts: Sequence[Part], idle: "list[_Runner] | None" = None) -> None:
        self.inputs: tuple[TensorSpec, ...] = source.interface.inputs
        self.outputs: tuple[TensorSpec, ...] = source.interface.outputs
        self.plan: tuple[Stage, ...] = tuple(part.stage for part in parts)
        self._source, self._parts, self._interface = source, parts, source.interface
        self._idle = [] if idle is None else idle
        self._state = source.graph.state
        self._state_lock = threading.Lock()

    def run(self, inputs: Inputs) -> Outputs:
        """Run on one array, a list in input order or a dict by name. The results are the caller's to keep."""
        arrays = self._interface.accept(inputs)
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = _Runner(self._source, self._parts)
        if self._state:
            with self._state_lock:
                results = runner.run(arrays + self._state)
                results, self._state = results[: len(self.outputs)], tuple(results[len(self.outputs) :])
        else:
            results = runner.run(arrays)
        self._idle.append(runner)  # One that raised is dropped, in whatever state it is.
        return self._interface.name(results)

    def reset(self) -> None:
        """Put a stateful model back in its initial state."""
        with self._state_lock:
            self._state = self._source.graph.state

    def session(self) -> "Model":
        """A handle that shares this model's code and weights, and has a fresh state of its own."""
        return Model(self._source, self._parts, self._idle)


class _Runner:
    """A context for each stage, and the buffers between them."""

    def __init__(self, source: Source, parts: Sequence[Part]) -> None:
        graph = source.graph
        self._contexts = [(part, part.executable.new_context()) for part in parts]
        self._workspace = Workspace(graph, parts)
        self._output_types = [(x.shape, x.dtype) for x in graph.outputs]
        # Small models run in microseconds, so the usual single stage skips the workspace's bookkeeping.
        whole = len(parts) == 1 and (parts[0].graph.inputs, parts[0].graph.outputs) == (graph.inputs, graph.outputs)
        self._only_context = self._contexts[0][1] if whole else None

    def run(self, inputs: tuple[Array, ...]) -> Sequence[Array]:
        if self._only_context is not None:
            outputs: tuple[Array, ...] = ()
            for shape, dtype in self._output_types:
                outputs += (np.empty(shape, dtype),)
            self._only_context.run(inputs + outputs)
            return outputs
        self._workspace.begin(inputs)
        for part, context in self._contexts:
            context.run(self._workspace.buffers(part))
        return self._workspace.finish()
