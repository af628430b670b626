"""The synchronous interface: `load` a model and `run` it on the calling thread."""

import os
import threading
import weakref
from typing import Any

from edgerun.backends import Buffer
from edgerun.cache import Cache
from edgerun.errors import BackendError, ConfigError
from edgerun.network.interface import Inputs, Outputs, TensorSpec
from edgerun.network.plan import Chain, Planner, Stage
from edgerun.network.runner import Runner
from edgerun.network.source import ModelLike, Source, open_source
from edgerun.options import ModelOptions, from_keywords


def load(model: ModelLike, **options: Any) -> "Model":
    """Read, check and compile a `.tflite` file, given as a path or as its bytes."""
    settings = from_keywords(ModelOptions, options)
    if settings.placement != "preference":
        raise ConfigError(f"placement {settings.placement!r} needs an engine: load the model through open_engine()")
    source = open_source(model, settings)
    return Model(source, Planner(source, settings, Cache(settings.cache, settings.cached_network)).preferring(), [])


class Model:
    """A compiled model, made by `load`. Any number of threads may run it at once."""

    def __init__(self, source: Source, chain: Chain, idle: list[Runner]) -> None:
        self.inputs: tuple[TensorSpec, ...] = source.interface.inputs
        self.outputs: tuple[TensorSpec, ...] = source.interface.outputs
        self.plan: tuple[Stage, ...] = tuple(part.stage for part in chain.parts)
        self._source, self._chain, self._interface, self._idle = source, chain, source.interface, idle
        self._state = source.graph.state
        self._state_lock = threading.Lock()
        if self._state:
            _stateful.add(self)

    def run(self, inputs: Inputs) -> Outputs:
        """Run on one array, a list in input order or a dict by name. The results are the caller's to keep."""
        arrays = self._interface.accept(inputs)
        try:
            try:
                runner = self._idle.pop()
            except IndexError:
                runner = Runner(self._chain)
            if self._state:
                with self._state_lock:
                    results = runner.run(arrays + self._state)
                    results, self._state = results[: len(self.outputs)], tuple(results[len(self.outputs) :])
            else:
                results = runner.run(arrays)
        except MemoryError:
            raise BackendError(f"{self._source.name}: there is not enough memory to run it") from None
        self._idle.append(runner)  # One that raised is dropped, in whatever state it is.
        return self._interface.name(results)

    def input_buffer(self, key: int | str = 0) -> Buffer:
        """Memory to fill and pass as that input, which a GPU that shares the CPU's memory reads without a copy."""
        return self._chain.allocate(self._source.graph.inputs[self._interface.position(key)])

    def reset(self) -> None:
        """Put a stateful model back in its initial state."""
        with self._state_lock:
            self._state = self._source.graph.state

    def session(self) -> "Model":
        """A handle that shares this model's code and weights, and has a fresh state of its own."""
        return Model(self._source, self._chain, self._idle)


_stateful: weakref.WeakSet[Model] = weakref.WeakSet()


def _unlock_states() -> None:
    """A thread that was running a model is not in the child, where the state stays as it was before that run."""
    for model in _stateful:
        model._state_lock = threading.Lock()


os.register_at_fork(after_in_child=_unlock_states)
