"""A layer with its generated kernel."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import edgerun.backends.gpu_acc.kernels  # noqa: F401 - registers them.
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, Traits, generate
from edgerun.backends.gpu_acc.tuning_file import Triple
from edgerun.graph import Tensor
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Storage

_GPU_GROUP = 64  # Work items: a whole number of warps on every GPU, and within the limit of the oldest.


@dataclass(frozen=True, eq=False)
class Step:
    layer: Compute
    kernel: Kernel
    launch: Launch
    group: Triple | None = None  # The tuned work-group size; zeros leave it to the driver.

    @cached_property
    def body(self) -> str:
        return self.kernel.body(self.layer.output)

    def sizes(self, limit: int, extents: Collection[int]) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
        """The global size, rounded up since some drivers fail on partial groups, and the local size."""
        group = (self.group or self.default_group())[:2]
        if not 0 < group[0] * group[1] <= limit or any(n > most for n, most in zip(group, extents, strict=False)):
            return self.launch.size, None
        return tuple(-(-n // g) * g for n, g in zip(self.launch.size, group, strict=True)), group

    def default_group(self) -> Triple:
        blocks, positions = self.launch.size
        if not self.kernel.traits.is_gpu:  # A CPU runs a group's items in turn, so let them reuse one block of weights.
            return (1, min(positions, 16), 1) if self.launch.product else (min(blocks, 256), min(positions, 16), 1)
        across = min(1 << (blocks - 1).bit_length(), 8 if positions > 1 else _GPU_GROUP)
        return across, min(_GPU_GROUP // across, 1 << (positions - 1).bit_length()), 1


@dataclass(frozen=True)
class Generator:
    traits: Traits
    storage: Storage
    halved: Collection[Tensor]

    def step(self, layer: Compute, tile: Triple | None = None, group: Triple | None = None) -> Step:
        kernel = Kernel(self.traits, self.storage, self.halved, tile)
        return Step(layer, kernel, generate(layer, kernel), group)
