"""How good a sighting is for a second model: large, sharp and whole."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.backends import Buffer
from edgerun.cache import Cache
from edgerun.codegen.targets import choose_target
from edgerun.formats.metadata import Metadata
from edgerun.graph import FLOAT32, Array
from edgerun.network.interface import TensorSpec
from edgerun.tasks.feeder import fill_input
from edgerun.vision.geometry.shapes import Affine, Rectangle
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.warp.preprocess import InputConfig, Preprocessor

_SAMPLES = 32  # Along each side of a box.
_FINEST_DETAIL = 1 / 96  # Of a box's shorter side. A second model sees nothing much finer.
_NOISE = 2.0  # Levels out of 255. It keeps the sharpness of a plain surface steady.
_CUT_SHARE = 0.3  # Of its quality, for an object that the picture's edge cuts.
_EDGE_PIXELS = 1


def is_cut(picture: Picture, box: Sequence[float]) -> bool:
    left, top, right, bottom = box
    return min(left, top, picture.width - right, picture.height - bottom) < _EDGE_PIXELS


class QualityMeter:
    """Rates sightings, one at a time. Only the ratios of one object's ratings mean anything."""

    def __init__(self) -> None:
        self._samples = Buffer(np.empty((_SAMPLES, _SAMPLES), FLOAT32))
        spec = TensorSpec("grey", self._samples.array.shape, FLOAT32, 0, 0)
        self._sampler = Preprocessor(InputConfig(range=(0, 255)), spec, Metadata(), choose_target(), Cache())

    async def rate(self, picture: Picture, box: Sequence[float]) -> float:
        part = Rectangle.of_box(*box)
        wholeness = _CUT_SHARE if is_cut(picture, box) else 1
        return math.sqrt(abs(math.prod(part.extent))) * wholeness * await self._sharpness(picture, part)

    async def _sharpness(self, picture: Picture, part: Rectangle) -> float:
        """Return how much of its contrast lies between neighbouring pixels, in the more blurred direction."""
        step = max(min(part.extent) * _FINEST_DETAIL, 1)
        grid = self._sampler.fit(*part)
        here = await self._sample(picture, grid)
        across = await self._sample(picture, grid._replace(c=grid.c + step))
        down = await self._sample(picture, grid._replace(f=grid.f + step))
        change = min(float(np.linalg.norm(moved - here)) for moved in (across, down)) / _SAMPLES
        return (change + _NOISE) / (float(here.std()) + _NOISE)

    async def _sample(self, picture: Picture, grid: Affine) -> Array:
        await fill_input(self._sampler, self._samples, picture, grid, repeat_edge=True)
        return self._samples.array.copy()
