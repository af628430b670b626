"""Float32 LSTMs, unrolled. A plain step is three layers, whose kernels all the steps share."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import FLOAT32, Array, Shape, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import pointwise
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops import Unsupported
from edgerun.ops.base import Activation
from edgerun.ops.lstm_float import VARIANCE_EPSILON
from edgerun.ops.lstm_layer import Gate, LstmLayer
from edgerun.ops.recurrent import Recurrent, UnidirectionalSequenceLstm

# Each step is compiled, and its weights packed, on its own. These limits keep the load time and the memory in bounds.
MAX_STEPS = 128
MAX_NORMALIZED_STEPS = 32
MAX_UNROLLED_WEIGHTS = 1 << 25  # Recurrent weights, counted again for each step.


@rule("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(
    builder: Builder, op: Recurrent, outs: Sequence[TensorType], x: Tensor, *parameters: Tensor | None
) -> list[Tensor]:
    layer = LstmLayer.of((x, *parameters))
    batch = op.batch_size(x)
    steps = x.type.size // x.shape[-1] // batch
    _require_supported(layer, parameters, steps)
    batch_major = isinstance(op, UnidirectionalSequenceLstm) and not op.time_major
    time_axis = 1 if batch_major else 0
    gates = layer.gates.values()

    def sequence_shape(length: int, depth: int) -> Shape:
        return (batch, length, depth) if batch_major else (length, batch, depth)

    # What the input adds to each gate does not depend on the state, so one product serves all the steps.
    weights = np.concatenate([gate.weights.array for gate in gates])
    bias = np.concatenate([gate.bias.array if gate.norm is None else np.zeros(layer.cells) for gate in gates])
    sequence = builder.reshape(builder.stored(x), sequence_shape(steps, x.shape[-1]))
    projected = _dense(builder, sequence, weights, bias, expr.result(FLOAT32))

    cell = _Cell(builder, op, layer)
    outputs = []
    output = builder.reshape(builder.stored(layer.output_state), (batch, layer.outputs))
    cell_state = builder.reshape(builder.stored(layer.cell_state), (batch, layer.cells))
    for from_input in builder.views(projected, lambda array: list(array.swapaxes(0, time_axis)), [None] * steps):
        output, cell_state = cell.step(from_input, output, cell_state)
        outputs.append(builder.reshape(output, sequence_shape(1, layer.outputs)))
    return [builder.concatenate(outputs, time_axis), output, cell_state]


def _require_supported(layer: LstmLayer, parameters: Sequence[Tensor | None], steps: int) -> None:
    if layer.output_gate.weights.dtype != FLOAT32:
        raise Unsupported("a quantised LSTM feeds its rounding back, so only LiteRT's own arithmetic matches it")
    states = (layer.output_state, layer.cell_state)
    if any(x is not None and x.data is None and x not in states for x in parameters):
        raise Unsupported("its weights must be constants")
    most = MAX_STEPS if layer.output_gate.norm is None else MAX_NORMALIZED_STEPS
    weights_per_step = len(layer.gates) * layer.cells * layer.outputs
    most = min(most, max(MAX_UNROLLED_WEIGHTS // weights_per_step, 1))
    if steps > most:
        raise Unsupported(f"it has {steps} steps, and an LSTM of its kind and size is unrolled to at most {most}")


def _dense(builder: Builder, x: Tensor, weights: Array, bias: Array | None, value: Expr) -> Tensor:
    """Add a layer that multiplies the last axis of `x` by constant weights, and stores `value`."""
    geometry = pointwise(x, len(weights))
    return geometry.layer(builder, value, geometry.arrange(weights), bias)


def activate(activation: Activation, x: Expr) -> Expr:
    """Return the formula for `Activation.apply`."""
    if activation is Activation.SIGN_BIT:  # The reciprocal tells the two zeros apart.
        return (x + x.like(1) / x < 0).cast(FLOAT32)
    return x.apply("tanh") if activation is Activation.TANH else x.clamp(*activation.bounds)


def _clip(x: Expr, limit: float) -> Expr:
    return x.clamp(-limit, limit) if limit > 0 else x


class _Cell:
    def __init__(self, builder: Builder, op: Recurrent, layer: LstmLayer) -> None:
        self._builder = builder
        self._op = op
        self._layer = layer
        self._recurrent = np.concatenate([gate.recurrent.array for gate in layer.gates.values()])

    def step(self, from_input: Tensor, output: Tensor, cell_state: Tensor) -> tuple[Tensor, Tensor]:
        """Add the layers of one step, and return the next output and cell state."""
        builder = self._builder
        layer = self._layer
        activation = self._op.fused_activation_function
        gate_count = len(layer.gates)
        totals = _dense(builder, output, self._recurrent, None, expr.result(FLOAT32) + expr.load(from_input))
        pieces = builder.views(totals, lambda array: np.split(array, gate_count, 1), [None] * gate_count)
        to_forget, to_cell, to_output = pieces[-3:]  # The input gate's piece comes first, if there is one.

        forget = self._gate(layer.forget_gate, to_forget, cell_state).apply("logistic")
        if layer.input_gate is None:
            admit = forget.like(1) - forget
        else:
            admit = self._gate(layer.input_gate, pieces[0], cell_state).apply("logistic")
        candidate = activate(activation, self._gate(layer.cell_gate, to_cell, cell_state))
        updated = forget * expr.load(cell_state) + admit * candidate
        cell_state = builder.map(_clip(updated, self._op.cell_clip), cell_state.shape)

        emit = self._gate(layer.output_gate, to_output, cell_state).apply("logistic")
        hidden = builder.map(emit * activate(activation, expr.load(cell_state)), cell_state.shape)
        if layer.projection is None:
            return hidden, cell_state
        bias = None if layer.projection_bias is None else layer.projection_bias.array
        clipped = _clip(expr.result(FLOAT32), self._op.proj_clip)
        return _dense(builder, hidden, layer.projection.array, bias, clipped), cell_state

    def _gate(self, gate: Gate, products: Tensor, cell_state: Tensor) -> Expr:
        """Return a gate's value before its activation."""
        builder = self._builder
        total = expr.load(products)
        if gate.peephole is not None:
            total += expr.load(cell_state) * builder.raw(gate.peephole)
        if gate.norm is None:
            return total
        total = expr.load(builder.map(total))
        centered = total - self._mean(total)
        deviation = builder.map((self._mean(centered * centered) + VARIANCE_EPSILON).apply("sqrt"))
        return centered / expr.load(deviation) * builder.raw(gate.norm) + builder.raw(gate.bias)

    def _mean(self, x: Expr) -> Expr:
        return expr.load(reduce_axes(self._builder, self._builder.map(x), [1], "add")) / self._layer.cells
