"""One step of an integer LSTM: int8 inputs, weights and outputs, with int16 gates and cell state."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.ops.base import Unsupported, require, require_per_tensor
from edgerun.ops.fixed_point import quantize_multiplier, rescale, rounding_shift
from edgerun.ops.lstm_layer import CELL_GATE, FORGET_GATE, INPUT_GATE, OUTPUT_GATE, LstmLayer
from edgerun.ops.transcendental import inverse_sqrt, multiply
from edgerun.ops.transcendental16 import ONE, sigmoid_table, tanh_table

GATE_SCALE = 2.0**-12  # The scale of what enters a gate's sigmoid or tanh, which has three integer bits.
HIDDEN = 4  # The intermediate that describes the output before projection. The gates' sums come before it.


def _int16(x: Array) -> Array:
    return np.clip(x, -ONE - 1, ONE)


def _int8(x: Array) -> Array:
    return np.clip(x, -128, 127)


def _divide(x: Array, divisor: int) -> Array:
    """Divide and round toward zero, as C does."""
    return np.sign(x) * (np.abs(x) // divisor)


def _clip(x: Array, limit: float, scale: float) -> Array:
    """Clamp stored values to a real limit, unless the limit is zero."""
    steps = int(np.minimum(np.float32(limit) / np.float32(scale), ONE))
    return np.clip(x, -steps, steps) if steps > 0 else x


class IntegerCell:
    """The arithmetic of one step. Constructing it checks the quantisation, and needs no tensor's data."""

    def __init__(
        self,
        layer: LstmLayer,
        x: TensorType,
        out: TensorType,
        intermediates: Sequence[TensorType],
        cell_clip: float,
        proj_clip: float,
    ) -> None:
        if len(intermediates) > HIDDEN + 1:
            raise Unsupported("8-bit gates")
        require(len(intermediates) > HIDDEN, f"has {len(intermediates)} intermediate tensors, not {HIDDEN + 1}")
        require_per_tensor(x, out)
        normalized = layer.forget_gate.norm is not None
        scaled_intermediates = [*layer.gates, HIDDEN] if normalized else [HIDDEN]
        for index in scaled_intermediates:
            require(intermediates[index].quant is not None, f"intermediate tensor {index} has no scale")
        exponent = math.log2(layer.cell_state.type.scale)
        self._cell_bits = 15 + round(exponent)  # How many bits come before the binary point.
        # LiteRT has a tanh for these formats only. A dead cell state has another scale, and takes real arithmetic.
        self._has_usual_cell = 0 <= self._cell_bits <= 6
        fits = abs(exponent - round(exponent)) < 1e-3 or not self._has_usual_cell
        require(fits, f"the scale of state {layer.cell_state} must be a power of two")

        self._layer = layer
        self._x = x
        self._out = out
        self._hidden = intermediates[HIDDEN]
        self._cell_clip = cell_clip
        self._proj_clip = proj_clip
        self._gate_scales = [sums.scale if normalized else GATE_SCALE for sums in intermediates]
        self._widened: dict[Tensor, Array] = {}

    def _gate_multipliers(self, index: int) -> tuple[float, float, float]:
        """Return the multipliers of the input, the last output and the cell state, rounded to float32 as in LiteRT."""
        gate = self._layer.gates[index]
        scale = self._gate_scales[index]
        peephole = 2.0 ** (self._cell_bits - 15) * gate.peephole.type.scale if gate.peephole else 0
        return (
            float(np.float32(gate.weights.type.scale) * self._x.scale / scale),
            float(np.float32(gate.recurrent.type.scale) * self._layer.output_state.type.scale / scale),
            float(np.float32(peephole / scale)),
        )

    @property
    def _hidden_multiplier(self) -> float:
        return float(np.float32(2.0**-30 / self._hidden.scale))

    @property
    def _projection_multiplier(self) -> float:
        weights = np.float32(self._layer.projection.type.scale if self._layer.projection else 0)
        return float(weights * self._hidden.scale / self._layer.output_state.type.scale)

    def step(self, x: Array, output: Array, cell: Array) -> tuple[Array, Array]:
        """Compute the next output and cell state as stored values. Each array has a row for each item of the batch."""
        x = x.astype(np.int64) - self._x.zero_point
        output = output.astype(np.int64) - self._layer.output_state.type.zero_point
        cell = cell.astype(np.int64)

        def activated(index: int, table: Array, cell: Array) -> Array:
            return table[self._gate(index, x, output, cell)].astype(np.int64)

        forget = activated(FORGET_GATE, sigmoid_table(), cell)
        admit = ONE - forget if self._layer.input_gate is None else activated(INPUT_GATE, sigmoid_table(), cell)
        candidate = activated(CELL_GATE, tanh_table(3), cell)
        kept = rounding_shift(forget * cell, 15)
        admitted = self._to_cell_steps(admit * candidate)
        cell = _clip(_int16(kept + admitted), self._cell_clip, self._layer.cell_state.type.scale)

        emit = activated(OUTPUT_GATE, sigmoid_table(), cell)
        hidden = rescale(emit * self._tanh_of_cell(cell), self._hidden_multiplier)
        return self._project(hidden), cell

    def _to_cell_steps(self, product: Array) -> Array:
        """Convert a product of two gates, which is in steps of 2 ** -30, to the scale of the cell state."""
        if self._has_usual_cell:
            return rounding_shift(product, 15 + self._cell_bits)
        return rescale(product, 2.0**-30 / self._layer.cell_state.type.scale)

    def _tanh_of_cell(self, cell: Array) -> Array:
        """Return the tanh of the cell state in steps of 2 ** -15."""
        if self._has_usual_cell:
            return tanh_table(self._cell_bits)[cell]
        return np.rint(np.tanh(cell * self._layer.cell_state.type.scale) * ONE).astype(np.int64)

    def _gate(self, index: int, x: Array, output: Array, cell: Array) -> Array:
        """Compute a gate's value before its activation, in steps of `GATE_SCALE`."""
        gate = self._layer.gates[index]
        for_input, for_output, for_cell = self._gate_multipliers(index)
        bias = gate.bias.array if gate.norm is None else 0
        total = _int16(rescale(self._product(x, gate.weights) + bias, for_input))
        total = _int16(total + rescale(self._product(output, gate.recurrent), for_output))
        if gate.peephole is not None:
            total = _int16(total + rescale(cell * gate.peephole.array, for_cell))
        return total if gate.norm is None else _normalize(total, gate.norm, gate.bias.array)

    def _project(self, hidden: Array) -> Array:
        layer = self._layer
        zero_point = self._hidden.zero_point
        if layer.projection is None:
            return _int8(hidden + zero_point)
        # Here LiteRT gives the zero point the opposite sign, which only moves where the values saturate.
        sums = self._product(_int8(hidden - zero_point) + zero_point, layer.projection)
        bias = 0 if layer.projection_bias is None else layer.projection_bias.array
        output = _int8(rescale(sums + bias, self._projection_multiplier) + layer.output_state.type.zero_point)
        return _clip(output, min(self._proj_clip, 127.5 * self._out.scale), self._out.scale)

    def _product(self, rows: Array, weights: Tensor) -> Array:
        if weights not in self._widened:
            self._widened[weights] = weights.array.T.astype(np.float64)  # Exact, and BLAS multiplies it.
        return (rows @ self._widened[weights]).astype(np.int64)


def _normalize(x: Array, coefficients: Tensor, bias: Array) -> Array:
    """Apply layer normalisation to each row, with ten bits of fraction. The result is in steps of `GATE_SCALE`."""
    cells = x.shape[1]
    scale = coefficients.type.scale
    mean = _divide(x.sum(axis=1, keepdims=True) << 10, cells)
    mean_square = (x * x).sum(axis=1, keepdims=True) * ((1 << 20) // cells)
    variance = _divide(mean_square - mean * mean, 1 << 20)
    variance_guard = int(np.clip(np.float32(scale) * 10000, 1, 2**31))  # LiteRT uses this where the variance is 0.
    variance = np.where(variance < 1, variance_guard, variance)
    scaled = multiply((x << 10) - mean, *inverse_sqrt(variance)) * coefficients.array + bias
    multiplier, shift = quantize_multiplier(scale)
    return _int16(multiply(rounding_shift(scaled, 10), multiplier, shift + 12))
