"""Measuring which layers do the harm when they are int8.

One network is compiled in which every layer is computed both ways, and an extra input switches between the two results.
So any mix of float and int8 layers can be tried without compiling again.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT8, INT32, Array, Graph, Node, Quant, Tensor, TensorType
from edgerun.graph.integer_layer import IntegerLayer
from edgerun.graph.tensor import constant_tensor
from edgerun.network.model_file import ModelFile
from edgerun.ops import OPERATORS, Operator
from edgerun.ops.arithmetic import Mul
from edgerun.ops.layout import Slice
from edgerun.ops.onnx_only import QuantizeToEven
from edgerun.passes.float_layers import FloatLayer, LayerKey
from edgerun.passes.integer_layers import integer_operands
from edgerun.progress import Progress
from edgerun.quantize.statistics import Inputs, compile_probe

_MULTIPLICATIONS_TO_SPEND = 4e11  # On ranking the layers. A desktop core takes about 20 s for them.
_MOST_PROBES = 16  # Samples that each layer is tried on.


class Simulation:
    """A model in which any of the layers can be made int8 for one run."""

    def __init__(
        self,
        file: ModelFile,
        graph: Graph[Operator],
        layers: Mapping[LayerKey, FloatLayer],
        rounded: Mapping[LayerKey, IntegerLayer],
    ) -> None:
        self._layers = layers
        self._state = graph.state
        self._output_count = len(file.interface.outputs)
        switches = Tensor("switches", TensorType((len(layers),), BOOL))
        both_ways = {
            layer.node: _both_ways(layer, rounded[key], switches, position)
            for position, (key, layer) in enumerate(layers.items())
        }
        nodes = tuple(part for node in graph.nodes for part in both_ways.get(node, [node]))
        results = graph.outputs[: self._output_count]
        last = _last_results(graph, layers)
        outputs = (*results, *(x for x in last if x not in results))
        self._last = [outputs.index(x) for x in last]
        self._run = compile_probe(file, Graph((*graph.inputs, switches), outputs, nodes))

    def run(self, inputs: Inputs, integer: Collection[LayerKey]) -> Sequence[Array]:
        """Return the model's outputs, with these layers in int8."""
        return self._run_whole(inputs, integer)[: self._output_count]

    def probes_wanted(self) -> int:
        """Return how many samples `errors` can take in a reasonable time."""
        each = len(self._layers) * sum(layer.multiplications for layer in self._layers.values())
        return int(np.clip(_MULTIPLICATIONS_TO_SPEND // each, 1, _MOST_PROBES))

    def errors(self, probes: Sequence[Inputs]) -> dict[LayerKey, float]:
        """Return the noise that each layer alone causes in the network's last layers, as a share of their variance.

        The model's own outputs would not serve, since a detector may sort them.
        """
        errors = dict.fromkeys(self._layers, 0.0)
        with Progress("Trying each layer in int8", len(probes) * len(errors)) as progress:
            for inputs in probes:
                exact = self._run_whole(inputs, ())
                powers = [np.var(exact[i]) or np.square(exact[i]).mean() or 1 for i in self._last]
                for key in errors:
                    noisy = self._run_whole(inputs, [key])
                    for i, power in zip(self._last, powers, strict=True):
                        errors[key] += float(np.square(noisy[i] - exact[i]).mean() / power)
                    progress.advance(1)
        return errors

    def _run_whole(self, inputs: Inputs, integer: Collection[LayerKey]) -> Sequence[Array]:
        return self._run((*inputs, *self._state, np.array([key in integer for key in self._layers])))


def _both_ways(layer: FloatLayer, integer: IntegerLayer, switches: Tensor, position: int) -> list[Node[Operator]]:
    nodes: list[Node[Operator]] = []

    def add(op: Operator, inputs: Sequence[Tensor | None], out: TensorType) -> Tensor:
        nodes.append(Node(op, tuple(inputs), (Tensor(layer.output.name, out),), layer.node.index))
        return nodes[-1].outputs[0]

    x = layer.x
    unrounded = add(Mul(), [x, constant_tensor(1 / np.frombuffer(integer.input_scales, "<f4"), FLOAT32)], x.type)
    steps = add(QuantizeToEven(), [unrounded], TensorType(x.shape, INT8, Quant.of(1, integer.zero_point)))
    in_int8 = add(layer.op, [steps, *integer_operands(layer, integer)], layer.output.type)
    in_float = add(layer.op, layer.node.inputs, layer.output.type)
    place = [constant_tensor([number], INT32) for number in (position, 1)]
    switch = add(Slice(), [switches, *place], TensorType((1,), BOOL))
    return [*nodes, replace(layer.node, op=OPERATORS["SELECT_V2"](), inputs=(switch, in_int8, in_float))]


def _last_results(graph: Graph[Operator], layers: Mapping[LayerKey, FloatLayer]) -> list[Tensor]:
    """Return the outputs of the layers that reach an output of the model through no other layer."""
    outputs = {layer.output for layer in layers.values()}
    reaching = set(graph.outputs[: len(graph.outputs) - len(graph.state)])
    for node in reversed(graph.nodes):
        if outputs.isdisjoint(node.outputs) and not reaching.isdisjoint(node.outputs):
            reaching.update(node.sources)
    return [layer.output for layer in layers.values() if layer.output in reaching]
