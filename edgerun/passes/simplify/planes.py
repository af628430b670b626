"""Rules for images whose channels come first, both before and after an operator that wants them last."""

from dataclasses import replace

from edgerun.graph import Node, Tensor
from edgerun.ops import Operator
from edgerun.ops.layout import Transpose
from edgerun.passes.simplify.nodes import Nodes, Writers, reshaped


def plane_by_plane(node: Node[Operator], writers: Writers) -> Nodes | None:
    """Take each plane for an image of one channel, which spares the transposes on either side."""
    if not _transposes(node, [0, 3, 1, 2]):
        return None
    between: Nodes = []
    first = writers.get(node.sources[0])
    while first is not None and _treats_planes_alike(first):
        between.insert(0, first)
        first = writers.get(first.sources[0])
    if not between or first is None or not _transposes(first, [0, 2, 3, 1]):
        return None
    nodes = [reshaped(first.sources[0], _as_planes(first.outputs[0]), first.index)]
    for one in between:
        nodes.append(replace(one, inputs=(*nodes[-1].outputs, *one.inputs[1:]), outputs=(_as_planes(one.outputs[0]),)))
    return [*nodes, reshaped(nodes[-1].outputs[0], node.outputs[0], node.index)]


def _treats_planes_alike(node: Node[Operator]) -> bool:
    if node.op.name not in ("MAX_POOL_2D", "PADV2", "RESIZE_NEAREST_NEIGHBOR") or len(node.sources) != 1:
        return False
    before, after = node.sources[0].shape, node.outputs[0].shape
    return (before[0], before[-1]) == (after[0], after[-1])


def _transposes(node: Node[Operator], order: list[int]) -> bool:
    return isinstance(node.op, Transpose) and (axes := node.inputs[1]) is not None and axes.array.tolist() == order


def _as_planes(image: Tensor) -> Tensor:
    batch, height, width, channels = image.shape
    return Tensor(image.name, image.type.with_shape([batch * channels, height, width, 1]))
