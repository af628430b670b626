"""LSTMs. They return their output, then the new output state and cell state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgerun.graph import FLOAT32, INT8, Array, Tensor, TensorType
from edgerun.ops.base import Activation, Operator, Unsupported, operator, require, require_rank
from edgerun.ops.hybrid import Dynamic
from edgerun.ops.lstm_float import FloatCell
from edgerun.ops.lstm_integer import IntegerCell
from edgerun.ops.lstm_layer import CELL_STATE, OUTPUT_STATE, LstmLayer


@dataclass(frozen=True)
class Recurrent(Operator):
    """This is what both LSTM operators share. `LstmLayer` names their inputs after the first."""

    dtypes = (FLOAT32, INT8)
    multiple_outputs = True
    state_inputs = (OUTPUT_STATE, CELL_STATE)

    fused_activation_function: Activation = Activation.NONE  # The integer form always uses tanh.
    cell_clip: float = 0.0
    proj_clip: float = 0.0
    asymmetric_quantize_inputs: bool = False
    intermediates: tuple[TensorType, ...] = ()  # The integer form's inner scales, which the file keeps as tensors.

    def batch_size(self, x: Tensor) -> int:
        """Check the input's rank and the subclass's own attributes, and return the size of the batch."""
        raise NotImplementedError

    def by_time(self, array: Array) -> Array:
        """View the input or the output as [time, batch, values]."""
        raise NotImplementedError

    def dynamic(self) -> Dynamic:
        """Return how the hybrid form quantises each row that it multiplies by weights."""
        return Dynamic.ASYMMETRIC if self.asymmetric_quantize_inputs else Dynamic.SYMMETRIC

    def cell(self, out: TensorType, x: Tensor, layer: LstmLayer) -> FloatCell | IntegerCell:
        if x.dtype == INT8:
            return IntegerCell(layer, x.type, out, self.intermediates, self.cell_clip, self.proj_clip)
        dynamic = None if layer.output_gate.weights.dtype == FLOAT32 else self.dynamic()
        return FloatCell(layer, self.fused_activation_function, self.cell_clip, self.proj_clip, dynamic)

    def infer(self, outs: Sequence[TensorType], x: Tensor, *parameters: Tensor | None) -> list[TensorType]:
        batch = self.batch_size(x)
        layer = LstmLayer.of((x, *parameters))
        require(self.cell_clip >= 0 and self.proj_clip >= 0, "cell_clip and proj_clip must not be negative")
        layer.check(x, batch)
        out = TensorType((*x.shape[:-1], layer.outputs), x.dtype, outs[0].quant)
        self.cell(out, x, layer)  # Constructing the cell checks the quantisation.
        return [out, layer.output_state.type, layer.cell_state.type]

    def reference(self, outs: Sequence[TensorType], x: Tensor, *parameters: Tensor | None) -> list[Array]:
        layer = LstmLayer.of((x, *parameters))
        cell = self.cell(outs[0], x, layer)
        result = np.empty(outs[0].shape, x.dtype)
        output = layer.output_state.array.reshape(-1, layer.outputs)
        cell_state = layer.cell_state.array.reshape(-1, layer.cells)
        for rows, destination in zip(self.by_time(x.array), self.by_time(result), strict=True):
            output, cell_state = cell.step(rows, output, cell_state)
            destination[...] = output
        return [result, output, cell_state]


@operator("LSTM", "LSTMOptions")
class Lstm(Recurrent):
    """Take one step, on an input of [batch, depth]."""

    kernel_type: int = 0

    @property
    def state_inputs(self) -> tuple[int, ...]:  # type: ignore[override]
        return () if self.kernel_type else Recurrent.state_inputs  # The basic kernel has other inputs altogether.

    def batch_size(self, x: Tensor) -> int:
        if self.kernel_type:
            raise Unsupported("the basic kernel")
        require_rank(x, 2)
        return x.shape[0]

    def by_time(self, array: Array) -> Array:
        return array[None]


@operator("UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions")
class UnidirectionalSequenceLstm(Recurrent):
    """Step through a sequence of [batch, time, depth], or of [time, batch, depth] if `time_major`."""

    time_major: bool = False
    diagonal_recurrent_tensors: bool = False

    def batch_size(self, x: Tensor) -> int:
        if self.diagonal_recurrent_tensors:
            raise Unsupported("diagonal recurrent weights")
        require_rank(x, 3)
        return x.shape[1 if self.time_major else 0]

    def by_time(self, array: Array) -> Array:
        return array if self.time_major else array.swapaxes(0, 1)
