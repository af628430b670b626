"""LSTM layers with random weights."""

from dataclasses import replace

import numpy as np

from edgerun.graph import INT8, INT16, Quant, TensorType
from edgerun.ops.recurrent import Lstm
from tests.support.layers import Scheme, random_weights


def lstm(b, op, x, cells, weights="float32", coupled=False, peephole=False, norm=False, projection=None):
    """`projection` is the number of outputs. An int8 `x` makes the layer fully integer."""
    integer, outputs = x.dtype == INT8, projection or cells
    batch = x.shape[0 if isinstance(op, Lstm) or not op.time_major else 1]
    hidden = b.quant(x.dtype, reach=1.0)
    output = b.quant(x.dtype, reach=1.0) if projection else hidden

    def random(shape, dtype=weights, fan_in=None):
        return random_weights(b, Scheme("", "", dtype, ""), shape, fan_in=fan_in)

    def bias(count, scale):
        values = b.rng.normal(0, 0.3, count)
        return (
            b.constant(np.round(values / scale), "int32", Quant.of(scale)) if integer else b.constant(values, "float32")
        )

    def gate():
        """Its tensors, in the order of the operator's inputs."""
        forward = random((cells, x.shape[-1]))
        coefficients = random((cells,), "int16" if integer else "float32") if norm else None
        bias_scale = coefficients.type.scale / 1024 if norm else forward.type.scale * x.type.scale
        spy = random((cells,), "int16" if integer else weights, fan_in=4) if peephole else None
        return forward, random((cells, outputs)), spy, bias(cells, bias_scale), coefficients

    forward, recurrent, spies, biases, norms = zip(
        [None] * 5 if coupled else gate(), gate(), gate(), gate(), strict=True
    )
    projected = [random((outputs, cells)) if projection else None, None]
    if projection and b.choice(False, True):
        projected[1] = bias(outputs, projected[0].type.scale * (hidden.scale if integer else 1))
    cell_format = (INT16, Quant.of(2.0 ** b.integer(-15, -9))) if integer else (x.dtype, None)
    states = TensorType((batch, outputs), x.dtype, output), TensorType((batch, cells), *cell_format)
    if integer:
        sums = [TensorType((0,), INT16, b.quant(INT16, reach=8.0)) for _ in range(4)]
        op = replace(op, intermediates=(*sums, TensorType((0,), INT8, hidden)))
    parameters = *forward, *recurrent, *spies[:2], spies[3], *biases, *projected
    return b.op(op, x, *parameters, *(b.tensor(found, variable=True) for found in states), *norms, quant=output)[0]
