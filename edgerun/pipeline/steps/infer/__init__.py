"""Run a model on the whole frame, on tiles of it, or on a crop of each object that an earlier step found."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import InputError
from edgerun.options import Positive, Priority
from edgerun.pipeline.frame import Item
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.notifications import Notification, Started
from edgerun.pipeline.own_thread import OwnThread
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.steps.infer.camera import CameraFeeders
from edgerun.pipeline.steps.infer.targets import Each, Targets
from edgerun.tasks.feeder import Feeder
from edgerun.vision.decoders.base import Window
from edgerun.vision.decoders.detector import Detector
from edgerun.vision.decoders.python import PythonDecoder
from edgerun.vision.geometry.shapes import Rectangle
from edgerun.vision.records import Record
from edgerun.vision.tiles import Tiles, lay_tiles, merge_tiles
from edgerun.vision.warp.crop import Crop, crop_around


class InferConfig(StepConfig, frozen=True, kw_only=True, tag="infer"):
    """The keys of an `infer` step."""

    model: str
    priority: Priority | None = None
    each: Each | None = None
    crop: Crop | None = None
    tiles: Tiles | None = None
    timeout: Positive | None = None


@dataclass
class _Memory:
    """What one step has of its own: the model's state if it has one, and the user's decoder if there is one."""

    model: DeployedModel | None = None
    feeder: Feeder | None = None
    decoder_thread: OwnThread = field(default_factory=OwnThread)


@STEPS.add(InferConfig)
class Infer(Step):
    """Runs a model, and adds what its decoder finds to the record."""

    memory: _Memory

    def __init__(self, config: InferConfig, context: StepContext) -> None:
        super().__init__(config, context, config.model)
        if config.model not in context.models:
            raise (context.where / "model").unknown("model", config.model, context.models)
        self.config = config
        self._model = context.models[config.model]
        self._crop = config.crop or Crop()
        self._priority = config.priority or self._model.config.priority
        self._targets: Targets | None = None
        self.makes_objects = config.each is None and self._model.decoder.finds_objects
        self.models = {config.model} if self.makes_objects else set()
        self._has_state = self._model.is_stateful or isinstance(self._model.decoder, PythonDecoder)
        self._is_incremental = self._model.file.is_incremental and config.each is None
        self._camera: CameraFeeders | None = None  # It is not in `memory`, so that a reload starts afresh.
        self.ordered = self._has_state or self._is_incremental
        self.memory = _Memory()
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
        if not self.makes_objects or self._has_state:
            raise where.error("tiles are for a detector without state, on the whole frame")
        side = min(tiles.extent(self._model.preprocessor.size))
        if tiles.shared(side) >= side:
            raise (where / "overlap").error(f"give a share under 1, or fewer pixels than a tile's {side:g}")

    def listen(self, notification: Notification) -> None:
        if isinstance(notification, Started):
            self._engine = notification.engine
            self._can_wait = not (notification.source.live or notification.source.config.realtime)
            if self.memory.feeder is None or self.memory.model is not self._model:
                self.memory.model = self._model
                self.memory.feeder = self._model.feeder.session(is_camera=False)
            self._feeder = self.memory.feeder
            if self._is_incremental:
                self._camera = CameraFeeders(self._feeder)

    async def process(self, item: Item) -> bool:
        """If the deadline passes, `DeadlineExceeded` is raised and the record is as it was."""
        deadline = trio.current_time() + (self.config.timeout or math.inf)
        if self._targets is not None:
            return await self._on_crops(item, self._targets.among(item.record["objects"]), deadline)
        if self.config.tiles is not None:
            result: Record | None = await self._on_tiles(item, self.config.tiles, deadline)
        else:
            [result] = await self._on_parts(
                item, [Rectangle.of_box(0, 0, item.frame.width, item.frame.height)], deadline
            )
        if result is None or not (self.makes_objects and "objects" in result):
            return self._keep(result, item.record)
        item.record["objects"] += result["objects"]
        return bool(result["objects"])

    async def close(self) -> None:
        await self.memory.decoder_thread.aclose()

    async def _on_parts(self, item: Item, parts: Sequence[Rectangle], deadline: float) -> list[Record | None]:
        """Run on the whole frame or on its tiles, which are in the same places in every frame."""
        camera = self._camera
        feeders = [self._feeder] * len(parts) if camera is None else camera.for_frame(item.frame, len(parts))
        pairs = zip(feeders, parts, strict=True)
        results = await _all([partial(self._find, feeder, item, part, deadline) for feeder, part in pairs])
        if camera is not None:
            self.savings = camera.note_frame_done()
        return results

    async def _find(
        self, feeder: Feeder, item: Item, part: Rectangle, deadline: float, is_crop: bool = False
    ) -> Record | None:
        """Return what the decoder makes of a part of the frame."""
        picture = item.frame.picture
        feeder = await feeder.for_size(*part.extent, deadline)
        window = Window(feeder.processing.preprocessor.fit(*part), picture.width, picture.height, item.details)
        outputs = await feeder.run(picture, window, self._priority, deadline, is_crop, self._can_wait)
        decoder = feeder.processing.decoder
        if isinstance(decoder, PythonDecoder):
            decode = partial(decoder.decode_with, outputs=outputs, window=window)
            return await self.memory.decoder_thread.call(decoder.code, self._engine, decode)
        return decoder.decode_crop(outputs, window) if is_crop else decoder.decode(outputs, window)

    async def _on_tiles(self, item: Item, config: Tiles, deadline: float) -> Record:
        tiles = lay_tiles(config, self._model.preprocessor.size, item.frame.width, item.frame.height)
        results = await self._on_parts(item, [Rectangle.of_box(*tile) for tile in tiles], deadline)
        objects = merge_tiles(tiles, [result["objects"] if result else [] for result in results])
        assert isinstance(self._model.decoder, Detector)
        return {"objects": objects[: self._model.decoder.max_objects]}

    async def _on_crops(self, item: Item, targets: Sequence[Record], deadline: float) -> bool:
        align = self._crop.align
        if align is not None and any(len(one.get("keypoints", ())) <= max(align.keypoints) for one in targets):
            raise InputError(f"`crop.align` needs keypoint {max(align.keypoints)}, which an object does not have")
        crops = (crop_around(one, item.details.box_of(one), self._crop) for one in targets)
        results = await _all([partial(self._find, self._feeder, item, crop, deadline, is_crop=True) for crop in crops])
        finds = [self._keep(result, target) for result, target in zip(results, targets, strict=True)]
        return any(finds)

    def _keep(self, result: Record | None, owner: Record) -> bool:
        """Put the result among those of a record or an object, and say whether it counts as a find."""
        if result is None:
            return False
        owner.setdefault("results", {})[self.name] = result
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
