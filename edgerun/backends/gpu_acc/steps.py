"""A layer with its generated kernel, and the size of the work-groups that run it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import edgerun.backends.gpu_acc.kernels  # noqa: F401 - registers them.
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, Traits, generate
from edgerun.backends.gpu_acc.tuning_file import Triple
from edgerun.graph import Tensor
from edgerun.integers import next_power_of_two, round_up
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Storage

# The default work-groups, in work items. They are estimates, like the default tiles in `tiling.py`.
_GPU_GROUP_ITEMS = 64  # A whole number of warps on every GPU, and within the limit of the oldest.
_GPU_GROUP_BLOCKS = 8
_CPU_GROUP_BLOCKS = 256
_CPU_GROUP_POSITIONS = 16


@dataclass(frozen=True, eq=False)
class LayerSource:
    layer: Compute
    kernel: Kernel
    launch: Launch
    group: Triple | None = None  # The tuned work-group size. Zeros leave it to the driver, and None takes the default.

    @cached_property
    def body(self) -> str:
        return self.kernel.body(self.layer.output)

    def sizes(self, max_items: int, max_sides: Collection[int]) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
        """Return the global and the local size of the launch. A work-group past the limits is left to the driver.

        The global size is rounded up to whole work-groups, since some drivers fail on partial ones.
        """
        group_blocks, group_positions, _ = self.group or self.default_group()
        group = (group_blocks, group_positions)
        sides_fit = all(side <= limit for side, limit in zip(group, max_sides, strict=False))
        if not (sides_fit and 0 < group_blocks * group_positions <= max_items):
            return self.launch.size, None
        blocks, positions = self.launch.size
        return (round_up(blocks, group_blocks), round_up(positions, group_positions)), group

    def default_group(self) -> Triple:
        """Return the work-group size for a kernel that has not been tuned, as (blocks, positions, 1)."""
        blocks, positions = self.launch.size
        if self.kernel.traits.is_gpu:
            most_blocks = _GPU_GROUP_BLOCKS if positions > 1 else _GPU_GROUP_ITEMS
            group_blocks = min(next_power_of_two(blocks), most_blocks)
            group_positions = min(next_power_of_two(positions), _GPU_GROUP_ITEMS // group_blocks)
        else:
            # A CPU runs a group's items in turn, so in a matrix product they should all use one block of weights.
            group_blocks = 1 if self.launch.product else min(blocks, _CPU_GROUP_BLOCKS)
            group_positions = min(positions, _CPU_GROUP_POSITIONS)
        return group_blocks, group_positions, 1


@dataclass(frozen=True)
class Generator:
    """Generates the kernels of one subgraph."""

    traits: Traits
    storage: Storage
    halved: Collection[Tensor]  # The owners whose floats are stored in half precision.

    def step(self, layer: Compute, tile: Triple | None = None, group: Triple | None = None) -> LayerSource:
        kernel = Kernel(self.traits, self.storage, self.halved, tile)
        return LayerSource(layer, kernel, generate(layer, kernel), group)
