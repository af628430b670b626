"""Run a model on the whole frame, on tiles of it, or on a crop of each object that an earlier step found."""

import math
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import Self

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import InputError
from edgerun.options import Positive, Priority
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.steps.infer.targets import Each, Targets
from edgerun.tasks.feeder import Feeder
from edgerun.vision.decoders.detector import Detector
from edgerun.vision.records import Record, Segmentation
from edgerun.vision.tiles import Tiles, lay_tiles, merge_tiles
from edgerun.vision.warp.crop import Crop, crop_around


class InferConfig(StepConfig, frozen=True, kw_only=True, tag="infer"):
    model: str
    priority: Priority | None = None
    each: Each | None = None
    crop: Crop | None = None
    tiles: Tiles | None = None
    timeout: Positive | None = None


@STEPS.add(InferConfig)
class Infer(Step):
    def __init__(self, config: InferConfig, context: StepContext) -> None:
        super().__init__(config, context, config.model)
        if config.model not in context.models:
            raise (context.where / "model").unknown("model", config.model, context.models)
        self.config = config
        self._model = context.models[config.model]
        self._crop = config.crop or Crop()
        self._priority = config.priority or self._model.config.priority
        self._targets: Targets | None = None
        self.makes_objects = config.each is None and isinstance(self._model.decoder, Detector)
        self.ordered = self._model.is_stateful
        earlier = [step for step in context.earlier if isinstance(step, Infer)]
        context.require_unused(self.name, but=[step for step in earlier if step.config.each != config.each])
        if config.each is not None:
            if self._model.is_stateful:
                problem = "a model with state cannot run on each object, since one's state would reach the next"
                raise (context.where / "each").error(problem)
            detectors = [step.config.model for step in earlier if step.makes_objects]
            self._targets = Targets(config.each, self._crop, context, detectors)
        elif config.crop is not None:
            raise (context.where / "crop").error("`crop` needs `each`, to say which objects to crop")
        if config.tiles is not None:
            self._check_tiles(config.tiles, context)

    def _check_tiles(self, tiles: Tiles, context: StepContext) -> None:
        where = context.where / "tiles"
        if not self.makes_objects or self._model.is_stateful:
            raise where.error("tiles are for a detector without state, on the whole frame")
        side = min(tiles.extent(self._model.preprocessor.size))
        if tiles.shared(side) >= side:
            raise (where / "overlap").error(f"give a share under 1, or fewer pixels than a tile's {side:g}")

    @cached_property
    def _feeder(self) -> Feeder:
        """Each step has a state of its own, if the model has one."""
        return self._model.feeder.session()

    def inherit(self, earlier: Self) -> None:
        if earlier._model is self._model:
            self._feeder = earlier._feeder

    def skip(self, item: Item) -> None:
        if self.makes_objects:
            item.unsearched.add(self.config.model)

    async def process(self, item: Item) -> bool:
        """If the deadline passes, `DeadlineExceeded` is raised and the record is as it was."""
        deadline = trio.current_time() + (self.config.timeout or math.inf)
        if self._targets is not None:
            return await self._on_crops(item, self._targets.among(item.record["objects"]), deadline)
        if self.config.tiles is not None:
            result: Record | None = await self._on_tiles(item, self.config.tiles, deadline)
        else:
            result = await self._feeder.find(item.frame.picture, self._priority, deadline=deadline)
        if result is None or not self.makes_objects:
            return self._keep(result, item.record, item)
        item.record["objects"] += result["objects"]
        return bool(result["objects"])

    async def _on_tiles(self, item: Item, config: Tiles, deadline: float) -> Record:
        picture = item.frame.picture
        tiles = lay_tiles(config, self._model.preprocessor.size, picture.width, picture.height)
        results = await _all([partial(self._feeder.find_in, picture, self._priority, tile, deadline) for tile in tiles])
        objects = merge_tiles(tiles, [result["objects"] if result else [] for result in results])
        assert isinstance(self._model.decoder, Detector)
        return {"objects": objects[: self._model.decoder.max_objects]}

    async def _on_crops(self, item: Item, targets: Sequence[Record], deadline: float) -> bool:
        align = self._crop.align
        if align is not None and any(len(one.get("keypoints", ())) <= max(align.keypoints) for one in targets):
            raise InputError(f"`crop.align` needs keypoint {max(align.keypoints)}, which an object does not have")
        crops = (crop_around(target, self._crop, self._model.preprocessor) for target in targets)
        find = partial(self._feeder.find, item.frame.picture, self._priority, deadline=deadline)
        results = await _all([partial(find, crop) for crop in crops])
        finds = [self._keep(result, target, item) for result, target in zip(results, targets, strict=True)]
        return any(finds)

    def _keep(self, result: Record | None, owner: Record, item: Item) -> bool:
        """Put the result among those of a record or an object, and say whether it counts as a find."""
        if result is None:
            return False
        owner.setdefault("results", {})[self.name] = result
        if isinstance(result, Segmentation):
            item.masks.append(result.mask)
        return self._model.decoder.found(result)


async def _all(requests: Sequence[Callable[[], Awaitable[Record | None]]]) -> list[Record | None]:
    """Have the requests in flight together, and return their results in order."""
    if len(requests) < 2:  # The usual case needs no further task.
        return [await request() for request in requests]
    results: list[Record | None] = [None] * len(requests)

    async def run(position: int) -> None:
        results[position] = await requests[position]()

    async with bare_nursery() as nursery:
        for position in range(len(requests)):
            nursery.start_soon(run, position)
    return results
