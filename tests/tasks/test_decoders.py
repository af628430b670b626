"""Each decoder on outputs made to order, and then on real models."""

import av
import numpy as np
import pytest

import edgerun
from edgerun import ConfigError, TensorSpec
from edgerun.config.document import read_document
from edgerun.tasks.processing import AnyDecoder
from edgerun.vision.decoders.base import DECODERS, ModelFacts, Window
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.records import Details
from tests.support.vision import FACE_CLIP, MODULES, records_of, write_deployment

SIZE = 96, 64  # Of the model's input, which is stretched over a frame twice as large.
TWICE = Affine(2, 0, 0, 0, 2, 0)
CELLS = 12 * 8 + 6 * 4 + 3 * 2  # At YOLO's strides of 8, 16 and 32.


def stored(real, dtype):
    """An array as a model of this type would give it, and its spec."""
    real = np.asarray(real)
    if dtype == "float32":
        real = real.astype(np.float32) if real.dtype.kind == "f" else real
        return real, TensorSpec("y", real.shape, real.dtype, 0.0, 0)
    scale, zero_point = float(real.max()) / 250, np.iinfo(dtype).min + 3
    spec = TensorSpec("y", real.shape, np.dtype(dtype), scale, zero_point)
    return (real / scale + zero_point).round().astype(dtype), spec


@pytest.fixture
def decode(tmp_path):
    """Takes the `output` key in YAML, and the model's outputs."""
    (tmp_path / "pets.txt").write_text("cat\ndog\nfish\n")

    def run(keys, *outputs, dtype="float32", packed=None, size=SIZE, to_frame=TWICE, details=None):
        (tmp_path / "output.yaml").write_text(f"{{type: {keys}}}")
        config, _ = read_document(tmp_path / "output.yaml", AnyDecoder)
        arrays, specs = zip(*(stored(output, dtype) for output in outputs), strict=True)
        decoder = DECODERS.build(
            config, ModelFacts("model", size, specs, [np.zeros(spec.shape) for spec in specs], packed)
        )
        return decoder.decode_crop(arrays, Window(to_frame, 2 * size[0], 2 * size[1], details or Details()))

    return run


def labels(entries):
    return [one["label"] for one in entries]


SCORES = [[0.2, 0.7, 0.1]]


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
@pytest.mark.parametrize("shape", [(3,), (1, 3), (1, 1, 1, 3), (1, 3, 1, 1)], ids=str)
def test_classify(decode, shape, dtype):
    classes = decode("classify, labels: pets.txt", np.reshape(SCORES, shape), dtype=dtype)["classes"]
    assert labels(classes) == ["dog", "cat", "fish"]
    assert [one["score"] for one in classes] == pytest.approx([0.7, 0.2, 0.1], abs=0.002)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("top_k: 1", {"b": 0.7}),
        ("threshold: 0.15", {"b": 0.7, "a": 0.2}),
        ("threshold: 0.8", {}),
        ("classes: [a, 2], top_k: 1", {"a": 0.2}),
        ("activation: softmax, top_k: 1", {"b": 0.464}),
        ("activation: sigmoid, top_k: 1", {"b": 0.668}),
        ("labels: pets.txt, top_k: 1", {"dog": 0.7}),
    ],
)
def test_classify_settings(decode, keys, expected):
    classes = decode(f"classify, {keys}", SCORES, packed=b"a\nb\nc")["classes"]
    assert {one["label"]: one["score"] for one in classes} == expected


def test_without_labels_a_class_is_named_by_its_number(decode):
    assert labels(decode("classify, outputs: {scores: 1}", [[1.0]], SCORES)["classes"]) == ["1", "0", "2"]


SSD = {
    "boxes": [[[0.25, 0.5, 0.75, 1.25], [0, 0, 0.5, 0.25], [0, 0, 1, 1], [0, 0, 1, 1]]],
    "classes": [[1.0, 0, 2, 2]],
    "scores": [[0.9, 0.6, 0.3, 0.99]],  # The last lies past the count.
    "count": [3.0],
}


@pytest.mark.parametrize(
    ("order", "keys"),
    [
        ("boxes classes scores count", ""),
        ("scores boxes count classes", ""),
        ("boxes scores classes count", ", outputs: {scores: 1}"),
    ],
    ids=["TF1", "TF2", "told"],
)
def test_ssd(decode, order, keys):
    details = Details()
    objects = decode(f"ssd, labels: pets.txt{keys}", *map(SSD.get, order.split()), details=details)["objects"]
    assert objects == [
        {"model": "model", "label": "dog", "score": 0.9, "box": [96, 32, 192, 96]},
        {"model": "model", "label": "cat", "score": 0.6, "box": [0, 0, 48, 64]},
    ]
    assert details.box_of(objects[0]) == [96, 32, 240, 96]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [("threshold: 0.2", ["1", "0", "2"]), ("max_objects: 1", ["1"]), ("classes: [0]", ["0"]), ("threshold: 1", [])],
)
def test_detector_settings(decode, keys, expected):
    assert labels(decode(f"ssd, {keys}", *SSD.values())["objects"]) == expected


@pytest.mark.parametrize("count", [0.0, -1.0, np.nan])
def test_ssd_with_a_count_of_nothing(decode, count):
    assert decode("ssd", *(SSD | {"count": [count]}).values()) == {"objects": []}


@pytest.mark.parametrize("box", [[1.1, 0, 1.2, 1], [0, 0, np.nan, 1]], ids=["in a letterbox's bar", "not a number"])
def test_a_box_that_is_not_in_the_frame_takes_no_place(decode, box):
    outputs = SSD | {"boxes": [[box, *SSD["boxes"][0][1:]]]}
    assert labels(decode("ssd, max_objects: 1", *outputs.values())["objects"]) == ["0"]


# Left, top, right and bottom in the input's pixels; score; class.
DOG, SAME_DOG, CAT_THERE, FAINT = (
    [16, 8, 48, 40, 0.9, 1],
    [18, 8, 50, 40, 0.8, 1],
    [16, 10, 48, 42, 0.7, 0],
    [60, 20, 90, 60, 0.2, 2],
)


def yolo_output(layout, normalised):
    found = np.array([FAINT, CAT_THERE, DOG] + [SAME_DOG] * (layout != "end to end"))
    boxes = found[:, :4] / (SIZE * 2 if normalised else 1)
    centred = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    chances = np.eye(3)[found[:, 5].astype(int)] * found[:, 4:5]
    rows, length = {
        "v5": (np.hstack([centred, np.full((len(found), 1), 0.95), chances / 0.95]), 3 * CELLS),
        "v8": (np.hstack([centred, chances]), CELLS),
        "end to end": (np.hstack([boxes, found[:, 4:]]), 300),
    }[layout]
    return np.pad(rows, [(length - len(rows), 0), (0, 0)])[None]


@pytest.mark.parametrize(
    ("normalised", "dtype"),
    [(True, "float32"), (False, "float32"), (True, "int8"), (True, "uint8")],
    ids=["fractions", "pixels", "int8", "uint8"],
)
@pytest.mark.parametrize(
    ("layout", "transposed"), [("v5", False), ("v5", True), ("v8", False), ("v8", True), ("end to end", False)]
)
def test_yolo(decode, layout, transposed, normalised, dtype):
    output = yolo_output(layout, normalised)
    objects = decode("yolo, labels: pets.txt", output.mT if transposed else output, dtype=dtype)["objects"]
    step = 0 if dtype == "float32" else output.max() / 250
    assert labels(objects) == ["dog", "cat"]
    for one, expected in zip(objects, [DOG, CAT_THERE], strict=True):
        assert one["score"] == pytest.approx(expected[4], abs=step)
        assert one["box"] == pytest.approx(np.multiply(expected[:4], 2), abs=step * 2 * SIZE[0])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("iou_threshold: 0.95", ["1", "1", "0"]),
        ("threshold: 0.1", ["1", "0", "2"]),
        ("threshold: 0.95", []),
        ("classes: [0]", ["0"]),
        ("max_objects: 1", ["1"]),
    ],
)
def test_yolo_settings(decode, keys, expected):
    assert labels(decode(f"yolo, {keys}", yolo_output("v8", True).mT)["objects"]) == expected


def test_yolo_with_six_columns_is_told_by_its_length(decode):
    two_classes = yolo_output("v8", False)[..., :6]
    assert [one["box"] for one in decode("yolo", two_classes)["objects"]] == [[32, 16, 96, 80], [32, 20, 96, 84]]


def test_blazeface_averages_overlapping_anchors_by_score(decode):
    boxes, logits = np.zeros((1, 896, 16)), np.full((1, 896, 1), -1000.0)
    anchor = 2 * (16 * 5 + 3)  # Row 5 and column 3 of the finest grid, whose centre is (28, 44).
    boxes[0, anchor, :6], logits[0, anchor] = [0, 0, 20, 20, 1, 2], np.log(9)
    boxes[0, anchor + 1, :6], logits[0, anchor + 1] = [5, 0, 20, 20, 6, 2], np.log(1.5)
    boxes[0, -1, :4], logits[0, -1] = [0, 0, 8, 8], 0.5
    first, second = decode("blazeface", logits, boxes, size=(128, 128))["objects"]
    assert (first["label"], first["score"], first["box"]) == ("face", 0.9, [40, 68, 80, 108])
    assert first["keypoints"][:2] == [[62, 92], [56, 88]]
    assert second["box"] == [232, 232, 248, 248]


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([[1.0, 2, 3, 4, 5, 6]], [[2, 4, 6], [8, 10, 12]]),
        ([[[1.0, 2], [3, 4], [5, 6]]], [[2, 4], [6, 8], [10, 12]]),
        ([[1.0, 2, 3, 4]], [[2, 4], [6, 8]]),
    ],
)
def test_landmarks(decode, points, expected):
    assert decode("landmarks", points) == {"keypoints": expected}


def test_landmarks_are_turned_back_and_judged_by_their_score(decode):
    keys, points = "landmarks, activation: sigmoid, threshold: 0.5", [[10.0, 0, 1]]
    found = decode(keys, [[2.0]], points, to_frame=Affine(0, -3, 50, 3, 0, 20))
    assert found == {"score": 0.881, "keypoints": [[50, 50, 3]]}
    assert decode(keys, [[-2.0]], points) is None


def test_blazepose_landmarks_have_scores(decode):
    found = decode("landmarks", np.tile([1.0, 2, 3, 0, 9], (1, 39)))
    assert found == {"keypoints": [[2, 4, 6]] * 39, "keypoint_scores": [0.5] * 39}


JOINTS = [[0.25, 0.5, 0.9], [0.5, 0.25, 0.8], [1, 1, 0.1]]


def test_pose_of_one_and_the_best_of_several(decode):
    expected = {"keypoints": [[96, 32], [48, 64], [192, 128]], "keypoint_scores": [0.9, 0.8, 0.1], "score": 0.6}
    assert decode("pose", [[JOINTS]]) == expected
    assert decode("pose, threshold: 0.7", [[JOINTS]]) is None
    assert decode("pose", [[[0.5] * 14, [*np.ravel(JOINTS), 0, 0, 1, 1, 0.6]]]) == expected


MASK = np.zeros((16, 24), np.int32)
MASK[4:12, 6:18], MASK[:2, :3] = 2, 1


@pytest.mark.parametrize(
    ("mask", "dtype"),
    [
        (np.eye(3)[MASK][None], "float32"),
        (np.eye(3)[MASK][None], "int8"),
        (np.eye(3)[MASK].transpose(2, 0, 1)[None], "float32"),
        (MASK[None], "float32"),
    ],
    ids=["scores", "quantised", "NCHW", "class numbers"],
)
def test_segment(decode, mask, dtype):
    assert decode("segment, labels: pets.txt", mask, dtype=dtype)["classes"] == [
        {"label": "fish", "area": 0.25, "box": [48, 32, 144, 96]},
        {"label": "dog", "area": 0.0156, "box": [0, 0, 24, 16]},
    ]


def test_segment_of_one_channel(decode):
    mask = MASK[None, ..., None] * 0.4
    assert decode("segment", mask)["classes"] == [{"label": "foreground", "area": 0.25, "box": [48, 32, 144, 96]}]
    assert decode("segment, threshold: 0.3", mask)["classes"][0]["area"] == 0.2656
    assert labels(decode("segment", mask, packed=b"sky\n")["classes"]) == ["sky"]
    assert labels(decode("segment, classes: [background]", mask)["classes"]) == ["background"]


def test_segment_leaves_out_a_letterboxs_bars(decode):
    found = decode("segment", np.ones((1, 16, 24, 1)), to_frame=Affine(4, 0, -96, 0, 2, 0))
    assert found["classes"] == [{"label": "foreground", "area": 1, "box": [0, 0, 192, 128]}]


def test_raw_gives_real_values(decode):
    assert decode("raw", [[0.0, 250]], [62.5], dtype="int8") == {"outputs": [[[0, 250]], [62.5]]}


@pytest.mark.parametrize(
    "kind", ["classify", "ssd", "yolo", "blazeface", "palm", "landmarks", "pose", "segment", "yolox", "yunet"]
)
def test_a_misfit_names_the_shapes(decode, kind):
    with pytest.raises(ConfigError, match=rf"^{kind} needs .*\[1, .*outputs are \[1, 1917, 4\], \[1, 1917, 91\]$"):
        decode(kind, np.zeros((1, 1917, 4)), np.zeros((1, 1917, 91)))


@pytest.mark.parametrize(
    ("keys", "shapes", "problem"),
    [
        ("classify", [(1, 3), (1, 4)], "`outputs: {scores: INDEX}` to say which"),
        ("classify, outputs: {score: 0}", [(1, 3)], "Did you mean 'scores'?"),
        ("classify, outputs: {scores: 1}", [(1, 3)], "scores is 1, but the model has only 1 outputs"),
        ("classify, labels: pets.txt", [(1, 4)], "goes from class 0 to 2, but the model has 4 classes"),
        ("classify, labels: pets.txt", [(1, 2)], "goes from class 0 to 2, but the model has 2 classes"),
        ("classify, labels: pets.txt, classes: [dogs]", [(1, 3)], "Did you mean 'dog'?"),
        ("classify, classes: [3]", [(1, 3)], "there is no class 3; the model has 0 to 2"),
        ("ssd, outputs: {boxes: 1}", [(1, 5, 4), (1, 5), (1, 5)], "boxes needs the shape [1, n, 4], but 1 is [1, 5]"),
        ("ssd, outputs: {scores: 1, classes: 1}", [(1, 5, 4), (1, 5), (1, 5)], "an output of its own"),
        ("yolo", [(1, 31, CELLS), (1, 16, 24, 32)], "[1, 4 + classes + 32, 126]"),
        ("landmarks, threshold: 0.5", [(1, 63)], "needs score of shape [1, 1]"),
        ("segment, activation: softmax", [(1, 16, 24, 1)], "use sigmoid"),
    ],
)
def test_settings_that_do_not_fit(decode, keys, shapes, problem):
    with pytest.raises(ConfigError) as caught:
        decode(keys, *map(np.zeros, shapes))
    assert problem in str(caught.value)


def test_ssd_refuses_labels_that_start_with_the_background(decode, tmp_path):
    (tmp_path / "coco.txt").write_text("???\nperson\n")
    with pytest.raises(ConfigError, match="remove that line"):
        decode("ssd, labels: coco.txt", *SSD.values())


def record_of(folder, picture, **model):
    path = write_deployment(folder, {"uri": picture}, [{"type": "infer", "model": "model"}], {"model": model})
    [record] = records_of(path)
    return record


def holds(box, x, y):
    return box[0] < x < box[2] and box[1] < y < box[3]


NOSE, BOW_TIE = (90, 69), (97, 109)


@pytest.fixture(scope="module")
def portrait(assets, tmp_path_factory):
    """A man in a car."""
    path = tmp_path_factory.mktemp("portrait") / "portrait.png"
    with av.open(assets / FACE_CLIP) as clip:
        next(clip.decode(video=0)).to_image().save(path)
    return path


BLAZE = {"input": {"range": [-1, 1], "resize": "letterbox"}, "output": {"type": "blazeface"}}


@pytest.mark.parametrize("model", ["short_range", "full_range_sparse"])
def test_real_blazeface(tmp_path, assets, portrait, model):
    path = assets / MODULES / f"face_detection/face_detection_{model}.tflite"
    [face] = record_of(tmp_path, portrait, path=path, **BLAZE)["objects"]
    assert holds(face["box"], *NOSE) and 40 < face["box"][2] - face["box"][0] < 70
    assert face["keypoints"][2] == pytest.approx(NOSE, abs=4)


def test_real_blazepose_detector(tmp_path, assets, portrait):
    path = assets / MODULES / "pose_detection/pose_detection.tflite"
    [person] = record_of(tmp_path, portrait, path=path, **BLAZE)["objects"]
    _hips, _, shoulders, _ = person["keypoints"]
    assert shoulders == pytest.approx(BOW_TIE, abs=12)


@pytest.mark.parametrize("model", ["selfie_segmentation", "selfie_segmentation_landscape"])
def test_real_segmentation_with_what_is_packed_in_the_model(tmp_path, assets, portrait, model):
    path = assets / MODULES / f"selfie_segmentation/{model}.tflite"
    [person] = record_of(tmp_path, portrait, path=path, output={"type": "segment"})["results"]["model"]["classes"]
    assert person["label"] == "selfie"
    assert holds(person["box"], *NOSE) and 0.3 < person["area"] < 0.6


@pytest.mark.parametrize("model", ["mobilenet_v1_025_224_float32", "mobilenet_v2_224_int8"])
def test_real_classifier(tmp_path, corpus, model):
    output = {"type": "classify", "labels": corpus / "labels/imagenet_1001.txt"}
    record = record_of(
        tmp_path, corpus / "images/grace_hopper.bmp", path=corpus / f"models/{model}.tflite", output=output
    )
    assert "military uniform" in labels(record["results"]["model"]["classes"])


def test_real_ssd(tmp_path, corpus):
    path = corpus / "models/ssd_mobilenet_v1_coco_300_uint8.tflite"
    cat = record_of(tmp_path, corpus / "images/chelsea.png", path=path, output={"type": "ssd"})["objects"][0]
    assert cat["label"] == "cat" and holds(cat["box"], 225, 150)


def test_real_pose_and_segmentation_find_the_same_person(tmp_path, corpus):
    picture, models = corpus / "images/person.png", corpus / "models"
    movenet = {"path": models / "movenet_lightning_192_int8.tflite", "input": {"resize": "letterbox"}}
    [pose] = record_of(tmp_path, picture, **movenet, output={"type": "pose"})["objects"]
    deeplab = record_of(tmp_path, picture, path=models / "deeplabv3_257_float32.tflite", output={"type": "segment"})
    [outline] = (one for one in deeplab["results"]["model"]["classes"] if one["label"] == "person")
    shoulder, hip, knee = (pose["keypoints"][i] for i in (5, 11, 13))
    assert pose["label"] == "person" and shoulder[1] < hip[1] < knee[1]
    assert all(holds(outline["box"], *joint) for joint in (shoulder, hip, knee))


def found_boxes(result):
    return [(one["label"], one["box"]) for one in result["objects"]]


def test_detr_in_each_form(decode):
    centres = [[[0.5, 0.25, 0.5, 0.25], [0.1, 0.1, 0.1, 0.1]]]
    expected = [("fish", [48, 16, 144, 48])]
    finished = [[2, 1]], [[[24.0, 8, 72, 24], [0, 0, 9, 9]]], [[0.9, 0.1]]
    raw = [[[-5.0, -5, 3], [-5, -4, -9]]], centres
    with_no_object_class = centres, [[[0.0, 0, 9, 4], [0, 0, 0, 9]]]
    for outputs in (finished, raw, with_no_object_class, [np.dstack([centres, [[[0, 0, 0.9], [0.1, 0, 0]]]])]):
        assert found_boxes(decode("detr, labels: pets.txt", *outputs)) == expected


def test_a_detr_that_gives_one_box_two_labels_has_found_one_object(decode):
    outputs = [[1, 0]], [[[24.0, 8, 72, 24]] * 2], [[0.5, 0.7]]
    assert found_boxes(decode("detr, labels: pets.txt", *outputs)) == [("cat", [48, 16, 144, 48])]


def test_yolo_nas_in_each_form(decode):
    box = [24.0, 8, 72, 24]
    boxes, scores = np.zeros((1, CELLS, 4)), np.zeros((1, CELLS, 3))
    boxes[0, 7], scores[0, 7, 2] = box, 0.9
    batch = [[1]], [[box, [0, 0, 9, 9]]], [[0.9, 0.8]], [[2, 1]]
    for outputs in ([boxes, scores], [[[0, *box, 0.9, 2]]], [[[0, *box, 2, 0.9]]]):
        assert found_boxes(decode("yolo, labels: pets.txt", *outputs)) == [("fish", [48, 16, 144, 48])]
    batch = (*batch[:2], batch[3], batch[2])  # Without a graph, their order tells the classes from the scores.
    assert found_boxes(decode("yolo, labels: pets.txt", *batch)) == [("fish", [48, 16, 144, 48])]


def test_picodet_with_finished_boxes(decode):
    box = [24.0, 8, 72, 24]
    boxes, scores = np.zeros((1, CELLS + 2, 4)), np.zeros((1, 3, CELLS + 2))
    boxes[0, 7], scores[0, 2, 7] = box, 0.9
    rows = [[2, 0.9, *box], [1, 0.8, 0, 0, 9, 9]]
    for outputs in ([boxes, scores], [rows, [1]], [[1], rows]):
        assert found_boxes(decode("nanodet, labels: pets.txt", *outputs)) == [("fish", [48, 16, 144, 48])]


def test_a_yolo_with_raw_heads_and_its_own_anchors(decode):
    heads = [np.zeros((1, 64 // stride, 96 // stride, 8)) for stride in (16, 32)]
    heads[1][0, 1, 2] = [0.25, 0.5, 0.5, 0.5, 1, 0, 0.9, 0]
    found = decode("yolo, labels: pets.txt, anchors: [[4, 4], [20, 10]]", *heads)
    assert found_boxes(found) == [("dog", [108, 86, 148, 106])]


@pytest.mark.parametrize(
    ("model", "picture", "label", "box"),
    [
        ("deimv2_atto.onnx", "chelsea.png", "cat", [0, 0, 420, 298]),
        ("nanodet_m_320.onnx", "astronaut.png", "person", [20, 15, 365, 510]),
        ("scrfd_500m_kps.onnx", "astronaut.png", "face", [180, 60, 272, 177]),
    ],
)
def test_a_trained_detector_needs_only_its_path(corpus, model, picture, label, box):
    best = edgerun.load_task(corpus / "trained" / model)(corpus / "images" / picture).objects[0]
    assert (best.label, best.box) == (label, pytest.approx(box, abs=0.12 * (box[2] - box[0])))


@pytest.mark.parametrize("count", [1000, 1001])
def test_imagenets_names_are_built_in(decode, count):
    scores = np.zeros((1, count))
    scores[0, count - 1000 + 281] = 1
    assert labels(decode("classify, labels: imagenet, top_k: 1", scores)["classes"]) == ["tabby"]
