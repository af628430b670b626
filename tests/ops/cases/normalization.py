from edgerun.graph import Quant
from edgerun.ops.normalization import L2Normalization, LocalResponseNormalization, LogSoftmax, Softmax
from tests.ops.cases import case
from tests.support.elementwise import bits_quant
from tests.support.oracle import litert


def logits(b, dtype):
    return b.input(b.shape(), dtype, b.quant(dtype, b.choice(1, 4, 10, 40)))


def beta(b):
    return b.choice(1.0, 1.0, 0.3, 2.0)


@case("float32", "uint8", "int8", "int16")
def softmax(b, dtype):
    quant = Quant.of(2**-15) if dtype == "int16" else bits_quant(dtype, 1 / 256, 0)
    return b.op(Softmax(beta(b)), logits(b, dtype), quant=quant)


@case("uint8", "int8")
def softmax_to_int16(b, dtype):
    return b.op(Softmax(beta(b)), logits(b, dtype), dtype="int16", quant=Quant.of(2**-16, -(2**15)))


@case("float32", "uint8", "int8")
def log_softmax(b, dtype):
    return b.op(LogSoftmax(), logits(b, dtype), quant=bits_quant(dtype, 1 / 16, 255))


@case("float32", "uint8", "int8")
def l2_normalization(b, dtype):
    shape, quant = b.shape(), b.quant(dtype)
    faint = b.rng.integers(-1, 2, shape) + quant.zero_point if quant else b.random(shape, dtype) * 1e-7
    x = b.input(shape, dtype, quant, b.choice(None, None, faint))
    return b.op(L2Normalization(), x, quant=bits_quant(dtype, 1 / 128, 128))


# LiteRT's reference kernel leaves the last channel out of each window; the kernel that users run does not.
@case(oracle=lambda model, feed: litert(model, reference=False)(feed))
def local_response_normalization(b):
    op = LocalResponseNormalization(b.integer(0, 5), b.choice(1.0, 2.0), b.choice(1e-4, 0.3), b.choice(0.5, 0.75, 1.0))
    return b.op(op, b.input(b.shape(4)))


@case("float32", "uint8", "int8", "int16")
def softmax_of_many_short_rows(b, dtype):
    quant = Quant.of(2**-15) if dtype == "int16" else bits_quant(dtype, 1 / 256, 0)
    return b.op(Softmax(1.0), b.input((1, b.integer(1, 3), b.integer(60, 140), b.integer(2, 24)), dtype), quant=quant)
