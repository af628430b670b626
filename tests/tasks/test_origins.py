"""Decoders find an output's role from what produces it, and refuse what cannot be a score."""

import numpy as np
import pytest

from edgerun import BackendError, ConfigError
from edgerun.graph import FLOAT32, TensorType
from edgerun.ops import OPERATORS
from edgerun.pipeline.blueprint import Blueprint
from tests.support.builder import Builder
from tests.support.vision import records_of, write_deployment, write_echo_model, write_pictures

CELLS = 8 * 8 + 4 * 4 + 2 * 2


class Model(Builder):
    """A model of 64 by 64 pixels, whose outputs are computed but do not depend on the picture."""

    def __init__(self):
        super().__init__()
        self._zero = self.apply("MEAN", self.input((1, 64, 64, 3)), self.constant([0, 1, 2, 3]))

    def apply(self, name, *inputs, **attributes):
        return self.op(OPERATORS[name](**attributes), *inputs)

    def computed(self, values):
        return self.apply("ADD", self._zero, self.constant(np.float32(values)))


def deployment(folder, model, output):
    source = write_pictures(folder, [np.zeros((64, 64))])
    models = {"m": {"path": model, "input": {"range": [0, 1]}, "output": output}}
    return write_deployment(folder, source, [{"type": "infer", "model": "m"}], models)


def save(folder, model, outputs):
    (folder / "m.tflite").write_bytes(model.build(outputs))
    return "m.tflite"


@pytest.mark.parametrize("order", ["0123", "0213", "2031", "1023", "3120"])
def test_ssd_outputs_are_found_in_any_order(tmp_path, order):
    model = Model()
    keys = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 2, "nms_iou_threshold": 0.5}
    keys |= dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 1.0)
    inputs = model.computed(np.zeros((1, 1, 4))), model.computed([[[0.1, 0.8]]]), model.constant([[0.5] * 4])
    outputs = model.node(OPERATORS["TFLite_Detection_PostProcess"](**keys), inputs, [TensorType((), FLOAT32)] * 4)
    reshaped = [model.apply("RESHAPE", x, model.constant(x.shape)) for x in outputs]
    path = deployment(tmp_path, save(tmp_path, model, [reshaped[int(i)] for i in order]), {"type": "ssd"})
    assert records_of(path)[0]["objects"] == [{"model": "m", "label": "1", "score": 0.8, "box": [16, 16, 48, 48]}]


def yolo(folder, further_values):
    """A v8 head with one class: boxes, a sigmoid's scores, and perhaps something else after them."""
    model, logits = Model(), np.full((1, 1, CELLS), -9.0)
    logits[..., 0] = 2
    parts = [model.computed(np.full((1, 4, CELLS), 0.5)), model.apply("LOGISTIC", model.computed(logits))]
    parts += [model.computed(np.full((1, further_values, CELLS), 0.5))] if further_values else []
    table = model.apply("TRANSPOSE", model.apply("CONCATENATION", *parts, axis=1), model.constant([0, 2, 1]))
    return deployment(folder, save(folder, model, table), {"type": "yolo"})


def test_a_yolo_detector_is_read(tmp_path):
    assert [one["score"] for one in records_of(yolo(tmp_path, 0))[0]["objects"]] == [0.881]


@pytest.mark.parametrize("further_values", [51, 1], ids=["pose", "turned boxes"])
def test_a_yolo_that_is_no_detector_is_refused_before_it_runs(tmp_path, further_values):
    with pytest.raises(ConfigError, match=f"only the first 1 of the {1 + further_values} values .* for pose"):
        Blueprint.read(yolo(tmp_path, further_values))


BOX = [0.1, 0.1, 0.9, 0.9]


@pytest.mark.parametrize(
    ("kind", "outputs", "problem"),
    [
        ("ssd", [[[BOX]], [[0.9]], [[83]], [1]], "a score of 83"),
        ("ssd", [[[BOX]], [[0.9]], [[1]], [1]], "a class number of 0.9"),
        ("yolo", [np.full((1, 56, CELLS), 83)], "a score of 83"),
        ("yolo", [np.full((1, 56, CELLS), np.nan)], "a score of nan"),
        ("yolo", [[[[*BOX, 1, 0.6]]]], "a class number of 0.6"),
        ("pose", [[[[[0.5, 0.5, 83]]]]], "a score of 83"),
    ],
)
def test_values_that_cannot_be_what_they_are_read_as_stop_the_pipeline(tmp_path, kind, outputs, problem):
    model = write_echo_model(tmp_path / "m.tflite", (1, 64, 64, 3), outputs)
    with pytest.raises(BackendError, match=f"read as {kind}, m gives {problem}"):
        records_of(deployment(tmp_path, model, {"type": kind}))


def test_logits_without_an_activation_and_probabilities_with_one_are_reported(tmp_path, caplog):
    model = Model()
    logits = model.computed([[83.0, 1]])
    records_of(deployment(tmp_path, save(tmp_path, model, logits), {"type": "classify"}))
    softened = save(tmp_path, model, model.apply("SOFTMAX", logits, beta=1.0))
    Blueprint.read(deployment(tmp_path, softened, {"type": "classify", "activation": "softmax"}))
    assert caplog.messages == [
        "m gives a score of 83, not from 0 to 1; if its scores are logits, set `activation`",
        "m gives probabilities, which `activation: softmax` distorts; remove that key",
    ]
