"""Letting a reduction compute what it adds up, such as the squared differences of a variance, without storing it."""

from collections import Counter
from dataclasses import replace

from edgerun.graph import Shape, Tensor
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.fusion import prune
from edgerun.lowering.layers import Layer, Lowered, Map, Reduce, View
from edgerun.lowering.strided import Strided

# A reduction with few outputs runs on one thread, so it takes in only formulas that cost less than storing them.
_CHEAP_KINDS = {"load", "number", "add", "sub", "mul", "abs", "equal", "select"}


def fuse_into_reductions(graph: Lowered) -> Lowered:
    """Merge into each `Reduce` the `Map` that only it reads."""
    writers = {layer.output: layer for layer in graph.layers}
    readers = Counter(x for layer in graph.layers for x in set(layer.inputs))
    readers.update(graph.outputs)

    def sole_source(x: Tensor) -> Layer | None:
        """Return the layer that writes `x`, perhaps in another shape, if nothing else reads it."""
        writer = writers.get(x) if readers[x] == 1 else None
        return sole_source(writer.x) if isinstance(writer, View) and writer.is_reshape else writer

    builder = Builder()
    for layer in graph.layers:
        builder.origin = layer.origin
        if isinstance(layer, Reduce) and isinstance(source := sole_source(layer.x), Map):
            layer = _merged(builder, source, layer)
        builder.layers.append(layer)
    return prune(replace(graph, layers=tuple(builder.layers)))


def _merged(builder: Builder, source: Map, layer: Reduce) -> Reduce:
    """Return the reduction with the map's formula as its term, or as it is if that cannot be."""
    if layer.x in layer.value.tensors() or any(node.kind not in _CHEAP_KINDS for node in source.value.walk()):
        return layer
    shapes = {x: _reshaped_alike(x.shape, source.output.shape, layer.x.shape) for x in source.value.tensors()}
    if None in shapes.values() or layer.x.shape not in shapes.values():
        return layer
    reshaped = {x: builder.reshape(x, shape) for x, shape in shapes.items() if shape}
    term = source.value.substitute({x: expr.load(new) for x, new in reshaped.items()})
    whole = next(x for x in reshaped.values() if x.shape == layer.x.shape)
    return replace(layer, x=whole, term=term, origin=tuple(sorted({*source.origin, *layer.origin})))


def _reshaped_alike(shape: Shape, old: Shape, new: Shape) -> Shape | None:
    """Given a shape that broadcasts to `old`, return the one that broadcasts to `new` in the same way, if any does."""
    positions = Strided.dense(shape).broadcast(old).reshaped(new)
    if positions is None:
        return None
    return tuple(length if stride else 1 for length, stride in zip(new, positions.strides, strict=True))
