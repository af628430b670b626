"""Computing attention a piece at a time, so that its matrix of scores never leaves the cache.

Each row of the result needs only its own row of scores. So the heads, and then the queries, are cut into pieces. Each
piece goes through the first product, the softmax and the second product before the next one starts.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from edgerun.graph import FLOAT32, INT32, Graph, Node, Tensor
from edgerun.graph.tensor import constant_tensor
from edgerun.integers import ceil_div
from edgerun.ops import Operator
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Slice
from edgerun.ops.matmul import BatchMatMul
from edgerun.ops.normalization import Softmax
from edgerun.passes.prune import prune

_MOST_PIECES = 16  # Each is several layers, whose code takes time to generate.
_HEADS, _QUERIES = -3, -2  # Axes of the scores.

Nodes = list[Node[Operator]]


def attention_in_pieces(graph: Graph[Operator], most_bytes: int) -> Graph[Operator]:
    """Return an equivalent graph in which a piece has about `most_bytes` of scores, or fewer."""
    readers = graph.consumers()
    sole_writers = {
        x: node for node in graph.nodes for x in node.outputs if len(readers[x]) == 1 and x not in graph.outputs
    }
    nodes: Nodes = []
    for node in graph.nodes:
        chain = _attention_ending_in(node, sole_writers)
        nodes += _in_pieces(chain, most_bytes) if chain and chain[0].outputs[0].type.nbytes > most_bytes else [node]
    return prune(replace(graph, nodes=tuple(nodes)))


def _attention_ending_in(last: Node[Operator], sole_writers: Mapping[Tensor, Node[Operator]]) -> Nodes | None:
    """Return a product, the nodes that scale and mask its scores, their softmax, and `last`, which multiplies that."""
    if not _is_product(last) or _reads_columns(last):
        return None
    if last.sources[0] not in sole_writers or not isinstance(sole_writers[last.sources[0]].op, Softmax):
        return None
    scores = last.sources[0]
    chain = [last, sole_writers[scores]]
    while not _is_product(chain[-1]):
        earlier = [sole_writers[x] for x in chain[-1].sources if x in sole_writers and x.type == scores.type]
        if len(earlier) != 1 or not (earlier[0].op.pointwise or _is_product(earlier[0])):
            return None
        chain += earlier
    return chain[::-1] if scores.rank >= 3 and scores.shape[:-1] == last.outputs[0].shape[:-1] else None


def _is_product(node: Node[Operator]) -> bool:
    return isinstance(node.op, BatchMatMul) and [x.dtype for x in node.sources] == [FLOAT32, FLOAT32]


def _reads_columns(node: Node[Operator]) -> bool:
    """Return whether it is a product whose rows come from the columns of its first input."""
    return isinstance(node.op, BatchMatMul) and node.op.adj_x


def _in_pieces(chain: Nodes, most_bytes: int) -> Nodes:
    scores = chain[0].outputs[0]
    pieces = min(ceil_div(scores.type.nbytes, most_bytes), _MOST_PIECES)
    heads = scores.shape[_HEADS]
    return list(_cut(chain, [(_HEADS, min(pieces, heads)), (_QUERIES, ceil_div(pieces, heads))]))


def _cut(chain: Nodes, cuts: Sequence[tuple[int, int]]) -> Iterator[Node[Operator]]:
    """Yield the nodes that do the chain's work in pieces. Each of `cuts` is an axis and a number of pieces."""
    if not cuts:
        yield from chain
        return
    (axis, count), *later_cuts = cuts
    [out] = chain[-1].outputs
    length = out.shape[axis]
    results: list[Tensor] = []
    for start, stop in pairwise(sorted({length * i // count for i in range(count + 1)})):
        slices, piece = _piece(chain, axis, start, stop)
        yield from slices
        yield from _cut(piece, later_cuts)
        results += piece[-1].outputs
    yield Node(Concatenation(out.rank + axis), tuple(results), (out,), chain[-1].index)


def _piece(chain: Nodes, axis: int, start: int, stop: int) -> tuple[Nodes, Nodes]:
    """Return the nodes that slice the chain's inputs, and the chain for that part of an axis."""
    parts = {node.outputs[0]: _shortened(node.outputs[0], axis, stop - start) for node in chain}
    slices: Nodes = []

    def part_of(x: Tensor, node: Node[Operator], axis: int) -> Tensor:
        if x in parts:
            return parts[x]
        if x.rank < -axis or x.shape[axis] == 1:  # It broadcasts.
            return x
        part = _shortened(x, axis, stop - start)
        corner = [start if i == x.rank + axis else 0 for i in range(x.rank)]
        settings = constant_tensor(corner, INT32), constant_tensor(part.shape, INT32)
        slices.append(Node(Slice(), (x, *settings), (part,), node.index))
        return part

    piece = []
    for node in chain:
        first, *others = (x for x in node.inputs if x is not None)
        first = part_of(first, node, -1 if axis == _QUERIES and _reads_columns(node) else axis)
        if axis != _QUERIES or not _is_product(node):  # Every query needs all the keys and values.
            others = [part_of(x, node, axis) for x in others]
        piece.append(replace(node, inputs=(first, *others), outputs=(parts[node.outputs[0]],)))
    return slices, piece


def _shortened(x: Tensor, axis: int, length: int) -> Tensor:
    shape = list(x.shape)
    shape[axis] = length
    return Tensor(x.name, x.type.with_shape(shape))
