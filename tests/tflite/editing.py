"""A small valid model, and editing a file's tables in ways that edgerun's own writer never would."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.builder import Builder
from tests.support.layers import conv


class File:
    """A model as the schema's plain objects."""

    def __init__(self, data):
        self.root = schema.ModelT.InitFromPackedBuf(bytearray(data))
        self.graph = self.root.subgraphs[0]

    def tensor(self, name):
        return next(x for x in self.graph.tensors if x.name in (name, name.encode()))

    def buffer(self, name):
        return self.root.buffers[self.tensor(name).buffer]

    def opcode(self, position):
        return self.root.operatorCodes[self.graph.operators[position].opcodeIndex]

    def make_custom(self, position, name):
        code = schema.BuiltinOperator.CUSTOM
        self.root.operatorCodes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code))
        self.root.operatorCodes[-1].customCode = name
        self.graph.operators[position].opcodeIndex = len(self.root.operatorCodes) - 1

    def pack(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def table(kind, **fields):
    return change(getattr(schema, f"{kind}T")(), **fields)


def change(target, **fields):
    for name, value in fields.items():
        assert hasattr(target, name), name
        setattr(target, name, value)
    return target


def two_convolutions(dtype="int8"):
    """The file, and inputs for it. Its tensors are image, weights, bias, hidden, weights2, bias2 and result."""
    b = Builder()
    file = File(b.build(conv(b, conv(b, b.input((1, 6, 6, 2), dtype), 4, size=3), 3)))
    names = "image weights bias hidden weights2 bias2 result"
    for x, name in zip(file.graph.tensors, names.split(), strict=True):
        x.name = name
    return file, b.feed


def as_bytes(array):
    return np.frombuffer(np.asarray(array).tobytes(), np.uint8)
