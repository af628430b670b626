"""Giving a model another size of picture, although its exporter has built the size into it.

Such a file has the size in the shapes of its reshapes, the sizes of its upsamplings, the ends of its slices, and in
constants with a value for each cell, such as anchors. The graph is resolved at the file's own size first. It is then
copied node by node, while `lengths.py` follows how each axis depends on the picture.

A constant for each cell keeps its values for the cells that remain. So a box that the file gives as a fraction of its
input is still a fraction of the size in the file. The exception is a graph in which every such constant is one that
`fractions.py` knows. Those are computed anew, and the graph is then what an export at the new size would be.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from edgerun.errors import ModelError
from edgerun.graph import INT32, Graph, Node, Shape, Tensor
from edgerun.graph.tensor import constant_tensor
from edgerun.ops import Operator, ShapeError, Unsupported
from edgerun.ops.elementwise import Binary
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import BroadcastTo, Slice, SplitV, StridedSlice, Transpose
from edgerun.ops.logic import SelectV2
from edgerun.ops.pooling import Pool2D
from edgerun.ops.resize import Resize
from edgerun.ops.shape import Reshape
from edgerun.ops.transposed import TransposeConv
from edgerun.passes.folding import Folder, checked_tensor
from edgerun.passes.fractions import refit_fractions
from edgerun.passes.lengths import Length, Sum, moved_position, refit_along, reshaped, sum_of


class Refitted(NamedTuple):
    """A graph at a new size."""

    graph: Graph[Operator]
    has_new_fractions: bool  # Whether the fractions that it gives are of the new size, and not of the file's.


def refit(graph: Graph[Operator], input_shapes: Sequence[Shape]) -> Refitted:
    """Return the graph for inputs of these shapes, or raise `ModelError`."""
    refitter = _Refitter(renews_fractions=True)
    renewed = _copy_graph(graph, input_shapes, refitter)
    if refitter.renewed_constants and refitter.cut_constants:
        return Refitted(_copy_graph(graph, input_shapes, _Refitter(renews_fractions=False)), False)
    return Refitted(renewed, bool(refitter.renewed_constants))


def _copy_graph(graph: Graph[Operator], input_shapes: Sequence[Shape], refitter: "_Refitter") -> Graph[Operator]:
    for x, shape in zip(graph.inputs, input_shapes, strict=True):
        refitter.note(x, checked_tensor(x.name, x.type.with_shape(shape)), [])
    nodes = []
    for node in graph.nodes:
        try:
            nodes.append(refitter.copy(node))
        except (ShapeError, Unsupported) as error:
            raise ModelError(f"{node}: {error}") from None
    inputs, outputs = (tuple(refitter.copies.get(x, x) for x in ends) for ends in (graph.inputs, graph.outputs))
    return replace(graph, inputs=inputs, outputs=outputs, nodes=tuple(nodes))


class _Refitter:
    """Copies nodes at the new size, in running order."""

    def __init__(self, renews_fractions: bool) -> None:
        self.renewed_constants = 0
        self.cut_constants = 0
        self._renews_fractions = renews_fractions
        self.copies: dict[Tensor, Tensor] = {}
        self._lengths: dict[Tensor, list[Length]] = {}  # Of each axis, by the file's tensor.
        self._cell_counts: dict[int, int] = {}  # The new length of each axis that joins grids, by its old one.
        self._folder = Folder()

    def note(self, x: Tensor, copy: Tensor, known: Sequence[Length]) -> None:
        """Record a tensor's copy. Each axis is taken for one of those `known`, if that has the same two lengths."""
        self.copies[x] = copy
        self._lengths[x] = []
        for old, new in zip(x.shape, copy.shape, strict=True):
            length = next((one for one in known if (one.old, one.new) == (old, new)), Length(old, new))
            self._lengths[x].append(length)
            if length.changes and isinstance(length, Sum):
                self._cell_counts[old] = new

    def copy(self, node: Node[Operator]) -> Node[Operator]:
        known = [length for x in node.sources for length in self._lengths[x]]
        changed = node
        if any(length.changes for length in known):
            changed, made = self._adapted(node)
            known = made + known
        elif isinstance(node.op, Binary):
            changed = self._with_new_counts(node)
        inputs = tuple(x and self.copies.get(x, x) for x in changed.inputs)
        copy = self._folder.resolve(replace(changed, inputs=inputs))
        for x, copied in zip(node.outputs, copy.outputs, strict=True):
            self.note(x, copied, known)
        return copy

    def _with_new_counts(self, node: Node[Operator]) -> Node[Operator]:
        """In arithmetic on the indices of cells, replace the number of cells."""
        inputs = list(node.inputs)
        for i, x in enumerate(inputs):
            if (
                x is not None
                and x.data is not None
                and x.data.size == 1
                and x.dtype.kind == "i"
                and x.dtype.itemsize > 2
            ):
                inputs[i] = replace(x, data=np.full_like(x.data, self._cell_counts.get(x.data.item(), x.data.item())))
        return replace(node, inputs=tuple(inputs))

    def _adapted(self, node: Node[Operator]) -> tuple[Node[Operator], list[Length]]:
        """Return the node with its constants and attributes at the new size, and the axes that it makes."""
        op = node.op
        x = node.sources[0]
        lengths = self._lengths[x]
        out = node.outputs[0]
        operands = [one for one in node.inputs if one is not None]
        if isinstance(op, Reshape):
            made = reshaped(lengths, out.shape)
            return replace(node, inputs=(x, constant_tensor([length.new for length in made], INT32))), made
        if isinstance(op, Binary | SelectV2 | Concatenation):
            return self._with_refitted_constants(node)
        if isinstance(op, Resize):
            size = [_scaled(out.shape[axis], lengths[axis]) for axis in (1, 2)]
            return _with_input(node, 1, size), []
        if isinstance(op, TransposeConv):
            size = [_scaled(out.shape[axis], lengths[axis]) for axis in (0, 1, 2)]
            return _with_input(node, 0, [*size, out.shape[3]]), []
        if isinstance(op, BroadcastTo):
            made = [Length(n, n) for n in out.shape[: out.rank - x.rank]]
            made += [
                one if one.old > 1 else Length(n, n) for one, n in zip(lengths, out.shape[len(made) :], strict=True)
            ]
            return _with_input(node, 1, [length.new for length in made]), []
        if isinstance(op, Pool2D) and (op.filter_height, op.filter_width) == x.shape[1:3] and out.shape[1:3] == (1, 1):
            height, width = self.copies[x].shape[1:3]  # A global pool.
            whole = replace(op, filter_height=height, filter_width=width, stride_h=height, stride_w=width)
            return replace(node, op=whole), []
        if isinstance(op, Slice | StridedSlice | SplitV) and node.sources == [x]:
            parts = [part for length in lengths if isinstance(length, Sum) for part in length.parts]
            return _with_moved_cuts(node, operands, lengths), parts
        if isinstance(op, Transpose):
            return node, [lengths[axis] for axis in operands[1].array.tolist()]
        return node, []

    def _with_refitted_constants(self, node: Node[Operator]) -> tuple[Node[Operator], list[Length]]:
        """Give each constant the new length along the axes that it shares with what is computed."""
        op = node.op
        joined_axis = op.axis % node.outputs[0].rank - node.outputs[0].rank if isinstance(op, Concatenation) else None
        changing = {  # By axis, counted from the end as broadcasting does.
            axis: length
            for x in node.sources
            for axis, length in enumerate(self._lengths[x], -x.rank)
            if length.changes and axis != joined_axis
        }
        inputs = []
        for x in node.inputs:
            assert x is not None
            for axis, length in changing.items():
                if x.data is not None and -axis <= x.rank and x.shape[axis] == length.old > 1:
                    x = self._refitted_constant(x, axis, length)
            inputs.append(x)
        made = []
        if joined_axis is not None:
            pieces = [self._lengths.get(x) or [Length(n, n) for n in x.shape] for x in inputs]
            made.append(sum_of([piece[joined_axis] for piece in pieces]))
        return replace(node, inputs=tuple(inputs)), made

    def _refitted_constant(self, x: Tensor, axis: int, length: Length) -> Tensor:
        if self._renews_fractions and (renewed := refit_fractions(x, axis, length)) is not None:
            self.renewed_constants += 1
            return renewed
        self.cut_constants += 1
        values = np.ascontiguousarray(refit_along(x.array, axis, length))
        return checked_tensor(x.name, x.type.with_shape(values.shape), values)


def _scaled(size: int, length: Length) -> int:
    return round(size * length.new / length.old)


def _with_input(node: Node[Operator], position: int, values: Sequence[int]) -> Node[Operator]:
    inputs = list(node.inputs)
    inputs[position] = constant_tensor(values, INT32)
    return replace(node, inputs=tuple(inputs))


def _with_moved_cuts(node: Node[Operator], operands: Sequence[Tensor], lengths: Sequence[Length]) -> Node[Operator]:
    op = node.op
    if isinstance(op, SplitV):
        axis, sizes = op.cuts(*operands)
        cuts = [moved_position(cut, lengths[axis]) for cut in accumulate(sizes, initial=0)]
        return _with_input(node, 1, [stop - start for start, stop in pairwise(cuts)])
    begins, ends = (x.array.tolist() for x in operands[1:3])
    if isinstance(op, Slice):  # Its second vector holds sizes.
        ends = [one.old if size == -1 else begin + size for begin, size, one in zip(begins, ends, lengths, strict=True)]
    elif isinstance(op, StridedSlice) and (op.ellipsis_mask or op.new_axis_mask or op.offset):
        return node
    begins, ends = ([moved_position(*pair) for pair in zip(cuts, lengths, strict=False)] for cuts in (begins, ends))
    if isinstance(op, Slice):
        ends = [end - begin for begin, end in zip(begins, ends, strict=True)]
    return _with_input(_with_input(node, 1, begins), 2, ends)
