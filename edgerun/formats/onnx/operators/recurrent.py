"""LSTM, GRU and RNN. An ordinary LSTM is edgerun's own operator, and the rest are unrolled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from edgerun.formats.onnx.builder import Builder, constant, known
from edgerun.formats.onnx.call import Call, translates
from edgerun.formats.onnx.operators.elementwise import floats
from edgerun.formats.onnx.operators.products import dense
from edgerun.graph import Tensor
from edgerun.ops import OPERATORS, Unsupported
from edgerun.ops.base import Activation, require, require_rank
from edgerun.ops.recurrent import UnidirectionalSequenceLstm
from edgerun.passes.control_flow import MAX_UNROLLED

_ACTIVATIONS = {"sigmoid": "LOGISTIC", "tanh": "TANH", "relu": "RELU"}
_USUAL_ACTIVATIONS = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}  # Whether each runs backwards.


class _Layer(NamedTuple):
    """The parameters of one direction. Each has its gates one after another along its first axis."""

    weights: Tensor
    recurrent: Tensor
    input_bias: Tensor
    recurrent_bias: Tensor
    peepholes: Tensor | None
    activations: list[str]


@translates("LSTM", "GRU", "RNN")
def recurrent(
    b: Builder,
    call: Call,
    x: Tensor,
    weights: Tensor,
    recurrent_weights: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    cell: Tensor | None = None,
    peepholes: Tensor | None = None,
) -> list[Tensor]:
    """Return the output of every step, and then each kind of state after the last."""
    call.ignore("hidden_size")  # The weights have it.
    for matrices in (floats(x), weights, recurrent_weights):
        require_rank(matrices, 3)
    batch_axis = 0 if call.integer("layout", 0) else 1
    sequence = b.move_axis(x, batch_axis, 1)
    steps, batch, _ = sequence.shape
    if lengths is not None and (known(lengths, "sequence_lens") != steps).any():
        raise Unsupported("sequences of different lengths")
    directions = _DIRECTIONS[call.word("direction", "forward")]
    require(weights.shape[0] == len(directions) and steps, f"weights {weights} do not fit its directions and steps")
    state_shape = (len(directions), batch, recurrent_weights.shape[2])
    given = [hidden, cell] if call.name == "LSTM" else [hidden]
    states = [
        b.broadcast(constant(0.0), state_shape) if one is None else b.move_axis(one, batch_axis, 1) for one in given
    ]
    if bias is None:
        bias = b.broadcast(constant(0.0), (len(directions), 2 * weights.shape[1]))

    by_direction = []
    for i, is_backwards in enumerate(directions):

        def own(stacked: Tensor, i: int = i) -> Tensor:
            return b.reshape(b.slice(stacked, {0: range(i, i + 1)}), stacked.shape[1:])

        input_bias, recurrent_bias = b.split(own(bias), 0, 2)
        activations = _activations(call, i)
        layer = _Layer(
            own(weights), own(recurrent_weights), input_bias, recurrent_bias, peepholes and own(peepholes), activations
        )
        order = {0: range(steps)[::-1]} if is_backwards else {}
        outputs, *final = _RUN[call.name](b, call, layer, b.slice(sequence, order), *map(own, states))
        by_direction.append([b.slice(outputs, order), *final])

    outputs, *final = (
        b.concatenate([b.reshape(y, (*y.shape[:-2], 1, *y.shape[-2:])) for y in ys], -3)
        for ys in zip(*by_direction, strict=True)
    )
    if batch_axis == 0:
        return [b.move_axis(y, -2, 0) for y in (outputs, *final)]
    return [outputs, *final]


def _activations(call: Call, direction: int) -> list[str]:
    usual = _USUAL_ACTIVATIONS[call.name]
    named = [name.lower() for name in call.words("activations")][direction * len(usual) :][: len(usual)] or usual
    if unknown := set(named) - _ACTIVATIONS.keys():
        raise Unsupported(f"the activation {min(unknown)!r}")
    return named


def _lstm(b: Builder, call: Call, layer: _Layer, sequence: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
    call.require_default("input_forget", 0)
    if layer.activations != _USUAL_ACTIVATIONS["LSTM"]:
        raise Unsupported(f"the activations {layer.activations}")

    def by_gate(stacked: Tensor) -> list[Tensor]:
        """ONNX has the gates as input, output, forget and cell. edgerun has the output gate last."""
        gates = b.split(stacked, 0, 4)
        return [gates[0], gates[2], gates[3], gates[1]]

    peepholes: Sequence[Tensor | None] = [None] * 3
    if layer.peepholes is not None:
        to_input, to_output, to_forget = b.split(layer.peepholes, 0, 3)
        peepholes = [to_input, to_forget, to_output]
    biases = by_gate(b.add(layer.input_bias, layer.recurrent_bias))
    cell = b.relabel(cell, cell.type, cell.name)  # The two states may be one tensor.
    no_projection = [None, None]
    inputs = [
        sequence,
        *by_gate(layer.weights),
        *by_gate(layer.recurrent),
        *peepholes,
        *biases,
        *no_projection,
        hidden,
        cell,
    ]
    return b.emit_many(UnidirectionalSequenceLstm(Activation.TANH, time_major=True), inputs, [sequence.type] * 3)


def _activate(b: Builder, name: str, x: Tensor) -> Tensor:
    return b.emit(OPERATORS[_ACTIVATIONS[name]](), x)


def _unroll(
    b: Builder, layer: _Layer, sequence: Tensor, hidden: Tensor, step: Callable[[Tensor, Tensor], Tensor]
) -> list[Tensor]:
    """`step` takes what the input adds to the gates, and the state. One product gives the former for every step."""
    steps = sequence.shape[0]
    if steps > MAX_UNROLLED:
        raise Unsupported(f"more than {MAX_UNROLLED} steps")
    outputs = []
    for from_input in b.split(dense(b, sequence, layer.weights, layer.input_bias), 0, steps):
        hidden = step(b.reshape(from_input, from_input.shape[1:]), hidden)
        outputs.append(b.reshape(hidden, (1, *hidden.shape)))
    return [b.concatenate(outputs, 0), hidden]


def _rnn(b: Builder, call: Call, layer: _Layer, sequence: Tensor, hidden: Tensor) -> list[Tensor]:
    def step(from_input: Tensor, state: Tensor) -> Tensor:
        return _activate(
            b, layer.activations[0], b.add(from_input, dense(b, state, layer.recurrent, layer.recurrent_bias))
        )

    return _unroll(b, layer, sequence, hidden, step)


def _gru(b: Builder, call: Call, layer: _Layer, sequence: Tensor, hidden: Tensor) -> list[Tensor]:
    """The gates are update, reset and candidate."""
    resets_after_product = call.integer("linear_before_reset", 0)
    of_gates, of_candidate = layer.activations
    size = hidden.shape[1]
    # Where the reset comes before the candidate's product, that product must wait for the gates.
    early = {0: range(3 * size if resets_after_product else 2 * size)}
    late = {0: range(2 * size, 3 * size)}
    early_weights, early_bias = b.slice(layer.recurrent, early), b.slice(layer.recurrent_bias, early)
    late_weights, late_bias = b.slice(layer.recurrent, late), b.slice(layer.recurrent_bias, late)

    def step(from_input: Tensor, state: Tensor) -> Tensor:
        inputs = b.split(from_input, 1, 3)
        products = b.split(dense(b, state, early_weights, early_bias), 1, len(early[0]) // size)
        update, reset = (_activate(b, of_gates, b.add(inputs[i], products[i])) for i in (0, 1))
        if resets_after_product:
            from_state = b.mul(reset, products[2])
        else:
            from_state = dense(b, b.mul(reset, state), late_weights, late_bias)
        candidate = _activate(b, of_candidate, b.add(inputs[2], from_state))
        return b.add(candidate, b.mul(update, b.sub(state, candidate)))

    return _unroll(b, layer, sequence, hidden, step)


_RUN: dict[str, Callable[..., list[Tensor]]] = {"LSTM": _lstm, "GRU": _gru, "RNN": _rnn}
