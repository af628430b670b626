"""Run a model on the whole frame, on tiles of it, or on a crop of each object that an earlier step found."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import trio
from msgspec.structs import replace

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import InputError
from edgerun.network.interface import Outputs
from edgerun.options import Positive, Priority
from edgerun.pipeline.frame import Item
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.notifications import Notification, Started
from edgerun.pipeline.own_thread import OwnThread
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.steps.infer.camera import CameraFeeders
from edgerun.pipeline.steps.infer.per_track import PerTrack, Tracks
from edgerun.pipeline.steps.infer.targets import Each, Targets
from edgerun.tasks.feeder import Feeder
from edgerun.tasks.processing import Processing
from edgerun.vision.decoders.base import Window
from edgerun.vision.decoders.classify import Classify
from edgerun.vision.decoders.detector import Detector
from edgerun.vision.decoders.python import PythonDecoder
from edgerun.vision.decoders.text import Text
from edgerun.vision.geometry.shapes import Rectangle
from edgerun.vision.records import Details, Record, attributes_of, has_attributes, listed, results_of
from edgerun.vision.tiles import Tiles, lay_tiles, merge_tiles
from edgerun.vision.voting import Reading, best_score, joined_lines, yes_or_no
from edgerun.vision.warp.crop import Crop, crop_around

_PIXELS_FOR_PARTS = 1920  # The width of frame that crops and tiles ask of a camera that can choose.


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
    tracks: Tracks = field(default_factory=Tracks)


@STEPS.add(InferConfig)
class Infer(Step):
    """Runs a model, and adds what its decoder finds to the record."""

    memory: _Memory

    def __init__(self, config: InferConfig, context: StepContext) -> None:
        super().__init__(config, context, config.model)
        self.config = config
        self.model = context.model(config.model)
        if not isinstance(self.model.processing, Processing):
            problem = f"{config.model!r} takes sound, which is not one picture, so it needs a `listen` step"
            raise (context.where / "model").error(problem)
        self._size = self.model.processing.preprocessor.size
        self.pixels = max(self._size) if config.each is None and config.tiles is None else _PIXELS_FOR_PARTS
        self._crop = config.crop or Crop()
        self._priority = config.priority or self.model.config.priority
        self._targets: Targets | None = None
        self._parent: Infer | None = None  # The step in whose crops its objects are found.
        self._per_track: PerTrack | None = None  # Its own, or that of the step that it follows from.
        self.runs_per_track = config.each.per_track if config.each else None
        self.makes_objects = config.each is None and self.model.decoder.finds_objects
        self.models = {config.model} if self.makes_objects else set()
        if self.makes_objects and isinstance(decoder := self.model.decoder, Detector):
            numbers = decoder.labels if decoder.wanted is None else decoder.wanted.tolist()
            self.classes = {number: decoder.label(number) for number in numbers}
            self.labels = () if decoder.wanted is None else [*self.classes.values()]
        self._has_state = self.model.is_stateful or isinstance(self.model.decoder, PythonDecoder)
        self._is_incremental = self.model.file.is_incremental and config.each is None
        self._camera: CameraFeeders | None = None  # It is not in `memory`, so that a reload starts afresh.
        self.ordered = self._has_state or self._is_incremental or self.runs_per_track is not None
        self.memory = _Memory()
        earlier = [step for step in context.earlier if isinstance(step, Infer)]
        context.require_unused(self.name, but=[step for step in earlier if step.config.each != config.each])
        if config.each is not None:
            self._check_each(config.each, context, earlier)
        elif config.crop is not None:
            raise (context.where / "crop").error("`crop` needs `each`, to say which objects to crop")
        if config.tiles is not None:
            self._check_tiles(config.tiles, context)

    def _check_each(self, each: Each, context: StepContext, earlier: Sequence["Infer"]) -> None:
        if self.model.is_stateful:
            problem = "a model with state cannot run on each object, since one's state would reach the next"
            raise (context.where / "each").error(problem)
        detectors = [step.config.model for step in earlier if step.makes_objects]
        if each.model not in detectors:
            on_crops = [step for step in earlier if step.config.each and step.model.decoder.finds_objects]
            self._parent = next((step for step in on_crops[::-1] if each.model in (step.name, step.config.model)), None)
        if self._parent is not None:
            each = replace(each, model=self._parent.config.model)
            detectors = [self._parent.config.model]
            self._per_track = self._parent._per_track
        self._targets = Targets(each, self._crop, context, detectors)
        if self._per_track is not None:
            if self.every != 1:
                raise (context.where / "every").error("it runs whenever the step with `per_track` does")
            self._per_track.steps.append(self)
        elif each.per_track is not None:
            context.require_tracks("`per_track` is for tracks")
            self._per_track = PerTrack(self, each.per_track)
        if self._per_track is not None and self.config.priority is None and self._priority == "medium":
            self._priority = "low"

    @property
    def _leads(self) -> bool:
        """Whether it chooses the sightings, for itself and for the steps that follow from it."""
        return self._per_track is not None and self._per_track.steps[0] is self

    def _check_tiles(self, tiles: Tiles, context: StepContext) -> None:
        where = context.where / "tiles"
        if not self.makes_objects or self._has_state:
            raise where.error("tiles are for a detector without state, on the whole frame")
        side = min(tiles.extent(self._size))
        if tiles.shared(side) >= side:
            raise (where / "overlap").error(f"give a share under 1, or fewer pixels than a tile's {side:g}")

    def listen(self, notification: Notification) -> None:
        if isinstance(notification, Started):
            self._engine = notification.engine
            self._can_wait = not (notification.source.live or notification.source.config.realtime)
            if self.memory.feeder is None or self.memory.model is not self.model:
                self.memory.model = self.model
                self.memory.feeder = self.model.feeder.session(is_camera=False)
            self._feeder = self.memory.feeder
            if self._is_incremental:
                self._camera = CameraFeeders(self._feeder)
            if self._per_track is not None and self._leads:
                self.memory.tracks = self._per_track.take_over(self.memory.tracks)
                if notification.source.is_camera or notification.source.config.realtime:
                    self._per_track.nursery = notification.nursery

    def skip(self, item: Item) -> None:
        if self._per_track is not None and self._leads:
            self._per_track.annotate(item)

    async def process(self, item: Item) -> bool:
        """If the deadline passes, `DeadlineExceeded` is raised and the record is as it was."""
        deadline = trio.current_time() + (self.config.timeout or math.inf)
        objects = item.record["objects"]
        if self._per_track is not None:
            if self._leads:
                await self._per_track.process(item, deadline)
            return any(self.name in attributes_of(one) or self.name in results_of(one) for one in objects)
        if self._targets is not None:
            results = await self.run_on(item, [crop for one in objects for crop in self.crops_of(one, item)], deadline)
            return any(map(self.model.decoder.found, results))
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
        if self._per_track is not None:
            self._per_track.close()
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

        async def run(shown: Rectangle) -> tuple[Outputs, Window]:
            window = feeder.processing.window(picture, shown, item.details)
            return await feeder.run(picture, window, self._priority, deadline, is_crop, self._can_wait), window

        outputs, window = await run(part)
        decoder = feeder.processing.decoder
        if is_crop and isinstance(decoder, Text) and decoder.may_be_upside_down(outputs):
            turned = await run(part._replace(turn=part.turn + math.pi))
            if decoder.reads_better(turned[0], outputs):
                outputs, window = turned
        if isinstance(decoder, PythonDecoder):
            decode = partial(decoder.decode_with, outputs=outputs, window=window)
            return await self.memory.decoder_thread.call(decoder.code, self._engine, decode)
        return decoder.decode_crop(outputs, window) if is_crop else decoder.decode(outputs, window)

    async def _on_tiles(self, item: Item, config: Tiles, deadline: float) -> Record:
        tiles = lay_tiles(config, self._size, item.frame.width, item.frame.height)
        results = await self._on_parts(item, [Rectangle.of_box(*tile) for tile in tiles], deadline)
        objects = merge_tiles(tiles, [result["objects"] if result else [] for result in results])
        assert isinstance(self.model.decoder, Detector)
        return {"objects": objects[: self.model.decoder.max_objects]}

    def crops_of(self, found: Record, item: Item) -> list[Record]:
        """Return what to crop for one of a record's objects: itself, what earlier steps found in it, or nothing."""
        assert self._targets is not None and self.config.each is not None
        if self.config.each.where and not has_attributes(found, self.config.each.where):
            return []
        if (parent := self._parent) is None:
            return [found] if self._targets.has(found) else []
        return [
            inner
            for outer in parent.crops_of(found, item)
            for inner in listed(results_of(outer).get(parent.name), "objects")
            # A letterbox shows the model more than the crop, and what it finds there is another object's.
            if self._targets.has(inner) and parent._part(outer, item).contains(*Rectangle.of_box(*inner["box"]).centre)
        ]

    async def run_on(self, item: Item, targets: Sequence[Record], deadline: float) -> list[Record]:
        """Run on a crop of each of these objects. Give each its result, and return those."""
        align = self._crop.align
        if align is not None and any(len(one.get("keypoints", ())) <= max(align.keypoints) for one in targets):
            raise InputError(f"`crop.align` needs keypoint {max(align.keypoints)}, which an object does not have")
        crops = (self._part(one, item) for one in targets)
        results = await _all([partial(self._find, self._feeder, item, crop, deadline, is_crop=True) for crop in crops])
        for result, target in zip(results, targets, strict=True):
            self._keep(result, target)
        return [result for result in results if result is not None]

    async def run_on_still(self, item: Item) -> Record | None:
        """Return the result for a whole picture that is none of the camera's."""
        whole = Rectangle.of_box(0, 0, item.frame.width, item.frame.height)
        return await self._find(self.model.feeder.session(is_camera=False), item, whole, math.inf)

    async def crops_in_still(self, item: Item, objects: Sequence[Record]) -> list[Record]:
        """Return what to crop in such a picture, given its objects. A step with nothing to crop looks at all of it."""
        assert self._targets is not None
        if (parent := self._parent) is not None:
            outer = await parent.crops_in_still(item, objects)
            results = await parent.run_on(item, outer, math.inf) if outer else [await parent.run_on_still(item)]
            objects = [one for result in results for one in listed(result, "objects")]
        return [one for one in objects if self._targets.has(one)]

    def reading_of(self, results: Sequence[Record], details: Details, weight: float) -> Reading | None:
        """Return the one reading that the results for a sighting's crops amount to, if there is any."""
        decoder = self.model.decoder
        if not results or (decoder.finds_objects and decoder.class_count == 1):  # Its label would tell nothing.
            return None
        if isinstance(decoder, Classify) and decoder.has_one_label:
            return Reading(yes_or_no(max(results, key=best_score), decoder.threshold), None, weight)
        readings = [Reading(result, details.array_of(result), weight) for result in results]
        if isinstance(decoder, Text) and decoder.pattern is None:
            return joined_lines(readings)
        return max(readings, key=lambda reading: best_score(reading.result))

    def _part(self, found: Record, item: Item) -> Rectangle:
        return crop_around(found, item.details.box_of(found), self._crop)

    def _keep(self, result: Record | None, owner: Record) -> bool:
        """Put the result among those of a record or an object, and say whether it counts as a find."""
        if result is None:
            return False
        owner.setdefault("results", {})[self.name] = result
        return self.model.decoder.found(result)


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
