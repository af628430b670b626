"""Choosing the layers that compute in float16 or bfloat16, on cores that can, and converting to and from them.

The body of a network is narrowed: its convolutions, and what passes between them. These keep float32:

- the *head*: each last convolution and all that follows it, where boxes and landmarks are counted in pixels;
- reductions and products of two variables' matrices, and what is computed from them, as in a softmax or a norm;
- squares, exponentials, quotients and other formulas whose values may be far larger or smaller than their inputs;
- layers with a constant that float16 cannot hold, and the floats of quantised operators, which stand for integers.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.weights import to_bfloat16
from edgerun.codegen.values import BF16
from edgerun.graph import BOOL, FLOAT16, FLOAT32, Array, Graph, Tensor
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.layers import (
    Blend,
    Compute,
    Conv,
    Filter,
    Join,
    Layer,
    Lowered,
    Map,
    Pad,
    Pool,
    Reduce,
    Take,
    View,
)
from edgerun.ops import Operator
from edgerun.ops.weighted import Weighted

# The kinds of node whose values stay about as large as their arguments.
_TAME_KINDS = {
    "load",
    "number",
    "result",
    "add",
    "sub",
    "mul",
    "min",
    "max",
    "neg",
    "abs",
    "logistic",
    "less",
    "select",
}
_HALF_MAX = float(np.finfo(FLOAT16).max)
# Below this, float16 has fewer bits. A filter whose largest weight is so small would lose them in all of its weights.
_HALF_LEAST_NORMAL = float(np.finfo(FLOAT16).smallest_normal)
_BFLOATS_PER_STEP = 4  # That the matrix instruction takes from a pixel.


def float_filter_operators(graph: Graph[Operator]) -> set[int]:
    """Return the indices of the convolutions and fully connected layers that have float inputs and weights."""
    return {
        node.index
        for node in graph.nodes
        if isinstance(node.op, Weighted) and all(x.type.quant is None for x in node.sources)
    }


def _body(graph: Lowered, operators: Collection[int]) -> set[Tensor]:
    """Return the tensors from which a filter of one of these operators computes something, however indirectly."""
    body: set[Tensor] = set()
    for layer in reversed(graph.layers):
        if layer.output in body or _is_float_filter(layer, operators):
            mask = layer.mask if isinstance(layer, Conv) else None  # It comes from the scores, which are the head.
            body.update(x for x in layer.inputs if x is not mask)
    return body


def _is_float_filter(layer: Layer, operators: Collection[int]) -> bool:
    return isinstance(layer, Filter) and layer.x.dtype == FLOAT32 and layer.origin[0] in operators


def use_bfloat16(graph: Lowered, operators: Collection[int]) -> Lowered:
    """Round the inputs and weights of the body's dense convolutions to bfloat16. Their sums stay float32."""
    body = _body(graph, operators)
    builder = Builder()
    rounded: dict[Tensor, Tensor] = {}
    for layer in graph.layers:
        builder.origin = layer.origin
        is_in_body = layer.output in body and _is_float_filter(layer, operators)
        if is_in_body and isinstance(layer, Conv) and layer.weights.shape[3] >= _BFLOATS_PER_STEP:
            if layer.x not in rounded:
                rounded[layer.x] = builder.map(expr.load(layer.x).apply("bfloat16", dtype=BF16), layer.x.shape)
            layer = replace(layer, x=rounded[layer.x], weights=to_bfloat16(layer.weights))
        builder.layers.append(layer)
    return replace(graph, layers=tuple(builder.layers))


def use_float16(graph: Lowered, operators: Collection[int]) -> Lowered:
    """Compute and store the body of a graph, which is not yet fused, in float16."""
    body = _body(graph, operators) - set(graph.outputs)
    halving = _Halving()
    for layer in graph.layers:
        halving.builder.origin = layer.origin
        if layer.output not in body or layer.output.dtype != FLOAT32:
            halving.keep(layer)
        elif isinstance(layer, Filter):
            halving.add_filter(layer, may_halve=_is_float_filter(layer, operators))
        else:
            halving.add_follower(layer)
    return replace(graph, layers=tuple(halving.builder.layers))


class _Halving:
    """Collects the new layers. Its methods are given the tensors of the old ones."""

    def __init__(self) -> None:
        self.builder = Builder()
        self._halves: dict[Tensor, Tensor] = {}  # For each tensor that is now written in float16.
        self._copies: dict[Tensor, Tensor] = {}  # For each that some layer needs in the other precision.

    def add_filter(self, layer: Filter, may_halve: bool) -> None:
        has_usable_weights = _fits(layer.weights) and np.abs(layer.weights).max() >= _HALF_LEAST_NORMAL
        if not (may_halve and has_usable_weights and _fits(layer.bias) and _is_tame(layer.value)):
            self.keep(layer)
            return
        weights = layer.weights.astype(FLOAT16)
        bias = layer.bias.astype(FLOAT16)
        self._add_half(layer, x=self._half(layer.x), weights=weights, bias=bias, value=self._in_half(layer.value))

    def add_follower(self, layer: Layer) -> None:
        """Add a layer that is no filter. It writes float16 if it reads that, and cannot make its values far larger."""
        variables = [x for x in layer.inputs if x.data is None and x.dtype == FLOAT32]
        is_half = [x in self._halves for x in variables]
        if isinstance(layer, Join) and any(is_half) and all(x.data is None or _fits(x.data) for x in layer.inputs):
            self._add_half(layer, pieces=tuple((self._half(x), corner) for x, corner in layer.pieces))
        elif not variables or not all(is_half):
            self.keep(layer)
        elif isinstance(layer, View) or (isinstance(layer, Pad) and _fits(layer.fill)):
            self._add_half(layer, x=self._half(layer.x))
        elif isinstance(layer, Map) and _is_tame(layer.value):
            self._add_half(layer, value=self._in_half(layer.value))
        elif isinstance(layer, Pool | Take | Blend) and _is_tame(layer.value):
            adds_in_float32 = isinstance(layer, Blend) or (isinstance(layer, Pool) and layer.kind == "sum")
            value = self._in_single(layer.value).cast(FLOAT16) if adds_in_float32 else self._in_half(layer.value)
            self._add_half(layer, x=self._half(layer.x), value=value)
        else:
            self.keep(layer)

    def keep(self, layer: Layer) -> None:
        """Add a layer that computes as it did, from float32 copies of what is now written in float16."""
        fields: dict[str, object] = {name: self._single(x) for name, x in vars(layer).items() if self._is_halved(x)}
        if isinstance(layer, Reduce) and layer.x in self._halves:  # Its kernel converts what it reads.
            fields["x"] = self._halves[layer.x]
        if isinstance(layer, Join):
            fields["pieces"] = tuple((self._single(x), corner) for x, corner in layer.pieces)
        if isinstance(layer, Compute):
            fields["value"] = self._in_single(layer.value)
        self.builder.layers.append(replace(layer, **fields))  # type: ignore[arg-type]

    def _add_half(self, layer: Layer, **fields: object) -> None:
        output = Tensor(layer.output.name, replace(layer.output.type, dtype=FLOAT16))
        self._halves[layer.output] = output
        self.builder.layers.append(replace(layer, output=output, **fields))  # type: ignore[arg-type]

    def _is_halved(self, field: object) -> bool:
        return isinstance(field, Tensor) and field in self._halves

    def _half(self, x: Tensor) -> Tensor:
        if x in self._halves:
            return self._halves[x]
        if x.data is not None:
            return expr.constant(x.data.astype(FLOAT16))
        return self._copy(x, expr.load(x).cast(FLOAT16))

    def _single(self, x: Tensor) -> Tensor:
        return self._copy(x, self._in_single(expr.load(x))) if x in self._halves else x

    def _copy(self, x: Tensor, value: Expr) -> Tensor:
        if x not in self._copies:
            self._copies[x] = self.builder.map(value, x.shape)
        return self._copies[x]

    def _in_single(self, formula: Expr) -> Expr:
        halved = [x for x in formula.tensors() if x in self._halves]
        return formula.substitute({x: expr.load(self._halves[x]).cast(FLOAT32) for x in halved})

    def _in_half(self, formula: Expr) -> Expr:
        rebuilt: dict[Expr, Expr] = {}
        for node in formula.walk():
            dtype = FLOAT16 if node.dtype == FLOAT32 else node.dtype
            detail = self._half(node.detail) if node.kind == "load" and node.dtype == FLOAT32 else node.detail
            rebuilt[node] = Expr(node.kind, dtype, tuple(rebuilt[arg] for arg in node.args), detail)
        return rebuilt[formula]


def _is_tame(formula: Expr) -> bool:
    for node in formula.walk():
        is_tame_kind = node.kind in _TAME_KINDS or _divides_by_count(node)
        if not is_tame_kind or node.dtype not in (FLOAT32, BOOL) or _is_square(node):
            return False
        constant = node.detail.data if node.kind == "load" else node.detail
        if constant is not None and not _fits(constant):
            return False
        if node.kind == "number" and 0 < abs(node.detail) < _HALF_LEAST_NORMAL:
            return False
    return True


def _divides_by_count(node: Expr) -> bool:
    """Return whether the node divides by constants of at least 1, as an average pool does."""
    if node.kind != "div":
        return False
    divisor = node.args[1]
    values = divisor.detail.data if divisor.kind == "load" else divisor.detail
    return divisor.kind in ("load", "number") and values is not None and bool(np.all(values >= 1))


def _is_square(node: Expr) -> bool:
    if node.kind != "mul":
        return False
    first, second = node.args
    return first is second or (first.kind == second.kind == "load" and first.detail is second.detail)


def _fits(values: Array | float) -> bool:
    """Return whether float16 holds these values, of which infinite ones stay as they are."""
    return bool(np.all((np.abs(values) <= _HALF_MAX) | np.isinf(values)))
