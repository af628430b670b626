"""Rules for concatenations."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, combinations, groupby

import numpy as np

from edgerun.graph import FLOAT32, Array, Node, Tensor
from edgerun.graph.tensor import constant_tensor
from edgerun.ops import Operator
from edgerun.ops.arithmetic import Add
from edgerun.ops.base import Activation
from edgerun.ops.convolution import Conv2D
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Rearrangement, Slice, Splitting, StridedSlice
from edgerun.ops.resize import ResizeNearestNeighbor
from edgerun.passes.simplify.nodes import Nodes, Writers, reshaped

_MOST_PIECES = 16  # Of a concatenation that is searched, in a time that grows with their square.
_FEWEST_CHANNELS = 64  # Of an upsampled map. With fewer, upsampling the sums costs more than is spared.


def slice_of_join(node: Node[Operator], writers: Writers) -> Nodes | None:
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
            return [rejoined if len(pieces) > 1 else reshaped(pieces[0], out, node.index)]
    return None


def join_of_slices(node: Node[Operator], writers: Writers) -> Nodes | None:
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


def mix_before_upsampling(node: Node[Operator], writers: Writers) -> Nodes | None:
    """A pointwise convolution of an upsampled map, joined with others, can multiply that map while it is small."""
    op = node.op
    join = writers.get(node.sources[0])
    if type(op) is not Conv2D or join is None or not isinstance(join.op, Concatenation) or len(node.sources) > 1:
        return None
    x, weights, *bias = node.inputs
    [out] = node.outputs
    assert x is not None and weights is not None
    is_pointwise = weights.shape[1:] == (1, 1, x.shape[3]) and out.shape[:3] == x.shape[:3]
    if not is_pointwise or out.dtype != FLOAT32 or weights.dtype != x.dtype or join.op.axis % 4 != 3:
        return None
    first, *others = join.sources
    resize = writers.get(first)
    if resize is None or not isinstance(resize.op, ResizeNearestNeighbor) or not others:
        return None
    small = resize.sources[0]
    if small.type.size * 4 > first.type.size or first.shape[3] < _FEWEST_CHANNELS or join.sources != list(join.inputs):
        return None

    channels = first.shape[3]
    early_weights, late_weights = (
        constant_tensor(part, weights.dtype, weights.type.quant) for part in np.split(weights.array, [channels], axis=3)
    )
    rest = Tensor(x.name, x.type.with_shape((*x.shape[:3], x.shape[3] - channels)))
    early = Tensor(out.name, out.type.with_shape((*small.shape[:3], out.shape[3])))
    upsampled, late = (Tensor(out.name, out.type) for _ in range(2))
    plain = replace(op, fused_activation_function=Activation.NONE)
    return [
        Node(plain, (small, early_weights), (early,), node.index),
        replace(resize, inputs=(early, *resize.inputs[1:]), outputs=(upsampled,)),
        replace(join, inputs=tuple(others), outputs=(rest,)),
        Node(plain, (rest, late_weights, *bias), (late,), node.index),
        Node(Add(op.fused_activation_function), (late, upsampled), (out,), node.index),
    ]
