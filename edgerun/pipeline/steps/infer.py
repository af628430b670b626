"""Run a model on the whole frame, or on a crop of each object that an earlier one found."""

import math
from typing import Annotated

import trio
from msgspec import Meta

from edgerun.actors.concurrency import bare_nursery
from edgerun.network.interface import Outputs
from edgerun.options import Options, Priority
from edgerun.pipeline.decoders.base import Classes, Detector
from edgerun.pipeline.frame import Item, Record, box_of
from edgerun.pipeline.geometry import Affine
from edgerun.pipeline.preprocess import Real
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, Surroundings
from edgerun.scheduler.network import Network

_SMALL_INPUT = 320 * 320  # Pixels. Up to this, sampling takes little longer than handing it to a thread.
KeypointIndex = Annotated[int, Meta(ge=0)]


class Each(Options, frozen=True, kw_only=True):
    model: str
    classes: Classes | None = None


class Align(Options, frozen=True, kw_only=True):
    keypoints: tuple[KeypointIndex, KeypointIndex]
    angle: Real = 0


class Crop(Options, frozen=True, kw_only=True):
    scale: Annotated[float, Meta(gt=0, le=100)] = 1
    square: bool = False
    shift: tuple[Real, Real] = (0, 0)
    align: Align | None = None


class InferConfig(StepConfig, frozen=True, kw_only=True, tag="infer"):
    model: str
    priority: Priority | None = None
    each: Each | None = None
    crop: Crop | None = None


@STEPS.add(InferConfig)
class Infer(Step):
    def __init__(self, config: InferConfig, around: Surroundings) -> None:
        super().__init__(config, around, config.model)
        if config.model not in around.models:
            raise (around.where / "model").unknown("model", config.model, around.models)
        self.model_name, self._model = config.model, around.models[config.model]
        self._each, self._crop = config.each, config.crop or Crop()
        self._priority = config.priority or self._model.priority
        self.makes_objects = config.each is None and isinstance(self._model.decoder, Detector)
        self.ordered = self._model.stateful
        self._labels: set[str] | None = None
        self._session: Network | None = None
        on_other_objects = [step for step in around.earlier if isinstance(step, Infer) and step._each != self._each]
        around.require_unused(self.name, but=on_other_objects)
        if config.each is not None:
            self._check_each(config.each, around)
        elif config.crop is not None:
            raise (around.where / "crop").error("`crop` needs `each`, to say which objects to crop")

    def _check_each(self, each: Each, around: Surroundings) -> None:
        where = around.where / "each"
        if self._model.stateful:
            raise where.error("a model with state cannot run on each object, since one's state would reach the next")
        if each.model not in around.models:
            raise (where / "model").unknown("model", each.model, around.models)
        source = around.models[each.model].decoder
        detectors = [step.model_name for step in around.earlier if isinstance(step, Infer) and step.makes_objects]
        if each.model not in detectors or not isinstance(source, Detector):
            raise (where / "model").error(f"no earlier step finds objects with {each.model!r}")
        if each.classes is not None:
            with where.blamed():
                self._labels = {source.label(number) for number in source.class_numbers(each.classes)}
        if self._crop.align is not None and max(self._crop.align.keypoints) >= source.keypoint_count:
            problem = f"{each.model!r} gives {source.keypoint_count} keypoints, numbered from 0"
            raise (around.where / "crop" / "align" / "keypoints").error(problem)

    def skip(self, item: Item) -> None:
        if self.makes_objects:
            item.unsearched.add(self.model_name)

    async def process(self, item: Item) -> bool:
        decoder = self._model.decoder
        if self._each is None:
            to_frame = self._model.preprocessor.whole(item.frame)
            outputs = await self._run(item, to_frame)
            if not isinstance(decoder, Detector):
                return self._keep(item.record, decoder.decode(outputs, to_frame, item))
            objects = decoder.detect(outputs, to_frame, item)
            item.record["objects"] += objects
            return bool(objects)

        found = []

        async def examine(target: Record) -> None:
            to_frame = self._around(target)
            found.append(self._keep(target, decoder.decode(await self._run(item, to_frame), to_frame, item)))

        targets = [one for one in item.record["objects"] if one.get("model") == self._each.model]
        targets = [one for one in targets if self._labels is None or one.get("label") in self._labels]
        if len(targets) == 1:
            await examine(targets[0])
        elif targets:
            async with bare_nursery() as nursery:
                for target in targets:
                    nursery.start_soon(examine, target)
        return any(found)

    def _keep(self, owner: Record, result: Record | None) -> bool:
        if result is not None:
            owner.setdefault("results", {})[self.name] = result
        return result is not None and self._model.decoder.found(result)

    def _around(self, target: Record) -> Affine:
        left, top, right, bottom = box_of(target)
        crop, width, height, turn = self._crop, right - left, bottom - top, 0.0
        if crop.align is not None:
            (x0, y0, *_), (x1, y1, *_) = (target["keypoints"][i] for i in crop.align.keypoints)
            turn = math.radians(crop.align.angle) + math.atan2(y1 - y0, x1 - x0)
        across, down = crop.shift[0] * width, crop.shift[1] * height
        x = (left + right) / 2 + across * math.cos(turn) - down * math.sin(turn)
        y = (top + bottom) / 2 + across * math.sin(turn) + down * math.cos(turn)
        if crop.square:
            width = height = max(width, height)
        return self._model.preprocessor.fit((x, y), (width * crop.scale, height * crop.scale), turn)

    async def _run(self, item: Item, to_frame: Affine) -> Outputs:
        preprocessor, spares = self._model.preprocessor, self._model.spare_inputs
        network = self._session = self._session or self._model.network.session()
        async with self._model.room[self._priority]:
            buffer = spares.pop() if spares else network.input_buffer()
            arguments = buffer.array, item.frame, to_frame, self._each is not None
            if math.prod(preprocessor.size) <= _SMALL_INPUT:
                preprocessor.fill(*arguments)
            else:
                await trio.to_thread.run_sync(preprocessor.fill, *arguments)
            outputs = await network.infer(buffer, priority=self._priority)
        spares.append(buffer)  # Not after an error, when a worker may still be reading it.
        return outputs
