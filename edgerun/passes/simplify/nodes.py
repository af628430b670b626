"""What a rule is, and the nodes that several rules make."""

from collections.abc import Callable, Mapping, Sequence

from edgerun.graph import INT32, Node, Tensor
from edgerun.graph.tensor import constant_tensor
from edgerun.ops import Operator
from edgerun.ops.layout import Transpose
from edgerun.ops.shape import Reshape

Nodes = list[Node[Operator]]
Writers = Mapping[Tensor, Node[Operator]]
Rule = Callable[[Node[Operator], Writers], Nodes | None]


def transposed(x: Tensor, order: Sequence[int], index: int, out: Tensor | None = None) -> Node[Operator]:
    out = out or Tensor(x.name, x.type.with_shape(x.shape[axis] for axis in order))
    return Node(Transpose(), (x, constant_tensor(order, INT32)), (out,), index)


def reshaped(x: Tensor, out: Tensor, index: int) -> Node[Operator]:
    return Node(Reshape(), (x, constant_tensor(out.shape, INT32)), (out,), index)
