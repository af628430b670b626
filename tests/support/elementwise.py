"""Operands for elementwise operators."""

import numpy as np

from edgerun.graph import Quant


def broadcast_shapes(b, count=2):
    """Equal shapes, or one whole shape among scalars and channel vectors, or shapes with gaps anywhere."""
    full = b.shape(b.integer(1, 5), longest=4)
    style = b.choice("equal", "equal", "common", "common", "gaps")
    if style == "equal":
        return [full] * count
    if style == "gaps":
        return [tuple(b.choice(n, n, 1) for n in full[b.integer(0, 1) :]) for _ in range(count)]
    per_channel = (1,) * (len(full) - 1) + full[-1:]
    shapes = [b.choice((), (1,), full[-1:], per_channel, (*full[:-1], 1)) for _ in range(count)]
    shapes[b.choice(0, *range(count))] = full
    return shapes


def operand(b, data, quant="random"):
    """An input or, now and then when the model already has one, a constant."""
    data = np.asarray(data)
    quant = b.quant(data.dtype) if quant == "random" else quant
    if b.inputs and b.choice(True, False, False):
        return b.constant(data, quant=quant)
    return b.input(data.shape, data.dtype, quant, data)


def operands(b, dtype, quant="random"):
    """Two tensors that broadcast."""
    return [operand(b, b.random(shape, dtype), quant) for shape in broadcast_shapes(b)]


def covering(b, dtype, low, high):
    """Quantisation whose range is roughly [low, high], widened to hold zero; None for other dtypes."""
    if b.quant(dtype) is None:
        return None
    if dtype == np.int16:
        return b.quant(dtype, max(-low, high))
    low, high = min(low, 0), max(high, 0)
    scale = (high - low) * b.rng.uniform(0.9, 1.2) / 255
    return Quant.of(scale, np.iinfo(dtype).min + min(round(-low / scale), 255))


def bits_quant(dtype, scale, offset):
    """Quantisation whose zero point is `offset` above the dtype's least value; None for floats."""
    return None if dtype.kind == "f" else Quant.of(scale, np.iinfo(dtype).min + offset)
