"""Non-maximum suppression: what is refused, and degenerate boxes."""

import pytest

import edgerun
from edgerun.graph import INT32, TensorType
from edgerun.ops.detection import DetectionPostProcess
from edgerun.ops.suppression import NonMaxSuppressionV4
from tests.support.builder import Builder
from tests.support.oracle import assert_close, litert
from tests.support.refusals import load_with


def post_process(b):
    op = DetectionPostProcess(5, 1, 100, False, 0.1, 0.5, 3, 10.0, 10.0, 5.0, 5.0)
    b.op(op, b.input((1, 9, 4)), b.input((1, 9, 4)), b.input((9, 4)), count=4)


def suppression(b, boxes=((0, 0, 1, 1), (2, 2, 3, 3), (4, 4, 5, 5)), iou_threshold=0.5):
    inputs = [b.input((3, 4), data=boxes), b.input((3,), data=[0.9, 0.8, 0.7]), b.constant(4)]
    inputs += [b.input((), data=iou_threshold), b.constant(0.0)]
    return b.node(NonMaxSuppressionV4(), inputs, [TensorType((), INT32)] * 2)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"max_detections": -1}, "max_detections cannot be -1"),
        ({"max_detections": 2**30}, "past the limit"),
        ({"use_regular_nms": True, "detections_per_class": 0}, "detections_per_class cannot be 0"),
        ({"num_classes": 7}, "must score 9 boxes for 7 classes"),
        ({"nms_iou_threshold": 1.5}, "nms_iou_threshold 1.5 is not in"),
        ({"h_scale": 0.0}, "must be positive"),
    ],
)
def test_bad_attributes_are_refused(attributes, message):
    post_process(b := Builder())
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, **attributes)


def test_too_few_anchors_are_refused():
    post_process(b := Builder())
    with pytest.raises(edgerun.ModelError, match="must hold 9 anchors"):
        load_with(b, {2: b.input((8, 4))})


def test_an_unbounded_number_of_boxes_is_refused():
    suppression(b := Builder())
    with pytest.raises(edgerun.ModelError, match="depends on the run-time value"):
        load_with(b, {2: b.input((), "int32")})


def test_a_bad_threshold_at_run_time_is_an_input_error():
    suppression(b := Builder(), iou_threshold=2.0)
    with pytest.raises(edgerun.InputError, match=r"overlap threshold 2\.0 is not between 0 and 1"):
        load_with(b).run(b.feed)


def test_a_box_without_area_is_treated_as_in_litert():
    b = Builder()
    data = b.build(suppression(b, boxes=[(0, 0, 1, 1), (2, 2, 2, 3), (4, 4, 5, 5)]))
    assert_close(edgerun.load(data, backends=["CpuRef"]).run(b.feed), litert(data)(b.feed))
