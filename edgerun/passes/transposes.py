"""Sinking transposes through the operators that do not care about the order of axes.

A model converted from PyTorch keeps its tensors as NCHW, with a pair of transposes around every convolution. Once
the one after a convolution has sunk as far as the one before the next, the two cancel.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgerun.graph import Array, Graph, Node, Tensor, TensorType
from edgerun.graph.tensor import constant_tensor
from edgerun.ops import Operator
from edgerun.ops.arithmetic import AddN
from edgerun.ops.base import constant_ints
from edgerun.ops.conversion import Cast, Dequantize, Quantize
from edgerun.ops.elementwise import Binary, Unary
from edgerun.ops.fixed_point import INT32_MAX
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Slice, Split, SplitV, StridedSlice, Transpose
from edgerun.ops.padding import MirrorPad, Pad
from edgerun.ops.reduction import Extreme, Mean, Reduction, Sum
from edgerun.ops.shape import Reshape
from edgerun.passes.prune import prune

Order = tuple[int, ...]

_NHWC = (0, 2, 3, 1)  # From NCHW.
_ELEMENTWISE = (Unary, Binary, AddN, Cast, Quantize, Dequantize)
_MANY_INPUTS = (*_ELEMENTWISE, Concatenation)
_INDIFFERENT = (*_MANY_INPUTS, Pad, MirrorPad, Slice, Split, SplitV, Mean, Sum, Extreme)


class _Transposed(NamedTuple):
    """This stands for the value of `source.transpose(order)`."""

    source: Tensor
    order: Order


def sink_transposes(graph: Graph[Operator]) -> Graph[Operator]:
    """Return an equivalent graph in which transposes that undo each other are neighbours."""
    if not any(isinstance(node.op, Transpose) for node in graph.nodes):
        return graph
    sinker = _Sinker(graph)
    for node in graph.nodes:
        sinker.visit(node)
    return prune(replace(graph, nodes=tuple(sinker.nodes)))


def channels_last(graph: Graph[Operator]) -> Graph[Operator]:
    """Sink the transposes from the inputs on, and remove those that undo each other.

    An input that is a planar picture is transposed first, so that whatever comes before the first convolution has its
    channels last too.
    """
    inputs = []
    to_last = []
    to_first = []
    for x in graph.inputs:
        if x.rank == 4 and x.shape[1] in (1, 3) and x.shape[3] > 3:
            interleaved = Tensor(x.name, _permuted(x.type, _NHWC))
            inputs.append(Tensor(x.name, x.type))
            to_last.append(Node(Transpose(), (inputs[-1], _constant(_NHWC)), (interleaved,)))
            to_first.append(Node(Transpose(), (interleaved, _constant(_inverse(_NHWC))), (x,)))
        else:
            inputs.append(x)
    sunk = sink_transposes(replace(graph, nodes=(*to_first, *graph.nodes)))
    return without_round_trips(replace(sunk, inputs=tuple(inputs), nodes=(*to_last, *sunk.nodes)))


def without_round_trips(graph: Graph[Operator]) -> Graph[Operator]:
    """Let each node read the first tensor of any chain of transposes that ends as it began."""
    chains: dict[Tensor, _Transposed] = {}
    same: dict[Tensor | None, Tensor] = {}
    nodes = []
    for node in graph.nodes:
        nodes.append(replace(node, inputs=tuple(same.get(x, x) for x in node.inputs)))
        if isinstance(node.op, Transpose) and node.sources[0].type.quant == node.outputs[0].type.quant:
            x = node.sources[0]
            first, earlier = chains.get(x) or (x, tuple(range(x.rank)))
            order = tuple(earlier[axis] for axis in _order(node))
            chains[node.outputs[0]] = _Transposed(first, order)
            if order == tuple(range(x.rank)):
                same[node.outputs[0]] = first
    return prune(replace(graph, nodes=tuple(nodes)))


def _data_inputs(node: Node[Operator]) -> list[Tensor]:
    """Return the inputs whose axes follow those of the output, as opposed to settings such as paddings."""
    chosen = node.inputs if isinstance(node.op, _MANY_INPUTS) else [node.inputs[node.op.data_input]]
    return [x for x in chosen if x is not None]


def _is_indifferent(node: Node[Operator]) -> bool:
    """Return whether the node can run with its axes in any order."""
    if not (isinstance(node.op, _INDIFFERENT) or _slices_each_axis(node)):
        return False
    data = _data_inputs(node)
    per_channel = any(x.type.quant and x.type.quant.per_channel for x in (*data, *node.outputs))
    return not per_channel and set(node.sources) <= set(data)


def _slices_each_axis(node: Node[Operator]) -> bool:
    """Return whether the node is a strided slice with an entry for each axis, which neither adds nor drops any."""
    op = node.op
    if not isinstance(op, StridedSlice) or op.ellipsis_mask or op.new_axis_mask or op.shrink_axis_mask:
        return False
    x, begin, *_ = node.inputs
    return x is not None and begin is not None and begin.shape == (x.rank,)


def _order(transpose: Node[Operator]) -> Order:
    axes = transpose.inputs[1]
    assert axes is not None
    return tuple(axis % axes.type.size for axis in constant_ints(axes))


def _inverse(order: Sequence[int]) -> Order:
    return tuple(np.argsort(order).tolist())


def _permuted(tensor_type: TensorType, order: Order) -> TensorType:
    return tensor_type.with_shape(tensor_type.shape[axis] for axis in order)


def _constant(values: Array | Sequence[int] | int) -> Tensor:
    return constant_tensor(values, np.int32)


class _Sinker:
    """Move nodes ahead of transposes. Each is followed by transposes that restore its outputs, mostly left unread."""

    def __init__(self, graph: Graph[Operator]) -> None:
        self.nodes: list[Node[Operator]] = []
        self._readers = graph.consumers()
        self._pending: dict[Tensor, _Transposed] = {}  # The tensors that are only transposes of others.
        self._copies: dict[_Transposed, Tensor] = {}  # The transposes that exist already.
        self._meets_transpose: set[Tensor] = set()  # The tensors that reach a transpose through indifferent nodes.
        self._needed = set(graph.outputs)  # The tensors that something needs with their axes as they are.
        for node in reversed(graph.nodes):
            if not isinstance(node.op, Transpose) and not _is_indifferent(node):
                self._needed.update(node.sources)
            elif isinstance(node.op, Transpose) or not self._meets_transpose.isdisjoint(node.outputs):
                self._meets_transpose.update(node.sources)

    def visit(self, node: Node[Operator]) -> None:
        if isinstance(node.op, Transpose):
            self._add_transpose(node)
        elif _is_indifferent(node) and (order := self._order_to_sink(node)):
            self._sink(node, order)
        elif isinstance(node.op, Pad) and _is_indifferent(node) and (order := self._order_behind(node)):
            self._sink(node, _inverse(order))  # The one move the other way: a pad belongs beside its convolution.
        else:
            self.nodes.append(node)

    def _add_transpose(self, node: Node[Operator]) -> None:
        self.nodes.append(node)
        [x] = _data_inputs(node)
        [out] = node.outputs
        order = _order(node)
        if x.type.quant != out.type.quant:
            return
        self._copies[_Transposed(x, order)] = out
        if earlier := self._pending.get(x):
            x = earlier.source
            order = tuple(earlier.order[axis] for axis in order)
        if order != tuple(range(x.rank)):
            self._pending[out] = _Transposed(x, order)

    def _order_to_sink(self, node: Node[Operator]) -> Order | None:
        """Return the order of the transpose to move past this node, or None if that would make more work."""
        largest = max(node.sources, key=lambda x: (x.type.size, x in self._pending), default=None)
        if largest not in self._pending or any(x.rank > largest.rank for x in _data_inputs(node)):
            return None
        # With nothing to cancel against, a pad is better left for the convolution behind it to absorb.
        if self._meets_transpose.isdisjoint(node.outputs) and (isinstance(node.op, Pad) or largest in self._needed):
            return None
        order = self._pending[largest].order
        cheap = (self._undone(x, order) or x.type.size < largest.type.size for x in node.sources)
        return order if all(cheap) else None

    def _order_behind(self, node: Node[Operator]) -> Order | None:
        """Return the order of the transpose that reads the node's output, if nothing else reads it."""
        readers = self._readers[node.outputs[0]]
        alone = len(readers) == 1 and node.outputs[0] not in self._needed
        return _order(readers[0]) if alone and isinstance(readers[0].op, Transpose) else None

    def _undone(self, x: Tensor, order: Order) -> Tensor | None:
        """Return a tensor that exists already and that `order` would turn into `x`."""
        if x in self._pending and self._pending[x].order == order:
            return self._pending[x].source
        return self._copies.get(_Transposed(x, _inverse(order)))

    def _undo(self, x: Tensor, order: Order, index: int) -> Tensor:
        """Return a tensor that `order` would turn into `x`, adding the nodes that make it if need be."""
        if existing := self._undone(x, order):
            return existing
        full = x.type.with_shape((1,) * (len(order) - x.rank) + x.shape)
        back = _inverse(order)
        if x.data is not None:
            return Tensor(x.name, _permuted(full, back), x.data.reshape(full.shape).transpose(back).copy())
        if x.rank < len(order):
            reshaped = Tensor(x.name, full)
            self.nodes.append(Node(Reshape(), (x, _constant(full.shape)), (reshaped,), index))
            x = reshaped
        result = Tensor(x.name, _permuted(full, back))
        self._add_transpose(Node(Transpose(), (x, _constant(back)), (result,), index))
        return result

    def _sink(self, node: Node[Operator], order: Order) -> None:
        """Add the node with its inputs' transposes undone, and then transposes that restore its outputs."""
        op, settings, after = _reordered(node, order)
        moved = {x: self._undo(x, order, node.index) for x in dict.fromkeys(_data_inputs(node))}
        inputs = [None if x is None else moved.get(x, x) for x in node.inputs]
        for position, setting in settings.items():
            inputs[position] = setting
        outputs = tuple(Tensor(x.name, _permuted(x.type, _inverse(after))) for x in node.outputs)
        self.nodes.append(Node(op, tuple(inputs), outputs, node.index))
        for source, x in zip(outputs, node.outputs, strict=True):
            self.nodes.append(Node(Transpose(), (source, _constant(after)), (x,), node.index))
            if after != tuple(range(x.rank)):
                self._pending[x] = _Transposed(source, after)


def _moved_bits(mask: int, order: Order) -> int:
    """Move bit i of the mask to position order[i]."""
    return sum(1 << axis for bit, axis in enumerate(order) if (mask >> bit) & 1)


def _reordered(node: Node[Operator], order: Order) -> tuple[Operator, dict[int, Tensor], Order]:
    """Adapt a node that moves ahead of a transpose.

    Return its operator, the inputs that change by their position, and the order of the transpose that follows it.
    """
    op = node.op
    inputs = [x for x in node.inputs if x is not None]
    back = list(_inverse(order))
    if isinstance(op, Concatenation):
        return replace(op, axis=order[op.axis]), {}, order
    if isinstance(op, Pad | MirrorPad):
        return op, {1: _constant(inputs[1].array[back])}, order
    if isinstance(op, Slice):
        return op, {i: _constant(inputs[i].array[back]) for i in (1, 2)}, order
    if isinstance(op, StridedSlice):
        begin_mask, end_mask = (_moved_bits(mask, order) for mask in (op.begin_mask, op.end_mask))
        settings = {i: _constant(inputs[i].array[back].clip(-INT32_MAX, INT32_MAX)) for i in (1, 2, 3)}
        return replace(op, begin_mask=begin_mask, end_mask=end_mask), settings, order
    if isinstance(op, Split | SplitV):
        axis, _ = op.cuts(*inputs)
        axis_position = 0 if isinstance(op, Split) else 2
        return op, {axis_position: _constant(order[axis])}, order
    if isinstance(op, Reduction):
        axes = [order[axis] for axis in op.axes(*inputs)]
        kept = [axis for axis in order if op.keep_dims or axis not in axes]
        return op, {1: _constant(axes)}, tuple(sorted(kept).index(axis) for axis in kept)
    return op, {}, order
