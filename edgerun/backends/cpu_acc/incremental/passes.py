"""Turning writers into the passes of an incremental program. `__init__.py` explains the method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from edgerun.backends.cpu_acc.incremental.footprints import Grid, Overlap, footprint
from edgerun.backends.cpu_acc.incremental.roles import Writer, in_running_order
from edgerun.backends.cpu_acc.kernels.parts.change_layers import Cause, Footprint, Mark, Ranges, Update
from edgerun.backends.cpu_acc.kernels.parts.masks import Mask, Wanted
from edgerun.graph import FLOAT32, INT32, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Storage
from edgerun.lowering.strided import Strided, merge_axes

_NO_FORMULA = expr.number(0)
_NEAR_SQUARES = 2  # How far from a change of the picture a pixel counts as near it; see `runtime/limits.py`.


class Action(NamedTuple):
    """A layer, and what decides how much of it is computed."""

    layer: Compute
    wanted: Wanted | None = None
    condition: Mask | None = None  # Of one pixel: whether the layer runs at all.


@dataclass(eq=False)
class Unit:
    """What is refreshed as one: a part of an input, a kept layer or a block."""

    rows: int
    refresh: Tensor = field(default_factory=lambda: Tensor("refresh", TensorType((2,), INT32)))
    passes: list[list[Action]] = field(default_factory=list)  # The actions of a pass go over the same rows together.
    updates: list[tuple[Update, Writer]] = field(default_factory=list)


class Passes:
    """The units of a program in running order, and the tensors that they use."""

    def __init__(self, storage: Storage, writers: Sequence[Writer]) -> None:
        self._storage = storage
        self.units: list[Unit] = []
        self.inputs = {x: Tensor(x.name, x.type) for x in storage.inputs}  # What the caller gives for each.
        self.ringed: set[Tensor] = set()  # Scratch images of which each thread needs one band.
        self.kept = dict.fromkeys((*storage.inputs, *storage.outputs))  # The owners that outlive a run.
        self._changes: dict[Writer, list[Cause]] = {}  # For the pixels of each writer's grid.
        self._input_changes: dict[Writer, Mask] = {}
        self._any_change: Mask | None = None  # Of one pixel: whether any input has changed.
        self._zones: dict[tuple[int, int], tuple[Mask, ...]] = {}  # For each size of image.
        for group in in_running_order(writers):
            writer = group[0]
            if writer.role == "input":
                self._add_input(writer)
            elif writer.role == "kept":
                self._add_kept(writer)
            elif writer.role == "lazy":
                self._changes[writer] = self._causes(writer)
            else:
                self._add_block(group)

    def _add_input(self, writer: Writer) -> None:
        unit = self._new_unit(writer.grid.size[0])
        mask = Mask.new(*writer.grid.size)
        everything = replace(mask, tensor=expr.constant(np.tile(mask.full_row(), (mask.rows, 1))))
        unit.passes.append([self._update(unit, writer, self.inputs[writer.owner], writer.grid, everything)])
        self._input_changes[writer] = self._changes[writer][0].mask

    def _add_kept(self, writer: Writer) -> None:
        assert writer.layer is not None
        grid = writer.grid
        unit = self._new_unit(grid.size[0])
        mask = self._mark(unit, grid.size, self._causes(writer), unit.refresh)
        self._add_lazy_sources(unit, writer, mask)

        fresh = Tensor("fresh", writer.layer.output.type)
        if fresh.shape[: grid.row_axis] == (1,):
            self.ringed.add(fresh)
        compute = Action(replace(writer.layer, output=fresh), Wanted(mask, grid.row_axis, grid.column_axis))
        fresh_grid = grid._replace(geometry=Strided.dense(fresh.shape))
        unit.passes.append([compute, self._update(unit, writer, fresh, fresh_grid, mask)])

    def _add_lazy_sources(self, unit: Unit, reader: Writer, wanted: Mask) -> None:
        """Compute the pixels of lazy layers that the wanted pixels of `reader` read."""
        for source in dict.fromkeys(source for _, source in reader.sources if source.role == "lazy"):
            assert source.layer is not None
            if not source.sources:
                unit.passes.append([Action(source.layer)])
                continue
            causes = [Cause(wanted, read.inverse()) for one, read in self._footprints(reader) if one is source]
            grid = source.grid
            needed = self._mark(unit, grid.size, causes)
            self._add_lazy_sources(unit, source, needed)
            unit.passes.append([Action(source.layer, Wanted(needed, grid.row_axis, grid.column_axis))])

    def _add_block(self, block: Sequence[Writer]) -> None:
        unit = self._new_unit(rows=1)
        outside = dict.fromkeys(source for one in block for _, source in one.sources if source not in block)
        masks = dict.fromkeys(cause.mask for source in outside for cause in self._changes[source])
        condition = self._mark(unit, (1, 1), [_any_of(mask, (1, 1)) for mask in masks], unit.refresh)

        for writer in _with_lazy_sources(block):
            assert writer.layer is not None
            if writer.role == "lazy":
                unit.passes.append([Action(writer.layer, condition=condition)])
            elif any(reader.role != "whole" for reader in writer.readers):
                self._add_compared_result(unit, writer, condition)
            else:
                unit.passes.append([Action(writer.layer, condition=condition)])
                self._changes[writer] = [_any_of(condition, (1, 1))]
                if any(reader not in block for reader in writer.readers):
                    self.kept[writer.owner] = None

    def _add_compared_result(self, unit: Unit, writer: Writer, condition: Mask) -> None:
        """Run a whole layer into scratch memory, and find out which pixels of its result have changed."""
        assert writer.layer is not None
        fresh = Tensor("fresh", writer.layer.output.type)
        unit.passes.append([Action(replace(writer.layer, output=fresh), condition=condition)])
        grid = writer.grid
        wanted = self._mark(unit, grid.size, [_any_of(condition, grid.size)])
        fresh_grid = Grid(Strided.dense(grid.geometry.shape))
        unit.passes.append([self._update(unit, writer, fresh, fresh_grid, wanted)])

    def _new_unit(self, rows: int) -> Unit:
        self.units.append(Unit(rows))
        return self.units[-1]

    def _footprints(self, reader: Writer) -> Iterator[tuple[Writer, Footprint]]:
        layer = reader.layer
        assert layer is not None
        for x, source in reader.sources:
            overlap = Overlap(source.grid, self._storage.region(x).geometry, layer.output.rank)
            yield source, footprint(layer, reader.grid, x, overlap)

    def _causes(self, reader: Writer) -> list[Cause]:
        """Return the masks of the changes that reach a layer's pixels."""
        return [
            Cause(cause.mask, read.then(cause.footprint))
            for source, read in self._footprints(reader)
            for cause in self._changes[source]
        ]

    def _mark(self, unit: Unit, size: tuple[int, int], causes: Sequence[Cause], refresh: Tensor | None = None) -> Mask:
        """Return a mask of the pixels that look at any set pixel of the causes, with a pass to make it if need be."""
        if refresh is None and len(causes) == 1 and all(ranges.is_same for ranges in causes[0].footprint):
            return causes[0].mask
        mask = Mask.new(*size)
        unit.passes.append([Action(Mark(mask.tensor, (), _NO_FORMULA, mask, tuple(causes), refresh))])
        return mask

    def _zones_of(self, unit: Unit, size: tuple[int, int]) -> tuple[Mask, ...]:
        """Return masks of the pixels that lie over a change of an input, near one, and at any distance from one.

        So if no input has changed, what a refresh finds is not passed on. The later layers are refreshed in their turn.
        """
        if size not in self._zones:
            over, near = (self._mark(unit, size, self._input_causes(size, margin)) for margin in (0, _NEAR_SQUARES))
            if self._any_change is None:
                self._any_change = self._mark(unit, (1, 1), [_any_of(x, (1, 1)) for x in self._input_changes.values()])
            far = self._mark(unit, size, [_any_of(self._any_change, size)])
            self._zones[size] = over, near, far
        return self._zones[size]

    def _input_causes(self, size: tuple[int, int], margin: int) -> list[Cause]:
        """Return the changes of the inputs, as an image of this size sees them when it is laid over each."""
        causes = []
        for writer, mask in self._input_changes.items():
            rows = Ranges.in_proportion(size[0], mask.rows, *writer.row_extent, margin)
            columns = Ranges.in_proportion(size[1], mask.columns, *writer.column_extent, margin)
            causes.append(Cause(mask, Footprint(rows, columns)))
        return causes

    def _update(self, unit: Unit, writer: Writer, fresh: Tensor, fresh_grid: Grid, wanted: Mask) -> Action:
        """Return the action that brings what is kept of a writer up to date, from `fresh_grid` in `fresh`."""
        kept_pixels, fresh_pixels = _with_merged_pixels(writer.grid.pixels_first(), fresh_grid.pixels_first())
        changed = Mask.new(*writer.grid.size)
        update = Update(
            output=self._storage.alias(fresh, writer.owner, kept_pixels),
            origin=writer.layer.origin if writer.layer else (),
            value=_NO_FORMULA,
            fresh=self._storage.alias(fresh, fresh, fresh_pixels),
            wanted=wanted,
            changed=changed,
            zones=(wanted,) if writer.role == "input" else self._zones_of(unit, writer.grid.size),
            limits=Tensor("limits", TensorType((3,), FLOAT32)),
            refresh=unit.refresh,
            is_refreshed_whole=writer.role == "whole",
        )
        unit.updates.append((update, writer))
        self.kept[writer.owner] = None
        self._changes[writer] = [Cause(changed, Footprint(*map(Ranges.same, writer.grid.size)))]
        return Action(update)


def _any_of(mask: Mask, size: tuple[int, int]) -> Cause:
    """Return a cause that sets every pixel of an image of this size, if any pixel of the mask is set."""
    return Cause(mask, Footprint(Ranges.all(size[0], mask.rows), Ranges.all(size[1], mask.columns)))


def _with_lazy_sources(block: Sequence[Writer]) -> list[Writer]:
    """Return the writers of a block, each after the lazy layers that it reads."""
    ordered: dict[Writer, None] = {}

    def add(writer: Writer) -> None:
        for _, source in writer.sources:
            if source.role == "lazy":
                add(source)
        ordered[writer] = None

    for writer in block:
        add(writer)
    return list(ordered)


def _with_merged_pixels(*images: Strided) -> list[Strided]:
    """Rewrite images of [1, rows, columns, ...] with as few axes to a pixel as can be, the last of them contiguous."""
    pixels = merge_axes([Strided(image.shape[3:], image.strides[3:]) for image in images])
    if any(pixel.strides[-1] != 1 for pixel in pixels):
        pixels = [Strided((*pixel.shape, 1), (*pixel.strides, 1)) for pixel in pixels]
    return [
        Strided(image.shape[:3] + pixel.shape, image.strides[:3] + pixel.strides, image.offset)
        for image, pixel in zip(images, pixels, strict=True)
    ]
