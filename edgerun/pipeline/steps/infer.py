"""Run a model on the whole frame, or on a crop of each object that an earlier one found."""

from functools import cached_property

from edgerun.actors.concurrency import bare_nursery
from edgerun.options import Options, Priority
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.tasks.crop import Crop, crop_around
from edgerun.tasks.decoders.base import Classes
from edgerun.tasks.decoders.detector import Detector
from edgerun.tasks.feeder import Feeder
from edgerun.tasks.records import Record, Segmentation


class Each(Options, frozen=True, kw_only=True):
    model: str
    classes: Classes | None = None


class InferConfig(StepConfig, frozen=True, kw_only=True, tag="infer"):
    model: str
    priority: Priority | None = None
    each: Each | None = None
    crop: Crop | None = None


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
        self._wanted_labels: set[str] | None = None
        self.makes_objects = config.each is None and isinstance(self._model.decoder, Detector)
        self.ordered = self._model.is_stateful
        earlier = [step for step in context.earlier if isinstance(step, Infer)]
        context.require_unused(self.name, but=[step for step in earlier if step.config.each != config.each])
        if config.each is not None:
            self._check_each(config.each, context, [step.config.model for step in earlier if step.makes_objects])
        elif config.crop is not None:
            raise (context.where / "crop").error("`crop` needs `each`, to say which objects to crop")

    def _check_each(self, each: Each, context: StepContext, earlier_detectors: list[str]) -> None:
        where = context.where / "each"
        if self._model.is_stateful:
            raise where.error("a model with state cannot run on each object, since one's state would reach the next")
        if each.model not in context.models:
            raise (where / "model").unknown("model", each.model, context.models)
        detector = context.models[each.model].decoder
        if each.model not in earlier_detectors or not isinstance(detector, Detector):
            raise (where / "model").error(f"no earlier step finds objects with {each.model!r}")
        if each.classes is not None:
            with where.blamed():
                self._wanted_labels = {detector.label(number) for number in detector.class_numbers(each.classes)}
        if self._crop.align is not None and max(self._crop.align.keypoints) >= detector.keypoint_count:
            problem = f"{each.model!r} gives {detector.keypoint_count} keypoints, numbered from 0"
            raise (context.where / "crop" / "align" / "keypoints").error(problem)

    @cached_property
    def _feeder(self) -> Feeder:
        """Each step has a state of its own, if the model has one."""
        return self._model.feeder.session()

    def skip(self, item: Item) -> None:
        if self.makes_objects:
            item.unsearched.add(self.config.model)

    async def process(self, item: Item) -> bool:
        if self.config.each is None:
            return await self._on_frame(item)
        targets = [one for one in item.record["objects"] if one.get("model") == self.config.each.model]
        if self._wanted_labels is not None:
            targets = [one for one in targets if one.get("label") in self._wanted_labels]
        finds: list[bool] = []
        if len(targets) == 1:  # The usual case needs no further task.
            await self._on_crop(item, targets[0], finds)
        elif targets:
            async with bare_nursery() as nursery:
                for target in targets:
                    nursery.start_soon(self._on_crop, item, target, finds)
        return any(finds)

    async def _on_frame(self, item: Item) -> bool:
        result = await self._feeder.find(item.frame.picture, self._priority)
        if result is None or not self.makes_objects:
            return self._keep(result, item.record, item)
        item.record["objects"] += result["objects"]
        return bool(result["objects"])

    async def _on_crop(self, item: Item, target: Record, finds: list[bool]) -> None:
        crop = crop_around(target, self._crop, self._model.preprocessor)
        result = await self._feeder.find(item.frame.picture, self._priority, crop)
        finds.append(self._keep(result, target, item))

    def _keep(self, result: Record | None, owner: Record, item: Item) -> bool:
        """Put the result among those of a record or an object, and say whether it counts as a find."""
        if result is None:
            return False
        owner.setdefault("results", {})[self.name] = result
        if isinstance(result, Segmentation):
            item.masks.append(result.mask)
        return self._model.decoder.found(result)
