"""`each`: which of a record's objects a model runs on."""

from collections.abc import Collection
from typing import Annotated

from msgspec import Meta

from edgerun.options import Options
from edgerun.pipeline.steps.base import StepContext
from edgerun.vision.decoders.base import Classes
from edgerun.vision.decoders.detector import Detector
from edgerun.vision.records import Record
from edgerun.vision.warp.crop import Crop


class Each(Options, frozen=True, kw_only=True):
    """The keys of `each`."""

    model: str | None = None
    classes: Classes | None = None
    where: dict[str, str] = {}
    per_track: Annotated[int, Meta(ge=1, le=1000)] | None = None


class Targets:
    """Picks the objects that `each` names."""

    def __init__(self, each: Each, crop: Crop, context: StepContext, earlier_detectors: Collection[str]) -> None:
        self._model = each.model
        self._deployed = set(context.models)
        self._labels = None if each.classes is None else set(map(str, each.classes))
        python_steps = [step.name for step in context.earlier if step.runs_user_code]
        self._names_a_step = each.model in python_steps and each.model not in earlier_detectors
        where = context.where / "each" / "model"
        if each.model is None:
            context.require_objects()
        elif each.model in earlier_detectors:
            self._check_against_detector(each.model, each.classes, crop, context)
        elif python_steps:
            pass  # A function may give its objects any `model`.
        elif each.model in context.models:
            raise where.error(f"no earlier step finds objects with {each.model!r}")
        else:
            raise where.unknown("model", each.model, context.models)

    def _check_against_detector(self, name: str, classes: Classes | None, crop: Crop, context: StepContext) -> None:
        detector = context.models[name].decoder
        if not isinstance(detector, Detector):  # A user's own decoder may give any label.
            return
        if classes is not None:
            with (context.where / "each").blamed():
                self._labels = {detector.label(number) for number in detector.class_numbers(classes)}
        if crop.align is not None and max(crop.align.keypoints) >= detector.keypoint_count:
            problem = f"{name!r} gives {detector.keypoint_count} keypoints, numbered from 0"
            raise (context.where / "crop" / "align" / "keypoints").error(problem)

    def has(self, found: Record) -> bool:
        return self._has_model(found.get("model")) and self._has_label(found.get("label"))

    def _has_model(self, model: str | None) -> bool:
        return self._model in (None, model) or (self._names_a_step and model not in self._deployed)

    def _has_label(self, label: object) -> bool:
        return self._labels is None or str(label) in self._labels
