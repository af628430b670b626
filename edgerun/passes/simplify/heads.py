"""Rules for the end of a detector, where its grids become one table."""

from dataclasses import replace

from edgerun.graph import FLOAT32, Node, Tensor
from edgerun.ops import Operator
from edgerun.ops.layout import Transpose
from edgerun.ops.shape import Reshape
from edgerun.passes.simplify.nodes import Nodes, Writers, reshaped, transposed


def flatten_before_transposing(node: Node[Operator], writers: Writers) -> Nodes | None:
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
    return [reshaped(x, flat, node.index), transposed(flat, [0, 2, 1], node.index, out)]


def logistic_after_choosing(node: Node[Operator], writers: Writers) -> Nodes | None:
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
        reshaped(logistic.sources[0], logits, node.index),
        replace(node, inputs=(logits, *node.inputs[1:]), outputs=(chosen,)),
        replace(logistic, inputs=(chosen,), outputs=(out,)),
    ]
