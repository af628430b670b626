"""Rules for the matrix products of attention."""

from dataclasses import replace

from edgerun.graph import FLOAT32, Node, Tensor
from edgerun.ops import Operator
from edgerun.ops.layout import Transpose
from edgerun.ops.matmul import BatchMatMul
from edgerun.passes.simplify.nodes import Nodes, Writers, transposed


def product_of_many_vectors(node: Node[Operator], writers: Writers) -> Nodes | None:
    """One matrix times a batch of single columns is one product of two matrices, which is many times faster."""
    if not isinstance(node.op, BatchMatMul) or node.op.adj_y or len(node.sources) != 2:
        return None
    x, y = node.sources
    batch_axes = [axis for axis in range(y.rank - 2) if x.rank == y.rank and x.shape[axis] == 1 < y.shape[axis]]
    if y.shape[-1] != 1 or not batch_axes:
        return None
    order = list(range(y.rank))
    order[batch_axes[0]], order[-1] = order[-1], order[batch_axes[0]]
    columns = transposed(y, order, node.index)
    [out] = node.outputs
    product = Tensor(out.name, out.type.with_shape(out.shape[axis] for axis in order))
    multiply = replace(node, inputs=(x, *columns.outputs), outputs=(product,))
    return [columns, multiply, transposed(product, order, node.index, out)]


def transpose_smaller_matrix(node: Node[Operator], writers: Writers) -> Nodes | None:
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
    return [multiply, transposed(product, swap, node.index, out)]


def _before_transposes(x: Tensor, writers: Writers) -> tuple[Tensor, list[int]]:
    """Return the tensor that `x` is a transpose of, however often, and the order of its axes in `x`."""
    order = list(range(x.rank))
    while x in writers and isinstance(writers[x].op, Transpose):
        x, axes = writers[x].sources[0], writers[x].inputs[1]
        assert axes is not None
        order = [axes.array.tolist()[axis] % x.rank for axis in order]
    return x, order
