"""Models of one operator, written without the checks of its shape rule."""

import numpy as np

import edgerun
from edgerun.formats.tflite import write_module
from edgerun.graph import Graph, Module, Node, Quant, Tensor, TensorType


def typed(dtype="float32", shape=(2, 3), scale=None, zero_point=0):
    return TensorType(tuple(shape), np.dtype(dtype), None if scale is None else Quant.of(scale, zero_point))


def single(op, *inputs, out=None):
    """The model's bytes. Each input is a type, or the value of an int32 constant; `out` defaults to the data's type."""
    tensors = [_tensor(f"in{i}", x) for i, x in enumerate(inputs)]
    result = Tensor("out", out or tensors[op.data_input].type)
    node = Node(op, tuple(tensors), (result,))
    return write_module(Module((Graph(tuple(node.sources), (result,), (node,)),)))


def load_single(op, *inputs, out=None):
    return edgerun.load(single(op, *inputs, out=out), backends=["CpuRef"])


def _tensor(name, x):
    if isinstance(x, TensorType):
        return Tensor(name, x)
    return Tensor(name, typed("int32", np.shape(x)), np.array(x, np.int32))
