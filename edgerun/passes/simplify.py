"""Small rewrites of what converters leave in attention and in a detector's head. None changes a result's meaning.

Each rule looks at a node and the nodes that write its inputs. It returns the nodes to put in its place, or None. What
nothing reads afterwards is pruned. `transposes.py` then cancels the transposes that these rules bring together.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, combinations, groupby

import numpy as np

from edgerun.graph import FLOAT32, INT32, Array, Graph, Node, Tensor
from edgerun.graph.tensor import constant_tensor
from edgerun.ops import Operator
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Rearrangement, Slice, Splitting, StridedSlice, Transpose
from edgerun.ops.matmul import BatchMatMul
from edgerun.ops.shape import Reshape
from edgerun.passes.prune import prune
from edgerun.passes.transposes import sink_transposes, without_round_trips

_MOST_PIECES = 16  # Of a concatenation that is searched, in a time that grows with their square.
Nodes = list[Node[Operator]]
Writers = Mapping[Tensor, Node[Operator]]
Rule = Callable[[Node[Operator], Writers], Nodes | None]


def simplify(graph: Graph[Operator]) -> Graph[Operator]:
    """Return an equivalent graph with the same inputs and outputs."""
    graph = _apply(graph, [_product_of_many_vectors, _flatten_before_transposing])
    graph = _apply(graph, [_transpose_smaller_matrix])
    graph = without_round_trips(sink_transposes(graph))
    return _apply(graph, [_slice_of_join, _join_of_slices, _logistic_after_choosing])


def _apply(graph: Graph[Operator], rules: Sequence[Rule]) -> Graph[Operator]:
    writers: dict[Tensor, Node[Operator]] = {}
    nodes: Nodes = []
    for node in graph.nodes:
        is_plain = not any(x.type.quant and x.type.quant.per_channel for x in (*node.sources, *node.outputs))
        replacements = (rule(node, writers) for rule in rules if is_plain and node.sources)
        for new in next(filter(None, replacements), [node]):
            nodes.append(new)
            writers.update(dict.fromkeys(new.outputs, new))
    return prune(replace(graph, nodes=tuple(nodes)))


def _transposed(x: Tensor, order: Sequence[int], index: int, out: Tensor | None = None) -> Node[Operator]:
    out = out or Tensor(x.name, x.type.with_shape(x.shape[axis] for axis in order))
    return Node(Transpose(), (x, constant_tensor(order, INT32)), (out,), index)


def _reshaped(x: Tensor, out: Tensor, index: int) -> Node[Operator]:
    return Node(Reshape(), (x, constant_tensor(out.shape, INT32)), (out,), index)


def _product_of_many_vectors(node: Node[Operator], writers: Writers) -> Nodes | None:
    """One matrix times a batch of single columns is one product of two matrices, which is many times faster."""
    if not isinstance(node.op, BatchMatMul) or node.op.adj_y or len(node.sources) != 2:
        return None
    x, y = node.sources
    batch_axes = [axis for axis in range(y.rank - 2) if x.rank == y.rank and x.shape[axis] == 1 < y.shape[axis]]
    if y.shape[-1] != 1 or not batch_axes:
        return None
    order = list(range(y.rank))
    order[batch_axes[0]], order[-1] = order[-1], order[batch_axes[0]]
    columns = _transposed(y, order, node.index)
    [out] = node.outputs
    product = Tensor(out.name, out.type.with_shape(out.shape[axis] for axis in order))
    multiply = replace(node, inputs=(x, *columns.outputs), outputs=(product,))
    return [columns, multiply, _transposed(product, order, node.index, out)]


def _transpose_smaller_matrix(node: Node[Operator], writers: Writers) -> Nodes | None:
    """x @ y.T is (y @ x.T).T. In attention `y` holds the weights of all pairs, and the other two are far smaller."""
    if not isinstance(node.op, BatchMatMul) or len(node.sources) != 2 or node.sources[0].dtype != FLOAT32:
        return None
    x, y = node.sources
    [out] = node.outputs
    swap = [*range(out.rank - 2), out.rank - 1, out.rank - 2]
    is_transposed = node.op.adj_y
    if not is_transposed:
        y, order = _before_transposes(y, writers)
        is_transposed = order == swap
    if not is_transposed or node.op.adj_x or y.dtype != FLOAT32 or x.type.size + out.type.size >= y.type.size:
        return None
    if min(out.shape[-2:]) == 1:
        return None
    product = Tensor(out.name, out.type.with_shape(out.shape[axis] for axis in swap))
    multiply = Node(replace(node.op, adj_y=True), (y, x), (product,), node.index)
    return [multiply, _transposed(product, swap, node.index, out)]


def _before_transposes(x: Tensor, writers: Writers) -> tuple[Tensor, list[int]]:
    """Return the tensor that `x` is a transpose of, however often, and the order of its axes in `x`."""
    order = list(range(x.rank))
    while x in writers and isinstance(writers[x].op, Transpose):
        x, axes = writers[x].sources[0], writers[x].inputs[1]
        assert axes is not None
        order = [axes.array.tolist()[axis] % x.rank for axis in order]
    return x, order


def _flatten_before_transposing(node: Node[Operator], writers: Writers) -> Nodes | None:
    """Flatten a feature map while its channels are still last, so that the transpose can sink further."""
    writer = writers.get(node.sources[0])
    if not isinstance(node.op, Reshape) or writer is None or not isinstance(writer.op, Transpose):
        return None
    x, order = writer.inputs
    [out] = node.outputs
    assert x is not None and order is not None
    if order.array.tolist() != [0, 3, 1, 2] or x.type.quant != out.type.quant:
        return None
    batch, height, width, channels = x.shape
    if out.shape != (batch, channels, height * width):
        return None
    flat = Tensor(x.name, x.type.with_shape([batch, height * width, channels]))
    return [_reshaped(x, flat, node.index), _transposed(flat, [0, 2, 1], node.index, out)]


def _slice_of_join(node: Node[Operator], writers: Writers) -> Nodes | None:
    """A slice that takes back whole pieces of a concatenation does not need the others."""
    x = node.sources[0]
    join = writers.get(x)
    if not isinstance(node.op, Slice | StridedSlice) or join is None or not isinstance(join.op, Concatenation):
        return None
    [out] = node.outputs
    if node.sources != [x] or join.sources != list(join.inputs) or out.rank != x.rank or not join.sources[0].rank:
        return None
    if len(join.sources) > _MOST_PIECES:
        return None
    whole = np.empty(x.shape, np.uint8)  # Only its addresses are looked at.
    axis = join.op.axis % x.rank
    edges = list(accumulate((piece.shape[axis] for piece in join.sources), initial=0))
    for (first, start), (end, stop) in combinations(enumerate(edges), 2):
        pieces = join.sources[first:end]
        place = whole[(slice(None),) * axis + (slice(start, stop),)]
        rescales = any(one.type.quant != out.type.quant for one in (x, *pieces))
        if not rescales and _is_at(out, node, whole, place):
            rejoined = Node(join.op, tuple(pieces), (out,), node.index)
            return [rejoined if len(pieces) > 1 else _reshaped(pieces[0], out, node.index)]
    return None


def _join_of_slices(node: Node[Operator], writers: Writers) -> Nodes | None:
    """Where a concatenation has all the parts of a tensor in their order, it takes that tensor, which needs no copy."""
    if not isinstance(node.op, Concatenation) or node.sources != list(node.inputs) or not node.sources[0].rank:
        return None
    axis = node.op.axis % node.outputs[0].rank
    pieces = []
    for parent, grouped in groupby(node.sources, key=lambda x: _cut_from(x, writers)):
        parts = list(grouped)
        pieces += [parent] if parent is not None and _make_up(parts, parent, axis, writers) else parts
    return None if pieces == node.sources else [replace(node, inputs=tuple(pieces))]


def _cut_from(x: Tensor, writers: Writers) -> Tensor | None:
    writer = writers.get(x)
    is_cut = writer is not None and isinstance(writer.op, Slice | StridedSlice | Splitting) and len(writer.sources) == 1
    return writer.sources[0] if writer is not None and is_cut and writer.sources[0].rank == x.rank else None


def _make_up(parts: Sequence[Tensor], parent: Tensor, axis: int, writers: Writers) -> bool:
    """Return whether these cuts of `parent`, joined along the axis, are `parent` again."""
    whole = np.empty(parent.shape, np.uint8)  # Only its addresses are looked at.
    places = np.split(whole, list(accumulate(part.shape[axis] for part in parts[:-1])), axis)
    return all(
        part.type.quant == parent.type.quant and _is_at(part, writers[part], whole, place)
        for part, place in zip(parts, places, strict=True)
    )


def _is_at(part: Tensor, cut: Node[Operator], whole: Array, place: Array) -> bool:
    """Return whether `part`, which the node `cut` takes of `whole`, is the view `place`."""
    assert isinstance(cut.op, Rearrangement)
    view = cut.op.views(whole, *cut.inputs)[cut.outputs.index(part)]
    return view.__array_interface__ == place.__array_interface__


def _logistic_after_choosing(node: Node[Operator], writers: Writers) -> Nodes | None:
    """A logistic keeps the order of values, so it can wait until a few of them have been chosen."""
    if node.op.name not in ("REDUCE_MAX", "GATHER", "GATHER_ND") or (chosen_from := node.inputs[0]) is None:
        return None
    x = chosen_from
    while x in writers and isinstance(writers[x].op, Reshape):
        x = writers[x].sources[0]
    [out] = node.outputs
    if (
        x not in writers
        or writers[x].op.name != "LOGISTIC"
        or x.dtype != FLOAT32
        or not 0 < out.type.size < x.type.size
    ):
        return None
    logistic = writers[x]
    logits = Tensor(x.name, chosen_from.type)
    chosen = Tensor(out.name, out.type)
    return [
        _reshaped(logistic.sources[0], logits, node.index),
        replace(node, inputs=(logits, *node.inputs[1:]), outputs=(chosen,)),
        replace(logistic, inputs=(chosen,), outputs=(out,)),
    ]
