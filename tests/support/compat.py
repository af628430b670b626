"""Small models for Arm NN's flags and keys."""

from edgerun.graph import TensorType
from edgerun.ops.unary import Abs
from tests.support import layers
from tests.support.builder import Builder
from tests.support.subgraphs import Subgraph


def two_layers(dtype="float32", size=4):
    """The model, whose input is t1 and whose output is t7, and an array to run it on."""
    b = Builder()
    return b.build(layers.conv(b, layers.conv(b, b.input((1, size, size, 3), dtype), 8, size=3), 2)), b.feed[0]


def misdeclared(shape):
    """Its output is [1, 3], whatever it declares."""
    b = Subgraph()
    x = b.input((1, 3))
    return b.build(b.unchecked(Abs(), [x], [TensorType(shape, x.dtype)]))
