"""Decoders find an output's role from what produces it, and refuse what cannot be a score."""

import numpy as np
import pytest

import edgerun
from edgerun import BackendError, ConfigError
from edgerun.deployment.checked import CheckedDeployment
from edgerun.graph import FLOAT32, Quant, TensorType
from edgerun.ops import OPERATORS
from edgerun.ops.convolution import Conv2D
from edgerun.ops.window import Padding
from edgerun.tasks.processing import open_processing
from tests.support.builder import Builder
from tests.support.engine import REF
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
        CheckedDeployment.read(yolo(tmp_path, further_values))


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


def best_score(folder, path, **keys):
    task = edgerun.load_task(folder / path, input={"range": [0, 1]}, output={"type": "classify", **keys}, **REF)
    return task(np.zeros((64, 64, 3), np.uint8)).classes[0].score


def test_logits_are_told_from_the_graph_even_after_pooling(tmp_path):
    model = Model()
    weights, bias = model.constant(np.zeros((2, 1, 1, 1), np.float32)), model.constant(np.float32([18, 17]))
    scores = model.op(Conv2D(Padding.VALID, 1, 1), model.computed(np.zeros((1, 2, 2, 1))), weights, bias)
    path = save(tmp_path, model, model.apply("MEAN", scores, model.constant([1, 2])))
    assert (best_score(tmp_path, path), best_score(tmp_path, path, activation="none")) == (0.731, 18)


def test_a_score_that_the_graph_cannot_explain_is_refused_and_a_needless_activation_reported(tmp_path, caplog):
    model = Model()
    logits = model.computed([[83.0, 1]])
    with pytest.raises(ConfigError, match=r"m gives a score of 83, .* set the output's `activation`"):
        best_score(tmp_path, save(tmp_path, model, logits))
    assert best_score(tmp_path, "m.tflite", activation="none") == 83
    softened = save(tmp_path, model, model.apply("SOFTMAX", logits, beta=1.0))
    best_score(tmp_path, softened, activation="softmax")
    assert caplog.messages == ["m gives probabilities, which `activation: softmax` distorts; remove that key"]


def table_with(folder, objectness, step=None):
    """A table of [1, cells, 4 + 1 + 3] that has one object of class 2, perhaps quantised as a whole."""
    model, logits = Model(), np.full((1, CELLS, 3), -9.0)
    logits[0, 5, 2] = 2.2
    boxes = model.computed(np.tile([40.0, 40, 20, 20], (1, CELLS, 1)))
    parts = [boxes, objectness(model), model.apply("LOGISTIC", model.computed(logits))]
    table = model.apply("CONCATENATION", *parts, axis=2)
    if step is not None:
        table = model.op(OPERATORS["QUANTIZE"](), table, dtype="uint8", quant=Quant.of(step))
        table = model.op(OPERATORS["DEQUANTIZE"](), table, dtype="float32")
    return folder / save(folder, model, table)


def constant_one(model):
    return model.constant(np.ones((1, CELLS, 1), np.float32))


def learnt(model):
    return model.apply("LOGISTIC", model.computed(np.full((1, CELLS, 1), 9.0)))


@pytest.mark.parametrize(("objectness", "kind"), [(constant_one, "yolo"), (learnt, "yolox")])
def test_an_objectness_column_is_not_taken_for_a_class(tmp_path, objectness, kind):
    path = table_with(tmp_path, objectness)
    assert open_processing(path, {}).decoder.kind == kind
    for output in ("auto", "yolo"):
        found = edgerun.load_task(path, output=output, **REF)(np.zeros((64, 64, 3), np.uint8)).objects
        assert [(one.label, one.score, one.box) for one in found] == [("2", 0.9, (30, 30, 50, 50))]


@pytest.mark.parametrize("output", ["auto", "yolo", "yolox"])
def test_scores_that_were_quantised_away_are_refused(tmp_path, output):
    with pytest.raises(ConfigError, match=r"quantised in steps of 2\.5"):
        edgerun.load_task(table_with(tmp_path, learnt, step=2.5), output=output)


def test_an_end_to_end_model_gives_one_box_for_one_object(tmp_path):
    rows = [[10, 10, 30, 50, 0.9, 0], [10, 11, 30, 51, 0.6, 0], [16, 10, 36, 50, 0.5, 0], [10, 10, 30, 50, 0.4, 1]]
    task = edgerun.load_task(write_echo_model(tmp_path / "m.tflite", (1, 64, 64, 3), [[rows]]), output="yolo")
    assert [one.score for one in task(np.zeros((64, 64, 3), np.uint8)).objects] == [0.9, 0.5, 0.4]
