"""One tensor of a file: its type, quantisation and constant data, all checked."""

import math
from typing import Any

import numpy as np

from edgerun.errors import ModelError
from edgerun.formats.tflite import generated
from edgerun.formats.tflite.schema import DTYPES, TYPE_NAMES, text, vector
from edgerun.formats.tflite.sparse import densify
from edgerun.graph import (
    INT8,
    MAX_RANK,
    MAX_TENSOR_BYTES,
    Array,
    DType,
    Quant,
    Shape,
    Tensor,
    TensorType,
    opaque,
)

# What messages call the kinds of quantisation that a `Quant` cannot describe.
_OPAQUE_QUANTIZATIONS = {
    generated.QuantizationDetails.CustomQuantization: "custom-quantised",
    generated.QuantizationDetails.BlockwiseQuantization: "block-quantised",
    generated.QuantizationDetails.MultiAxisQuantization: "multi-axis-quantised",
}


def read_tensor(entry: Any, buffers: list[Array]) -> Tensor:
    if entry.ExternalBuffer():
        raise ModelError(
            "its data is an external buffer, in a separate file, and those are not supported; "
            "convert the model with its weights inside it"
        )
    quantization = entry.Quantization()
    dtype = _read_dtype(entry.Type(), quantization)
    shape = _read_shape(entry, dtype)
    found = TensorType(shape, dtype, _read_quant(quantization, shape, dtype))
    if entry.Buffer() >= max(len(buffers), 1):
        raise ModelError(f"it uses buffer {entry.Buffer()}, but there are only {len(buffers)}")
    raw = buffers[entry.Buffer()] if buffers else np.empty(0, np.uint8)
    data = None
    if (len(raw) or entry.Sparsity() is not None) and dtype.kind != "V" and not entry.IsVariable():
        data = read_values(entry, raw, found)
    dynamic = tuple(axis for axis, n in enumerate(vector(entry, "ShapeSignature")[: len(shape)].tolist()) if n < 0)
    return Tensor(text(entry.Name()), found, data, entry.IsVariable(), dynamic)


def read_values(entry: Any, raw: Array, found: TensorType) -> Array:
    """Return a constant's values from the bytes of its buffer, unpacked and dense."""
    if entry.Type() == generated.TensorType.INT4:
        raw = unpack_nibbles(raw[: (found.size + 1) // 2])
    return _read_data(raw, found, entry.Sparsity())


def _opaque_quantization(quantization: Any) -> str | None:
    """Return the name of a tensor's kind of quantisation, unless it is the ordinary one or none."""
    kind = generated.QuantizationDetails.NONE if quantization is None else quantization.DetailsType()
    if kind == generated.QuantizationDetails.NONE:
        return None
    if kind == generated.QuantizationDetails.CustomQuantization and quantization.ScaleLength():
        return None  # LiteRT computes with the scales, and leaves the custom bytes to delegates.
    return _OPAQUE_QUANTIZATIONS.get(kind, f"quantisation kind {kind}")


def _read_dtype(code: int, quantization: Any) -> DType:
    if name := _opaque_quantization(quantization):
        return opaque(name)
    if code == generated.TensorType.INT4:
        return INT8  # Its constants are unpacked as they are read.
    if code in DTYPES:
        return DTYPES[code]
    return opaque(TYPE_NAMES.get(code, f"type {code}"))


def _read_shape(entry: Any, dtype: DType) -> Shape:
    if entry.ShapeLength() > MAX_RANK:
        raise ModelError(f"it has {entry.ShapeLength()} dimensions, past the limit of {MAX_RANK}")
    shape = tuple(vector(entry, "Shape").tolist())
    if min(shape, default=0) < 0:
        raise ModelError(f"its shape {list(shape)} has a negative dimension")
    if math.prod(max(n, 1) for n in shape) * dtype.itemsize > MAX_TENSOR_BYTES:
        raise ModelError(f"its shape {list(shape)} is past the limit of {MAX_TENSOR_BYTES >> 20} MiB for a tensor")
    return shape


def _read_quant(entry: Any, shape: Shape, dtype: DType) -> Quant | None:
    if entry is None or dtype.kind not in "iu" or not entry.ScaleLength():
        return None
    return checked_quant(vector(entry, "Scale"), vector(entry, "ZeroPoint"), entry.QuantizedDimension(), shape, dtype)


def checked_quant(scales: Array, zero_points: Array, axis: int, shape: Shape, dtype: DType) -> Quant | None:
    if len(scales) == 1 and scales[0] == 0:  # How older converters say "not quantised".
        return None
    if len(shape) == 1:  # Older converters give a depthwise bias the axis of its weights.
        axis = 0
    if len(scales) > 1 and not (0 <= axis < len(shape) and shape[axis] == len(scales)):
        raise ModelError(f"it has {len(scales)} scales along axis {axis} of shape {list(shape)}")
    # A channel that was pruned to zeros may have scale 0.
    if not (valid := np.isfinite(scales) & (scales >= 0)).all():
        raise ModelError(f"its scale {scales[~valid][0]} is not a positive number")
    if len(zero_points) not in (0, 1, len(scales)):
        raise ModelError(f"it has {len(scales)} scales but {len(zero_points)} zero points")
    zero_points = np.broadcast_to(zero_points if len(zero_points) else np.int64(0), scales.shape)
    limits = np.iinfo(dtype)
    if not (valid := (limits.min <= zero_points) & (zero_points <= limits.max)).all():
        raise ModelError(f"its zero point {zero_points[~valid][0]} is out of range for {dtype}")
    return Quant(tuple(scales.tolist()), tuple(zero_points.tolist()), axis if len(scales) > 1 else 0)


def unpack_nibbles(raw: Array) -> Array:
    signed = raw.view(np.int8)
    return np.stack([(signed << 4) >> 4, signed >> 4], axis=-1).ravel().view(np.uint8)


def _read_data(raw: Array, found: TensorType, sparsity: Any) -> Array:
    values = raw[: len(raw) - len(raw) % found.dtype.itemsize].view(found.dtype)
    if sparsity is not None:
        return densify(values, found.shape, sparsity)
    if len(values) < found.size:
        raise ModelError(f"its buffer has {len(raw)} bytes, but {found} needs {found.nbytes}")
    values = values[: found.size].reshape(found.shape)
    return values.view(np.uint8) != 0 if found.dtype.kind == "b" else np.require(values, requirements="A")
