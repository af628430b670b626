"""Merging layers, so that values stay in registers and borders are never written out."""

from collections import Counter
from dataclasses import replace

from edgerun.graph import Tensor
from edgerun.lowering.layers import Compute, Filter, Layer, Lowered, Map, Pad

MAX_FORMULA = 40  # Nodes. A kernel repeats its formula for each vector of a tile, so size costs compile time.


def prune(graph: Lowered) -> Lowered:
    needed, kept = set(graph.outputs), []
    for layer in reversed(graph.layers):
        if layer.output in needed:
            kept.append(layer)
            needed.update(layer.inputs)
    return replace(graph, layers=tuple(reversed(kept)))


def fold_pads(graph: Lowered) -> Lowered:
    """Let a filter's own padding stand for a `Pad` of zeros in front of it."""
    pads = {layer.output: layer for layer in graph.layers if isinstance(layer, Pad)}

    def fold(layer: Layer) -> Layer:
        if not isinstance(layer, Filter) or (pad := pads.get(layer.x)) is None or pad.x.rank != 4:
            return layer
        if pad.fill != layer.zero_point or pad.x.shape[::3] != layer.x.shape[::3]:
            return layer
        rows, columns = (
            replace(slide, size=pad.x.shape[axis], before=slide.before + pad.corner[axis])
            for axis, slide in ((1, layer.rows), (2, layer.columns))
        )
        return replace(layer, x=pad.x, rows=rows, columns=columns)

    return prune(replace(graph, layers=tuple(map(fold, graph.layers))))


def fuse(graph: Lowered) -> Lowered:
    """Merge into each `Map` the layers that only it reads: any number of other maps, and one layer of another kind."""
    graph = prune(graph)
    readers = Counter(x for layer in graph.layers for x in set(layer.inputs))
    readers.update(graph.outputs)
    writers: dict[Tensor, Layer] = {}  # In running order.
    position = {layer.output: i for i, layer in enumerate(graph.layers)}

    def absorbable(layer: Compute) -> Compute | None:
        """The latest is best: the others have to be stored for it to run anyway."""
        for x in sorted(set(layer.value.tensors()) & writers.keys(), key=position.__getitem__, reverse=True):
            writer = writers[x]
            if (
                isinstance(writer, Compute)
                and (isinstance(writer, Map) or isinstance(layer, Map))
                and readers[x] == 1
                and x.shape == layer.output.shape
                and x not in layer.operands
                and len([*writer.value.walk(), *layer.value.walk()]) <= MAX_FORMULA
            ):
                return writer
        return None

    for layer in graph.layers:
        while isinstance(layer, Compute) and (writer := absorbable(layer)):
            readers.subtract(set(writer.inputs) & set(layer.inputs))
            del writers[writer.output]
            layer = replace(
                layer if isinstance(writer, Map) else writer,
                output=layer.output,
                origin=tuple(sorted({*writer.origin, *layer.origin})),
                value=layer.value.substitute({writer.output: writer.value}),
            )
        writers[layer.output] = layer
    return replace(graph, layers=tuple(writers.values()))
