"""Finding the layers of a float graph that could multiply in int8, and seeing each as one matrix."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from edgerun.graph import FLOAT32, Array, Graph, Node, Tensor
from edgerun.graph.tensor import constant_tensor
from edgerun.ops import Operator
from edgerun.ops.convolution import Conv2D, DepthwiseConv2D
from edgerun.ops.matmul import BatchMatMul, FullyConnected, MatrixProduct
from edgerun.ops.shape import Reshape
from edgerun.ops.weighted import Weighted, weight_scales, weight_steps
from edgerun.passes.transposes import channels_last

LayerKey = tuple[int, int]  # The `operator` and `part` of an `IntegerLayer`.


@dataclass(frozen=True, eq=False)
class FloatLayer:
    """A convolution or a fully connected layer with a float input, whose channels are its last axis."""

    node: Node[Operator]
    op: Weighted
    x: Tensor
    weights: Tensor
    bias: Tensor | None

    @property
    def output(self) -> Tensor:
        return self.node.outputs[0]

    @property
    def multiplications(self) -> int:
        return self.output.type.size * self.weights.type.size // self.output.shape[-1]

    @property
    def mixes_channels(self) -> bool:
        """Whether an output reads several input channels. In a depthwise layer, it reads one."""
        return not isinstance(self.op, DepthwiseConv2D) and self.weights.shape[-1] > 1

    def matrix(self) -> Array:
        """Return the real weights, with a row for each output channel."""
        return np.moveaxis(self.weights.array, self.op.channel_axis(self.weights), 0).reshape(self.output.shape[-1], -1)

    def real_bias(self) -> Array:
        return np.zeros(self.output.shape[-1], FLOAT32) if self.bias is None else self.bias.array.ravel()

    def input_channels(self) -> Array:
        """Return the input channel that each weight of `matrix` multiplies."""
        outputs = self.output.shape[-1]
        inputs_per_group = 1 if isinstance(self.op, DepthwiseConv2D) else self.weights.shape[-1]
        groups = self.x.shape[-1] // inputs_per_group
        first_inputs = np.arange(outputs) // (outputs // groups) * inputs_per_group
        return first_inputs[:, None] + np.arange(self.weights.type.size // outputs) % inputs_per_group

    def arrange(self, matrix: Array) -> Array:
        """Put values that are laid out as `matrix` into the shape and order of the operator's weights."""
        ordered = matrix.T if isinstance(self.op, DepthwiseConv2D) else matrix
        return np.ascontiguousarray(ordered).reshape(self.weights.shape)


def find_float_layers(graph: Graph[Operator]) -> tuple[Graph[Operator], dict[LayerKey, FloatLayer]]:
    """Return an equivalent graph in which every layer has its channels last, and those layers."""
    graph = channels_last(with_float_weights(graph))
    graph = replace(graph, nodes=tuple(plain for node in graph.nodes for plain in _by_rows(node)))
    layers = {}
    parts: Counter[int] = Counter()
    for node in graph.nodes:
        if isinstance(node.op, Conv2D | DepthwiseConv2D | FullyConnected) and _has_fixed_weights(node):
            x, weights, bias = (*node.inputs, None)[:3]
            assert x is not None and weights is not None
            layers[node.index, parts[node.index]] = FloatLayer(node, node.op, x, weights, bias)
            parts[node.index] += 1
    return graph, layers


def with_float_weights(graph: Graph[Operator]) -> Graph[Operator]:
    """Give each dynamic-range layer its real weights. A graph that has none is returned as it is."""
    nodes = tuple(map(_widened, graph.nodes))
    return graph if nodes == graph.nodes else replace(graph, nodes=nodes)


def _widened(node: Node[Operator]) -> Node[Operator]:
    if not isinstance(node.op, Conv2D | DepthwiseConv2D | MatrixProduct) or not _has_fixed_weights(node):
        return node
    x, weights, *others = node.inputs
    assert x is not None and weights is not None
    if weights.dtype == FLOAT32:
        return node
    shape = [-1 if axis == node.op.channel_axis(weights) else 1 for axis in range(weights.rank)]
    real = weight_steps(x, weights) * weight_scales(weights).reshape(shape)
    return replace(node, inputs=(x, constant_tensor(real, FLOAT32), *others))


def _has_fixed_weights(node: Node[Operator]) -> bool:
    x, weights, *_ = node.inputs
    assert x is not None and weights is not None
    is_plain = weights.blocks is None and weights.type.size > 0 and x.type.size > 0
    return x.dtype == FLOAT32 and node.sources == [x] and is_plain


def _by_rows(node: Node[Operator]) -> list[Node[Operator]]:
    """Write a product with a constant matrix as a fully connected layer along the last axis of its input."""
    op = node.op
    if not isinstance(op, FullyConnected | BatchMatMul) or not _has_fixed_weights(node):
        return [node]
    x, weights, *bias = node.inputs
    assert x is not None and weights is not None
    if isinstance(op, BatchMatMul):
        if op.adj_x or math.prod(weights.shape[:-2]) != 1 or weights.rank > x.rank:
            return [node]
        matrix = weights.array.reshape(weights.shape[-2:])
        by_output = constant_tensor(matrix if op.adj_y else matrix.T, FLOAT32)
        return [replace(node, op=FullyConnected(keep_num_dims=True), inputs=(x, by_output))]
    if x.shape[-1:] == weights.shape[1:]:
        return [node]
    rows = Tensor(x.name, x.type.with_shape((op.rows(x, weights), weights.shape[1])))
    reshape: Node[Operator] = Node(Reshape(), (x, constant_tensor(rows.shape, np.int32)), (rows,), node.index)
    return [reshape, replace(node, inputs=(rows, weights, *bias))]
