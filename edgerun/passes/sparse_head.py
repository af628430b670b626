"""Computing a detector's boxes only at the cells whose score may pass.

For each of its grids, a detector ends in a branch that scores the classes, and in others for boxes, keypoints, angles
or mask weights. A decoder reads those others at a few cells. So the scores are computed first, and give a mask. Each
convolution of the other branches runs only where the mask is set, and as far around as later windows reach.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT16, INT32, Graph, Node, Tensor, TensorType
from edgerun.graph.tensor import constant_tensor
from edgerun.ops import OPERATORS, Operator
from edgerun.ops.conversion import Dequantize, Quantize
from edgerun.ops.convolution import Conv2D, Convolution, MaskedConv2D
from edgerun.ops.logic import SelectV2
from edgerun.ops.pooling import MaxPool2D, Pool
from edgerun.ops.reduction import ReduceMax
from edgerun.ops.resize import Resize
from edgerun.ops.weighted import is_hybrid
from edgerun.passes.prune import prune

# A cell counts if any class scores this much. It is fixed, so that one compiled model serves all usual thresholds.
LEAST_SCORE = 0.1
_LOGIT_SLACK = 0.1  # For the rounding of a quantised score, which is up to 0.004.


def with_sparse_head(graph: Graph[Operator], table: Tensor, logits: Collection[Tensor]) -> Graph[Operator]:
    """Return a graph whose output `table` is as it was in each row that scores at least `LEAST_SCORE`.

    `logits` are the outputs of the layers that score the classes. The other branches give 0 at the other cells.
    """
    masks = {x.shape[:3]: _Masks(x) for x in logits}
    if len(masks) < len(logits):
        return graph
    dense = _ancestors(graph, [*logits, *(x for x in graph.outputs if x is not table)])
    readers = graph.consumers()
    reaches: dict[Node[Operator], int] = {}  # How many pixels around the wanted cells each node's result is read.
    replaced: dict[Node[Operator], list[Node[Operator]]] = {}
    for node in reversed(graph.nodes):
        out = node.outputs[0]
        if node in dense or out.shape[:3] not in masks or out in graph.outputs or _radius(node) is None:
            continue
        mask = masks[out.shape[:3]]
        if all(reader in reaches for reader in readers[out]):
            reaches[node] = max(reaches[reader] + (_radius(reader) or 0) for reader in readers[out])
            if isinstance(node.op, Conv2D):
                inputs = (*(*node.inputs, None)[:3], mask.within(reaches[node]))
                replaced[node] = [replace(node, op=MaskedConv2D(**vars(node.op)), inputs=inputs)]
        elif isinstance(node.op, Conv2D) and _radius(node) == 0 and not _feeds_window(node, readers):
            reaches[node] = 0
            replaced[node] = _zeroed_outside(node, mask.within(0))
    nodes = [new for node in graph.nodes for new in replaced.get(node, [node])]
    if not any(isinstance(node.op, MaskedConv2D) for node in nodes):
        return graph
    mask_nodes = [node for mask in masks.values() for node in mask.nodes]
    return replace(graph, nodes=tuple(_in_running_order(nodes, mask_nodes)))


class _Masks:
    """The masks of one grid, and the nodes that compute them."""

    def __init__(self, logits: Tensor) -> None:
        self.nodes: list[Node[Operator]] = []
        self._masks: dict[int, Tensor] = {}
        shape = (*logits.shape[:3], 1)
        best = self._add(
            ReduceMax(keep_dims=True), [logits, constant_tensor([3], INT32)], logits.type.with_shape(shape)
        )
        self._best = best if best.dtype == FLOAT32 else self._add(Dequantize(), [best], TensorType(shape, FLOAT32))

    def within(self, reach: int) -> Tensor:
        """Return the mask of the pixels that are at most `reach` from a cell that counts."""
        if reach not in self._masks:
            side = 2 * reach + 1
            pool = MaxPool2D(stride_w=1, stride_h=1, filter_width=side, filter_height=side)
            nearby = self._add(pool, [self._best], self._best.type) if reach else self._best
            least = constant_tensor(math.log(LEAST_SCORE / (1 - LEAST_SCORE)) - _LOGIT_SLACK, FLOAT32)
            self._masks[reach] = self._add(OPERATORS["GREATER"](), [nearby, least], TensorType(nearby.shape, BOOL))
        return self._masks[reach]

    def _add(self, op: Operator, inputs: Sequence[Tensor], out: TensorType) -> Tensor:
        self.nodes.append(Node(op, tuple(inputs), (Tensor("mask", out),)))
        return self.nodes[-1].outputs[0]


def _radius(node: Node[Operator]) -> int | None:
    """Return how many pixels around its own each result reads, or None if the node is not of so plain a kind."""
    op = node.op
    out = node.outputs[0]
    if out.rank != 4 or any(x.shape[:3] != out.shape[:3] for x in node.sources):
        return None
    if not isinstance(op, Convolution):
        return 0 if op.pointwise or isinstance(op, Quantize | Dequantize) else None
    x, weights, *_ = node.inputs
    assert x is not None and weights is not None
    if node.sources != [x] or is_hybrid(x, weights) or x.dtype == INT16:  # A hybrid one scales by the whole input.
        return None
    slides = op.slides(x, weights)
    return None if any(slide.stride != 1 for slide in slides) else max(max(s.before, s.after) for s in slides)


def _feeds_window(node: Node[Operator], readers: Mapping[Tensor, list[Node[Operator]]]) -> bool:
    """Return whether anything after the node combines neighbouring pixels. A box's last convolution feeds none."""
    seen = set()
    waiting = [node]
    while waiting:
        for reader in (reader for x in waiting.pop().outputs for reader in readers.get(x, ())):
            weights = reader.inputs[1] if isinstance(reader.op, Convolution) else None
            if isinstance(reader.op, Pool | Resize) or (weights is not None and weights.shape[1:3] != (1, 1)):
                return True
            if reader not in seen:
                seen.add(reader)
                waiting.append(reader)
    return False


def _zeroed_outside(node: Node[Operator], mask: Tensor) -> list[Node[Operator]]:
    """Let the last layer of a branch give 0 outside the mask, so that no result depends on what was skipped."""
    [out] = node.outputs
    anywhere = Tensor(out.name, out.type)
    zero = constant_tensor(np.array(out.type.zero_point), out.dtype, out.type.quant)
    return [replace(node, outputs=(anywhere,)), Node(SelectV2(), (mask, anywhere, zero), (out,), node.index)]


def _ancestors(graph: Graph[Operator], tensors: Sequence[Tensor]) -> set[Node[Operator]]:
    return set(prune(replace(graph, outputs=tuple(tensors))).nodes)


def _in_running_order(nodes: Sequence[Node[Operator]], extra: Sequence[Node[Operator]]) -> Iterator[Node[Operator]]:
    """Yield the nodes in their order, but each after whatever it needs of later or extra ones."""
    writers = {x: node for node in (*nodes, *extra) for x in node.outputs}
    done = set()

    def with_needs(node: Node[Operator]) -> Iterator[Node[Operator]]:
        if node not in done:
            done.add(node)
            for x in reversed(node.sources):
                if x in writers:
                    yield from with_needs(writers[x])
            yield node

    for node in nodes:
        yield from with_needs(node)
