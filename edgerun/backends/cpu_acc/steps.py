"""Generating a kernel for each layer, and what scheduling needs to know of the result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import edgerun.backends.cpu_acc.kernels  # noqa: F401 - registers them.
from edgerun.backends.cpu_acc.kernel import Kernel, Span, Work, generate, same_rows
from edgerun.codegen.function import Function
from edgerun.codegen.targets import Target
from edgerun.graph import Tensor
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Region, Storage

_SMALLEST_RING = 32 * 1024  # Bytes. A smaller tensor is not worth the arithmetic of wrapping its rows.


@dataclass(frozen=True, eq=False)
class Step:
    """A layer, and how to call its kernel."""

    layer: Compute
    work: Work
    regions: tuple[Region, ...]  # In the order of the kernel's operand table.
    writes: Tensor  # The owner of the output's memory.
    reads: tuple[tuple[Tensor, Callable[[int, int], Span] | None], ...]  # Owners, and the rows read of each, if known.
    streams: bool  # Whether its rows are those of `writes`.

    @property
    def constant_bytes(self) -> int:
        return sum(region.owner.type.nbytes for region in self.regions if region.owner.data is not None)


def shares_rows(region: Region) -> bool:
    """Whether the region is an image whose rows lie each within the same row of its owner."""
    whole, part = region.owner.shape, region.geometry
    if len(whole) != 4 or len(part.shape) != 4 or not whole[:2] == part.shape[:2] == (1, whole[1]) or whole[1] == 1:
        return False
    low, high = part.box((0, 0, 0, 0), (1, 1, *part.shape[2:])).span
    return part.strides[1] == whole[2] * whole[3] and 0 <= low < high <= part.strides[1]


def ring_candidates(storage: Storage) -> set[Tensor]:
    """The temporaries of which only a few rows at a time might need to exist."""
    regions = [storage.region(x) for layer in storage.layers for x in (layer.output, *layer.inputs) if x.data is None]
    large = {region.owner for region in regions if region.owner.type.nbytes >= _SMALLEST_RING}
    return large - {region.owner for region in regions if not shares_rows(region)} - {*storage.inputs, *storage.outputs}


def generate_steps(
    storage: Storage, ringed: set[Tensor], target: Target, weight_format: str
) -> Iterator[tuple[Step, Function]]:
    for layer in storage.layers:
        k = Kernel(target, storage, ringed, weight_format)
        work, output = generate(layer, k), storage.region(layer.output)
        streams = work.reach is not None and shares_rows(output)
        reaches = [(x, work.reach) for x in layer.operands]
        reaches += [(x, same_rows if x.shape[:2] == layer.output.shape[:2] else None) for x in layer.value.tensors()]
        reads = tuple(
            (region.owner, reach if streams and shares_rows(region) else None)
            for x, reach in reaches
            if (region := storage.region(x)).owner.data is None
        )
        yield Step(layer, work, tuple(map(storage.region, k.tensors)), output.owner, reads, streams), k.f
