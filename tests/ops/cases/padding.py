from edgerun.ops.padding import MirrorMode, MirrorPad, Pad, PadV2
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


@case("float32", "uint8", "int8", "int16", "int32", "int64")
def mirror_pad(b, dtype):
    x, mode = b.input(b.shape(longest=4), dtype), b.choice(*MirrorMode)
    reach = [min(n - (mode == MirrorMode.REFLECT), 4) for n in x.shape]
    paddings = [[b.integer(0, n), b.integer(0, n)] for n in reach]
    return b.op(MirrorPad(mode), x, b.constant(paddings, b.choice("int32", "int64")))


@case("float32", "uint8", "int8")
def pad_a_few_channels(b, dtype):
    x = b.input((1, b.integer(5, 12), b.integer(10, 70), b.integer(1, 5)), dtype)
    return b.op(Pad(), x, b.constant([[0, 0], [0, b.integer(0, 1)], [b.integer(0, 1), 0], [b.integer(0, 1), 2]]))
