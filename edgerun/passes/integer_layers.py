"""Rewriting a float graph so that some of its layers multiply in int8.

Only two things become integers: the products inside those layers, and the tensors in memory that they read. A layer's
sums are converted straight to float. Its activation, a residual sum and a detector's decoding all stay float operators,
which a compiling backend fuses with the layer. So a value is rounded once, when it is stored for the next layer.

A stored tensor holds *steps*: its type has the scale 1, and the scale of each channel is in the operators around it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgerun.errors import ModelError
from edgerun.graph import FLOAT32, INT8, INT32, Array, Graph, Node, Quant, Tensor, TensorType
from edgerun.graph.integer_layer import IntegerLayer
from edgerun.graph.tensor import constant_tensor
from edgerun.ops import Operator
from edgerun.ops.arithmetic import Mul
from edgerun.ops.base import Activation
from edgerun.ops.conversion import Dequantize
from edgerun.ops.layout import Transpose
from edgerun.ops.onnx_only import QuantizeToEven
from edgerun.ops.quick_swish import GAIN, QuickSwish
from edgerun.ops.shape import Reshape
from edgerun.ops.weighted import Weighted
from edgerun.passes.channels import Channels
from edgerun.passes.float_layers import FloatLayer, find_float_layers
from edgerun.passes.prune import prune


class _Stored(NamedTuple):
    """A float tensor's int8 form."""

    steps: Tensor
    scales: Array


def use_integer_layers(graph: Graph[Operator], integer_layers: Sequence[IntegerLayer]) -> Graph[Operator]:
    """Return a graph with the same inputs and outputs, in which these layers multiply in int8."""
    graph, float_layers = find_float_layers(graph)
    chosen = {}
    for integer in integer_layers:
        layer = float_layers.get((integer.operator, integer.part))
        if layer is None or not _fits(integer, layer):
            raise ModelError(f"its int8 weights do not fit operator {integer.operator}; quantize the model again")
        chosen[layer.node] = layer, integer
    return _Rewriter(graph, chosen).rewrite()


def integer_operands(layer: FloatLayer, integer: IntegerLayer, gain: float = 1) -> tuple[Tensor, Tensor]:
    """Return the weights and the bias with which the layer's operator gives `gain` times its real output."""
    output_scales = np.frombuffer(integer.output_scales, "<f4") * gain
    quant = Quant(tuple(output_scales.tolist()), (0,) * len(output_scales), layer.op.channel_axis(layer.weights))
    matrix = np.frombuffer(integer.weights, INT8).reshape(len(output_scales), -1)
    bias = np.frombuffer(integer.bias, "<i4")
    return constant_tensor(layer.arrange(matrix), INT8, quant), constant_tensor(bias, INT32)


def _fits(integer: IntegerLayer, layer: FloatLayer) -> bool:
    vectors = integer.input_scales, integer.bias, integer.output_scales
    lengths = [layer.x.shape[-1], layer.output.shape[-1], layer.output.shape[-1]]
    has_vectors = [len(data) for data in vectors] == [length * FLOAT32.itemsize for length in lengths]
    return has_vectors and len(integer.weights) == layer.weights.type.size and -128 <= integer.zero_point <= 127


class _Rewriter:
    """Copies the nodes in order, with conversions wherever a value passes between float and int8."""

    def __init__(self, graph: Graph[Operator], chosen: dict[Node[Operator], tuple[FloatLayer, IntegerLayer]]) -> None:
        self._graph = graph
        self._chosen = chosen
        self._readers = graph.consumers()
        self._channels = Channels(graph)
        self._nodes: list[Node[Operator]] = []
        self._index = -1  # Of the file's operator whose work is being added.
        self._stored: dict[Tensor, _Stored] = {}
        self._swishes: dict[Tensor, Tensor] = {}  # For each result of `QuickSwish`, that result times its gain.
        # How the layers want each channel to be stored. The scale is 0 if none reads it.
        self._scales = np.zeros(self._channels.count, FLOAT32)
        self._zero_points = np.zeros(self._channels.count, int)
        for layer, integer in chosen.values():
            numbers = self._channels.numbers[layer.x]
            self._scales[numbers] = np.frombuffer(integer.input_scales, "<f4")
            self._zero_points[numbers] = integer.zero_point

    def rewrite(self) -> Graph[Operator]:
        for x in self._graph.inputs:
            self._store_if_wanted(x)
        for node in self._graph.nodes:
            self._index = node.index
            if node in self._chosen:
                self._add_layer(*self._chosen[node])
            elif self._swishes.keys().isdisjoint(node.outputs):
                self._add_float(node)
            if node in self._channels.movers:
                self._add_mover(node)
            for x in node.outputs:
                self._store_if_wanted(x)
        # Each tensor is now computed in every form that may be read. Most of the float ones are not.
        return prune(replace(self._graph, nodes=tuple(self._nodes)))

    def _add(self, op: Operator, inputs: Sequence[Tensor], out: Tensor | TensorType) -> Tensor:
        result = out if isinstance(out, Tensor) else Tensor(inputs[0].name, out)
        self._nodes.append(Node(op, tuple(inputs), (result,), self._index))
        return result

    def _add_float(self, node: Node[Operator]) -> None:
        """Copy a node. It reads a feature map from its int8 form if there is one, so that only that form is stored.

        A layer that was left in float reads exact values, since rounding them may be what harmed it.
        """
        if not isinstance(node.op, Weighted):
            inputs = (self._restored(x) if x in self._stored and x.rank == 4 else x for x in node.inputs)
            node = replace(node, inputs=tuple(inputs))
        self._nodes.append(node)

    def _restored(self, x: Tensor) -> Tensor:
        """Convert from int8. Each reader gets its own conversion, which can then be fused with it."""
        steps, scales = self._stored[x]
        return self._add(Mul(), [self._add(Dequantize(), [steps], x.type), constant_tensor(scales, FLOAT32)], x.type)

    def _add_mover(self, node: Node[Operator]) -> None:
        """Move int8 values, if all the inputs have them."""
        if any(x not in self._stored for x in node.sources):
            return
        quants = {self._stored[x].steps.type.quant for x in node.sources}
        if len(quants) > 1:
            return
        [quant] = quants
        inputs = tuple(self._stored[x].steps if x in self._stored else x for x in node.inputs)
        outputs = tuple(Tensor(x.name, TensorType(x.shape, INT8, quant)) for x in node.outputs)
        self._nodes.append(replace(node, inputs=inputs, outputs=outputs))
        for x, steps in zip(node.outputs, outputs, strict=True):
            self._stored[x] = _Stored(steps, self._scales[self._channels.numbers[x]])

    def _store_if_wanted(self, x: Tensor) -> None:
        if x in self._stored or x not in self._channels.numbers:
            return
        numbers = self._channels.numbers[x]
        if self._scales[numbers].all() and not np.ptp(self._zero_points[numbers]):
            self._stored[x] = self._rounded(x, self._scales[numbers], int(self._zero_points[numbers[0]]))

    def _rounded(self, x: Tensor, scales: Array, zero_point: int) -> _Stored:
        source, gain = (self._swishes[x], GAIN) if x in self._swishes else (x, 1)
        steps = self._add(Mul(), [source, constant_tensor(1 / (scales * gain), FLOAT32)], x.type)
        return _Stored(self._add(QuantizeToEven(), [steps], TensorType(x.shape, INT8, Quant.of(1, zero_point))), scales)

    def _add_layer(self, layer: FloatLayer, integer: IntegerLayer) -> None:
        scales = np.frombuffer(integer.input_scales, "<f4")
        x = self._stored.get(layer.x)
        if x is None or (x.scales != scales).any() or x.steps.type.zero_point != integer.zero_point:
            x = self._rounded(layer.x, scales, integer.zero_point)

        swish = self._swish_after(layer)
        inputs = [x.steps, *integer_operands(layer, integer, gain=1 if swish is None else GAIN)]
        if swish is None:
            self._add(layer.op, inputs, layer.output)
        else:
            self._swishes[swish] = self._add(QuickSwish(), [self._add(layer.op, inputs, swish.type)], swish.type)
            self._add(Mul(), [self._swishes[swish], constant_tensor(1 / GAIN, FLOAT32)], swish)

    def _swish_after(self, layer: FloatLayer) -> Tensor | None:
        """If the layer's output y serves only to compute y * logistic(y), return that product."""
        y = layer.output
        readers = self._readers.get(y, [])
        if [node.op.name for node in readers] != ["LOGISTIC", "MUL"]:
            return None
        logistic, product = readers
        [gate] = logistic.outputs
        is_plain = product.op == Mul() and layer.op.fused_activation_function == Activation.NONE
        is_private = self._readers[gate] == [product] and {y, gate}.isdisjoint(self._graph.outputs)
        return product.outputs[0] if is_plain and is_private else None


def with_rounded_input(graph: Graph[Operator]) -> Graph[Operator]:
    """If the graph only rounds its picture to int8 with one scale, let it take those steps, with the channels last."""
    readers = graph.consumers()
    x = graph.inputs[0]
    chain: list[Node[Operator]] = []
    while len(readers.get(x, ())) == 1 and x not in graph.outputs and x.dtype == FLOAT32:
        chain += readers[x]
        x = chain[-1].outputs[0]
    kinds = [type(node.op) for node in chain]
    if x.rank != 4 or kinds not in ([Mul, QuantizeToEven], [Transpose, Mul, QuantizeToEven]) or x.type.scale != 1:
        return graph
    factors = chain[-2].inputs[1]
    if factors is None or factors.data is None or np.ptp(factors.data) or x.shape[-1] not in (1, 3):
        return graph
    if kinds[0] is Transpose and chain[0].index >= 0:  # It is the file's own, and not that of `channels_last`.
        return graph
    quant = Quant.of(1 / factors.data.flat[0], x.type.zero_point)
    picture = Tensor(graph.inputs[0].name, TensorType(x.shape, INT8, quant))
    # A reshape may change the scale without changing what is stored.
    relabel: Node[Operator] = Node(Reshape(), (picture, constant_tensor(x.shape, INT32)), (x,))
    nodes = (relabel, *(node for node in graph.nodes if node not in chain))
    return replace(graph, inputs=(picture, *graph.inputs[1:]), nodes=nodes)
