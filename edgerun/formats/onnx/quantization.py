"""Turning ONNX's quantised layers into edgerun's integer operators.

ONNX spells such a layer as DequantizeLinear, a float operator and QuantizeLinear, or as one QLinear operator that means
the same. Both are first translated as they are written. When the QuantizeLinear is reached, `quantize` looks back
through what computed its input, and adds the same operators again on integers. The float ones are then left unread.

Only convolutions, matrix products and moves need this. Lowering fuses the conversions around an elementwise operator
into one formula or table anyway.
"""

from dataclasses import replace

import numpy as np

from edgerun.formats.onnx.builder import Builder, constant
from edgerun.graph import FLOAT32, INT8, INT32, UINT8, Array, Node, Quant, Tensor, TensorType
from edgerun.ops import Operator
from edgerun.ops.activations import Relu, Relu6
from edgerun.ops.base import Activation
from edgerun.ops.conversion import Dequantize, Quantize
from edgerun.ops.convolution import Conv2D, DepthwiseConv2D
from edgerun.ops.indexing import Gather
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Rearrangement, Transpose
from edgerun.ops.matmul import FullyConnected
from edgerun.ops.onnx_only import QuantizeToEven
from edgerun.ops.padding import Pad
from edgerun.ops.pooling import MaxPool2D
from edgerun.ops.resize import ResizeNearestNeighbor
from edgerun.ops.shape import Reshape
from edgerun.ops.transposed import TransposeConv

_FILTERS = (Conv2D, DepthwiseConv2D, FullyConnected, TransposeConv)
_MOVES = (Rearrangement, Reshape, Gather, MaxPool2D, ResizeNearestNeighbor)
_ACTIVATIONS: dict[type[Operator], Activation] = {Relu: Activation.RELU, Relu6: Activation.RELU6}
_MOST_MOVES = 16  # In a row, that are looked through.
_SIGN_OFFSET = 128  # Between an int8 and the uint8 that stands for the same value.


def dequantize(b: Builder, x: Tensor, quant: Quant) -> Tensor:
    """Return the real values of stored integers, which may have a scale for each channel if they are constants."""
    labelled = b.relabel(x, TensorType((), x.dtype, quant))
    return b.emit(Dequantize(), _sign_changed_from(b, labelled) or labelled, out=FLOAT32)


def fresh_copy(b: Builder, x: Tensor) -> Tensor:
    """Dequantise anew for each reader. One float copy for all of them would have to be stored."""
    node = b.producers.get(x)
    if x.data is None and node is not None and isinstance(node.op, Dequantize):
        return b.emit(node.op, *node.inputs, out=FLOAT32)
    return x


def quantize(b: Builder, x: Tensor, out: TensorType) -> Tensor:
    """Return `x` in the dtype and the one scale of `out`."""
    if out.dtype == UINT8:  # Most layers will want it signed.
        return _with_type(b, quantize(b, x, _other_sign(out)), out)
    if out.dtype == INT8 and (found := _on_integers(b, x, out, Activation.NONE, _MOST_MOVES)) is not None:
        return found
    return b.emit(QuantizeToEven(), x, out=out)


def _on_integers(b: Builder, x: Tensor, out: TensorType, activation: Activation, moves: int) -> Tensor | None:
    """Compute `x`, with this activation after it, from integers alone. Return None if that cannot be done."""
    node = b.producers.get(x)
    if node is None or x.data is not None or not moves:
        return None
    op = node.op
    if isinstance(op, _FILTERS):
        return _filter(b, node, out, activation)
    if type(op) in _ACTIVATIONS and activation is Activation.NONE:
        return _on_integers(b, node.sources[0], out, _ACTIVATIONS[type(op)], moves - 1)
    if _is_move(node):
        moved = _on_integers(b, node.sources[0], out, activation, moves - 1)
        return None if moved is None else _repeat(b, node, moved)
    if activation is not Activation.NONE:
        return None
    if isinstance(op, Dequantize):
        return _with_type(b, node.sources[0], out)
    if isinstance(op, Concatenation):
        pieces = [piece for piece in node.inputs if piece is not None]
        found = [_on_integers(b, piece, out, activation, moves // 2) for piece in pieces]
        stored = [one or b.emit(QuantizeToEven(), piece, out=out) for one, piece in zip(found, pieces, strict=True)]
        return b.emit(op, *stored, out=out)
    return None


def _is_move(node: Node[Operator]) -> bool:
    """Return whether the node only picks among its first input's values or adds zeros, so that it needs no scale."""
    picks = isinstance(node.op, _MOVES) or type(node.op) is Pad
    return picks and len(node.outputs) == 1 and node.sources == [node.inputs[0]]


def _repeat(b: Builder, move: Node[Operator], x: Tensor) -> Tensor:
    return b.emit(move.op, x, *move.inputs[1:])


def _stored(b: Builder, x: Tensor, moves: int = _MOST_MOVES) -> Tensor | None:
    """Return the bytes that `x` holds the real values of, if it was only dequantised and moved."""
    node = b.producers.get(x)
    if node is None or not moves:
        return None
    if isinstance(node.op, Dequantize):
        return next((one for one in node.sources if one.dtype in (INT8, UINT8)), None)
    if _is_move(node) and (earlier := _stored(b, node.sources[0], moves - 1)) is not None:
        return _repeat(b, node, earlier)
    return None


def _filter(b: Builder, node: Node[Operator], out: TensorType, activation: Activation) -> Tensor | None:
    op = node.op
    assert isinstance(op, _FILTERS)
    inputs = [*node.inputs, None][: max(op.data_input, 1) + 2]
    data, weights, bias = inputs[op.data_input], inputs[1], inputs[-1]
    assert data is not None and weights is not None
    x = _stored(b, data)
    stored_weights = _stored_weights(b, weights, op.channel_axis(weights))
    if x is None or stored_weights is None or (bias is not None and bias.data is None):
        return None

    def for_weights(tensor_type: TensorType) -> TensorType:
        return tensor_type if tensor_type.dtype == stored_weights.dtype else _other_sign(tensor_type)

    assert stored_weights.type.quant is not None
    if bias is not None:
        steps = np.rint(bias.array / (x.type.scale * np.array(stored_weights.type.quant.scales)))
        if not (np.abs(steps) < 2**31).all():
            return None
        inputs[-1] = constant(steps, INT32)
    inputs[op.data_input] = _with_type(b, x, for_weights(x.type))
    inputs[1] = stored_weights
    result = b.emit(replace(op, fused_activation_function=activation), *inputs, out=for_weights(out))
    return _with_type(b, result, out)


def _stored_weights(b: Builder, weights: Tensor, channel_axis: int) -> Tensor | None:
    """Return dequantised constants as integers again: int8 without a zero point, or else uint8 with one scale."""
    found = _steps_and_scales(b, weights, _MOST_MOVES)
    if found is None:
        return None
    steps, scales = found
    by_channel = np.moveaxis(scales, channel_axis, 0).reshape(weights.shape[channel_axis], -1)
    if (by_channel != by_channel[:, :1]).any():
        return None
    channel_scales = tuple(by_channel[:, 0].tolist())
    is_one_scale = len(set(channel_scales)) == 1
    if steps.min() >= -128 and steps.max() <= 127:
        quant = (
            Quant.of(channel_scales[0]) if is_one_scale else Quant(channel_scales, (0,) * len(by_channel), channel_axis)
        )
        return Tensor(weights.name, TensorType(weights.shape, INT8, quant), steps.astype(INT8, order="C"))
    zero_point = max(-int(steps.min()), 0)
    # Channels that share a scale but not a zero point can together span more than one byte holds.
    if not is_one_scale or steps.max() + zero_point > np.iinfo(UINT8).max:
        return None
    quant = Quant.of(channel_scales[0], zero_point)
    return Tensor(weights.name, TensorType(weights.shape, UINT8, quant), (steps + zero_point).astype(UINT8, order="C"))


def _steps_and_scales(b: Builder, x: Tensor, moves: int) -> tuple[Array, Array] | None:
    """For a dequantised constant, return each element less its zero point, and each element's scale."""
    node = b.producers.get(x)
    if node is None or x.data is None or not x.data.size or not moves or (source := node.inputs[0]) is None:
        return None
    if isinstance(node.op, Dequantize) and source.type.quant is not None and source.dtype.itemsize == 1:
        quant = source.type.quant
        shape = [-1 if quant.per_channel and axis == quant.axis else 1 for axis in range(source.rank)]
        steps = source.array.astype(np.int16) - np.array(quant.zero_points, np.int16).reshape(shape)
        return steps, np.broadcast_to(np.array(quant.scales, FLOAT32).reshape(shape), source.shape)
    if isinstance(node.op, Transpose | Reshape) and (earlier := _steps_and_scales(b, source, moves - 1)) is not None:
        order = node.inputs[1]
        assert order is not None
        steps, scales = (
            a.transpose(order.array) if isinstance(node.op, Transpose) else a.reshape(x.shape) for a in earlier
        )
        return steps, scales
    return None


def _other_sign(tensor_type: TensorType) -> TensorType:
    dtype, offset = (UINT8, _SIGN_OFFSET) if tensor_type.dtype == INT8 else (INT8, -_SIGN_OFFSET)
    return TensorType(tensor_type.shape, dtype, Quant.of(tensor_type.scale, tensor_type.zero_point + offset))


def _sign_changed_from(b: Builder, x: Tensor) -> Tensor | None:
    """If `x` is another tensor with only its signedness changed, return that one."""
    node = b.producers.get(x)
    if node is None or type(node.op) is not Quantize or x.data is not None or x.dtype not in (INT8, UINT8):
        return None
    [source] = node.sources
    return source if source.type == _other_sign(x.type) else None


def _with_type(b: Builder, x: Tensor, like: TensorType) -> Tensor:
    """Convert integers to another dtype or scale."""
    for candidate in (x, _sign_changed_from(b, x)):
        if candidate is not None and (candidate.dtype, candidate.type.quant) == (like.dtype, like.quant):
            return candidate
    if x.dtype in (INT8, UINT8) and _other_sign(x.type) == like.with_shape(x.shape):
        return b.emit(Quantize(), x, out=like)
    return b.emit(QuantizeToEven(), b.emit(Dequantize(), x, out=FLOAT32), out=like)
