"""What can be learnt of the subgraphs that an entry point calls, before any is resolved."""

from edgerun.graph import Graph, Module, Tensor
from edgerun.ops import Operator
from edgerun.ops.control_flow import CallOnce, Composite, If, ReadVariable, VarHandle, While


def reachable(module: Module[Operator], entry: int, initializers: bool = True) -> dict[int, Graph[Operator]]:
    """Return the entry point and the subgraphs that it can call, by index."""
    found = {}
    waiting = [entry]
    while waiting:
        index = waiting.pop()
        if index in found or not 0 <= index < len(module.subgraphs):
            continue
        found[index] = module.subgraphs[index]
        for node in found[index].nodes:
            match node.op:
                case If(first, second) | While(first, second):
                    waiting += [first, second]
                case Composite(first):
                    waiting.append(first)
                case CallOnce(first) if initializers:
                    waiting.append(first)
    return found


def unconditional(module: Module[Operator], entry: int) -> set[int]:
    """Return the indices of the entry point and of the subgraphs that it reaches through composites alone."""
    found = set()
    waiting = [entry]
    while waiting:
        index = waiting.pop()
        if index not in found and 0 <= index < len(module.subgraphs):
            found.add(index)
            operators = (node.op for node in module.subgraphs[index].nodes)
            waiting += [op.decomposition_subgraph_index for op in operators if isinstance(op, Composite)]
    return found


def mutable_variables(module: Module[Operator], entry: int) -> set[VarHandle]:
    """Return the resource variables that may change after initialisation, since their handle is not merely read."""
    mutable = set()
    for graph in reachable(module, entry, initializers=False).values():
        escaping: set[Tensor | None] = set(graph.outputs)
        for node in graph.nodes:
            if not isinstance(node.op, ReadVariable):
                escaping.update(node.inputs)
        for node in graph.nodes:
            if isinstance(node.op, VarHandle) and not escaping.isdisjoint(node.outputs):
                mutable.add(node.op)
    return mutable
