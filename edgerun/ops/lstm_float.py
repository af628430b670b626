"""One step of an LSTM in float32, with float or int8 (hybrid) weights."""

from dataclasses import dataclass, field

import numpy as np

from edgerun.graph import Array, Tensor
from edgerun.ops.base import Activation
from edgerun.ops.hybrid import Dynamic
from edgerun.ops.lstm_layer import Gate, LstmLayer

VARIANCE_EPSILON = 1e-8  # LiteRT's layer normalisation adds this to the variance.


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _clip(x: Array, limit: float) -> Array:
    return np.clip(x, -limit, limit) if limit > 0 else x


@dataclass(frozen=True, slots=True)
class FloatCell:
    layer: LstmLayer
    activation: Activation
    cell_clip: float
    proj_clip: float
    dynamic: Dynamic | None  # How each row that meets int8 weights is quantised; None for float weights.
    _widened: dict[Tensor, Array] = field(default_factory=dict)

    def step(self, x: Array, output: Array, cell: Array) -> tuple[Array, Array]:
        """Compute the next output and cell state. Each array has a row for each item of the batch."""
        layer = self.layer
        forget = _sigmoid(self._gate(layer.forget_gate, x, output, cell))
        if layer.input_gate is None:  # The input gate is coupled to the forget gate.
            admit = 1 - forget
        else:
            to_input = self._gate(layer.input_gate, x, output, cell)
            admit = _sigmoid(to_input)
        candidate = self.activation.apply(self._gate(layer.cell_gate, x, output, cell))
        cell = _clip(forget * cell + admit * candidate, self.cell_clip)
        hidden = _sigmoid(self._gate(layer.output_gate, x, output, cell)) * self.activation.apply(cell)
        if layer.projection is None:
            return hidden, cell
        bias = 0 if layer.projection_bias is None else layer.projection_bias.array
        return _clip(bias + self._product(hidden, layer.projection), self.proj_clip), cell

    def _gate(self, gate: Gate, x: Array, output: Array, cell: Array) -> Array:
        """Compute a gate's value before its activation."""
        total = gate.bias.array if gate.norm is None else 0
        total = total + self._product(x, gate.weights) + self._product(output, gate.recurrent)
        if gate.peephole is not None:
            total += cell * (self._steps(gate.peephole) * gate.peephole.type.scale).astype(np.float32)
        if gate.norm is None:
            return total
        deviation = np.sqrt(total.var(axis=1, keepdims=True) + VARIANCE_EPSILON)
        normalized = (total - total.mean(axis=1, keepdims=True)) / deviation
        return normalized * gate.norm.array + gate.bias.array

    def _product(self, rows: Array, weights: Tensor) -> Array:
        if self.dynamic is None:
            return rows @ weights.array.T
        steps, scales = self.dynamic.quantize(rows, (1,))
        return (steps @ self._steps(weights).T).astype(np.float32) * (scales * weights.type.scale)

    def _steps(self, weights: Tensor) -> Array:
        """Return the stored weights in float64, which sums them exactly. They are converted once for a sequence."""
        if weights not in self._widened:
            stored = weights.array if self.dynamic is None else weights.array.view(np.int8)  # Even if labelled uint8.
            self._widened[weights] = stored.astype(np.float64)
        return self._widened[weights]
