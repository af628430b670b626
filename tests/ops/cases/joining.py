from edgerun.ops.joining import Concatenation, Pack
from tests.ops.cases import case
from tests.ops.cases.layout import with_length
from tests.ops.cases.shape import TYPES, any_axis


def pieces(b, dtype, quant):
    """An axis, and tensors that differ along it. Some after the first are constants."""
    shape = b.shape()
    axis = any_axis(b, len(shape))
    inputs = []
    for i in range(b.integer(1, 4)):
        own = with_length(shape, axis, b.channels() if axis in (-1, len(shape) - 1) else b.integer(1, 4))
        fixed = i and b.choice(False, False, True)
        inputs.append(b.constant(b.random(own, dtype), quant=quant()) if fixed else b.input(own, dtype, quant()))
    return axis, inputs


@case(*TYPES)
def concatenation(b, dtype):
    quant = b.quant(dtype)
    axis, inputs = pieces(b, dtype, lambda: quant)
    return b.op(Concatenation(axis), *inputs)


@case("uint8")
def concatenation_with_rescaling(b, dtype):
    quant = b.quant(dtype)
    axis, inputs = pieces(b, dtype, lambda: b.choice(quant, b.quant(dtype), b.quant(dtype, reach=1.0)))
    return b.op(Concatenation(axis), *inputs, quant=quant)


@case("float32", "uint8", "int8", "int16", "int32", "int64")
def pack(b, dtype):
    shape, quant, count = b.shape(b.integer(0, 3)), b.quant(dtype), b.integer(1, 4)
    return b.op(Pack(count, any_axis(b, len(shape) + 1)), *(b.input(shape, dtype, quant) for _ in range(count)))
