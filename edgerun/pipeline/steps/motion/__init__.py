"""Notice change against a slowly updated background, so that `when` can spare the models a still scene."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from edgerun.backends import Buffer
from edgerun.cache import Cache
from edgerun.codegen.targets import choose_target
from edgerun.formats.metadata import Metadata
from edgerun.graph import FLOAT32, Array
from edgerun.network.interface import TensorSpec
from edgerun.options import Fraction
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.tasks.feeder import fill_input
from edgerun.vision.warp.preprocess import InputConfig, Preprocessor

# The frame is divided into cells. Each is the mean of four samples, which calms a camera's noise.
_ROWS = 72
_COLUMNS = 96
_MEMORY_SECONDS = 1.0  # The time in which the background takes on most of a lasting change.


class MotionConfig(StepConfig, frozen=True, kw_only=True, tag="motion"):
    """The keys of a `motion` step."""

    threshold: Annotated[float, Meta(gt=0, le=255)] = 20
    min_area: Fraction = 0.002


class _Background:
    """The brightness that each cell has lately had."""

    def __init__(self) -> None:
        self._cells: Array | None = None
        self._previous_clock = 0.0

    def compare(self, cells: Array, clock: float) -> Array:
        """Return how the cells differ from the background, which then takes on some of that."""
        if self._cells is None:
            self._cells = cells
        change = cells - self._cells
        self._cells += change * (1 - math.exp((self._previous_clock - clock) / _MEMORY_SECONDS))
        self._previous_clock = clock
        return change


@STEPS.add(MotionConfig)
class Motion(Step):
    """Finds the largest patch of the frame that differs from the background."""

    ordered = True
    finds_change = True
    memory: _Background

    def __init__(self, config: MotionConfig, context: StepContext) -> None:
        from edgerun.pipeline.steps.motion.patches import largest_patch

        super().__init__(config, context)
        context.require_unused(self.name)
        self._config = config
        self._largest_patch = largest_patch
        self._samples = Buffer(np.empty((2 * _ROWS, 2 * _COLUMNS), FLOAT32))
        spec = TensorSpec("grey", self._samples.array.shape, FLOAT32, 0, 0)
        self._sampler = Preprocessor(InputConfig(range=(0, 255)), spec, Metadata(), choose_target(), Cache())
        self.memory = _Background()

    async def process(self, item: Item) -> bool:
        frame = item.frame
        await fill_input(self._sampler, self._samples, frame.picture, self._sampler.whole(frame.picture))
        grey = self._samples.array
        cells = (grey[::2, ::2] + grey[::2, 1::2] + grey[1::2, ::2] + grey[1::2, 1::2]) / 4
        change = self.memory.compare(cells, frame.clock)

        size, *box = self._largest_patch(np.abs(change) > self._config.threshold)
        area = size / cells.size
        is_moving = size > 0 and area >= self._config.min_area
        result = item.record["results"][self.name] = {"moving": is_moving, "area": round(area, 4)}
        if is_moving:
            result["box"] = (np.array(box) * ([frame.width / _COLUMNS, frame.height / _ROWS] * 2)).round(1).tolist()
        return is_moving
