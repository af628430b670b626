"""Which of LiteRT's nodes the delegate claims, and the graph of each partition that LiteRT then makes of them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from edgerun.compat.native.description import Description
from edgerun.compat.native.inference import Inference, is_folded
from edgerun.errors import ModelError
from edgerun.graph import Graph, Node, Tensor
from edgerun.graph.digest import digest
from edgerun.ops import Operator
from edgerun.passes.prune import prune

# Takes a graph, and returns why no listed backend takes each of the nodes that none does.
Refusals = Callable[[Graph[Operator]], dict[Node[Operator], str]]


@dataclass(frozen=True)
class Partition:
    """The numbers are LiteRT's for its tensors. A variable is both an input and an output."""

    graph: Graph[Operator]
    inputs: list[int]
    outputs: list[int]
    watched: list[int]  # If the shape of one of these changes, the graph may.


def declined_nodes(description: Description, refusals: Refusals) -> dict[Node[Operator], str]:
    """Return the nodes that LiteRT must run, with the reasons."""
    inference = Inference(description.nodes)
    computed = {node: resolved for node, resolved in inference.resolved.items() if not is_folded(resolved)}
    refused = refusals(_identified(Graph((), (), tuple(computed.values()))))
    declined = inference.problems | {node: refused[one] for node, one in computed.items() if one in refused}

    # Each new shape is a new compilation, so nothing is claimed that follows a shape which depends on the data.
    varying: set[Tensor | None] = set()
    for node in description.nodes:
        if not varying.isdisjoint(node.inputs):
            declined.setdefault(node, "the shape of an input may change from run to run")
            varying.update(node.outputs)
        elif node in inference.problems:
            open_axes = max((len(x.dynamic_axes) for x in node.inputs if x is not None), default=0)
            varying.update(x for x in node.outputs if len(x.dynamic_axes) > open_axes)
    return declined


def claimed_nodes(description: Description, declined: Collection[Node[Operator]]) -> list[int]:
    """Return all others, less those that only make constants, if there may be several partitions.

    LiteRT would put them in the first, which would then have to hand its weights to the others in every run.
    """
    left = set(declined)
    constants: set[Tensor | None] = {None, *(x for x in description.tensors if x.data is not None)}
    for node in description.nodes if declined else ():
        if constants.issuperset(node.inputs):
            left.add(node)
            constants.update(node.outputs)
    return [node.index for node in description.nodes if node not in left]


def cut_out(description: Description, indices: Collection[int], output_numbers: Sequence[int]) -> Partition:
    """The nodes before the partition are followed too, since it may use constants that they make."""
    members = [node for node in description.nodes if node.index in indices]
    written = {x for node in members for x in node.outputs}
    borrowed = {x for node in members for x in node.sources} - written
    inference = Inference(_with_ancestors(members, description.nodes), trusted=borrowed - _variables(members).keys())
    for node in members:
        if node in inference.problems:
            raise ModelError(f"{node}: {inference.problems[node]}")

    results = [*(description.tensors[i] for i in output_numbers), *_variables(members)]
    nodes = tuple(inference.resolved[node] for node in members)
    graph = prune(Graph((), tuple(inference.values[x] for x in results), nodes))
    read = {x for node in graph.nodes for x in node.sources}
    inputs = {x: value for x, value in inference.given.items() if value in read}

    numbers = {x: i for i, x in enumerate(description.tensors)}
    return Partition(
        graph=_identified(replace(graph, inputs=tuple(inputs.values()))),
        inputs=[numbers[x] for x in inputs],
        outputs=[numbers[x] for x in results],
        watched=[numbers[x] for x in (*inference.given, *results)],
    )


def _variables(nodes: Sequence[Node[Operator]]) -> dict[Tensor, None]:
    return {x: None for node in nodes for x in node.sources if x.variable}


def _with_ancestors(members: Sequence[Node[Operator]], nodes: Sequence[Node[Operator]]) -> list[Node[Operator]]:
    kept = set(members)
    needed: set[Tensor] = set()
    for node in reversed(nodes):
        if node in kept or not needed.isdisjoint(node.outputs):
            kept.add(node)
            needed.update(node.sources)
    return [node for node in nodes if node in kept]


def _identified(graph: Graph[Operator]) -> Graph[Operator]:
    """The cache knows a graph by its origin, which would otherwise be the hash of a file."""
    return replace(graph, origin=digest(graph))
