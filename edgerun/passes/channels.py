"""Following each channel through the operators that only move or pick values.

Those operators work on int8 as they do on floats. So a channel can be rounded once, where it is computed, and keep its
scale through slices, concatenations and upsampling. Channels run along the last axis.
"""

import numpy as np

from edgerun.graph import FLOAT32, Array, Graph, Node, Tensor
from edgerun.ops import Operator
from edgerun.ops.base import Activation
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Slice, Split, SplitV, StridedSlice
from edgerun.ops.padding import MirrorPad, Pad, pad_widths
from edgerun.ops.pooling import MaxPool2D
from edgerun.ops.resize import ResizeNearestNeighbor
from edgerun.ops.shape import Reshaping


class Channels:
    """Numbers the channels of a graph's float tensors. Two channels have one number if one is moved from the other."""

    def __init__(self, graph: Graph[Operator]) -> None:
        self.count = 0
        self.numbers: dict[Tensor, Array] = {}
        self.computed_together: list[Array] = []  # The numbers of each tensor that is not just moved from others.
        self.movers: set[Node[Operator]] = set()  # The nodes that only move channels.
        self._add_new(graph.inputs)
        for node in graph.nodes:
            if (moved := self._moved(node)) is None:
                self._add_new(node.outputs)
            else:
                self.movers.add(node)
                self.numbers.update(zip(node.outputs, moved, strict=True))

    def groups(self) -> Array:
        """Return a label for each channel. All the channels of a tensor have one label, as they have one zero point."""
        labels = np.arange(self.count)
        for numbers in self.numbers.values():
            present = np.unique(labels[numbers])
            labels[np.isin(labels, present)] = present[0]
        return labels

    def _add_new(self, tensors: tuple[Tensor, ...]) -> None:
        for x in tensors:
            if x.dtype == FLOAT32 and x.rank and x.type.size:
                self.numbers[x] = self._new_numbers(x.shape[-1])
                self.computed_together.append(self.numbers[x])

    def _new_numbers(self, count: int) -> Array:
        self.count += count
        return np.arange(self.count - count, self.count)

    def _moved(self, node: Node[Operator]) -> list[Array] | None:
        """Return the numbers for each output, or None unless the node moves whole channels."""
        op = node.op
        if not node.sources or any(x not in self.numbers for x in node.sources):
            return None
        if not all(x.rank and x.type.size for x in node.outputs):
            return None
        x = node.sources[0]
        if isinstance(op, Concatenation):
            joins_channels = op.axis % x.rank == x.rank - 1 and len(node.sources) == len(node.inputs)
            return [np.concatenate([self.numbers[piece] for piece in node.sources])] if joins_channels else None
        if len(node.sources) > 1 or node.inputs[op.data_input] is not x:
            return None
        if isinstance(op, Slice | StridedSlice | Split | SplitV) and node.outputs[0].rank == x.rank:
            views = op.views(np.broadcast_to(self.numbers[x], x.shape), *node.inputs)  # type: ignore[arg-type]
            if all(view.shape == out.shape for view, out in zip(views, node.outputs, strict=True)):
                return [view[(0,) * (x.rank - 1)] for view in views]
        if isinstance(op, Pad) and node.inputs[1] is not None and not any(node.inputs[2:]):
            before, after = (self._new_numbers(count) for count in pad_widths(x, node.inputs[1])[-1])
            return [np.concatenate([before, self.numbers[x], after])]
        return [self.numbers[x]] if _keeps_channels(node, x) else None


def _keeps_channels(node: Node[Operator], x: Tensor) -> bool:
    op = node.op
    if isinstance(op, MaxPool2D):
        return op.fused_activation_function == Activation.NONE
    return isinstance(op, ResizeNearestNeighbor | Reshaping | MirrorPad) and node.outputs[0].shape[-1] == x.shape[-1]
