import numpy as np

from edgerun.formats.tflite import read_module
from edgerun.graph import FLOAT32, INT32, Quant, TensorType
from edgerun.ops.detection import DetectionPostProcess
from edgerun.ops.suppression import NonMaxSuppressionV4, NonMaxSuppressionV5
from tests.ops.cases import NO_KERNEL, case
from tests.support.oracle import litert

UNIT = Quant.of(1 / 255)


def litert_with_unused_slots_cleared(model, feed):
    """LiteRT leaves them uninitialised."""
    op = read_module(model).subgraphs[0].nodes[0].op
    *columns, count = litert(model)(feed)
    detection, rank = np.divmod(
        np.arange(columns[0].shape[1]), 1 if op.use_regular_nms else op.max_classes_per_detection
    )
    for column in columns:
        column[0, (detection >= count[0]) | (rank >= op.num_classes)] = 0
    return [*columns, count]


def in_unit_interval(values, dtype):
    return {"data": values} if dtype == FLOAT32 else {"data": np.round(values * 255), "quant": UNIT}


@case(
    "float32",
    "uint8",
    over=("fast", "several_classes", "regular"),
    oracle=litert_with_unused_slots_cleared,
    declined=NO_KERNEL,
    declined_by=["GpuAcc"],
)
def detection_post_process(b, mode, dtype):
    count, classes = b.integer(1, 150), b.integer(1, 20)
    op = DetectionPostProcess(
        max_detections=b.integer(1, 25),
        max_classes_per_detection=b.integer(2, 4) if mode == "several_classes" else 1,
        detections_per_class=b.choice(1, 3, 100),
        use_regular_nms=mode == "regular",
        nms_score_threshold=b.choice(1e-8, 0.3, 0.95),
        nms_iou_threshold=b.choice(0.1, 0.3, 0.6),
        num_classes=classes,
        y_scale=10.0,
        x_scale=8.0,
        h_scale=5.0,
        w_scale=4.0,
    )
    encodings = b.input((1, count, b.choice(4, 4, 6)), dtype)
    # Boxes tie often in uint8. One box's classes never do, since LiteRT ranks those with an unstable sort.
    table = b.rng.random((count, 256)).argsort()[:, : classes + b.integer(0, 1)] / 255
    scores = b.input((1, *table.shape), dtype, **in_unit_interval(table, dtype))
    anchors = b.constant(dtype=dtype, **in_unit_interval(b.rng.uniform(0.1, 0.6, (count, 4)), dtype))
    return b.op(op, encodings, scores, anchors, dtype="float32", count=4)


def suppression_inputs(b):
    count = b.integer(1, 120)
    boxes = b.input((count, 4), data=b.rng.random((count, 4)))
    scores = b.input((count,), data=b.rng.random(count).round(b.choice(1, 2, 6)))  # Often with ties.
    thresholds = b.choice(0.0, 0.2, 0.5, 1.0), b.choice(-1.0, 0.1, 0.8)
    settings = [b.input((), data=value) if b.choice(False, True) else b.constant(value) for value in thresholds]
    return [boxes, scores, b.constant(b.integer(1, 30)), *settings]


@case(declined=NO_KERNEL)
def non_max_suppression_v4(b):
    return b.node(NonMaxSuppressionV4(), suppression_inputs(b), [TensorType((), INT32)] * 2)


@case(declined=NO_KERNEL)
def non_max_suppression_v5(b):
    inputs = [*suppression_inputs(b), b.constant(b.choice(0.0, 0.1, 0.5))]
    return b.node(NonMaxSuppressionV5(), inputs, [TensorType((), dtype) for dtype in (INT32, FLOAT32, INT32)])
