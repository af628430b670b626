"""A resolved graph in Graphviz's dot language, coloured by backend."""

from collections.abc import Iterator, Mapping
from itertools import cycle

from edgerun.graph import Graph, Node
from edgerun.ops import Operator

_COLOURS = ("#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#ffff99")
_UNPLACED = "#fb9a99"


def draw(graph: Graph[Operator], placed: Mapping[Node[Operator], str]) -> str:
    """A node that `placed` lacks is marked as having no backend."""
    return "\n".join(["digraph network {", *(f"  {line};" for line in _statements(graph, placed)), "}\n"])


def _label(*lines: object) -> str:
    """Names come from the model file, so nothing in them may end the string or count as an escape."""
    texts = ("".join(c if c.isprintable() else " " for c in str(line)) for line in lines)
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for text in texts)
    return 'label="' + "\\n".join(escaped) + '"'


def _statements(graph: Graph[Operator], placed: Mapping[Node[Operator], str]) -> Iterator[str]:
    colours = dict(zip(dict.fromkeys(placed.values()), cycle(_COLOURS)))
    writers = {x: f"input{i}" for i, x in enumerate(graph.inputs)}
    yield from (f"{name} [{_label(x.name)}]" for x, name in writers.items())
    for i, node in enumerate(graph.nodes):
        backend = placed.get(node, "no backend")
        label = _label(f"{node.index} {node.op.name}", backend)
        colour = colours.get(backend, _UNPLACED)
        yield f'node{i} [shape=box, style=filled, fillcolor="{colour}", {label}]'
        yield from (f"{writers[x]} -> node{i} [{_label(x.type)}]" for x in node.sources)
        writers.update(dict.fromkeys(node.outputs, f"node{i}"))
    for i, x in enumerate(graph.outputs):
        yield f"output{i} [{_label(x.name)}]"
        if x in writers:
            yield f"{writers[x]} -> output{i} [{_label(x.type)}]"
