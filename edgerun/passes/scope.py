"""A resolved graph under construction, in which each value that a variable takes is a tensor of its own."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edgerun.graph import INT8, INT32, Array, Graph, Node, Tensor, TensorType, dtype_name
from edgerun.ops import Operator, ShapeError, Unsupported
from edgerun.ops.base import require
from edgerun.ops.control_flow import VarHandle
from edgerun.ops.shape import MOVABLE, Reshape
from edgerun.passes.folding import checked_tensor
from edgerun.passes.footprint import check_footprint
from edgerun.passes.prune import prune

Variable = VarHandle | Tensor  # A resource variable, or a tensor of the file that is marked `variable`.
Value = VarHandle | Tensor  # What a tensor of the file resolves to. Handles are followed at load and never run.


def label(variable: Variable) -> str:
    return variable.name if isinstance(variable, Tensor) else variable.label


def as_tensor(value: Value) -> Tensor:
    if not isinstance(value, Tensor):
        raise Unsupported(f"the handle of variable {value.label!r} is used as data")
    return value


def as_handle(value: Value) -> VarHandle:
    if not isinstance(value, VarHandle):
        raise Unsupported(f"tensor {value.name!r} does not come from VAR_HANDLE")
    return value


@dataclass
class Variables:
    """This is what all scopes know of the model's variables."""

    mutable: Collection[VarHandle]  # Any other resource variable keeps its initial value, so it is a constant.
    types: dict[Variable, TensorType] = field(default_factory=dict)  # Fixed by the first use.
    initial: dict[Variable, Array] = field(default_factory=dict)  # Real zeros where absent.

    def declare(self, variable: Variable, tensor_type: TensorType) -> None:
        if tensor_type.dtype not in MOVABLE:
            raise Unsupported(f"variable {label(variable)!r} holds {dtype_name(tensor_type.dtype)}")
        known = self.types.setdefault(variable, tensor_type)
        if (known.shape, known.dtype) != (tensor_type.shape, tensor_type.dtype):
            raise Unsupported(f"variable {label(variable)!r} changes from {known} to {tensor_type}")


class Scope:
    """The nodes of the whole network, of a branch, or of a loop's condition or body."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.nodes: list[Node[Operator]] = []
        self.captured: dict[Variable, Tensor] = {}  # The values that variables come in with: extra inputs.
        self.assigned: dict[Variable, Tensor] = {}  # The latest values given to variables here.

    def capture(self, variable: Variable) -> Tensor:
        """Return the extra input through which a variable's value comes into this scope."""
        if variable not in self.captured:
            self.captured[variable] = Tensor(label(variable), self.variables.types[variable])
        return self.captured[variable]

    def read(self, variable: Variable) -> Tensor:
        """Return the tensor that holds the variable's present value."""
        variables = self.variables
        if variable in self.assigned:
            return self.assigned[variable]
        if isinstance(variable, Tensor) and variable not in variables.types:
            variables.declare(variable, variable.type)
        require(variable in variables.types, f"variable {label(variable)!r} is read before anything assigns it")
        if variable in variables.initial and isinstance(variable, VarHandle) and variable not in variables.mutable:
            return Tensor(label(variable), variables.types[variable], variables.initial[variable])
        return self.capture(variable)

    def assign(self, variable: Variable, value: Tensor) -> None:
        self.variables.declare(variable, value.type)
        self.assigned[variable] = value

    def relabel(self, value: Value, declared: Tensor, index: int) -> Value:
        """Give a value the quantisation of the tensor that receives it. Calls and variables never rescale."""
        if isinstance(value, Tensor) and (value.dtype, value.type.quant) != (declared.dtype, declared.type.quant):
            return self.copy(value, declared, index)
        return value

    def copy(self, x: Tensor, declared: Tensor, index: int) -> Tensor:
        """Return the stored values of `x` under the declared name and quantisation."""
        result = conform(x, declared)
        if result.data is not None:
            return result
        shape = Tensor("shape", TensorType((x.rank,), INT32), np.array(x.shape, INT32))
        self.nodes.append(Node(Reshape(), (x, shape), (result,), index))
        return result

    def finish(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], state: Iterable[Variable]) -> Graph[Operator]:
        """Return the graph, whose last inputs are the values that the variables in `state` come in with."""
        graph = prune(Graph((*inputs, *map(self.capture, state)), tuple(outputs), tuple(self.nodes)))
        check_footprint(graph)
        return graph


class Frame:
    """A frame records what the tensors of a subgraph stand for, during one call of it."""

    def __init__(self, scope: Scope, inputs: Iterable[Tensor]) -> None:
        self.scope = scope
        self._inputs = set(inputs)  # An input may have a buffer in the file, which the caller's value overrides.
        self._values: dict[Tensor, Value] = {}

    def lookup(self, x: Tensor) -> Value:
        """Return what a tensor of the file stands for at this point of the call."""
        if x in self._values:
            return self._values[x]
        if x.data is not None:
            return x
        if x.variable:
            return self.scope.read(x)
        if x.dtype.kind == "V":
            raise Unsupported(f"{dtype_name(x.dtype)} constants")
        if x.type.size == 0:  # An empty constant has no buffer.
            return replace(x, data=np.empty(x.shape, x.dtype))
        raise ShapeError(f"tensor {x.name!r} is read before anything writes it (a cycle, or a constant without data)")

    def operands(self, node: Node[Operator], count: int | None = None) -> list[Value]:
        """Return the inputs of an operator that has no optional ones."""
        values = [self.lookup(x) for x in node.inputs if x is not None]
        wanted = len(node.inputs) if count is None else count
        require(len(values) == wanted, f"has {len(values)} inputs, not {wanted}")
        return values

    def input_tensors(self, node: Node[Operator]) -> tuple[Tensor | None, ...]:
        """Return the inputs of an operator that takes only tensors, with None for each that is left out."""
        inputs: list[Tensor | None] = []
        for position, x in enumerate(node.inputs):
            if x is None:
                inputs.append(None)
            elif x.blocks is not None and position == node.op.block_input:
                inputs.append(replace(x, type=TensorType(x.shape, INT8), data=x.blocks.values))
            else:
                inputs.append(as_tensor(self.lookup(x)))
        return tuple(inputs)

    def bind(self, declared: Sequence[Tensor], values: Sequence[Value]) -> None:
        """Record the values that a node has written to these tensors of the file."""
        for x, value in zip(declared, values, strict=True):
            if x in self._values or (x.data is not None and x not in self._inputs):
                raise ShapeError(f"it writes tensor {x.name!r}, which already has a value")
            if x.variable:
                self.scope.assign(x, as_tensor(value))
            else:
                self._values[x] = value

    def receive(self, declared: Sequence[Tensor], values: Sequence[Value], index: int) -> None:
        """Bind values that were made for other tensors: in another subgraph, or assigned to a variable."""
        require(len(values) == len(declared), f"has {len(declared)} outputs, not {len(values)}")
        self.bind(declared, [self.scope.relabel(value, x, index) for x, value in zip(declared, values, strict=True)])

    def assume(self, declared: Sequence[Tensor]) -> None:
        """Trust the declared types of a node that cannot run, so as to go on and find any others."""
        self._values.update((x, x) for x in declared)


def conform(x: Tensor, declared: Tensor) -> Tensor:
    """Make a tensor with the shape and data of `x`, for the place where the file has `declared`."""
    require(x.dtype == declared.dtype, f"tensor {declared} is given the value {x}")
    return checked_tensor(declared.name, replace(declared.type, shape=x.shape), x.data)
