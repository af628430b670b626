"""The limit on the memory that one request's tensors take together."""

from edgerun.graph import Graph, Op
from edgerun.ops import ShapeError

MAX_LIVE_BYTES = 1 << 30


def check_footprint(graph: Graph[Op]) -> None:
    """Inputs and outputs count throughout, and any other tensor from its writer to its last reader."""
    ends = {*graph.inputs, *graph.outputs}
    live = sum(x.type.nbytes for x in ends if x.data is None)
    _check(live, "the inputs and outputs")
    last_user = {x: node for node in graph.nodes for x in (*node.outputs, *node.sources)}
    for node in graph.nodes:
        live += sum(x.type.nbytes for x in set(node.outputs) - ends)
        _check(live, f"the tensors in use at {node}")
        live -= sum(x.type.nbytes for x in {*node.outputs, *node.sources} - ends if last_user[x] is node)


def _check(size: int, what: str) -> None:
    if size > MAX_LIVE_BYTES:
        raise ShapeError(f"{what} take {size >> 20} MiB together, past the limit of {MAX_LIVE_BYTES >> 20} MiB")
