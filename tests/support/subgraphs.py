"""Builds models with variables and several subgraphs."""

from edgerun.formats.tflite import write_module
from edgerun.graph import RESOURCE, Module, Node, TensorType
from edgerun.ops.control_flow import AssignVariable, ReadVariable, VarHandle
from tests.support.builder import Builder


class Subgraph(Builder):
    def unchecked(self, op, inputs=(), types=()):
        """Add a node with the given output types, without asking its shape rule."""
        outputs = tuple(self.tensor(found) for found in types)
        self.nodes.append(Node(op, tuple(inputs), outputs, len(self.nodes)))
        return outputs

    def parameters(self, *like):
        """Inputs with the types of these tensors."""
        inputs = [self.tensor(x.type) for x in like]
        self.inputs += inputs
        return inputs

    def handle(self, name, container=""):
        return self.unchecked(VarHandle(container, name), types=[TensorType((), RESOURCE)])[0]

    def read(self, handle, found):
        return self.unchecked(ReadVariable(), [handle], [found])[0]

    def assign(self, handle, value):
        self.unchecked(AssignVariable(), [handle, value])


def initializer(**values):
    """A subgraph for CALL_ONCE that assigns these arrays."""
    init = Subgraph()
    for name, value in values.items():
        init.assign(init.handle(name), init.constant(value))
    return init.graph([])


def model_of(*graphs):
    """The file's bytes."""
    return write_module(Module(graphs))
