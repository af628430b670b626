"""What follows from Ultralytics' metadata: which decoder an export needs, and how it was shown its pictures."""

from collections.abc import Mapping

from edgerun.errors import ConfigError
from edgerun.formats.metadata import Ultralytics
from edgerun.vision.decoders.detector import IMAGENET_LEVELS

DETECTOR_INPUT = {"resize": "letterbox", "fill": 114, "range": (0, 1)}
_RT_DETR_INPUT = {"resize": "stretch", "range": (0, 1)}
_CLASSIFIER_INPUT = {"resize": "crop", "range": (0, 1)}
_V5_CLASSIFIER_INPUT = {"resize": "crop", **IMAGENET_LEVELS}

_DECODER_BY_TASK = {"detect": "yolo", "pose": "yolo", "segment": "yolo", "obb": "yolo", "classify": "classify"}


def decoder_for(task: str) -> str:
    if task not in _DECODER_BY_TASK:
        known = ", ".join(_DECODER_BY_TASK)
        raise ConfigError(f"the model's task is {task!r}, and `auto` reads only {known}; give `output` a `type`")
    return _DECODER_BY_TASK[task]


def is_rt_detr(export: Ultralytics | None) -> bool:
    """Its table has the shape of an end-to-end YOLO's, but each box is a centre and a size."""
    return export is not None and export.head == "RTDETRDecoder"


def input_for(export: Ultralytics, decoder: str) -> Mapping[str, object]:
    """Return the `input` keys with which Ultralytics runs this model."""
    if decoder == "classify":
        return _V5_CLASSIFIER_INPUT if export.task is None else _CLASSIFIER_INPUT
    return _RT_DETR_INPUT if decoder == "detr" or is_rt_detr(export) else DETECTOR_INPUT
