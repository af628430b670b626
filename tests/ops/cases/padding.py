from edgerun.ops.padding import Pad, PadV2
from tests.ops.cases import case


def widths(b, x):
    return b.constant([[b.integer(0, 2), b.integer(0, 3)] for _ in x.shape], b.choice("int32", "int64"))


@case("float32", "uint8", "int8", "int16", "int32", "int64", "bool")
def pad_with_zeros(b, dtype):
    x = b.input(b.shape(), dtype)
    return b.op(Pad(), x, widths(b, x))


@case("float32", "uint8", "int8", "int16", "int32")
def pad_with_value(b, dtype):
    x = b.input(b.shape(), dtype)
    return b.op(PadV2(), x, widths(b, x), b.constant(b.random((), dtype), quant=x.type.quant))
