"""Builds small models with seeded random contents."""

import numpy as np

from edgerun.formats.tflite import write_module
from edgerun.graph import Graph, Module, Node, Quant, Tensor, TensorType
from edgerun.ops import infer_types


class Builder:
    """A model under construction, with an array to feed to each of its inputs."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.inputs, self.feed, self.nodes = [], [], []
        self._count = 0

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def integer(self, low, high):
        """Between `low` and `high`, both included."""
        return int(self.rng.integers(low, high + 1))

    def shape(self, rank=None, longest=6):
        """Usually with a longer last axis, so that vector loops and their tails both run."""
        shape = [self.integer(1, longest) for _ in range(self.integer(1, 4) if rank is None else rank)]
        if shape and self.rng.random() < 0.6:
            shape[-1] = self.channels()
        return tuple(shape)

    def channels(self):
        """A count below, at, above or far from a multiple of the vector widths."""
        return self.choice(1, 2, 3, 4, 7, 8, 12, 16, 17, 24, 32, 40, 48, 64, 65, 80, 96, 131)

    def quant(self, dtype, reach=4.0):
        """Random parameters that cover roughly -reach to reach; None unless `dtype` is an 8-bit or 16-bit integer."""
        dtype = np.dtype(dtype)
        if dtype.kind not in "iu" or dtype.itemsize > 2:
            return None
        limits = np.iinfo(dtype)
        scale = 2 * reach * self.rng.uniform(0.7, 1.4) / (limits.max - limits.min)
        return Quant.of(scale, 0 if dtype.itemsize == 2 else limits.min + 128 + self.integer(-60, 60))

    def random(self, shape, dtype):
        """Normal floats, small 32-bit and 64-bit integers, and narrower integers over their full range."""
        dtype = np.dtype(dtype)
        if dtype.kind in "fc":
            parts = self.rng.normal(size=(2, *shape))
            return np.asarray(parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0], dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize <= 2 else (-100, 100)
        return np.asarray(self.rng.integers(low, high, shape, endpoint=True), dtype)

    def tensor(self, found, data=None, variable=False):
        self._count += 1
        return Tensor(f"t{self._count}", found, data, variable)

    def input(self, shape, dtype=np.float32, quant="random", data=None):
        dtype = np.dtype(dtype)
        x = self.tensor(TensorType(tuple(shape), dtype, self.quant(dtype) if quant == "random" else quant))
        self.inputs.append(x)
        self.feed.append(self.random(x.shape, dtype) if data is None else np.asarray(data, dtype).reshape(x.shape))
        return x

    def constant(self, data, dtype=None, quant=None):
        """Python integers become int32, and Python floats float32."""
        if dtype is None and not isinstance(data, np.ndarray | np.generic):
            dtype = {"i": np.int32, "f": np.float32}.get(np.asarray(data).dtype.kind)
        array = np.array(data, dtype, order="C")
        return self.tensor(TensorType(array.shape, array.dtype, quant), array)

    def op(self, op, *inputs, dtype=None, quant="same", count=1):
        """Add a node. Its `count` outputs have the data input's dtype and quantisation unless others are given."""
        data = inputs[op.data_input]
        dtype = data.dtype if dtype is None else np.dtype(dtype)
        if quant == "same":
            quant = data.type.quant if dtype == data.dtype else None
        outputs = self.node(op, inputs, [TensorType((), dtype, quant)] * count)
        return outputs if op.multiple_outputs else outputs[0]

    def node(self, op, inputs, declared):
        """Add a node whose outputs have the declared dtypes and quantisation."""
        # The new values of state inputs are outputs only once the model is resolved; the file does not list them.
        types = infer_types(op, inputs, [*declared, *(inputs[i].type for i in op.state_inputs)])
        outputs = tuple(self.tensor(found) for found in types[: len(declared)])
        self.nodes.append(Node(op, tuple(inputs), outputs, len(self.nodes)))
        return outputs

    def graph(self, outputs):
        outputs = (outputs,) if isinstance(outputs, Tensor) else tuple(outputs)
        return Graph(tuple(self.inputs), outputs, tuple(self.nodes))

    def build(self, outputs):
        """The model file's bytes."""
        return write_module(Module((self.graph(outputs),)))
