import numpy as np

from edgerun.graph import Quant, TensorType
from edgerun.ops.base import Activation
from edgerun.ops.svdf import Svdf
from tests.ops.cases import case

FORMS = ("float32", "hybrid", "int8")


def weights(b, shape, dtype):
    """Real values of up to about 1."""
    if dtype == "float32":
        return b.constant(b.random(shape, dtype))
    most = 127 if dtype == "int8" else 2000  # Larger time weights could overflow LiteRT's sums.
    values = b.rng.integers(-most, most, shape, endpoint=True)
    return b.constant(values, dtype, Quant.of(b.rng.uniform(0.5, 1) / most))


@case(over=FORMS, declined=lambda form: "int8 input" if form == "int8" else None)
def svdf(b, form):
    batch = b.integer(1, 3)
    depth = b.channels()
    units = b.choice(1, 4, 7, 16, 17)
    rank = b.integer(1, 3)
    memory = b.choice(1, 2, 5, 8, 10)
    filters = units * rank
    has_bias = b.choice(True, True, False)

    feature_weights = weights(b, (filters, depth), "float32" if form == "float32" else "int8")
    time_weights = weights(b, (filters, memory), {"float32": "float32", "hybrid": "int8", "int8": "int16"}[form])
    if form == "int8":
        op = Svdf(rank, Activation.RELU)
        x = b.input((batch, depth), "int8")
        state = TensorType((batch, filters * memory), np.dtype("int16"), b.quant("int16", 3 * depth**0.5))
        bias = b.constant(b.rng.integers(-(10**6), 10**6, units), "int32")
        out = TensorType((), x.dtype, b.quant("int8", 3 * depth**0.5))
    else:
        op = Svdf(rank, b.choice(Activation.NONE, *Activation), b.choice(False, True))
        x = b.input((batch, depth))
        state = TensorType((batch, filters * memory), x.dtype)
        bias = b.constant(b.random((units,), "float32"))
        out = x.type
    inputs = x, feature_weights, time_weights, bias if has_bias else None, b.tensor(state, variable=True)
    return b.node(op, inputs, [out])
