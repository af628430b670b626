"""Turning a subgraph as written into one that can be compiled.

Shapes become concrete, constants are folded, composites are inlined, variables turn into explicit state and dead code
goes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from edgerun.errors import EdgerunError, ModelError
from edgerun.graph import Array, Graph, Module, Node, Shape, Tensor, dtype_name
from edgerun.ops import Operator, ShapeError, Unknown, Unsupported
from edgerun.ops.base import require
from edgerun.ops.control_flow import AssignVariable, CallOnce, Composite, If, ReadVariable, VarHandle, While
from edgerun.passes.call_graph import mutable_variables, reachable, unconditional
from edgerun.passes.control_flow import resolve_call_once, resolve_composite, resolve_if, resolve_while
from edgerun.passes.folding import Folder, checked_tensor
from edgerun.passes.missing import Missing, describe_missing
from edgerun.passes.scope import Frame, Scope, Value, Variable, Variables, as_handle, as_tensor

MAX_DEPTH = 16  # How deeply subgraphs may call each other.
MAX_EXPANDED = 1 << 19  # Operators and their operands in called subgraphs, which count again for each call.


# Takes a subgraph's index, its node and why edgerun cannot run that, and returns an operator to keep the node's place.
StandInMaker = Callable[[int, Node[Operator], str], Operator]
NO_OPERATOR = -1  # The index of a node that stands for none of the file's operators.
CONTROL_FLOW = (If, While, Composite, CallOnce, VarHandle, ReadVariable, AssignVariable)


def resolve(
    module: Module[Operator], subgraph: int, input_shapes: Sequence[Shape], stand_in: StandInMaker | None = None
) -> Graph[Operator]:
    """Infer every shape from the inputs', which override what the file declares."""
    resolver = _Resolver(module, subgraph, stand_in)
    try:
        resolved = resolver.resolve(input_shapes)
    except ModelError:
        if not resolver.missing:  # Otherwise the fault may only follow from an output shape that nobody could infer.
            raise
    if resolver.missing:
        raise ModelError(describe_missing(resolver.missing))
    return resolved


class _Resolver:
    def __init__(self, module: Module[Operator], entry: int, stand_in: StandInMaker | None) -> None:
        may_have_stand_ins = set() if stand_in is None else unconditional(module, entry)
        self.missing = [
            Missing(index, node.index, node.op.name)
            for index, graph in reachable(module, entry).items()
            for node in graph.nodes
            if isinstance(node.op, Unknown) and index not in may_have_stand_ins
        ]
        self._module = module
        self._entry = entry
        self._stand_in = stand_in
        self._folder = Folder()
        self._calls: list[int] = []  # The subgraphs being resolved, outermost first.
        self._composites = 0  # How many of those calls are by composites.
        self._initializers: set[CallOnce] = set()
        self._expanded = 0

    def resolve(self, input_shapes: Sequence[Shape]) -> Graph[Operator]:
        try:
            return self._resolve_entry(input_shapes)
        except (ShapeError, Unsupported) as error:
            raise ModelError(f"subgraph {self._entry}: {error}") from None

    def _resolve_entry(self, input_shapes: Sequence[Shape]) -> Graph[Operator]:
        graph = self._module.subgraphs[self._entry]
        variables = Variables(mutable_variables(self._module, self._entry))
        scope = Scope(variables)
        shapes = zip(graph.inputs, input_shapes, strict=True)
        inputs = [checked_tensor(x.name, x.type.with_shape(shape)) for x, shape in shapes]

        outputs = []
        for result, declared in zip(self.call(scope, self._entry, inputs), graph.outputs, strict=True):
            x = as_tensor(result)
            if x.dtype.kind == "V":
                raise Unsupported(f"output {declared.name!r} is {dtype_name(x.dtype)}, which is not supported")
            # Callers know an output by its name, which the value read from a variable does not have.
            outputs.append(x if x.name == declared.name else scope.copy(x, declared, NO_OPERATOR))

        state = list(scope.captured)
        initial_state = tuple(self._initial_value(variables, variable) for variable in state)
        outputs += [scope.read(variable) for variable in state]
        return replace(scope.finish(inputs, outputs, state), state=initial_state)

    def _initial_value(self, variables: Variables, variable: Variable) -> Array:
        if variable in variables.initial:
            return variables.initial[variable]
        return self._folder.zeros(variables.types[variable])

    def subgraph(self, index: int, inputs: int, outputs: int) -> Graph[Operator]:
        graphs = self._module.subgraphs
        require(0 <= index < len(graphs), f"subgraph index {index} is out of range (there are {len(graphs)})")
        require(index not in self._calls, f"subgraph {index} calls itself, and recursion is not supported")
        require(len(self._calls) < MAX_DEPTH, f"subgraphs nest past the limit of {MAX_DEPTH}")
        graph = graphs[index]
        require(
            len(graph.inputs) == inputs and len(graph.outputs) == outputs,
            f"subgraph {index} has {len(graph.inputs)} inputs and {len(graph.outputs)} outputs, "
            f"not {inputs} and {outputs}",
        )
        node_items = sum(1 + len(node.inputs) + len(node.outputs) for node in graph.nodes)
        self._expanded += 1 + inputs + outputs + node_items
        require(self._expanded <= MAX_EXPANDED, f"subgraph calls expand past the limit of {MAX_EXPANDED} items")
        return graph

    def call(self, scope: Scope, index: int, arguments: Sequence[Value]) -> list[Value]:
        graph = self._module.subgraphs[index]
        frame = Frame(scope, graph.inputs)
        self._calls.append(index)
        where: object = "its inputs"
        try:
            frame.receive(graph.inputs, arguments, NO_OPERATOR)
            for node in graph.nodes:
                where = node
                try:
                    self._resolve_node(frame, node)
                except Unsupported as reason:
                    self._pass_over(frame, index, node, str(reason))
            where = "its outputs"
            return [frame.lookup(x) for x in graph.outputs]
        except (ShapeError, Unsupported, EdgerunError) as error:
            raise ModelError(f"subgraph {index}: {where}: {error}") from None
        finally:
            self._calls.pop()

    def _pass_over(self, frame: Frame, index: int, node: Node[Operator], reason: str) -> None:
        """Keep a stand-in for a node that cannot run, or else record the node as missing.

        A stand-in serves only outside branches and loops, and on plain arrays, since it can keep no state.
        """
        tensors = [x for x in (*node.inputs, *node.outputs) if x is not None]
        plain_arrays = all(x.dtype.kind != "V" and not x.variable for x in tensors)
        always_runs = len(self._calls) == 1 + self._composites
        if self._stand_in is None or not always_runs or not plain_arrays or isinstance(node.op, CONTROL_FLOW):
            self.missing.append(Missing(index, node.index, node.op.name, reason))
            frame.assume(node.outputs)
            return
        inputs = frame.input_tensors(node)
        outputs = tuple(Tensor(x.name, x.type) for x in node.outputs)
        op = self._stand_in(index, node, reason or "edgerun does not define it")
        frame.scope.nodes.append(Node(op, inputs, outputs, node.index))
        frame.bind(node.outputs, outputs)

    def _resolve_node(self, frame: Frame, node: Node[Operator]) -> None:
        scope = frame.scope
        op = node.op
        results: Sequence[Value] = []
        match op:
            case Unknown():
                raise Unsupported
            case If():
                results = resolve_if(self, scope, node, op, frame.operands(node))
            case While():
                results = resolve_while(self, scope, node, op, frame.operands(node))
            case Composite():
                self._composites += 1
                try:
                    results = resolve_composite(self, scope, node, op, frame.operands(node))
                finally:
                    self._composites -= 1
            case CallOnce():
                if op not in self._initializers:
                    if len(self._calls) > 1:
                        raise Unsupported("inside another subgraph")
                    self._initializers.add(op)
                    resolve_call_once(self, scope, op)
            case VarHandle():
                results = [op]
            case ReadVariable():
                (handle,) = frame.operands(node, 1)
                results = [scope.read(as_handle(handle))]
            case AssignVariable():
                handle, value = frame.operands(node, 2)
                scope.assign(as_handle(handle), as_tensor(value))
            case _:
                inputs = frame.input_tensors(node)
                declared = node.outputs + _updated_in_place(node)
                resolved = self._folder.resolve(replace(node, inputs=inputs, outputs=declared))
                scope.nodes.append(resolved)
                frame.bind(declared, resolved.outputs)
                return
        frame.receive(node.outputs, results, node.index)


def _updated_in_place(node: Node[Operator]) -> tuple[Tensor, ...]:
    """Return the variable tensors among the node's inputs to which it gives new values."""
    updated = []
    for position in node.op.state_inputs:
        x = node.inputs[position] if position < len(node.inputs) else None
        if x is None or not x.variable:
            raise ShapeError(f"input {position} must be a variable tensor")
        updated.append(x)
    return tuple(updated)
