"""Where each tensor lives. Views, joins and pads become addresses wherever they can, and copies elsewhere."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from edgerun.graph import Shape, Tensor
from edgerun.integers import round_up
from edgerun.lowering import expr
from edgerun.lowering.layers import Compute, Join, Layer, Lowered, Map, Pad, View
from edgerun.lowering.strided import Strided


@dataclass(frozen=True, slots=True)
class Region:
    """A tensor's place in the memory of `owner`, which is dense: an input, an output, a constant or a temporary."""

    owner: Tensor
    geometry: Strided

    @classmethod
    def whole(cls, x: Tensor) -> "Region":
        return cls(x, Strided.dense(x.shape))


class Storage:
    """The layers that are left to run, and their tensors' regions.

    A region's last axis has stride 1 unless its length is 1. Only a `Map` that copies may meet other strides.
    """

    def __init__(self, graph: Lowered) -> None:
        self.inputs = graph.inputs
        self.outputs = graph.outputs
        self.layers: list[Compute] = []
        self._regions = {x: Region.whole(x) for x in (*graph.inputs, *graph.outputs)}
        layers = [part for layer in graph.layers for part in _expand_pad(layer)]
        self._writers = {layer.output: layer for layer in layers}
        # For a layer and the position of an input: whether that input is written straight into the layer's output.
        self._in_place: dict[tuple[Layer, int], bool] = {}
        for layer in reversed(layers):
            self._place_inputs(layer)
        for layer in layers:
            self._realize(layer)

    def region(self, x: Tensor) -> Region:
        return self._regions.get(x) or Region.whole(x)

    def _place_inputs(self, layer: Layer) -> None:
        """Have a layer's inputs written straight to where it would copy them."""
        region = self.region(layer.output)
        if isinstance(layer, Join):
            for i, (x, corner) in enumerate(layer.pieces):
                self._in_place[layer, i] = self._place(x, region.owner, region.geometry.box(corner, x.shape))
        elif isinstance(layer, View) and layer.output in self._regions and layer.is_reshape:
            self._in_place[layer, 0] = self._place(layer.x, region.owner, region.geometry.reshaped(layer.x.shape))

    def _place(self, x: Tensor, owner: Tensor, geometry: Strided | None) -> bool:
        """Have `x` written to this region if its writer can do that, and return whether it can."""
        writer = self._writers.get(x)
        if writer is None or x in self._regions or geometry is None or not _has_rows(geometry):
            return False
        if isinstance(writer, View) and geometry.reshaped(writer.geometry.shape) is None:
            return False
        self._regions[x] = Region(owner, geometry)
        return True

    def _realize(self, layer: Layer) -> None:
        """Add the layer if it computes, or else the copies that addresses could not stand for."""
        if isinstance(layer, Compute):
            self.layers.append(layer)
        elif isinstance(layer, Join):
            region = self.region(layer.output)
            for i, (x, corner) in enumerate(layer.pieces):
                if not self._in_place[layer, i]:
                    self._copy(layer, self.alias(x, region.owner, region.geometry.box(corner, x.shape)), x)
        elif isinstance(layer, View) and not self._in_place.get((layer, 0)):
            self._realize_view(layer)

    def _realize_view(self, view: View) -> None:
        source = self.region(view.x)
        picked = source.geometry.through(view.geometry)
        if picked is None:  # The source is itself strided, in a way that this view cuts across.
            source = Region.whole(Tensor(view.x.name, view.x.type))
            picked = view.geometry
            self._copy(view, source.owner, view.x)
        shaped = picked.reshaped(view.output.shape)
        if shaped is not None and _has_rows(shaped) and view.output not in self._regions:
            self._regions[view.output] = Region(source.owner, shaped)
            return
        target = self.region(view.output)
        destination = target.geometry.reshaped(picked.shape)
        assert destination is not None
        self._copy(view, self.alias(view.x, target.owner, destination), self.alias(view.x, source.owner, picked))

    def alias(self, like: Tensor, owner: Tensor, geometry: Strided) -> Tensor:
        """Return a new tensor that names this region."""
        x = Tensor(like.name, like.type.with_shape(geometry.shape))
        self._regions[x] = Region(owner, geometry)
        return x

    def _copy(self, cause: Layer, destination: Tensor, source: Tensor) -> None:
        self.layers.append(Map(destination, cause.origin, expr.load(source)))


def pack_constants(owners: Iterable[Tensor], alignment: int) -> tuple[bytearray, dict[Tensor, int]]:
    """Pack the data of those that are constants, each distinct one once. Return it, and the offset of each."""
    blob = bytearray()
    offsets: dict[bytes, int] = {}
    places = {}
    for x in owners:
        if x.data is None:
            continue
        data = x.array.tobytes()
        if data not in offsets:
            offsets[data] = len(blob)
            blob += data.ljust(round_up(len(data), alignment), b"\0")
        places[x] = offsets[data]
    return blob, places


def _has_rows(geometry: Strided) -> bool:
    """Return whether the elements along the last axis are neighbours in memory."""
    return geometry.shape[-1:] in ((), (1,)) or geometry.strides[-1] == 1


def _expand_pad(layer: Layer) -> Iterator[Layer]:
    """Replace a pad by a join of its input and slabs of the fill value. Any other layer stays as it is."""
    if not isinstance(layer, Pad):
        yield layer
        return
    x = layer.x
    padded_shape = layer.output.shape
    pieces: list[tuple[Tensor, Shape]] = [(x, layer.corner)]
    for axis, start in enumerate(layer.corner):
        end = start + x.shape[axis]
        for first, length in ((0, start), (end, padded_shape[axis] - end)):
            if not length:
                continue
            # A slab spans the input along earlier axes, whose borders are filled already, and all of the later ones.
            shape = (*x.shape[:axis], length, *padded_shape[axis + 1 :])
            corner = layer.corner[:axis] + (first,) + (0,) * (x.rank - axis - 1)
            slab = replace(x, type=x.type.with_shape(shape), data=None)
            pieces.append((slab, corner))
            yield Map(slab, layer.origin, expr.number(layer.fill, x.dtype))
    yield Join(layer.output, layer.origin, tuple(pieces))
