"""Detectors that end in TFLite_Detection_PostProcess, or in the same four outputs."""

from collections.abc import Sequence

from edgerun.errors import ConfigError
from edgerun.graph import Array
from edgerun.pipeline.decoders.base import DECODERS, Candidates, Detector, DetectorConfig, ModelShape, is_scalar


class SsdConfig(DetectorConfig, frozen=True, kw_only=True, tag="ssd"):
    pass


@DECODERS.add(SsdConfig)
class Ssd(Detector):
    def __init__(self, config: SsdConfig, model: ModelShape) -> None:
        super().__init__(config, model, ["boxes", "classes", "scores", "count"])
        self._boxes = self.require("boxes", "[1, n, 4]", lambda shape: len(shape) == 3 and shape[::2] == (1, 4))
        slots = self._boxes.spec.shape[1]
        # TF1 exports boxes, classes, scores, count; TF2 exports scores, boxes, count, classes.
        roles = ("classes", "scores") if self._boxes.index == 0 else ("scores", "classes")
        lists = {role: self.require(role, f"[1, {slots}]", lambda shape: shape == (1, slots)) for role in roles}
        self._classes, self._scores = lists["classes"], lists["scores"]
        self._count = self.find("count", "[1]", is_scalar)
        self.load_labels(config, None)
        # These models never report the background, so a list that starts with it would shift every name.
        if config.labels is not None and self.label(0).lower() in ("???", "background", "__background__"):
            advice = "remove that line, so that class 0 is the first real one"
            raise ConfigError(f"labels: {config.labels} starts with {self.label(0)!r}; {advice}")

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        scores, classes = self._scores.real(outputs)[0], self._classes.real(outputs)[0].round()
        kept = self.keeps(scores, classes)
        if self._count is not None:  # The slots past it hold whatever was left there.
            kept = kept[kept < self._count.real(outputs).round().item()]
        if not len(kept):
            return None
        boxes = self._boxes.real(outputs)[0, kept][:, [1, 0, 3, 2]] * (self.model.size * 2)
        return Candidates(boxes, scores[kept], classes[kept])
