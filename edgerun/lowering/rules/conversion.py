"""Operators that change how values are stored."""

import numpy as np

from edgerun.graph import FLOAT16, FLOAT32, INT32, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.quantized_arithmetic import output_steps
from edgerun.ops import Operator, Unsupported
from edgerun.ops.base import QUANTIZED
from edgerun.ops.onnx_only import QuantizeToEven


def _require_per_tensor(*types: TensorType) -> None:
    for tensor_type in types:
        if tensor_type.dtype == FLOAT32:
            continue
        per_channel = tensor_type.quant is not None and tensor_type.quant.per_channel
        if tensor_type.dtype not in QUANTIZED or per_channel:
            raise Unsupported(f"{tensor_type.dtype} values that are not quantised per tensor to 8 or 16 bits")


@rule("QUANTIZE", "DEQUANTIZE")
def requantize(builder: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    _require_per_tensor(x.type, out)
    if isinstance(op, QuantizeToEven) and op.must_divide:
        return builder.map(builder.rounded(builder.real(x) / out.scale, out), out.shape)
    if x.dtype == FLOAT32 or out.dtype == FLOAT32:
        return builder.from_real(builder.real(x), out)
    return builder.map(builder.rounded(output_steps(builder, op, out, x), out), out.shape)


@rule("CAST")
def cast(builder: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    value = builder.raw(x)
    if FLOAT16 in (x.dtype, out.dtype) and FLOAT32 not in (x.dtype, out.dtype):
        raise Unsupported("float16 converts only to and from float32")
    if x.dtype == FLOAT32 and out.dtype.kind in "iu":  # Out of range, a conversion is undefined.
        wide = out.dtype if out.dtype.itemsize >= 4 else INT32
        low, high = expr.limits(wide)
        clamped = value.clamp(low, float(np.nextafter(np.float32(high), 0)))
        is_number = value.equals(value)
        value = is_number.select(clamped, 0).cast(wide)
    return builder.from_raw(value.cast(out.dtype), out.shape)
