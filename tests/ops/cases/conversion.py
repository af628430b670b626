import numpy as np

from edgerun.graph import Quant
from edgerun.ops.conversion import Cast, Dequantize, Quantize
from tests.ops.cases import case

CAST_TYPES = ("float32", "float16", "uint8", "int8", "int16", "int32", "int64", "bool")
NOT_PER_TENSOR = "not quantised per tensor to 8 or 16 bits"
FLOAT16 = "float16"  # Each reason names it. They differ by the CPU.


def per_channel(b, dtype):
    """A shape, and a scale and zero point for each index along one of its axes."""
    shape = [b.integer(2, 4) for _ in range(b.integer(0, 3))] + [b.channels() + 1]
    axis = b.integer(0, len(shape) - 1)
    channels = [b.quant(dtype) for _ in range(shape[axis])]
    return shape, Quant(tuple(q.scale for q in channels), tuple(q.zero_point for q in channels), axis)


@case("uint8", "int8", "int16")
def quantize(b, dtype):
    return b.op(Quantize(), b.input(b.shape()), dtype=dtype, quant=b.quant(dtype, 2))


@case("uint8", "int8", "int16")
def quantize_halfway_values(b, dtype):
    shape, quant = b.shape(), b.quant(dtype)
    x = b.input(shape, data=(b.rng.integers(-60, 60, shape) + 0.5) * quant.scale)
    return b.op(Quantize(), x, dtype=dtype, quant=quant)


@case("uint8", "int8", "int16", declined=NOT_PER_TENSOR)
def quantize_per_channel(b, dtype):
    shape, quant = per_channel(b, dtype)
    return b.op(Quantize(), b.input(shape), dtype=dtype, quant=quant)


@case("uint8", "int8", "int16", over=("uint8", "int8"))
def requantize_8_bits(b, source, dtype):
    return b.op(Quantize(), b.input(b.shape(), source), dtype=dtype, quant=b.quant(dtype))


@case("int32", declined=NOT_PER_TENSOR)
@case("int8", "int16")
def requantize_int16(b, dtype):
    return b.op(Quantize(), b.input(b.shape(), "int16"), dtype=dtype, quant=b.quant(dtype) or Quant.of(3e-5))


@case("int8", "int16", declined=NOT_PER_TENSOR)
def requantize_int32(b, dtype):
    return b.op(Quantize(), b.input(b.shape(), "int32", Quant.of(0.037)), dtype=dtype, quant=b.quant(dtype))


@case("uint8", "int8")
def change_signedness(b, dtype):
    x = b.input(b.shape(), dtype)
    other, offset = ("int8", -128) if dtype == "uint8" else ("uint8", 128)
    return b.op(Quantize(), x, dtype=other, quant=Quant.of(x.type.scale, x.type.zero_point + offset))


@case("uint8", "int8", "int16")
@case("float16", declined=FLOAT16)
def dequantize(b, dtype):
    return b.op(Dequantize(), b.input(b.shape(), dtype), dtype="float32")


@case("uint8", "int8", declined=NOT_PER_TENSOR)
def dequantize_per_channel(b, dtype):
    shape, quant = per_channel(b, dtype)
    return b.op(Dequantize(), b.input(shape, dtype, quant), dtype="float32")


def why_cast_is_declined(*dtypes):
    if "float16" not in dtypes:
        return None
    return {"GpuAcc": FLOAT16} if "float32" in dtypes else FLOAT16


@case(*CAST_TYPES, over=CAST_TYPES, declined=why_cast_is_declined)
def cast(b, source, dtype):
    shape = b.shape()
    data = b.random(shape, source)
    if data.dtype.kind == "f":  # C leaves the result undefined for a float beyond the integer's range.
        data = (np.abs(data) if dtype == "uint8" else data) * 20 * b.random(shape, "bool")
    return b.op(Cast(), b.input(shape, source, None, data), dtype=dtype, quant=None)


@case("float32", "int32", "bool", declined="no kernel takes complex64")
def cast_complex(b, dtype):
    shape = b.shape()
    real, complex_ = b.input(shape, dtype), b.input(shape, "complex64")
    return b.op(Cast(), real, dtype="complex64"), b.op(Cast(), complex_, dtype=dtype)
