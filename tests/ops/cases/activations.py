from edgerun.graph import Quant
from edgerun.ops.activations import Elu, Gelu, HardSwish, LeakyRelu, Logistic, Relu, Relu0To1, Relu6, ReluN1To1, Tanh
from tests.ops.cases import case
from tests.support.elementwise import bits_quant, covering


def spread_input(b, dtype, reach):
    """Values from about -reach to reach."""
    shape = b.shape()
    if dtype.kind == "f":
        return b.input(shape, data=b.rng.uniform(-reach, reach, shape))
    return b.input(shape, dtype, b.quant(dtype, reach))


@case("float32", "uint8", "int8", "int16", over=(Relu, Relu6))
def relu(b, op, dtype):
    return b.op(op(), spread_input(b, dtype, 8), quant=b.choice("same", covering(b, dtype, 0, 7)))


@case("float32", "uint8", "int8", over=(ReluN1To1, Relu0To1))
def clamp_to_unit(b, op, dtype):
    return b.op(op(), spread_input(b, dtype, 2), quant=b.choice("same", b.quant(dtype, 1.2)))


@case("float32", "uint8", "int8", "int16")
def leaky_relu(b, dtype):
    op = LeakyRelu(b.choice(0.0, 0.01, 0.1, 0.2, 1.5, -0.5))
    return b.op(op, spread_input(b, dtype, 4), quant=b.choice("same", b.quant(dtype)))


@case("float32", "int8")
def elu(b, dtype):
    return b.op(Elu(), spread_input(b, dtype, 4), quant=covering(b, dtype, -1, 4))


@case("float32", "uint8", "int8", "int16", over=("exact", "approximate"))
def gelu(b, form, dtype):
    return b.op(Gelu(form == "approximate"), spread_input(b, dtype, 4), quant=covering(b, dtype, -0.2, 4))


@case("float32", "uint8", "int8")
def hard_swish(b, dtype):
    reach = b.choice(0.5, 1.5, 4, 10, 40)
    return b.op(HardSwish(), spread_input(b, dtype, reach), quant=covering(b, dtype, -0.4, reach))


@case("float32", "uint8", "int8", "int16")
def logistic(b, dtype):
    quant = Quant.of(2**-15) if dtype == "int16" else bits_quant(dtype, 1 / 256, 0)
    return b.op(Logistic(), spread_input(b, dtype, b.choice(2, 6, 20)), quant=quant)


@case("float32", "uint8", "int8", "int16")
def tanh(b, dtype):
    quant = Quant.of(2**-15) if dtype == "int16" else bits_quant(dtype, 1 / 128, 128)
    return b.op(Tanh(), spread_input(b, dtype, b.choice(1, 3, 10)), quant=quant)


@case(over=(Logistic, Tanh))
def sigmoid_with_power_of_two_scale(b, op):
    x = b.input(b.shape(), "int16", Quant.of(2.0 ** b.integer(-13, -10)))
    return b.op(op(), x, quant=Quant.of(2**-15))
