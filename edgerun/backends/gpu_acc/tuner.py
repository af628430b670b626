"""Searching for each kernel's best register tile and work-group size, by timing it on the device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from rich.console import Console
from rich.progress import track

from edgerun.backends.base import CannotCompile
from edgerun.backends.gpu_acc.executable import Executable
from edgerun.backends.gpu_acc.steps import Generator, Step
from edgerun.backends.gpu_acc.tuning_file import Triple, TuningFile
from edgerun.errors import DeviceLost

# By level: how many tiles to try, and which sides a work-group may have.
_TILES = {1: 3, 2: 9, 3: None}
_SIDES = {1: (4, 16), 2: (1, 4, 16, 64), 3: (1, 2, 4, 8, 16, 32, 64, 128)}
_RUNS = 3
_BY_DRIVER = (0, 0, 0)


def tile_key(key: str) -> str:
    return f"{key}_tile"


def tune(
    untuned: Mapping[str, Step],
    generator: Generator,
    link: Callable[[Sequence[Step]], Executable],
    level: int,
    file: TuningFile,
) -> None:
    """Each result is saved at once, so an interrupted search goes on where it stopped."""
    errors = Console(stderr=True)
    for key, step in track(untuned.items(), "Tuning GPU kernels", console=errors, disable=not errors.is_terminal):
        tiles = [step.kernel.tile, *step.launch.tiles[: _TILES[level]]]
        variants = {variant.body: variant for variant in (generator.step(step.layer, tile) for tile in reversed(tiles))}
        best = _fastest(list(variants.values()), link)
        groups = [best.default_group(), _BY_DRIVER, *_groups(best, level)]
        best = _fastest([replace(best, group=group) for group in dict.fromkeys(groups)], link)
        found = {key: best.group or _BY_DRIVER, tile_key(key): best.kernel.tile}
        file.add({name: triple for name, triple in found.items() if triple})


def _groups(step: Step, level: int) -> list[Triple]:
    across, down = ([side for side in (1, *_SIDES[level]) if side < 2 * n] for n in step.launch.size)
    return [(x, y, 1) for x, y in product(across, down) if min(16, across[-1] * down[-1]) <= x * y <= 256]


def _fastest(steps: Sequence[Step], link: Callable[[Sequence[Step]], Executable]) -> Step:
    def seconds(step: Step) -> float:
        try:
            executable = link([step])
            context, buffers = executable.new_context(), tuple(np.zeros(x.shape, x.dtype) for x in executable.ends)
            return min(context.profile(buffers)[0].seconds for _ in range(_RUNS))
        except (CannotCompile, DeviceLost):  # A tile can need more registers than the device has.
            return np.inf

    return min(steps, key=seconds) if len(steps) > 1 else steps[0]
