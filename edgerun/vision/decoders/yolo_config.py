"""The keys of the `yolo` decoder, which its three forms share."""

from typing import Annotated

from msgspec import Meta

from edgerun.options import Fraction, Positive
from edgerun.vision.decoders.detector import DetectorConfig

USUAL_OVERLAP = 0.45  # YOLOv5's default.


class YoloConfig(DetectorConfig, frozen=True, kw_only=True, tag="yolo"):
    """The keys of the `yolo` decoder."""

    threshold: Fraction = 0.25
    iou_threshold: Fraction | None = None
    anchors: Annotated[tuple[tuple[Positive, Positive], ...], Meta(min_length=1, max_length=32)] | None = None
