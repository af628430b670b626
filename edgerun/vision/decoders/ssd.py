"""Detectors that end in TFLite_Detection_PostProcess, or in the same four outputs."""

from collections.abc import Sequence

import numpy as np

from edgerun.errors import ConfigError
from edgerun.graph import Array, Shape
from edgerun.vision.decoders.base import DECODERS, ModelFacts, is_scalar
from edgerun.vision.decoders.detector import Candidates, Detector, DetectorConfig
from edgerun.vision.decoders.origins import Origin

_BACKGROUND_NAMES = ("???", "background", "__background__")
_ORIGINS = {"classes": Origin.WHOLE_NUMBER, "scores": Origin.PROBABILITY}


class SsdConfig(DetectorConfig, frozen=True, kw_only=True, tag="ssd"):
    """The keys of the `ssd` decoder."""


@DECODERS.add(SsdConfig)
class Ssd(Detector):
    """Reads the boxes that a model's own post-processing has chosen."""

    def __init__(self, config: SsdConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["boxes", "classes", "scores", "count"])
        self._boxes = self.require("boxes", "[1, n, 4]", lambda shape: len(shape) == 3 and shape[::2] == (1, 4))
        self._find_classes_and_scores(slots=self._boxes.spec.shape[1])
        self._count = self.find("count", "[1]", is_scalar)
        self.load_labels(config, None)
        # These models never report the background, so a list that starts with it would shift every name.
        if config.labels is not None and self.label(0).lower() in _BACKGROUND_NAMES:
            advice = "remove that line, so that class 0 is the first real one"
            raise ConfigError(f"labels: {config.labels} starts with {self.label(0)!r}; {advice}")

    def is_unmistakable(self, has_labels: bool) -> bool:
        is_yolo_nas = self._count is self.outputs[0] and bool(self.model.nodes_named("SUPPRESS"))
        return len(self.outputs) == 4 and self._count is not None and not is_yolo_nas

    def _find_classes_and_scores(self, slots: int) -> None:
        """The two have one shape, so they are told apart by what produces them, or else by their order."""

        def fits(shape: Shape) -> bool:
            return shape == (1, slots)

        def is_recognised(role: str) -> bool:
            return any(fits(output.spec.shape) and output.is_all(_ORIGINS[role]) for output in self.outputs)

        # TF1 exports boxes, classes, scores and count; TF2 exports scores, boxes, count and classes.
        roles = ["classes", "scores"] if self._boxes.index == 0 else ["scores", "classes"]
        roles.sort(key=is_recognised, reverse=True)
        chosen = {role: self.require(role, f"[1, {slots}]", fits, _ORIGINS[role]) for role in roles}
        self._classes = chosen["classes"]
        self._scores = chosen["scores"]
        if self._scores.is_all(Origin.WHOLE_NUMBER) or self._classes.is_all(Origin.PROBABILITY):
            raise self.misread(f"class numbers in output {self._scores.index}, or scores in {self._classes.index}")

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        scores = self._scores.real(outputs)[0]
        classes = self._classes.real(outputs)[0]
        if self._count is not None:  # The slots past it hold whatever was left there.
            used = np.count_nonzero(np.arange(len(scores)) < self._count.real(outputs).round().item())
            scores = scores[:used]
            classes = classes[:used]
        self.require_probabilities(scores)  # Before the classes, since a score of 83 tells the user more.
        classes = self.as_class_numbers(classes, self._classes)
        kept = self.keeps(scores, classes)
        if not len(kept):
            return None
        top, left, bottom, right = self._boxes.real(outputs)[0, kept].T
        boxes = np.stack([left, top, right, bottom], axis=1) * (self.model.size * 2)
        return Candidates(boxes, scores[kept], classes[kept])
