"""Deciding which layers are kept, lazy or whole, and in which order they run. `__init__.py` explains the terms."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from edgerun.backends.cpu_acc.incremental.footprints import Grid, Overlap
from edgerun.graph import Tensor
from edgerun.lowering.layers import Blend, Compute, Conv, Filter, Map, Take, Windowed
from edgerun.lowering.storage import Storage
from edgerun.lowering.strided import Strided

_MIN_IMAGE_SIDE = 4  # Pixels. In a smaller image, nearly every change reaches every pixel.
# Pixels of a picture that are compared together. In smaller squares, a video's noise often passes for a change.
_SQUARE_SIDE = 16
_MAX_PICTURE_CHANNELS = 4
# With fewer multiplications for each of its inputs, a filter costs little more than finding out which have changed.
_MIN_PRODUCTS_PER_INPUT = 16


@dataclass(eq=False)
class Writer:
    """A layer, or a part of an input, with the memory that it writes and its place among the others."""

    layer: Compute | None  # None for a part of an input.
    owner: Tensor
    grid: Grid  # A whole layer's is one pixel, unless a kept layer reads it as an image.
    role: Literal["input", "kept", "lazy", "whole"]
    sources: list[tuple[Tensor, "Writer"]] = field(default_factory=list)  # What it reads, and through which operand.
    readers: list["Writer"] = field(default_factory=list)
    is_partial: bool = False  # Whether it is in or after a sparse head, where most pixels hold no result.
    # For a part of an input: where it starts and stops, as fractions of the whole.
    row_extent: tuple[float, float] = (0, 1)
    column_extent: tuple[float, float] = (0, 1)

    @property
    def is_image(self) -> bool:
        """Whether its changes are followed pixel by pixel from the input."""
        return self.role != "whole" and min(self.grid.size) > 1


def assign_roles(storage: Storage) -> list[Writer]:
    """Return a writer for each part of an input, and then one for each layer."""
    writers = [writer for x in storage.inputs for writer in _input_parts(x)]
    by_owner: defaultdict[Tensor, list[Writer]] = defaultdict(list)
    for writer in writers:
        by_owner[writer.owner].append(writer)
    for layer in storage.layers:
        writer = _new_writer(storage, layer, by_owner)
        writers.append(writer)
        by_owner[writer.owner].append(writer)

    for writer in reversed(writers):
        if writer.role == "kept" and not isinstance(writer.layer, Filter) and not _is_read_by_pixel(writer):
            writer.role = "whole"
    for owner, sharers in by_owner.items():
        if owner not in storage.outputs and all(map(_can_be_lazy, sharers)):
            for writer in sharers:
                writer.role = "lazy"
    for writer in writers:
        if writer.role == "whole":
            writer.grid = _grid_as_read(storage, writer)
    return writers


def _new_writer(storage: Storage, layer: Compute, by_owner: dict[Tensor, list[Writer]]) -> Writer:
    region = storage.region(layer.output)
    writer = Writer(layer, region.owner, Grid.one_pixel(region.geometry), "whole")
    for x in dict.fromkeys(layer.inputs):
        read = storage.region(x)
        sharers = by_owner.get(read.owner, [])
        for source in sharers:
            if len(sharers) == 1 or Overlap(source.grid, read.geometry, x.rank):
                writer.sources.append((x, source))
                source.readers.append(writer)
    has_mask = isinstance(layer, Conv) and layer.mask is not None
    writer.is_partial = has_mask or any(source.is_partial for _, source in writer.sources)
    if not writer.is_partial and (axes := _image_axes(storage, layer, writer.sources)) is not None:
        grid = Grid(region.geometry, *axes)
        if min(grid.size) >= _MIN_IMAGE_SIDE:
            writer.grid = grid
            writer.role = "kept"
    return writer


def _image_axes(storage: Storage, layer: Compute, sources: Sequence[tuple[Tensor, Writer]]) -> tuple[int, int] | None:
    """Return the axes of the output's rows and columns, if the layer can and should be computed pixel by pixel."""
    images = [(x, source) for x, source in sources if source.is_image]
    if isinstance(layer, Windowed):
        is_one_image = layer.output.shape[:-1] == (1, layer.rows.count, layer.columns.count)
        is_heavy = isinstance(layer, Filter) and layer.weights.size >= _MIN_PRODUCTS_PER_INPUT * layer.x.shape[-1]
        return (1, 2) if is_one_image and (images or is_heavy) else None
    has_fixed_positions = isinstance(layer, Map | Blend) or (isinstance(layer, Take) and layer.indices.data is not None)
    # A tile computes its spare pixels from whatever memory holds, and a division of wide integers could trap on that.
    has_wide_integers = any(x.dtype.kind == "i" and x.dtype.itemsize > 2 for x in layer.inputs if x.data is None)
    if not images or not has_fixed_positions or has_wide_integers:
        return None
    x, source = images[0]
    return Overlap(source.grid, storage.region(x).geometry, layer.output.rank).image_axes()


def _is_read_by_pixel(writer: Writer) -> bool:
    return any(reader.role in ("kept", "lazy") for reader in writer.readers)


def _can_be_lazy(writer: Writer) -> bool:
    layer = writer.layer
    if layer is None:
        return False
    operands = {x for x, _ in writer.sources}
    if not operands:  # Such as the border of a padded copy.
        return isinstance(layer, Map) and _is_read_by_pixel(writer)
    if writer.role != "kept":
        return False
    if isinstance(layer, Windowed):
        return _feeds_one_pointwise_filter(writer)
    return len(operands) == 1


def _feeds_one_pointwise_filter(writer: Writer) -> bool:
    """Return whether its one reader needs just the pixels that a change reaches, so that none is computed twice."""
    if len(writer.readers) != 1:
        return False
    [reader] = writer.readers
    if reader.role == "whole" or len(reader.sources) != 1 or reader.grid.size != writer.grid.size:
        return False
    if isinstance(reader.layer, Map):
        return _feeds_one_pointwise_filter(reader)
    return isinstance(reader.layer, Conv) and reader.layer.rows.taps == reader.layer.columns.taps == 1


def _grid_as_read(storage: Storage, writer: Writer) -> Grid:
    """Return a whole layer's output as the image that its first kept reader takes it for, or else as one pixel."""
    assert writer.layer is not None
    geometry = storage.region(writer.layer.output).geometry
    for reader in writer.readers:
        if reader.role == "whole" or reader.layer is None:
            continue
        x = next(x for x, source in reader.sources if source is writer)
        shape = (1,) * (reader.layer.output.rank - x.rank) + x.shape
        rows, columns = shape[reader.grid.row_axis], shape[reader.grid.column_axis]
        channels, rest = divmod(writer.layer.output.type.size, rows * columns)
        if not rest and (image := geometry.reshaped((1, rows, columns, channels))) is not None:
            return Grid(image)
    return Grid.one_pixel(geometry)


def _picture_geometry(x: Tensor) -> Strided | None:
    """Return the input as [plane, row, column, channel], if it has the shape of a picture."""
    shape = x.shape[1:] if x.rank > 2 and x.shape[0] == 1 else x.shape
    if len(shape) == 2:
        shape = (*shape, 1)
    if len(shape) != 3:
        return None
    if shape[2] <= _MAX_PICTURE_CHANNELS and min(shape[:2]) >= _SQUARE_SIDE:
        return Strided.dense((1, *shape))
    if shape[0] <= _MAX_PICTURE_CHANNELS and min(shape[1:]) >= _SQUARE_SIDE:
        return Strided.dense((*shape, 1))
    return None


def _input_parts(x: Tensor) -> Iterator[Writer]:
    """Yield the parts in which an input is compared. A picture has more than one if its squares do not fill it."""
    picture = _picture_geometry(x)
    if picture is None:
        dense = Strided.dense(x.shape)
        yield Writer(None, x, Grid(dense) if x.rank == 4 and x.shape[0] == 1 else Grid.one_pixel(dense), "input")
        return
    planes, rows, columns, channels = picture.shape
    plane_stride, row_stride, column_stride, _ = picture.strides
    for (top, down, height), (left, across, width) in product(_squares(rows), _squares(columns)):
        shape = (1, down, across, planes, height, width * channels)
        strides = (0, height * row_stride, width * column_stride, plane_stride, row_stride, 1)
        grid = Grid(Strided(shape, strides, top * row_stride + left * column_stride))
        row_extent = top / rows, (top + down * height) / rows
        column_extent = left / columns, (left + across * width) / columns
        yield Writer(None, x, grid, "input", row_extent=row_extent, column_extent=column_extent)


def _squares(length: int) -> Iterator[tuple[int, int, int]]:
    """Yield the start, the number and the side of the squares along one axis, and then the same for what is left."""
    count, rest = divmod(length, _SQUARE_SIDE)
    yield 0, count, _SQUARE_SIDE
    if rest:
        yield count * _SQUARE_SIDE, 1, rest


def in_running_order(writers: Sequence[Writer]) -> Iterator[list[Writer]]:
    """Yield each block as a list, and each other writer as a list of one. Blocks are put off, so that they are few."""
    # How many blocks have to have run before each writer can, or has to have started if it is whole.
    depths: dict[Writer, int] = {}
    for writer in writers:
        is_whole = writer.role == "whole"
        depths[writer] = max(
            (depths[source] + (source.role == "whole" and not is_whole) for _, source in writer.sources), default=0
        )
    for writer in reversed(writers):
        if writer.role == "whole":
            depths[writer] = min(
                (depths[reader] - (reader.role != "whole") for reader in writer.readers), default=max(depths.values())
            )
    for depth in range(max(depths.values()) + 1):
        at_depth = [writer for writer in writers if depths[writer] == depth]
        yield from ([writer] for writer in at_depth if writer.role != "whole")
        if block := [writer for writer in at_depth if writer.role == "whole"]:
            yield block
