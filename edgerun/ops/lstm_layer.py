"""An LSTM's two dozen inputs, grouped by gate and checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgerun.graph import FLOAT32, INT8, INT16, INT32, UINT8, DType, Shape, Tensor
from edgerun.ops.base import Unsupported, require, require_dtype, require_per_tensor, require_rank

# The order of the gates, among the operator's inputs and among its intermediate tensors.
INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE = range(4)

# Positions among the operator's inputs, from LiteRT's lstm_shared.h. A gate's tensor is at the position plus its order.
_WEIGHTS = 1
_RECURRENT = 5
_BIAS = 12
_NORM = 20
_PEEPHOLES = {INPUT_GATE: 9, FORGET_GATE: 10, OUTPUT_GATE: 11}
_PROJECTION = 16
_PROJECTION_BIAS = 17
OUTPUT_STATE = 18
CELL_STATE = 19


class Gate(NamedTuple):
    weights: Tensor  # [cells, depth]
    recurrent: Tensor  # [cells, outputs]
    bias: Tensor  # [cells], like the next two.
    peephole: Tensor | None
    norm: Tensor | None  # The coefficients of layer normalisation.


class _Formats(NamedTuple):
    matrix: DType
    peephole: DType
    bias: DType
    norm: DType
    output_state: DType
    cell_state: DType


_FORMATS = {  # By the types of the input and of the weights.
    (FLOAT32, FLOAT32): _Formats(FLOAT32, FLOAT32, FLOAT32, FLOAT32, FLOAT32, FLOAT32),
    (FLOAT32, INT8): _Formats(INT8, INT8, FLOAT32, FLOAT32, FLOAT32, FLOAT32),
    (FLOAT32, UINT8): _Formats(UINT8, UINT8, FLOAT32, FLOAT32, FLOAT32, FLOAT32),
    (INT8, INT8): _Formats(INT8, INT16, INT32, INT16, INT8, INT16),
}


@dataclass(frozen=True, slots=True)
class LstmLayer:
    input_gate: Gate | None  # If absent, it is one minus the forget gate (CIFG).
    forget_gate: Gate
    cell_gate: Gate
    output_gate: Gate
    projection: Tensor | None  # [outputs, cells]
    projection_bias: Tensor | None
    output_state: Tensor  # batch * outputs values.
    cell_state: Tensor  # batch * cells values.

    @classmethod
    def of(cls, tensors: Sequence[Tensor | None]) -> "LstmLayer":
        """Group the operator's inputs, the first of which is the data."""
        require(len(tensors) in (20, 24), f"has {len(tensors)} inputs, not 20 or 24")

        def optional(position: int | None) -> Tensor | None:
            return tensors[position] if position is not None and position < len(tensors) else None

        def needed(position: int) -> Tensor:
            tensor = tensors[position]
            require(tensor is not None, f"lacks input {position}")
            assert tensor is not None
            return tensor

        def gate(order: int) -> Gate:
            return Gate(
                weights=needed(_WEIGHTS + order),
                recurrent=needed(_RECURRENT + order),
                bias=needed(_BIAS + order),
                peephole=optional(_PEEPHOLES.get(order)),
                norm=optional(_NORM + order),
            )

        has_input_gate = any(optional(first + INPUT_GATE) for first in (_WEIGHTS, _RECURRENT, _BIAS))
        return cls(
            input_gate=gate(INPUT_GATE) if has_input_gate else None,
            forget_gate=gate(FORGET_GATE),
            cell_gate=gate(CELL_GATE),
            output_gate=gate(OUTPUT_GATE),
            projection=optional(_PROJECTION),
            projection_bias=optional(_PROJECTION_BIAS),
            output_state=needed(OUTPUT_STATE),
            cell_state=needed(CELL_STATE),
        )

    @property
    def gates(self) -> dict[int, Gate]:
        """The gates that are present, by their position in the order input, forget, cell, output."""
        gates = self.input_gate, self.forget_gate, self.cell_gate, self.output_gate
        return {order: gate for order, gate in enumerate(gates) if gate is not None}

    @property
    def cells(self) -> int:
        return self.output_gate.recurrent.shape[0]

    @property
    def outputs(self) -> int:
        return self.output_gate.recurrent.shape[1]

    def check(self, x: Tensor, batch: int) -> None:
        formats = _FORMATS.get((x.dtype, self.output_gate.weights.dtype))
        if formats is None:
            raise Unsupported(f"{x.dtype} input with {self.output_gate.weights.dtype} weights")
        require_rank(self.output_gate.recurrent, 2)
        cells = self.cells
        outputs = self.outputs
        gates = self.gates.values()
        require(cells and outputs and x.shape[-1], "its weights are empty")
        for gate in gates:
            _check_parameter(gate.weights, (cells, x.shape[-1]), formats.matrix)
            _check_parameter(gate.recurrent, (cells, outputs), formats.matrix)
            _check_parameter(gate.bias, (cells,), formats.bias)
            _check_parameter(gate.peephole, (cells,), formats.peephole)
            _check_parameter(gate.norm, (cells,), formats.norm)
        peepholes = {gate.peephole is None for order, gate in self.gates.items() if order != CELL_GATE}
        require(len(peepholes) == 1, "only some of its gates have peephole weights")
        require(len({gate.norm is None for gate in gates}) == 1, "only some of its gates have layer normalisation")
        _check_parameter(self.projection, (outputs, cells), formats.matrix)
        _check_parameter(self.projection_bias, (outputs,), formats.bias)
        if self.projection is None:
            require(outputs == cells, f"it needs a projection from {cells} cells to {outputs} outputs")
            require(self.projection_bias is None, "it has a projection bias but no projection")
        _check_state(self.output_state, batch * outputs, formats.output_state)
        _check_state(self.cell_state, batch * cells, formats.cell_state)
        require(self.output_state is not self.cell_state, "its two states are the same tensor")


def _check_parameter(x: Tensor | None, shape: Shape, dtype: DType) -> None:
    if x is not None:
        require_dtype(x, dtype)
        require(x.shape == shape, f"tensor {x} must have the shape {list(shape)}")
        require_per_tensor(x.type)
        require(x.type.zero_point == 0, f"tensor {x} must have the zero point 0")


def _check_state(x: Tensor, size: int, dtype: DType) -> None:
    require_dtype(x, dtype)
    require(x.type.size == size, f"state {x} must hold {size} values")
    require_per_tensor(x.type)
