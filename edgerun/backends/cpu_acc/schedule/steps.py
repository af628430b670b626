"""Generating a kernel for each layer, and what scheduling needs to know of the result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import edgerun.backends.cpu_acc.kernels  # noqa: F401 - registers them.
from edgerun.backends.cpu_acc.kernels.parts.kernel import MIN_IMAGE_ROWS, Kernel, Reach, Work, generate, same_rows
from edgerun.codegen.function import Function
from edgerun.codegen.targets import Target
from edgerun.graph import Tensor
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Region, Storage

# A smaller tensor is not worth the arithmetic of wrapping its rows. This is an estimate; see `core_model.py`.
_MIN_RING_BYTES = 32 * 1024


class Read(NamedTuple):
    """Memory that a step reads, other than constants."""

    owner: Tensor
    reach: Reach | None  # Which rows of `owner` the step's rows read, or None if they may read any.


@dataclass(frozen=True, eq=False)
class LayerCode:
    """A layer, and how to call its kernel."""

    layer: Compute
    work: Work
    regions: tuple[Region, ...]  # In the order of the kernel's operand table.
    writes: Tensor  # The owner of the output's memory.
    reads: tuple[Read, ...]
    streams: bool  # Whether the kernel's rows are the rows of `writes`, so that it can run in bands.

    @property
    def constant_bytes(self) -> int:
        return sum(region.owner.type.nbytes for region in self.regions if region.owner.data is not None)


def shares_rows(region: Region) -> bool:
    """Return whether the region is one image, each of whose rows lies within the same row of its owner."""
    geometry = region.geometry
    if region.owner.rank != 4 or len(geometry.shape) != 4:
        return False
    batch, rows, columns, channels = region.owner.shape
    if batch != 1 or rows < MIN_IMAGE_ROWS or geometry.shape[:2] != (1, rows):
        return False
    row_length = columns * channels
    first_row = geometry.box((0, 0, 0, 0), (1, 1, *geometry.shape[2:]))
    start, stop = first_row.span
    return geometry.strides[1] == row_length and 0 <= start < stop <= row_length


def ring_candidates(storage: Storage) -> set[Tensor]:
    """Return the temporaries that a schedule may keep in ring buffers, because every layer uses them row by row."""
    regions = [storage.region(x) for layer in storage.layers for x in (layer.output, *layer.inputs) if x.data is None]
    large = {region.owner for region in regions if region.owner.type.nbytes >= _MIN_RING_BYTES}
    used_across_rows = {region.owner for region in regions if not shares_rows(region)}
    return large - used_across_rows - {*storage.inputs, *storage.outputs}


def generate_steps(
    storage: Storage, ringed: set[Tensor], target: Target, weight_format: str
) -> Iterator[tuple[LayerCode, Function]]:
    """Generate the kernel of each layer in turn, and yield it with its step."""
    for layer in storage.layers:
        kernel = Kernel(target, storage, ringed, weight_format)
        yield step_of(layer, kernel, generate(layer, kernel), storage), kernel.function


def step_of(layer: Compute, kernel: Kernel, work: Work, storage: Storage) -> LayerCode:
    """Describe a layer whose kernel has been generated."""
    output = storage.region(layer.output)
    streams = work.reach is not None and shares_rows(output)
    return LayerCode(
        layer=layer,
        work=work,
        regions=tuple(storage.region(x) for x in kernel.tensors),
        writes=output.owner,
        reads=tuple(_reads(layer, work, storage, streams)),
        streams=streams,
    )


def _reads(layer: Compute, work: Work, storage: Storage, streams: bool) -> Iterator[Read]:
    reaches = [(x, work.reach) for x in layer.operands]
    for x in layer.value.tensors():  # A formula reads the output's own rows, unless it broadcasts along them.
        has_output_rows = x.shape[:2] == layer.output.shape[:2]
        reaches.append((x, same_rows if has_output_rows else None))
    for x, reach in reaches:
        region = storage.region(x)
        if region.owner.data is None:
            yield Read(region.owner, reach if streams and shares_rows(region) else None)
