"""Resolving the operators that call subgraphs. The variables that one uses become extra operands and results."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from edgerun.errors import ModelError
from edgerun.graph import BOOL, Graph, Node, Tensor
from edgerun.ops import Operator, Unsupported
from edgerun.ops.base import require
from edgerun.ops.control_flow import CallOnce, Composite, If, ResolvedIf, ResolvedWhile, While
from edgerun.passes.missing import Missing
from edgerun.passes.scope import Scope, Value, Variable, as_tensor, conform, label

MAX_UNROLLED = 4096  # Iterations.


class Caller(Protocol):
    """This is what control flow needs of the resolver."""

    missing: list[Missing]  # The operators met so far that cannot run.

    def subgraph(self, index: int, inputs: int, outputs: int) -> Graph[Operator]:
        """Return a subgraph as written, which must have this many inputs and outputs."""

    def call(self, scope: Scope, index: int, arguments: Sequence[Value]) -> list[Value]:
        """Add a subgraph's nodes to `scope`, and return its results."""


class _Callee:
    """A subgraph resolved in a scope of its own. Only the `passed` operands are inputs; the rest are known at load."""

    def __init__(
        self, caller: Caller, outer: Scope, index: int, operands: Sequence[Value], passed: Sequence[int], outputs: int
    ) -> None:
        declared = caller.subgraph(index, len(operands), outputs).inputs
        inputs = {i: replace(conform(as_tensor(operands[i]), declared[i]), data=None) for i in passed}
        self.scope = Scope(outer.variables)
        self.results = caller.call(self.scope, index, [inputs.get(i, x) for i, x in enumerate(operands)])
        self._inputs = list(inputs.values())

    def outputs(self, positions: Iterable[int], variables: Iterable[Variable]) -> list[Tensor]:
        """Return the results at these positions, followed by the final values of these variables."""
        return [*(as_tensor(self.results[i]) for i in positions), *map(self.scope.read, variables)]

    def finish(self, outputs: Sequence[Tensor], variables: Iterable[Variable]) -> Graph[Operator]:
        return self.scope.finish(self._inputs, outputs, variables)


def resolve_if(caller: Caller, scope: Scope, node: Node[Operator], op: If, inputs: Sequence[Value]) -> list[Value]:
    """Inline the branch that a constant condition chooses, or else add a `ResolvedIf` with both."""
    require(inputs, "lacks its condition")
    condition = _condition(inputs[0])
    operands = inputs[1:]
    output_count = len(node.outputs)
    if condition.data is not None:
        chosen = op.then_subgraph_index if condition.data.item() else op.else_subgraph_index
        return _inline(caller, scope, node, chosen, operands, output_count)

    passed = [i for i, x in enumerate(operands) if _is_computed(x)]
    then = _Callee(caller, scope, op.then_subgraph_index, operands, passed, output_count)
    otherwise = _Callee(caller, scope, op.else_subgraph_index, operands, passed, output_count)
    for first, second in zip(then.results, otherwise.results, strict=True):
        if not _same_type(first, second):
            raise Unsupported(f"one branch gives {first} where the other gives {second}")
    returned = [i for i, x in enumerate(then.results) if isinstance(x, Tensor)]
    assigned = list(then.scope.assigned | otherwise.scope.assigned)
    # A variable that only one branch assigns passes through the other, which captures it here.
    then_outputs = then.outputs(returned, assigned)
    otherwise_outputs = otherwise.outputs(returned, assigned)
    captured = list(then.scope.captured | otherwise.scope.captured)
    resolved = ResolvedIf(then.finish(then_outputs, captured), otherwise.finish(otherwise_outputs, captured))
    sources = [condition, *(as_tensor(operands[i]) for i in passed), *map(scope.read, captured)]
    return _emit(scope, Node(resolved, tuple(sources), node.outputs, node.index), then.results, returned, assigned)


def resolve_while(
    caller: Caller, scope: Scope, node: Node[Operator], op: While, operands: Sequence[Value]
) -> list[Value]:
    """Add a `ResolvedWhile`, or unroll a loop whose shapes vary, as when it collects the steps of an RNN."""
    require(len(node.outputs) == len(operands), f"has {len(operands)} inputs but {len(node.outputs)} outputs")
    missing_before = len(caller.missing)
    try:
        return _keep_loop(caller, scope, node, op, operands)
    except (Unsupported, ModelError) as error:
        causes = caller.missing[missing_before:]
        if isinstance(error, ModelError) and not causes:
            raise
        del caller.missing[missing_before:]
        if (results := _unroll(caller, scope, node, op, operands)) is not None:
            return results
        if not causes:
            raise
        caller.missing[missing_before:] = causes  # The error itself only follows from shapes that nobody could infer.
        return list(node.outputs)


def _unroll(
    caller: Caller, scope: Scope, node: Node[Operator], op: While, operands: Sequence[Value]
) -> list[Value] | None:
    """Inline every turn of a loop and return its results, or None if the number of turns is not known at load."""
    missing_before = len(caller.missing)
    for _ in range(MAX_UNROLLED + 1):
        continues = _condition(_inline(caller, scope, node, op.cond_subgraph_index, operands, 1)[0])
        if continues.data is None:
            return None
        if not continues.data.item():
            return list(operands)
        operands = _inline(caller, scope, node, op.body_subgraph_index, operands, len(operands))
        if len(caller.missing) > missing_before:
            return list(node.outputs)
    raise Unsupported(f"its shapes vary, and it turns more than the limit of {MAX_UNROLLED} times for unrolling")


def _keep_loop(caller: Caller, scope: Scope, node: Node[Operator], op: While, operands: Sequence[Value]) -> list[Value]:
    """Add a `ResolvedWhile` and return its results, or raise `Unsupported` if shapes change round the loop."""
    count = len(operands)
    missing_before = len(caller.missing)
    written = caller.subgraph(op.body_subgraph_index, count, count)
    # Converters pass weights and shapes round the loop unchanged. They stay constants inside it.
    carried = [
        i
        for i, x in enumerate(operands)
        if _is_computed(x) or (isinstance(x, Tensor) and written.outputs[i] is not written.inputs[i])
    ]
    test = _Callee(caller, scope, op.cond_subgraph_index, operands, carried, 1)
    body = _Callee(caller, scope, op.body_subgraph_index, operands, carried, count)
    if len(caller.missing) > missing_before:
        raise Unsupported("some of its operators cannot run")
    if test.scope.assigned:
        raise Unsupported("its condition assigns a variable")
    for before, after in zip(operands, body.results, strict=True):
        if not _same_type(before, after):
            raise Unsupported(f"its body turns {before} into {after}, but shapes must stay fixed round a loop")
    used = list(test.scope.captured | body.scope.captured | body.scope.assigned)
    condition_graph = test.finish([_condition(test.results[0])], used)
    body_graph = body.finish(body.outputs(carried, used), used)
    resolved = ResolvedWhile(condition_graph, body_graph)
    sources = [*(as_tensor(operands[i]) for i in carried), *map(scope.read, used)]
    return _emit(scope, Node(resolved, tuple(sources), node.outputs, node.index), operands, carried, used)


def resolve_composite(
    caller: Caller, scope: Scope, node: Node[Operator], op: Composite, operands: Sequence[Value]
) -> list[Value]:
    """Inline the decomposition."""
    return _inline(caller, scope, node, op.decomposition_subgraph_index, operands, len(node.outputs))


def resolve_call_once(caller: Caller, scope: Scope, op: CallOnce) -> None:
    """Record the values that the subgraph assigns as the initial ones."""
    variables = scope.variables
    declared_before = len(variables.types)
    inner = _Callee(caller, scope, op.init_subgraph_index, [], [], 0).scope
    for variable, value in inner.assigned.items():
        if value.data is None:
            raise Unsupported(f"the initial value of variable {label(variable)!r} cannot be computed at load")
        variables.initial[variable] = value.data
    if len(variables.types) - declared_before < len(inner.assigned):
        raise Unsupported("it initialises a variable that is in use already")


def _inline(
    caller: Caller, scope: Scope, node: Node[Operator], index: int, operands: Sequence[Value], outputs: int
) -> list[Value]:
    """Put a subgraph's nodes in the place of `node`, where every backend can take them. They all get its index."""
    start = len(scope.nodes)
    caller.subgraph(index, len(operands), outputs)
    results = caller.call(scope, index, operands)
    scope.nodes[start:] = [replace(inner, index=node.index) for inner in scope.nodes[start:]]
    return results


def _emit(
    scope: Scope, node: Node[Operator], like: Sequence[Value], computed: Sequence[int], assigned: Sequence[Variable]
) -> list[Value]:
    """Add `node`, whose outputs are still the declared ones, and return its results.

    Those at the `computed` positions have the shapes that they have in `like`, and the others are taken from it.
    """
    outputs = {i: replace(conform(as_tensor(like[i]), node.outputs[i]), data=None) for i in computed}
    updates = {variable: Tensor(label(variable), scope.variables.types[variable]) for variable in assigned}
    scope.nodes.append(replace(node, outputs=(*outputs.values(), *updates.values())))
    scope.assigned.update(updates)
    return [outputs.get(i, x) for i, x in enumerate(like)]


def _condition(value: Value) -> Tensor:
    x = as_tensor(value)
    require(x.dtype == BOOL and x.type.size == 1, f"the condition {x} must be one bool value")
    return x


def _is_computed(value: Value) -> bool:
    return isinstance(value, Tensor) and value.data is None


def _same_type(first: Value, second: Value) -> bool:
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return (first.shape, first.dtype) == (second.shape, second.dtype)
    return first == second
