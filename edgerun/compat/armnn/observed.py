"""A model loaded with Arm NN's ways to watch it: shape checks, a drawing, intermediate tensors and the profiler."""

import json
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgerun.cache import Cache
from edgerun.compat.armnn.profiler import Profiler
from edgerun.compat.armnn.settings import Settings
from edgerun.errors import ConfigError
from edgerun.formats import format_of
from edgerun.graph import Array, Node, Shape, Tensor
from edgerun.model import Model
from edgerun.network.assignment import assign, open_backends
from edgerun.network.default_device import plan_by_preference
from edgerun.network.drawing import draw
from edgerun.network.interface import Input, Interface
from edgerun.network.model_file import ModelFile
from edgerun.network.planner import Planner
from edgerun.ops import Operator

log = logging.getLogger("edgerun")


def squeezed(shape: Shape) -> Shape:
    return tuple(n for n in shape if n != 1)


def review(model_file: ModelFile, settings: Settings) -> None:
    """Check the shapes and draw the graph. This is before compiling, so a network that cannot run is still drawn."""
    declared = model_file.module.subgraphs[model_file.subgraph].outputs
    for x, found in zip(declared, model_file.interface.outputs, strict=True) if not settings.infer_output_shape else ():
        alike = squeezed(x.shape) == squeezed(found.shape) if settings.allow_expanded_dims else x.shape == found.shape
        is_open = x.dynamic_axes and not format_of(model_file.data).sizes_open_axes
        if x.shape and not alike and not is_open:  # An empty shape is how a file declares none.
            log.warning("output %s has the shape %s; infer-output-shape silences this", x, list(found.shape))
    if settings.dot_file is not None:
        candidates = assign(model_file, open_backends(model_file.options, Cache(False))).candidates
        picture = draw(model_file.graph, {node: names[0] for node, names in candidates.items() if names})
        try:
            Path(settings.dot_file).write_text(picture, "utf-8")
        except OSError as error:
            raise ConfigError(f"cannot write the graph to {settings.dot_file}: {error.strerror}") from None
        log.info("The graph is in %s", settings.dot_file)


class Observed(Model):
    def __init__(self, model_file: ModelFile, settings: Settings) -> None:
        review(model_file, settings)
        self._prints = settings.print_intermediates
        self._output_count = len(model_file.interface.outputs)
        exposes = settings.print_intermediates or settings.keep_intermediates
        self._layers = [(node, x) for node in model_file.graph.nodes for x in node.outputs] if exposes else []
        if self._layers:
            model_file = _with_outputs(model_file, [x for _, x in self._layers])
        plan = plan_by_preference(Planner(model_file))
        log.info("%s runs on %s", model_file.name, ", then ".join(stage.backend for stage in plan.stages))
        super().__init__(model_file.name, model_file.interface, plan)
        self.profiler = Profiler(plan, model_file.operator_names()) if settings.profile else None
        self.intermediates: list[tuple[Node[Operator], Tensor, Array]] = []  # Of the latest run.
        self.seconds = 0.0

    def inherit_state(self, earlier: "Observed", but: Collection[str]) -> None:
        """Take over the variables that have kept their shapes."""
        values = {(name, shape): array for (name, shape), array in earlier._variables() if name not in but}
        self._state = tuple(values.get(variable, array) for variable, array in self._variables())

    def _variables(self) -> list[tuple[tuple[str, Shape], Array]]:
        tensors = self._plan.graph.inputs[len(self.inputs) :]
        return [((x.name, x.shape), array) for x, array in zip(tensors, self._state, strict=True)]

    def run_observed(self, inputs: Sequence[Input]) -> Sequence[Array]:
        """Run, print and keep what the settings ask for, and return the model's own outputs."""
        start = time.perf_counter()
        results = tuple(self.run(inputs))
        self.seconds = time.perf_counter() - start
        outputs = results[: self._output_count]
        rest = results[self._output_count :]
        self.intermediates = [(*layer, array) for layer, array in zip(self._layers, rest, strict=True)]
        for intermediate in self.intermediates if self._prints else ():
            print(_describe(*intermediate))
        if self.profiler is not None:
            self.profiler.record(inputs, self.seconds)
        return outputs


def _with_outputs(model_file: ModelFile, more: Sequence[Tensor]) -> ModelFile:
    """Add outputs, after the model's own and before its state."""
    graph = model_file.graph
    count = len(model_file.interface.outputs)
    visible = (*graph.outputs[:count], *more)
    interface = Interface(graph.inputs[: len(model_file.interface.inputs)], visible, {}, {})
    return replace(model_file, graph=replace(graph, outputs=(*visible, *graph.outputs[count:])), interface=interface)


def _describe(node: Node[Operator], x: Tensor, array: Array) -> str:
    values = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
    extremes = {"min": values.min().item(), "max": values.max().item()} if values.size else {}
    names = {"layerGuid": node.index, "layerName": f"{node.op.name}:{x.name}", "outputSlot": node.outputs.index(x)}
    return json.dumps({**names, "shape": x.shape, **extremes, "data": values.tolist()})
