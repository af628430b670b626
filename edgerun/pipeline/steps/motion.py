"""Notice change against a slowly updated background, so that `when` can spare the models a still scene."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from edgerun.graph import FLOAT32, Array
from edgerun.network.interface import TensorSpec
from edgerun.options import Fraction, ModelOptions
from edgerun.pipeline.frame import Item
from edgerun.pipeline.preprocess import InputConfig, Preprocessor
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, Surroundings
from edgerun.tflite.metadata import Metadata

_ROWS, _COLUMNS = 72, 96  # Of cells. Each is the mean of four samples, which calms a camera's noise.
_MEMORY_SECONDS = 1.0


class MotionConfig(StepConfig, frozen=True, kw_only=True, tag="motion"):
    threshold: Annotated[float, Meta(gt=0, le=255)] = 20
    min_area: Fraction = 0.002


@STEPS.add(MotionConfig)
class Motion(Step):
    ordered = True

    def __init__(self, config: MotionConfig, around: Surroundings) -> None:
        from edgerun.pipeline.loops import largest_patch

        super().__init__(config, around)
        around.require_unused(self.name)
        self._largest_patch, self._settings = largest_patch, config
        self._grey = np.empty((2 * _ROWS, 2 * _COLUMNS), FLOAT32)
        spec = TensorSpec("grey", self._grey.shape, FLOAT32, 0, 0)
        self._sampler = Preprocessor(InputConfig(range=(0, 255)), spec, Metadata(), ModelOptions())
        self._background: Array | None = None
        self._then = 0.0

    async def process(self, item: Item) -> bool:
        frame, grey = item.frame, self._grey
        self._sampler.fill(grey, frame, self._sampler.whole(frame))
        cells = (grey[::2, ::2] + grey[::2, 1::2] + grey[1::2, ::2] + grey[1::2, 1::2]) / 4
        if self._background is None:
            self._background = cells
        change = cells - self._background
        self._background += change * (1 - math.exp((self._then - frame.clock) / _MEMORY_SECONDS))
        self._then = frame.clock
        size, *box = self._largest_patch(np.abs(change) > self._settings.threshold)
        moving = size > 0 and size / cells.size >= self._settings.min_area
        result = item.record["results"][self.name] = {"moving": moving, "area": round(size / cells.size, 4)}
        if moving:
            result["box"] = (np.array(box) * ([frame.width / _COLUMNS, frame.height / _ROWS] * 2)).round(1).tolist()
        return moving
