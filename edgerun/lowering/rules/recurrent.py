"""Float32 LSTMs, unrolled. A plain step is three layers, whose kernels all the steps share."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import FLOAT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import pointwise
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops import Unsupported
from edgerun.ops.base import Activation
from edgerun.ops.lstm_layer import Gate, LstmLayer
from edgerun.ops.recurrent import Recurrent, UnidirectionalSequenceLstm

# Each step is compiled, and its weights packed, on its own.
MAX_STEPS = 128
MAX_NORMALIZED_STEPS = 32
MAX_UNROLLED_WEIGHTS = 1 << 25


@rule("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(b: Builder, op: Recurrent, outs: Sequence[TensorType], x: Tensor, *parameters: Tensor | None) -> list[Tensor]:
    layer, batch = LstmLayer.of((x, *parameters)), op.batch_size(x)
    steps = x.type.size // x.shape[-1] // batch
    _require_supported(layer, parameters, steps)
    time_axis = int(isinstance(op, UnidirectionalSequenceLstm) and not op.time_major)
    gates = layer.gates.values()

    # What the input adds to each gate does not depend on the state, so one product serves all the steps.
    weights = np.concatenate([gate.weights.array for gate in gates])
    bias = np.concatenate([gate.bias.array if gate.norm is None else np.zeros(layer.cells) for gate in gates])
    sequence = b.reshape(b.stored(x), (batch, steps, x.shape[-1]) if time_axis else (steps, batch, x.shape[-1]))
    projected = _dense(b, sequence, weights, bias, expr.result(FLOAT32))

    cell, outputs = _Cell(b, op, layer), []
    output = b.reshape(b.stored(layer.output_state), (batch, layer.outputs))
    memory = b.reshape(b.stored(layer.cell_state), (batch, layer.cells))
    for from_input in b.views(projected, lambda a: list(a.swapaxes(0, time_axis)), [None] * steps):
        output, memory = cell.step(from_input, output, memory)
        outputs.append(b.reshape(output, (batch, 1, layer.outputs) if time_axis else (1, batch, layer.outputs)))
    return [b.concatenate(outputs, time_axis), output, memory]


def _require_supported(layer: LstmLayer, parameters: Sequence[Tensor | None], steps: int) -> None:
    if layer.output_gate.weights.dtype != FLOAT32:
        raise Unsupported("a quantised LSTM feeds its rounding back, so only LiteRT's own arithmetic matches it")
    if any(x is not None and x.data is None and x not in (layer.output_state, layer.cell_state) for x in parameters):
        raise Unsupported("its weights must be constants")
    most = MAX_STEPS if layer.output_gate.norm is None else MAX_NORMALIZED_STEPS
    most = min(most, max(MAX_UNROLLED_WEIGHTS // (len(layer.gates) * layer.cells * layer.outputs), 1))
    if steps > most:
        raise Unsupported(f"it has {steps} steps, and an LSTM of its kind and size is unrolled to at most {most}")


def _dense(b: Builder, x: Tensor, weights: Array, bias: Array | None, value: Expr) -> Tensor:
    at = pointwise(x, len(weights))
    return at.layer(b, value, at.arrange(weights), bias)


def _clip(x: Expr, limit: float) -> Expr:
    return x.clamp(-limit, limit) if limit > 0 else x


class _Cell:
    def __init__(self, b: Builder, op: Recurrent, layer: LstmLayer) -> None:
        self._b, self._op, self._layer = b, op, layer
        self._recurrent = np.concatenate([gate.recurrent.array for gate in layer.gates.values()])

    def step(self, from_input: Tensor, output: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The next output and cell state."""
        b, layer, count = self._b, self._layer, len(self._layer.gates)
        totals = _dense(b, output, self._recurrent, None, expr.result(FLOAT32) + expr.load(from_input))
        *_, to_forget, to_cell, to_output = pieces = b.views(totals, lambda a: np.split(a, count, 1), [None] * count)

        forget = self._gate(layer.forget_gate, to_forget, memory).apply("logistic")
        if layer.input_gate is None:
            admit = forget.like(1) - forget
        else:
            admit = self._gate(layer.input_gate, pieces[0], memory).apply("logistic")
        candidate = self._activate(self._gate(layer.cell_gate, to_cell, memory))
        memory = b.map(_clip(forget * expr.load(memory) + admit * candidate, self._op.cell_clip), memory.shape)

        emit = self._gate(layer.output_gate, to_output, memory).apply("logistic")
        hidden = b.map(emit * self._activate(expr.load(memory)), memory.shape)
        if layer.projection is None:
            return hidden, memory
        bias = None if layer.projection_bias is None else layer.projection_bias.array
        return _dense(b, hidden, layer.projection.array, bias, _clip(expr.result(FLOAT32), self._op.proj_clip)), memory

    def _gate(self, gate: Gate, products: Tensor, memory: Tensor) -> Expr:
        b, total = self._b, expr.load(products)
        if gate.peephole is not None:
            total += expr.load(memory) * b.raw(gate.peephole)
        if gate.norm is None:
            return total
        total = expr.load(b.map(total))
        centered = total - self._mean(total)
        deviation = b.map((self._mean(centered * centered) + 1e-8).apply("sqrt"))
        return centered / expr.load(deviation) * b.raw(gate.norm) + b.raw(gate.bias)

    def _mean(self, x: Expr) -> Expr:
        return expr.load(reduce_axes(self._b, self._b.map(x), [1], "add")) / self._layer.cells

    def _activate(self, x: Expr) -> Expr:
        activation = self._op.fused_activation_function
        if activation is Activation.SIGN_BIT:  # The reciprocal tells the two zeros apart.
            return (x + x.like(1) / x < 0).cast(FLOAT32)
        return x.apply("tanh") if activation is Activation.TANH else x.clamp(*activation.bounds)
