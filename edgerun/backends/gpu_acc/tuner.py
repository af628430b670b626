"""Searching for each kernel's best register tile and work-group size, by timing it on the device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from rich.console import Console
from rich.progress import track

from edgerun.backends.base import CannotCompile
from edgerun.backends.gpu_acc.executable import Executable
from edgerun.backends.gpu_acc.steps import Generator, LayerSource
from edgerun.backends.gpu_acc.tuning_file import Triple, TuningFile
from edgerun.errors import DeviceLost

# By tuning level: how many tiles to try beside the default (None for all), and which sides a work-group may have.
_TILES_TO_TRY = {1: 3, 2: 9, 3: None}
_GROUP_SIDES = {1: (1, 4, 16), 2: (1, 4, 16, 64), 3: (1, 2, 4, 8, 16, 32, 64, 128)}
_MIN_GROUP_ITEMS = 16
_MAX_GROUP_ITEMS = 256
_TIMED_RUNS = 3  # Of each candidate. The fastest counts.
_DRIVER_CHOOSES = (0, 0, 0)  # As a work-group size.

# A function that builds steps into an executable.
Link = Callable[[Sequence[LayerSource]], Executable]


def tile_key(key: str) -> str:
    """Return the ID under which the tuning file has a kernel's tile, given that of its work-group size."""
    return f"{key}_tile"


def tune(untuned: Mapping[str, LayerSource], generator: Generator, link: Link, level: int, file: TuningFile) -> None:
    """Find the best tile for each kernel, then the best work-group size with that tile, and add both to `file`.

    Each result is saved at once, so an interrupted search goes on where it stopped.
    """
    stderr = Console(stderr=True)
    for key, step in track(untuned.items(), "Tuning GPU kernels", console=stderr, disable=not stderr.is_terminal):
        best = _fastest(_with_each_tile(step, generator, level), link)
        best = _fastest(_with_each_group(best, level), link)
        entries = {key: best.group or _DRIVER_CHOOSES}
        if best.kernel.tile is not None:
            entries[tile_key(key)] = best.kernel.tile
        file.add(entries)


def _with_each_tile(step: LayerSource, generator: Generator, level: int) -> list[LayerSource]:
    """Generate the kernel with each tile. Of several that give the same source, the likeliest stands for all."""
    tiles = [step.kernel.tile, *step.launch.tiles[: _TILES_TO_TRY[level]]]
    by_source = {}
    for tile in reversed(tiles):
        variant = generator.step(step.layer, tile)
        by_source[variant.body] = variant
    return list(by_source.values())


def _with_each_group(step: LayerSource, level: int) -> list[LayerSource]:
    """Return the step with each work-group size that suits its grid."""
    blocks, positions = step.launch.size
    # A side of twice the grid's or more would leave half of every work-group idle.
    block_sides = [side for side in _GROUP_SIDES[level] if side < 2 * blocks]
    position_sides = [side for side in _GROUP_SIDES[level] if side < 2 * positions]
    min_items = min(_MIN_GROUP_ITEMS, block_sides[-1] * position_sides[-1])

    groups: list[Triple] = [step.default_group(), _DRIVER_CHOOSES]
    for group_blocks, group_positions in product(block_sides, position_sides):
        if min_items <= group_blocks * group_positions <= _MAX_GROUP_ITEMS:
            groups.append((group_blocks, group_positions, 1))
    return [replace(step, group=group) for group in dict.fromkeys(groups)]


def _fastest(steps: Sequence[LayerSource], link: Link) -> LayerSource:
    if len(steps) == 1:
        return steps[0]
    return min(steps, key=lambda step: _seconds(step, link))


def _seconds(step: LayerSource, link: Link) -> float:
    """Time one kernel by itself on zeros. One that cannot be built or run takes for ever."""
    try:
        executable = link([step])
        context = executable.new_context()
        buffers = tuple(np.zeros(x.shape, x.dtype) for x in executable.inputs_and_outputs)
        return min(context.profile(buffers)[0].seconds for _ in range(_TIMED_RUNS))
    except (CannotCompile, DeviceLost):  # A tile can need more registers than the device has.
        return np.inf
