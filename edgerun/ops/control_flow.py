"""Branches, loops, composites and resource variables.

The registered operators hold only what the file says. `edgerun.passes.resolve` removes them all, and leaves a
`ResolvedIf` or a `ResolvedWhile` where a decision must wait for run time.
"""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count

from edgerun.errors import InputError
from edgerun.graph import Array, Graph, Tensor, TensorType
from edgerun.ops.base import Operator, operator
from edgerun.ops.interpreter import interpret
from edgerun.ops.shape import MOVABLE

# A loop and all the loops inside it share this limit, since separate limits would multiply.
MAX_ITERATIONS = 100_000

_iterations: ContextVar[Iterator[int]] = ContextVar("iterations")


@operator("IF", "IfOptions")
class If(Operator):
    then_subgraph_index: int = 0
    else_subgraph_index: int = 0

    dtypes = MOVABLE


@operator("WHILE", "WhileOptions")
class While(Operator):
    cond_subgraph_index: int = 0
    body_subgraph_index: int = 0

    dtypes = MOVABLE


@operator("STABLEHLO_COMPOSITE", "StableHLOCompositeOptions")
class Composite(Operator):
    """Call a subgraph. The file also names what that computes, such as a group norm, which only a delegate needs."""

    decomposition_subgraph_index: int = 0


@operator("CALL_ONCE", "CallOnceOptions")
class CallOnce(Operator):
    """Run the subgraph that gives the variables their initial values."""

    init_subgraph_index: int = 0


@operator("VAR_HANDLE", "VarHandleOptions")
class VarHandle(Operator):
    """Name a variable. Equal handles name the same one, whichever subgraph they are in."""

    container: str = ""
    shared_name: str = ""

    @property
    def label(self) -> str:
        return f"{self.container}/{self.shared_name}" if self.container else self.shared_name


@operator("READ_VARIABLE", "ReadVariableOptions")
class ReadVariable(Operator):
    dtypes = MOVABLE


@operator("ASSIGN_VARIABLE", "AssignVariableOptions")
class AssignVariable(Operator):
    dtypes = MOVABLE


@dataclass(frozen=True)
class ResolvedIf(Operator):
    """Run one of two graphs on the inputs that follow the condition."""

    then: Graph[Operator]
    otherwise: Graph[Operator]

    name = "IF"
    multiple_outputs = True

    def reference(self, outs: Sequence[TensorType], condition: Tensor, *operands: Tensor) -> list[Array]:
        branch = self.then if condition.array.item() else self.otherwise
        return interpret(branch, [x.array for x in operands])


@dataclass(frozen=True)
class ResolvedWhile(Operator):
    """Replace the inputs with what `body` makes of them, for as long as `condition` holds for them."""

    condition: Graph[Operator]
    body: Graph[Operator]

    name = "WHILE"
    multiple_outputs = True

    def reference(self, outs: Sequence[TensorType], *operands: Tensor) -> list[Array]:
        arrays = [x.array for x in operands]
        iterations = _iterations.get(count(1))  # An inner loop goes on with the count of the loop around it.
        token = _iterations.set(iterations)
        try:
            while interpret(self.condition, arrays)[0].item():
                if next(iterations) > MAX_ITERATIONS:
                    raise InputError(f"the loop has not ended within the limit of {MAX_ITERATIONS} iterations")
                arrays = interpret(self.body, arrays)
        finally:
            _iterations.reset(token)
        return arrays
