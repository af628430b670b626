"""Merging layers, so that values stay in registers and borders are never written out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from edgerun.graph import FLOAT32, INT16, Tensor
from edgerun.lowering import expr
from edgerun.lowering.layers import (
    Best,
    Compute,
    Detect,
    Filter,
    Layer,
    Lowered,
    Map,
    MatMul,
    Pad,
    Pool,
    Scan,
    Scatter,
    Windowed,
)

MAX_FORMULA = 40  # Nodes. A kernel repeats its formula for each vector of a tile, so size costs compile time.


def prune(graph: Lowered) -> Lowered:
    """Drop the layers that no output depends on."""
    needed = set(graph.outputs)
    kept = []
    for layer in reversed(graph.layers):
        if layer.output in needed:
            kept.append(layer)
            needed.update(layer.inputs)
    return replace(graph, layers=tuple(reversed(kept)))


def fold_pads(graph: Lowered) -> Lowered:
    """Let a window's own padding stand for a `Pad` in front of it, of values that take no part in the result."""
    pads = {layer.output: layer for layer in graph.layers if isinstance(layer, Pad)}
    layers: list[Layer] = []
    for layer in graph.layers:
        if isinstance(layer, Windowed) and layer.x in pads and pads[layer.x].fill == _neutral_input(layer):
            layer = _fold_pad(layer, pads[layer.x])
        layers.append(layer)
    return prune(replace(graph, layers=tuple(layers)))


def _neutral_input(layer: Windowed) -> float | None:
    if isinstance(layer, Filter):
        return layer.zero_point
    lowest, _ = expr.limits(layer.x.dtype)
    return lowest if isinstance(layer, Pool) and layer.kind == "max" else None


def _fold_pad(layer: Windowed, pad: Pad) -> Windowed:
    """Return a layer that reads the pad's input, if the pad adds only rows and columns."""
    if pad.x.rank != 4:
        return layer
    batch, height, width, channels = pad.x.shape
    if batch != layer.x.shape[0] or channels != layer.x.shape[3]:
        return layer
    _, top, left, _ = pad.corner
    rows = replace(layer.rows, size=height, before=layer.rows.before + top)
    columns = replace(layer.columns, size=width, before=layer.columns.before + left)
    return replace(layer, x=pad.x, rows=rows, columns=columns)


def _normalize_after_products(graph: Lowered) -> Lowered:
    """Divide attention's small result by the sums of its softmax, and not the large matrix of its weights."""
    writers = {layer.output: layer for layer in graph.layers}
    readers = Counter(x for layer in graph.layers for x in layer.inputs)
    layers: list[Layer] = []
    for layer in graph.layers:
        if isinstance(layer, MatMul) and readers[layer.x] == 1 and (factors := _softmax_factors(layer.x, writers)):
            powers, inverse_sums = factors
            scaled = expr.result(FLOAT32) * expr.load(inverse_sums)
            layer = replace(layer, x=powers, value=layer.value.substitute({}, scaled))
        layers.append(layer)
    return prune(replace(graph, layers=tuple(layers)))


def _softmax_factors(x: Tensor, writers: Mapping[Tensor, Layer]) -> tuple[Tensor, Tensor] | None:
    """If `x` is stored exponentials times one factor for each row, return those two."""
    writer = writers.get(x)
    if not isinstance(writer, Map) or [node.kind for node in writer.value.walk()] != ["load", "load", "mul"]:
        return None
    powers, factors = (node.detail for node in writer.value.args)
    source = writers.get(powers)
    are_powers = isinstance(source, Map) and source.value.kind == "exp" and powers.shape == x.shape
    return (powers, factors) if are_powers and factors.shape[-1:] == (1,) else None


def fuse(graph: Lowered, stores_bytes: bool = False) -> Lowered:
    """Merge into each `Map` the layers that only it reads: any number of other maps, and one layer of another kind.

    With `stores_bytes`, a window's 8-bit results are stored as they are, even if they are only ever widened.
    """
    graph = _normalize_after_products(prune(graph))
    readers = Counter(x for layer in graph.layers for x in set(layer.inputs))
    readers.update(graph.outputs)
    writers: dict[Tensor, Layer] = {}  # In running order.
    position = {layer.output: i for i, layer in enumerate(graph.layers)}

    def absorbable(layer: Compute) -> Compute | None:
        """Return the latest layer that can merge into this one. Earlier ones must be stored for it to run anyway."""
        computed = set(layer.value.tensors()) & writers.keys()
        for x in sorted(computed, key=position.__getitem__, reverse=True):
            writer = writers[x]
            if stores_bytes and isinstance(writer, Windowed) and _only_widens(layer):
                continue
            if isinstance(writer, Compute) and readers[x] == 1 and _can_merge(writer, layer):
                return writer
        return None

    for layer in graph.layers:
        while isinstance(layer, Compute) and (writer := absorbable(layer)):
            readers.subtract(set(writer.inputs) & set(layer.inputs))
            del writers[writer.output]
            layer = _merge(writer, layer)
        writers[layer.output] = layer
    return replace(graph, layers=tuple(writers.values()))


def _only_widens(layer: Compute) -> bool:
    return layer.output.dtype == INT16 and [node.kind for node in layer.value.walk()] == ["load", "centered"]


def _can_merge(writer: Compute, reader: Compute) -> bool:
    """Return whether the reader's formula can take in the writer's, element for element."""
    if isinstance(writer, Best | Detect | Scatter | Scan):  # Their kernels apply no formula.
        return False
    if not isinstance(writer, Map) and not isinstance(reader, Map):
        return False
    if writer.output.shape != reader.output.shape or writer.output in reader.operands:
        return False
    return sum(node.kind != "within" for layer in (writer, reader) for node in layer.value.walk()) <= MAX_FORMULA


def _merge(writer: Compute, reader: Compute) -> Compute:
    """Return one layer that does the work of both. It has the kind of the one that is not a `Map`, if either."""
    return replace(
        reader if isinstance(writer, Map) else writer,
        output=reader.output,
        origin=tuple(sorted({*writer.origin, *reader.origin})),
        value=reader.value.substitute({writer.output: writer.value}),
    )
