"""A model loaded with Arm NN's ways to watch it: shape checks, a drawing, intermediate tensors and the profiler."""

import json
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgerun.cache import Cache
from edgerun.compat.profiler import Profiler
from edgerun.compat.settings import Settings
from edgerun.errors import ConfigError
from edgerun.graph import Array, Node, Shape, Tensor
from edgerun.model import Model
from edgerun.network.assignment import assign, open_backends
from edgerun.network.drawing import draw
from edgerun.network.interface import Input, Interface
from edgerun.network.plan import Planner
from edgerun.network.source import Source
from edgerun.ops import Operator
from edgerun.options import ModelOptions

log = logging.getLogger("edgerun")


def squeezed(shape: Shape) -> Shape:
    return tuple(n for n in shape if n != 1)


def review(source: Source, options: ModelOptions, settings: Settings) -> None:
    """What happens before compiling, so that a network which no backend can run is still drawn."""
    declared = source.module.subgraphs[source.subgraph].outputs
    for x, found in zip(declared, source.interface.outputs, strict=True) if not settings.infer_output_shape else ():
        alike = squeezed(x.shape) == squeezed(found.shape) if settings.allow_expanded_dims else x.shape == found.shape
        if x.shape and not alike:  # An empty shape is how a file declares none.
            log.warning("output %s has the shape %s; infer-output-shape silences this", x, list(found.shape))
    if settings.dot_file is not None:
        candidates = assign(source, open_backends(options, Cache(False)), options).candidates
        picture = draw(source.graph, {node: names[0] for node, names in candidates.items() if names})
        try:
            Path(settings.dot_file).write_text(picture, "utf-8")
        except OSError as error:
            raise ConfigError(f"cannot write the graph to {settings.dot_file}: {error.strerror}") from None
        log.info("The graph is in %s", settings.dot_file)


class Observed:
    def __init__(self, source: Source, options: ModelOptions, settings: Settings) -> None:
        review(source, options, settings)
        self._prints, self._output_count = settings.print_intermediates, len(source.interface.outputs)
        exposes = settings.print_intermediates or settings.keep_intermediates
        self._layers = [(node, x) for node in source.graph.nodes for x in node.outputs] if exposes else []
        if self._layers:
            source = _with_outputs(source, [x for _, x in self._layers])
        chain = Planner(source, options, Cache(options.cache, options.cached_network)).preferring()
        log.info("%s runs on %s", source.name, ", then ".join(part.stage.backend for part in chain.parts))
        self.model = Model(source, chain, [])
        self.profiler = Profiler(chain) if settings.profile else None
        self.intermediates: list[tuple[Node[Operator], Tensor, Array]] = []  # Of the latest run.
        self.seconds = 0.0

    def inherit_state(self, earlier: "Observed", but: Collection[str]) -> None:
        """Take over the variables that have kept their shapes."""
        values = {x: array for x, array in earlier._variables() if x[0] not in but}
        self.model._state = tuple(values.get(x, array) for x, array in self._variables())

    def _variables(self) -> list[tuple[tuple[str, Shape], Array]]:
        tensors = self.model._source.graph.inputs[len(self.model.inputs) :]
        return [((x.name, x.shape), array) for x, array in zip(tensors, self.model._state, strict=True)]

    def run(self, inputs: Sequence[Input]) -> Sequence[Array]:
        start = time.perf_counter()
        results = tuple(self.model.run(inputs))
        self.seconds = time.perf_counter() - start
        outputs, rest = results[: self._output_count], results[self._output_count :]
        self.intermediates = [(*layer, array) for layer, array in zip(self._layers, rest, strict=True)]
        for intermediate in self.intermediates if self._prints else ():
            print(_describe(*intermediate))
        if self.profiler is not None:
            self.profiler.record(inputs, self.seconds)
        return outputs


def _with_outputs(source: Source, more: Sequence[Tensor]) -> Source:
    """They go after the model's own outputs and before its state."""
    graph, count = source.graph, len(source.interface.outputs)
    visible = (*graph.outputs[:count], *more)
    interface = Interface(graph.inputs[: len(source.interface.inputs)], visible, {}, {})
    return replace(source, graph=replace(graph, outputs=(*visible, *graph.outputs[count:])), interface=interface)


def _describe(node: Node[Operator], x: Tensor, array: Array) -> str:
    values = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
    extremes = {"min": values.min().item(), "max": values.max().item()} if values.size else {}
    names = {"layerGuid": node.index, "layerName": f"{node.op.name}:{x.name}", "outputSlot": node.outputs.index(x)}
    return json.dumps({**names, "shape": x.shape, **extremes, "data": values.tolist()})
