"""Nodes, graphs and the contents of a model file."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from edgerun.graph.tensor import Array, Tensor


class Op(Protocol):
    """What a node computes: an operator of the file, or a layer that a pass made from some."""

    @property
    def name(self) -> str: ...


OpT = TypeVar("OpT", bound=Op, covariant=True)


@dataclass(frozen=True, slots=True, eq=False)
class Node(Generic[OpT]):
    """One operator of a graph, with its inputs and outputs."""

    op: OpT
    inputs: tuple[Tensor | None, ...]  # None stands for an optional input that was left out.
    outputs: tuple[Tensor, ...]
    index: int = -1  # The operator's position in its subgraph of the file.

    @property
    def sources(self) -> list[Tensor]:
        """The inputs that are computed at run time."""
        return [x for x in self.inputs if x is not None and x.data is None]

    def __str__(self) -> str:
        return f"operator {self.index} ({self.op.name})"


@dataclass(frozen=True, slots=True, eq=False)
class Graph(Generic[OpT]):
    """Nodes in an order that they can run in, each tensor written once.

    State is explicit: the last `len(state)` inputs are its value before a run, the last `len(state)` outputs its
    value after, and `state` holds the initial value. So no backend remembers anything between runs.
    """

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    nodes: tuple[Node[OpT], ...]
    state: tuple[Array, ...] = ()
    # A hash that stands for the attributes and constants: of the file, and of how it was resolved. It may be empty.
    origin: bytes = b""
    # The position and the axis of each output of which only a first part may be in use. A graph that has any has no
    # state. For each, a further output at the end holds the length of that part.
    varying: tuple[tuple[int, int], ...] = ()

    def consumers(self) -> Mapping[Tensor, list[Node[OpT]]]:
        """Return the nodes that read each tensor, each listed once."""
        found: defaultdict[Tensor, list[Node[OpT]]] = defaultdict(list)
        for node in self.nodes:
            for x in dict.fromkeys(node.sources):
                found[x].append(node)
        return found


@dataclass(frozen=True, slots=True)
class Signature:
    """A named entry point, with its own names for a subgraph's inputs and outputs (name to position)."""

    key: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Module(Generic[OpT]):
    """A model file as written: declared shapes, nothing folded."""

    subgraphs: tuple[Graph[OpT], ...]
    signatures: tuple[Signature, ...] = ()
    metadata: Mapping[str, memoryview] = field(default_factory=dict)
