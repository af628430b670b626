"""Rewrites that bring layers into the forms which this target's kernels take."""

from dataclasses import replace

import numpy as np

from edgerun.codegen.simd import dot_operand
from edgerun.codegen.targets import Target
from edgerun.graph import FLOAT32, INT16, INT32, Tensor
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv, Lowered, Pad


def prepare(graph: Lowered, target: Target) -> Lowered:
    b = Builder()
    widened: dict[tuple[Tensor, int], Tensor] = {}
    for layer in graph.layers:
        b.origin = layer.origin
        if isinstance(layer, Conv) and layer.x.dtype != FLOAT32:
            if layer.x.dtype != INT16 and not target.dots_bytes:
                layer = _widen(b, layer, widened)
            layer = _fill_words(b, layer, dot_operand(target, layer.x.dtype)[1])
            if layer.x.dtype != INT16:
                layer = _narrow_weights(b, layer)
        b.layers.append(layer)
    return replace(graph, layers=tuple(b.layers))


def _widen(b: Builder, conv: Conv, done: dict[tuple[Tensor, int], Tensor]) -> Conv:
    """Without an exact product of bytes, the input becomes int16 once, not for every output that reads it."""
    key = conv.x, conv.zero_point
    if key not in done:
        done[key] = b.map(expr.centered(expr.load(conv.x), conv.zero_point, INT16), conv.x.shape)
    return replace(conv, x=done[key], zero_point=0)


def _fill_words(b: Builder, conv: Conv, group: int) -> Conv:
    """The inner loop takes inputs `group` at a time, so each stretch that it reads must have at least that many."""
    depth, columns, shape = conv.weights.shape[3], conv.columns, conv.x.shape
    if depth >= group:
        return conv
    if depth == shape[-1] and columns.dilation == 1 and columns.taps * depth >= group:
        # A first layer: with the border written out, a row of the window is one stretch.
        widths = [(0, 0), (0, 0), (columns.before, columns.after), (0, 0)][-len(shape) :]
        padded_shape = tuple(low + n + high for n, (low, high) in zip(shape, widths, strict=True))
        # Even with no border, a pad is a tensor of its own, which nothing else can make strided.
        source = b.add(Pad, padded_shape, conv.x.dtype, conv.x, tuple(low for low, _ in widths), conv.zero_point)
        return replace(conv, x=source, columns=replace(columns, size=source.shape[-2], before=0))
    groups = shape[-1] // depth
    split = b.reshape(conv.x, (*shape[:-1], groups, depth))
    padded = b.pad(split, [(0, 0)] * len(shape) + [(0, group - depth)], conv.zero_point)
    weights = np.pad(conv.weights, [(0, 0)] * 3 + [(0, group - depth)])
    return replace(conv, x=b.reshape(padded, (*shape[:-1], groups * group)), weights=weights)


def _narrow_weights(b: Builder, conv: Conv) -> Conv:
    """uint8 weights less their zero point do not fit int8. Shift them, and add the shift times each window's sum."""
    low, high = int(conv.weights.min()), int(conv.weights.max())
    shift = max(high - 127, 0) + min(low + 128, 0)
    if not shift:
        return conv
    groups, (*pixels, outputs) = conv.x.shape[-1] // conv.weights.shape[3], conv.output.shape
    # A shift of 128 is no int8, but its negative is.
    factors = np.full((groups, *conv.weights.shape[1:]), -shift if shift > 0 else shift, np.int16)
    fields = conv.x, conv.rows, conv.columns, factors, np.zeros(groups, np.int32), conv.zero_point
    sums = b.compute(Conv, (*pixels, groups), expr.result(INT32), *fields)
    if groups > 1:
        sums = b.view(sums, lambda a: np.broadcast_to(a[..., None], (*a.shape, outputs // groups)), conv.output.shape)
    total = expr.result(INT32).apply("sub" if shift > 0 else "add", expr.load(sums))
    return replace(conv, weights=conv.weights - shift, value=conv.value.substitute({}, total))
