"""The limit on the memory that one request's tensors take together."""

from edgerun.graph import Graph, Op
from edgerun.ops import ShapeError

MAX_LIVE_BYTES = 1 << 30


def check_footprint(graph: Graph[Op]) -> None:
    """Refuse a graph that needs too much memory at once.

    Inputs and outputs count throughout, and any other tensor from its writer to its last reader.
    """
    boundary = {*graph.inputs, *graph.outputs}
    live_bytes = sum(x.type.nbytes for x in boundary if x.data is None)
    _check(live_bytes, "the inputs and outputs")
    last_user = {x: node for node in graph.nodes for x in (*node.outputs, *node.sources)}
    for node in graph.nodes:
        live_bytes += sum(x.type.nbytes for x in set(node.outputs) - boundary)
        _check(live_bytes, f"the tensors in use at {node}")
        live_bytes -= sum(x.type.nbytes for x in {*node.outputs, *node.sources} - boundary if last_user[x] is node)


def _check(size: int, what: str) -> None:
    if size > MAX_LIVE_BYTES:
        raise ShapeError(f"{what} take {size >> 20} MiB together, past the limit of {MAX_LIVE_BYTES >> 20} MiB")
