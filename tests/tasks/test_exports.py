"""Models that describe themselves: stand-ins with the metadata and outputs of real exports, and fixed values."""

import json
import zipfile

import numpy as np
import pytest

import edgerun
from edgerun.deployment.checked import CheckedDeployment
from edgerun.vision.geometry.shapes import iou
from tests.onnx.models import parse, save
from tests.support.vision import records_of, write_deployment, write_echo_model, write_pictures

SIDE = 64
CELLS = 8 * 8 + 4 * 4 + 2 * 2
NAMES = {0: "cat", 1: "dog's ear, left"}
PICTURE = np.zeros((96, 128, 3), np.uint8)  # Letterboxed, it is halved and has bars of 8 rows.
CENTRED = [32, 28, 32, 24]
BOX = (32, 16, 96, 64)  # The same, in the picture.
LAYOUTS = ["v5", "v8", "end to end"]


def table(layout, extras=(), box=CENTRED, is_turned=False):
    """One object of class 1, with a score of 0.9."""
    if layout == "end to end":
        x, y, width, height = box
        place = box if is_turned else [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        return np.pad([[*place, 0.9, 1, *extras]], [(0, 19), (0, 0)])[None]
    scores, count = ([1, 0.1, 0.9], 3 * CELLS) if layout == "v5" else ([0.1, 0.9], CELLS)
    rows = np.pad([[*box, *scores, *extras]] * 2, [(5, count - 7), (0, 0)])[None]
    return rows if layout == "v5" else rows.mT


def export(folder, outputs, form="onnx", layout="v8", **metadata):
    metadata = {"names": NAMES, "stride": 32, "end2end": layout == "end to end"} | metadata
    if form == "onnx":
        declared = ", ".join(f"float{list(np.shape(x))} y{i}" for i, x in enumerate(outputs))
        nodes = " ".join(f"y{i} = Identity(c{i})" for i in range(len(outputs)))
        constants = {f"c{i}": np.float32(x) for i, x in enumerate(outputs)}
        graph = f"net (float[1, 3, height, width] x) => ({declared}) {{ {nodes} }}"
        return save(parse(graph, **constants), folder / "m.onnx", imgsz=[SIDE, SIDE], **metadata)
    path = write_echo_model(folder / "m.tflite", (1, SIDE, SIDE, 3), outputs)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(form, json.dumps(metadata) if form.endswith("json") else repr(metadata))
    return path


def found_by(path, **keys):
    return edgerun.load_task(path, backends=["CpuRef"], **keys)(PICTURE)


@pytest.mark.parametrize("form", ["onnx", "metadata.json", "temp_meta.txt"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("output", ["auto", "yolo"])
def test_a_detector_needs_only_its_path(tmp_path, form, layout, output):
    box = CENTRED if form == "onnx" else np.divide(CENTRED, SIDE)
    task = {} if layout == "v5" else {"task": "detect"}
    if layout == "v5" and form == "temp_meta.txt":
        form = "meta.txt"
    [one] = found_by(export(tmp_path, [table(layout, box=box)], form, layout, **task), output=output).objects
    assert (one.label, one.score, one.box) == (NAMES[1], 0.9, BOX)


@pytest.mark.parametrize("layout", LAYOUTS[1:])
@pytest.mark.parametrize(("box_unit", "point_unit"), [(1, 1), (SIDE, SIDE), (SIDE, 1)])
@pytest.mark.parametrize("values", [2, 3])
def test_pose(tmp_path, layout, box_unit, point_unit, values):
    points = np.array([[20, 18, 0.8], [40, 2, 0.1]]) / (point_unit, point_unit, 1)
    output = table(layout, points[:, :values].ravel(), np.divide(CENTRED, box_unit))
    [one] = found_by(export(tmp_path, [output], layout=layout, task="pose", kpt_shape=[2, values])).objects
    assert (one.box, one.keypoints) == (BOX, ((40, 20), (80, 0)))
    assert one.keypoint_scores == ((0.8, 0.1) if values == 3 else ())


def test_a_skeleton_is_drawn_between_the_joints_that_were_seen(tmp_path):
    points = np.zeros((17, 3))
    points[[11, 13, 15]] = [(24, 24, 1), (40, 24, 1), (40, 36, 0.1)]  # A hip, its knee, and a hidden ankle.
    drawn = np.asarray(found_by(export(tmp_path, [table("v8", points.ravel())], task="pose", kpt_shape=[17, 3])).draw())
    assert drawn[32, 64].any()
    assert not drawn[48:60, 76:84].any()


@pytest.mark.parametrize("layout", LAYOUTS[1:])
def test_turned_boxes(tmp_path, layout):
    angle = np.arctan2(3, 4)
    result = found_by(export(tmp_path, [table(layout, [angle], [32, 32, 20, 10], True)], layout=layout, task="obb"))
    [one] = result.objects
    assert one.corners == ((74, 68), (86, 52), (54, 28), (42, 44))
    assert one.box == (42, 28, 86, 68)
    drawn = np.asarray(result.draw())
    assert drawn[59:62, 79:82].any()
    assert not drawn[66:70, 40:44].any()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", ["onnx", "metadata.json"])
def test_masks(tmp_path, layout, form):
    """A disc that sticks out of its box on the right, and a second one that is wholly outside."""
    y, x = (np.mgrid[:16, :16] + 0.5) * 4
    prototypes = np.zeros((1, 32, 16, 16))
    prototypes[0, 3] = np.maximum(10 - np.hypot(x - 48, y - 28), 5 - np.hypot(x - 6, y - 50))
    prototypes[0, 4] = 99
    outputs = [table(layout, np.eye(32)[3]), prototypes]
    if form != "onnx":
        outputs = [prototypes.transpose(0, 2, 3, 1), outputs[0]]
    result = found_by(export(tmp_path, outputs, form, layout, **{} if layout == "v5" else {"task": "segment"}))
    [outline] = np.array(result.objects[0].outlines)
    assert [*outline.min(axis=0), *outline.max(axis=0)] == pytest.approx([76, 20, 96, 60], abs=0.6)
    drawn = np.asarray(result.draw())
    assert drawn[40, 88].any()
    assert not drawn[40, 70].any()


def test_a_model_of_float16_from_end_to_end(tmp_path):
    graph = "net (float16[1, 3, 8, 8] x) => (float16[1, 3, 1, 1] y) { y = GlobalAveragePool(x) }"
    path = save(parse(graph), tmp_path / "m.onnx", names=["red", "green", "blue"], task="classify")
    classes = edgerun.load_task(path)(PICTURE + np.uint8([51, 255, 0])).classes
    assert [(one.label, one.score) for one in classes] == [("green", 1), ("red", 0.2), ("blue", 0)]


def test_a_classifier(tmp_path):
    task = edgerun.load_task(export(tmp_path, [[[0.25, 0.75]]], task="classify"), backends=["CpuRef"])
    assert [(one.label, one.score) for one in task(PICTURE).classes] == [(NAMES[1], 0.75), ("cat", 0.25)]
    assert task._processing.preprocessor.config.resize == "crop"


def test_rt_detr_is_stretched_and_gives_centres(tmp_path):
    output = table("end to end", box=np.divide(CENTRED, SIDE), is_turned=True)
    assert found_by(export(tmp_path, [output], task="detect", head="RTDETRDecoder")).objects[0].box == (32, 24, 96, 60)


@pytest.mark.parametrize(
    ("keys", "bar"),
    [
        ({}, 114),
        ({"input": {"fill": 7}}, 7),
        ({"output": "yolo"}, 114),
        ({"output": "yolo", "input": {"range": [0, 1]}}, 114),
        ({"output": "yolo", "input": {"resize": "stretch"}}, None),
    ],
)
def test_the_bars_are_grey_unless_the_input_says_otherwise(tmp_path, keys, bar):
    task = edgerun.load_task(export(tmp_path, [table("v8")], task="detect"), backends=["CpuRef"], **keys)
    task(PICTURE + 200)
    column = task._spare_inputs[0].array[0, 0, :, 0] * 255
    edge = [200 if bar is None else bar] * 8
    assert column == pytest.approx([*edge, *[200] * 48, *edge], abs=0.01)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"task": "depth"}, "task is 'depth', and `auto` reads only detect, pose"),
        ({"task": "pose"}, "has no kpt_shape"),
        ({"task": "pose", "kpt_shape": [17, 3]}, r"yolo needs boxes of shape .* \[1, 4 \+ classes \+ 51, 84\]"),
        ({"task": "segment"}, "yolo needs prototypes"),
        ({"task": "detect", "names": ["a", "b", "c"]}, "goes from class 0 to 2, but the model has 2 classes"),
        ({"task": "detect", "kpt_shape": "many"}, "its Ultralytics metadata is damaged"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(tmp_path, metadata, message):
    with pytest.raises(edgerun.EdgerunError, match=message):
        found_by(export(tmp_path, [table("v8")], "metadata.json", **metadata))


def deployment(folder, **keys):
    model = {"path": export(folder, [table("v8")], task="detect"), **keys}
    return write_deployment(folder, write_pictures(folder, [PICTURE]), [{"type": "infer", "model": "m"}], {"m": model})


@pytest.mark.parametrize(
    ("output", "count"),
    [("auto", 1), ("yolo", 1), ({}, 1), ({"type": "auto", "classes": ["cat"]}, 0), ({"threshold": "${LEAST}"}, 0)],
)
def test_a_deployment_takes_auto(tmp_path, monkeypatch, output, count):
    monkeypatch.setenv("LEAST", "0.95")
    [record] = records_of(deployment(tmp_path, output=output))
    assert [one["box"] for one in record["objects"]] == [list(BOX)] * count


def test_a_deployment_without_an_output_is_raw(tmp_path):
    [record] = records_of(deployment(tmp_path, input={"range": [0, 1]}))
    assert np.shape(record["results"]["m"]["outputs"]) == (1, 1, 6, CELLS)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("aut", r"models\.m\.output\.type: unknown type 'aut'. Did you mean 'auto'"),
        ({"treshold": 1}, r"models\.m\.output\.treshold: unknown key"),
        ({"top_k": 1}, r"models\.m\.output: unknown option 'top_k'"),
        ({"threshold": 2}, r"models\.m\.output: option threshold"),
    ],
)
def test_a_fault_in_an_automatic_output_is_placed(tmp_path, output, message):
    with pytest.raises(edgerun.ConfigError, match=message):
        CheckedDeployment.read(deployment(tmp_path, output=output))


@pytest.mark.parametrize("is_decoded", [False, True])
def test_yolox(tmp_path, is_decoded):
    rows = np.zeros((1, CELLS, 7))
    offsets = [0, 0.75, np.log(2), np.log(1.5)]  # From the cell at (32, 16), whose side is 16.
    rows[0, 64 + 4 + 2] = [*(CENTRED if is_decoded else offsets), 0.9, 0.1, 0.5]
    path = write_echo_model(tmp_path / "m.tflite", (1, SIDE, SIDE, 3), [rows])
    [one] = found_by(path, output="yolox").objects
    assert (one.label, one.score, one.box) == ("1", 0.45, BOX)


@pytest.mark.parametrize("name", ["yolox_nano_416", "yolox_nano_416_qdq"])
def test_trained_yolox_finds_the_astronaut(corpus, name):
    task = edgerun.load_task(corpus / f"onnx/{name}.onnx", backends=["CpuRef"])
    best = task(corpus / "images/astronaut.png").objects[0]
    assert best.label == "0"  # A person, in COCO.
    assert iou(best.box, (20, 15, 365, 512)) > 0.8


def test_trained_yunet_finds_the_face_and_eyes_that_blazeface_does(corpus):
    photo = corpus / "images/astronaut.png"
    shapes = [(1, 3, 256, 320)]
    [face] = edgerun.load_task(corpus / "onnx/yunet_n_dynamic.onnx", backends=["CpuRef"], input_shapes=shapes)(
        photo
    ).objects
    [other] = edgerun.load_task(corpus / "models/face_detection_short_range_float16.tflite", backends=["CpuRef"])(
        photo
    ).objects
    np.testing.assert_allclose(face.keypoints[:3], other.keypoints[:3], atol=7)
    np.testing.assert_allclose(face.box[::2], other.box[::2], atol=8)


def picodet(folder, has_suppression):
    """Its one score, of class 2, falls with the mean of its input's red, and so shows how the picture was prepared."""
    outputs, ending = f"float[1, {CELLS + 1}, 4] boxes, float[1, 80, {CELLS + 1}] scores", ""
    if has_suppression:
        outputs = "float[n, 6] rows, int32[1] count"
        ending = """
            kept = NonMaxSuppression(boxes, scores, many, overlap, least)
            classes = Gather <axis = 1> (kept, one)
            cells = Gather <axis = 1> (kept, two)
            class_starts = Mul(classes, cell_count)
            places = Add(class_starts, cells)
            all_scores = Reshape(scores, flat)
            their_scores = Gather(all_scores, places)
            all_boxes = Squeeze(boxes, zero)
            their_cells = Reshape(cells, flat)
            their_boxes = Gather(all_boxes, their_cells)
            real_classes = Cast <to = 1> (classes)
            rows = Concat <axis = 1> (real_classes, their_scores, their_boxes)
            length = Shape <end = 1> (rows)
            count = Cast <to = 6> (length)"""
    graph = f"""net (float[1, 3, {SIDE}, {SIDE}] image, float[1, 2] scale_factor) => ({outputs}) {{
        means = GlobalAveragePool(image)
        channels = Flatten(means)
        logits = Gemm(channels, weights, bias)
        chances = Sigmoid(logits)
        products = Mul(chances, chances)
        roots = Sqrt(products)
        scores = Reshape(roots, shape)
        distances = Gemm(channels, no_weights, corners)
        pixels = Reshape(distances, box_shape)
        scale = Concat <axis = 1> (scale_factor, scale_factor)
        boxes = Div(pixels, scale)
        {ending} }}"""
    weights, bias = np.zeros((3, 80, CELLS + 1), np.float32), np.full((80, CELLS + 1), -20, np.float32)
    weights[0, 2, 7], bias[2, 7] = -1, 0
    constants = {
        "weights": weights.reshape(3, -1),
        "bias": bias.ravel(),
        "no_weights": np.zeros((3, 4 * (CELLS + 1)), np.float32),
        "corners": np.tile(np.float32([16, 16, 48, 32]), CELLS + 1),
        "shape": [1, 80, -1],
        "box_shape": [1, -1, 4],
    }
    numbers = {"many": [10], "zero": [0], "one": [1], "two": [2], "flat": [-1], "cell_count": [CELLS + 1]}
    limits = {"overlap": np.float32([0.6]), "least": np.float32([0.025])}
    return save(parse(graph, **constants, **numbers, **limits), folder / "m.onnx")


@pytest.mark.parametrize("has_suppression", [False, True])
def test_a_picodet_with_finished_boxes_needs_only_its_path(tmp_path, has_suppression):
    [one] = found_by(picodet(tmp_path, has_suppression)).objects
    black = -0.485 / 0.229  # By ImageNet's mean and std.
    assert (one.label, one.score, one.box) == ("car", round(1 / (1 + np.exp(black)), 3), (32, 24, 96, 48))


def rf_detr(folder, notes):
    """It finds one object, of class 2."""
    logits = np.full((1, 10, 5), -9, np.float32)
    logits[0, 3, 2] = 3
    graph = f"""net (float[1, 3, {SIDE}, {SIDE}] input) => (float[1, 10, 4] dets, float[1, 10, 5] labels) {{
        dets = Identity(boxes)
        labels = Identity(logits) }}"""
    model = parse(graph, boxes=np.full((1, 10, 4), 0.5, np.float32), logits=logits)
    return save(model, folder / "m.onnx", rfdetr_inference=notes)


@pytest.mark.parametrize("name", ["van", '30 km/h, "end"', "7", "Straße; 路", "{"])
@pytest.mark.parametrize("others", [{}, {0: "cat", 1: "dog", 3: "fish"}])
def test_an_rf_detr_has_its_own_names(tmp_path, name, others):
    notes = json.dumps({"num_classes": 4, "class_id_to_name": {2: name, **others}, "task": "detect"})
    [one] = found_by(rf_detr(tmp_path, notes), output="detr").objects
    assert one.label == name


def test_an_rf_detr_that_lists_more_names_than_it_has_classes_gives_numbers(tmp_path):
    notes = json.dumps({"num_classes": 4, "class_id_to_name": {i: f"kind {i}" for i in range(80)}})
    [one] = found_by(rf_detr(tmp_path, notes), output="detr").objects
    assert one.label == "2"


def test_an_rf_detr_with_damaged_notes_is_refused(tmp_path):
    with pytest.raises(edgerun.ModelError, match="its RF-DETR metadata is damaged"):
        found_by(rf_detr(tmp_path, '{"class_id_to_name": ["cat"]}'), output="detr")


@pytest.mark.parametrize(("activation", "size"), [("LeakyRelu(x)", (23, 27)), ("Mul(x, gates)", (10, 14))])
def test_a_tiny_yolo_with_silu_is_ultralytics_and_has_its_anchors(tmp_path, activation, size):
    """Each cell of the finer head finds an object of the size of its first anchor."""
    graph = f"""net (float[1, 3, {SIDE}, {SIDE}] x) => (float[1, 18, 4, 4] fine, float[1, 18, 2, 2] coarse) {{
        once = Sigmoid(x)
        twice = Sigmoid(once)
        gates = Sigmoid(twice)
        active = {activation}
        fine = Conv <strides = [16, 16]> (active, weights, found)
        coarse = Conv <strides = [32, 32]> (active, weights, nothing) }}"""
    nothing = np.full(18, -9, np.float32)
    found = np.float32([0, 0, 0, 0, 9, 9, *nothing[6:]])
    model = parse(graph, weights=np.zeros((18, 3, 1, 1), np.float32), found=found, nothing=nothing)
    boxes = np.array([one.box for one in found_by(save(model, tmp_path / "m.onnx")).objects])
    assert (boxes[:, 2:] - boxes[:, :2]).max(axis=0) == pytest.approx(np.multiply(size, 2))


def yolo_with_raw_heads(folder, strides):
    """It has SiLUs, and each cell of its second head finds an object with that head's first anchor."""
    outputs = ", ".join(f"float[1, 18, {SIDE // stride}, {SIDE // stride}] p{stride}" for stride in strides)
    layers = " ".join(f"gate{i} = Sigmoid(x{i}) x{i + 1} = Mul(x{i}, gate{i})" for i in range(6))
    biases = ["nothing", "found", "nothing", "nothing"]
    heads = " ".join(
        f"p{stride} = Conv <strides = [{stride}, {stride}]> (x6, weights, {bias})"
        for stride, bias in zip(strides, biases, strict=True)
    )
    graph = f"net (float[1, 3, {SIDE}, {SIDE}] x0) => ({outputs}) {{ {layers} {heads} }}"
    nothing = np.full(18, -9, np.float32)
    found = np.float32([0, 0, -1, -1, 9, 9, *nothing[6:]])
    model = parse(graph, weights=np.zeros((18, 3, 1, 1), np.float32), found=found, nothing=nothing)
    return save(model, folder / "m.onnx")


def test_a_yolo_with_a_fourth_head_at_a_stride_of_64_has_its_anchors(tmp_path):
    boxes = np.array([one.box for one in found_by(yolo_with_raw_heads(tmp_path, (8, 16, 32, 64))).objects])
    growth = (2 / (1 + np.e)) ** 2
    assert (boxes[:, 2:] - boxes[:, :2]).max(axis=0) == pytest.approx(np.multiply((96, 68), 2 * growth), abs=0.2)


def test_raw_heads_without_published_anchors_are_not_taken_for_masks(tmp_path):
    path = yolo_with_raw_heads(tmp_path, (4, 8, 16, 32))
    with pytest.raises(edgerun.ConfigError, match=r"These fit its shapes: raw$"):
        found_by(path)
    with pytest.raises(edgerun.ConfigError, match="anchors: give as many for each of the 4 outputs"):
        found_by(path, output="yolo")
