"""Block-quantised constants, whose scales the file keeps in another tensor of the same subgraph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgerun.errors import ModelError
from edgerun.formats.tflite import generated
from edgerun.formats.tflite.schema import TYPE_NAMES, vector
from edgerun.formats.tflite.tensors import read_values
from edgerun.graph import FLOAT16, INT8, Array, Blocks, Tensor, TensorType, dtype_name, opaque

NO_ZERO_POINTS = -1  # In place of the index of their tensor.
_BITS = {generated.TensorType.INT4: 4, generated.TensorType.INT8: 8}


def is_block_quantized(entry: Any) -> bool:
    quantization = entry.Quantization()
    return bool(quantization and quantization.DetailsType() == generated.QuantizationDetails.BlockwiseQuantization)


def with_blocks(x: Tensor, entry: Any, buffers: Sequence[Array], tensors: Sequence[Tensor]) -> Tensor:
    """Add the blocks to a tensor that `read_tensor` left opaque, or else name its unsupported form in its dtype."""
    if not buffers or not len(buffers[entry.Buffer()]):
        return x  # It is no constant.
    details = _details(entry)
    if not 0 <= details.Scales() < len(tensors):
        raise ModelError(f"its block scales are tensor {details.Scales()}, but there are only {len(tensors)}")
    scales = tensors[details.Scales()]
    if form := _unsupported_form(x, entry, details, scales):
        return replace(x, type=TensorType(x.shape, opaque(form)))

    rows, columns = x.shape
    block_size = details.BlockShape(1) if details.BlockShapeLength() else details.BlockSize()
    if not 0 < block_size <= columns or not rows:
        raise ModelError(f"its shape {list(x.shape)} cannot hold blocks of {block_size}")
    if columns % block_size:
        return replace(x, type=TensorType(x.shape, opaque("unevenly block-quantised")))
    blocks_in_row = columns // block_size
    if scales.data is None or scales.type.size != rows * blocks_in_row:
        raise ModelError(f"its block scales {scales} must be {rows * blocks_in_row} constants")
    if not np.isfinite(scales.data).all():
        raise ModelError(f"its block scales {scales} are not all finite")
    values = read_values(entry, buffers[entry.Buffer()], TensorType(x.shape, INT8))
    return replace(x, blocks=Blocks(values, scales.data.reshape(rows, blocks_in_row), _BITS[entry.Type()]))


def _details(entry: Any) -> Any:
    where = entry.Quantization().Details()
    if where is None:
        raise ModelError("it is block-quantised, but its blocks are not described")
    details = generated.BlockwiseQuantization()
    details.Init(where.Bytes, where.Pos)
    return details


def _unsupported_form(x: Tensor, entry: Any, details: Any, scales: Tensor) -> str | None:
    """Return what messages call the tensor, if it is a form that `Blocks` cannot hold."""
    block_shape = vector(details, "BlockShape")  # If there is one, it overrides the block size.
    if entry.Type() not in _BITS:
        return f"block-quantised {TYPE_NAMES.get(entry.Type(), f'type {entry.Type()}')}"
    if x.rank != 2:
        return f"{x.rank}-dimensional block-quantised"
    if details.ZeroPoints() != NO_ZERO_POINTS:
        return "asymmetric block-quantised"
    if len(block_shape) and (len(block_shape) != 2 or block_shape[0] != 1):
        return "multi-row block-quantised"
    if scales.dtype != FLOAT16:
        return f"{dtype_name(scales.dtype)}-scaled block-quantised"
    return None


def stored_values(blocks: Blocks) -> tuple[int, bytes]:
    """Return the code of the type that a file gives these values, and their bytes there."""
    if blocks.bits == 8:
        return generated.TensorType.INT8, blocks.values.tobytes()
    nibbles = np.pad(blocks.values.ravel().view(np.uint8) & 15, (0, blocks.values.size % 2))
    return generated.TensorType.INT4, (nibbles[::2] | nibbles[1::2] << 4).tobytes()
