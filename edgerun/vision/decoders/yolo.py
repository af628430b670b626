"""The `yolo` decoder: choosing among the forms in which a YOLO is exported."""

from edgerun.errors import ConfigError
from edgerun.vision.decoders.base import DECODERS, ModelFacts
from edgerun.vision.decoders.detector import Detector
from edgerun.vision.decoders.yolo_config import YoloConfig
from edgerun.vision.decoders.yolo_heads import YoloHeads
from edgerun.vision.decoders.yolo_lists import YoloColumns, YoloRows, YoloScores
from edgerun.vision.decoders.yolo_table import YoloTable


@DECODERS.add(YoloConfig)
def yolo(config: YoloConfig, model: ModelFacts) -> Detector:
    shapes = [spec.shape for spec in model.outputs]
    if len(shapes) > 1 and all(len(shape) > 3 for shape in shapes):
        return YoloHeads(config, model)
    if config.anchors is not None:
        raise ConfigError("anchors are for a YOLO with an output for each stride")
    has_boxes_alone = any(len(shape) == 3 and shape[2] == 4 for shape in shapes) and model.ultralytics is None
    if has_boxes_alone and len(shapes) in (2, 4) and not config.outputs:
        form = YoloScores if len(shapes) == 2 else YoloColumns
        return form(config, model, config.iou_threshold)
    return YoloRows(config, model, config.iou_threshold) if len(shapes[0]) == 2 else YoloTable(config, model)
