"""Steps in running deployments. A `python` step or a model with constant outputs stands in for the detector."""

import sys
import threading

import numpy as np
import pytest

from edgerun import BackendError, ConfigError
from edgerun.deployment.checked import CheckedDeployment
from tests.support.vision import FACE, records_of, write_deployment, write_echo_model, write_pictures

STEPS = """\
import threading

def place(frame, record, script):
    for x, y, *label in script[record["frame"]]:
        record["objects"].append({"label": "".join(label) or "cat", "box": [x - 10, y - 10, x + 10, y + 10]})
    return len(record["objects"])

def describe(frame, record, x):
    return {"pixel": frame.rgb()[0, x], "size": (frame.width, frame.height), "thread": threading.get_ident()}

seen = []
def remember(frame, record):
    seen.append(record["frame"])
    return seen

def odd(frame, record):
    return record["frame"] % 2 == 1

def run(frame, record, code):
    exec(code)

async def later(frame, record): ...
"""


@pytest.fixture(autouse=True)
def _steps_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "steps.py").write_text(STEPS)


def python(function, **keys):
    return {"type": "python", "call": f"steps.py:{function}", **keys}


def blank(folder, frames=1):
    """200 by 100, at 10 frames a second."""
    return write_pictures(folder, [np.zeros((100, 200))]) | {"loop": frames}


def play(folder, script, *steps):
    """`script` has, for each frame, the centre of each object."""
    steps = [python("place", args={"script": script}), *steps]
    return records_of(write_deployment(folder, blank(folder, len(script)), steps))


def ids(records):
    return [[one.get("track_id") for one in record["objects"]] for record in records]


def events(records):
    return [(r["frame"], one["type"], one["zone"], one["track_id"]) for r in records for one in r.get("events", ())]


TRACK = {"type": "track"}
HERE, NOBODY = [(50, 50)], []


def test_ids_stay_with_objects_that_cross(tmp_path):
    script = [[(10 + 12 * i, 50), (190 - 12 * i, 52)] for i in range(16)]
    assert ids(play(tmp_path, script, TRACK)) == [[1, 2]] * 16


def test_an_id_is_carried_through_a_gap_by_its_motion(tmp_path):
    script = [[(10 + 12 * i, 50)] if i < 4 else [] for i in range(9)] + [[(46, 50), (118, 50)]]
    assert ids(play(tmp_path, script, TRACK))[-1] == [2, 1]


@pytest.mark.parametrize("keys", [{}, {"when": "place"}], ids=["always", "only when something is found"])
@pytest.mark.parametrize(("gap", "expected"), [(3, 1), (4, 2)])
def test_a_track_ends_after_max_age(tmp_path, gap, expected, keys):
    assert ids(play(tmp_path, [HERE, *[NOBODY] * gap, HERE], TRACK | {"max_age": 0.3} | keys))[-1] == [expected]


def test_min_hits_spends_no_id_on_a_flicker(tmp_path):
    assert ids(play(tmp_path, [[(150, 50)], HERE, HERE, HERE], TRACK | {"min_hits": 3})) == [[None]] * 3 + [[1]]


def test_a_tracker_that_skips_frames_keeps_its_ids(tmp_path):
    assert ids(play(tmp_path, [HERE] * 6, TRACK | {"every": 5, "max_age": 0.1}))[::5] == [[1], [1]]


def detector(folder, boxes, classes):
    """An SSD that always finds these boxes: top, left, bottom and right, in fractions."""
    path = write_echo_model(folder / "ssd.tflite", constants=[[boxes], [classes], [[0.9] * len(boxes)]])
    return {"path": path, "input": {"range": [0, 1]}, "output": {"type": "ssd"}}


def test_ids_outlive_a_detector_that_runs_less_often_than_max_age(tmp_path):
    steps = [{"type": "infer", "model": "ssd", "every": 4}, TRACK | {"max_age": 0.1}, ZONES]
    models = {"ssd": detector(tmp_path, [[0.1, 0.1, 0.3, 0.3]], [0])}
    records = records_of(write_deployment(tmp_path, blank(tmp_path, 9), steps, models))
    assert ids(records) == [[1], [], [], []] * 2 + [[1]]
    assert events(records) == [(0, "enter", "left", 1), (8, "exit", "left", 1)]


ZONES = {
    "type": "zones",
    "polygons": {"left": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "right": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]},
}


def test_crossing_from_one_zone_to_the_next(tmp_path):
    records = play(tmp_path, [[(x, 50)] for x in (85, 95, 105, 115)], TRACK, ZONES)
    assert [record["objects"][0]["zones"] for record in records] == [["left"]] * 2 + [["right"]] * 2
    assert events(records)[:3] == [(0, "enter", "left", 1), (2, "exit", "left", 1), (2, "enter", "right", 1)]
    assert "events" not in records[1]


@pytest.mark.parametrize("keys", [{}, {"when": "place"}], ids=["always", "only when something is found"])
def test_a_lost_track_exits_but_a_missed_frame_does_not(tmp_path, keys):
    records = play(tmp_path, [HERE, NOBODY, HERE, *[NOBODY] * 5], TRACK | {"max_age": 0.2} | keys, ZONES | keys)
    assert events(records) == [(0, "enter", "left", 1), (6, "exit", "left", 1)]


@pytest.mark.parametrize("anchor", ["top", "center", "bottom"])
def test_the_anchor_decides_the_zone(tmp_path, anchor):
    bands = {"top": (0, 0.45), "center": (0.45, 0.55), "bottom": (0.55, 1)}
    polygons = {name: [[0, top], [1, top], [1, bottom], [0, bottom]] for name, (top, bottom) in bands.items()}
    [record] = play(tmp_path, [HERE], {"type": "zones", "polygons": polygons, "anchor": anchor})
    assert record["objects"][0]["zones"] == [anchor]
    assert "events" not in record


def test_a_concave_zone_and_the_frames_edge(tmp_path):
    notched = [[0, 0], [0.5, 0.8], [1, 0], [1, 1], [0, 1]]
    [record] = play(tmp_path, [[(100, 40), (20, 40), (100, 90)]], {"type": "zones", "polygons": {"v": notched}})
    assert [one["zones"] for one in record["objects"]] == [[], ["v"], ["v"]]


def test_a_loop_compiles_where_its_code_cannot_be_kept():
    from edgerun.pipeline.steps.motion.patches import _compiled

    without_a_file = eval("lambda x: x + 1")
    assert _compiled("i8(i8)")(without_a_file)(1) == 2


def motion(folder, pictures, *more, **keys):
    return records_of(write_deployment(folder, write_pictures(folder, pictures), [{"type": "motion", **keys}, *more]))


STILL = np.full((144, 192), 100)
PATCHED = STILL.copy()
PATCHED[36:72, 48:96], PATCHED[:4, :4] = 160, 160


def test_motion_finds_the_largest_patch_and_gets_used_to_it(tmp_path):
    noisy = STILL + np.random.default_rng(0).integers(-15, 16, STILL.shape)
    records = motion(tmp_path, [STILL, noisy, *[PATCHED] * 15], python("odd", when="motion"))
    results = [record["results"] for record in records]
    assert results[0] == results[1] == results[-1] == {"motion": {"moving": False, "area": 0}}
    assert results[2] == {"motion": {"moving": True, "area": 0.0625, "box": [48, 36, 96, 72]}, "odd": False}


@pytest.mark.parametrize("keys", [{"threshold": 61}, {"min_area": 0.07}], ids=str)
def test_motion_below_its_settings(tmp_path, keys):
    assert not motion(tmp_path, [STILL, PATCHED], **keys)[1]["results"]["motion"]["moving"]


def test_motion_survives_a_change_of_size(tmp_path):
    assert not motion(tmp_path, [STILL, STILL[:33, :51]])[1]["results"]["motion"]["moving"]


def test_python_gets_pixels_and_args_on_a_thread(tmp_path):
    source = write_pictures(tmp_path, [[[[1, 2, 3], [4, 5, 6]]]])
    [record] = records_of(write_deployment(tmp_path, source, [python("describe", name="mine", args={"x": 1})]))
    assert record["results"]["mine"].pop("thread") != threading.get_ident()
    assert record["results"] == {"mine": {"pixel": [4, 5, 6], "size": [2, 1]}}


def test_every_and_when_choose_frames_which_come_in_order(tmp_path):
    steps = [python("odd"), python("remember", every=3, when="odd")]
    records = records_of(write_deployment(tmp_path, blank(tmp_path, 16), steps))
    called = {record["frame"]: record["results"]["remember"] for record in records if "remember" in record["results"]}
    assert called == {3: [3], 9: [3, 9], 15: [3, 9, 15]}


@pytest.mark.parametrize("call", ["lib/mine.py:answer", "beside_the_yaml:answer"])
def test_python_finds_the_modules_beside_it(tmp_path, call):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/mine.py").write_text("from beside_the_step import answer")
    for name in ("lib/beside_the_step.py", "beside_the_yaml.py"):
        (tmp_path / name).write_text("def answer(frame, record): return 42")
    [record] = records_of(write_deployment(tmp_path, blank(tmp_path), [{"type": "python", "call": call}]))
    assert record["results"] == {"answer": 42}


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("1 / 0", r"ZeroDivisionError: division by zero \(.*steps\.py:20\)"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("frame.rgb()[0] = 0", "ValueError: .*read-only"),
        ("record['results']['x'] = object()", "it left a record that cannot be written as JSON"),
        ("record['objects'].append({'box': [1, 2]})", r"it left a record of the wrong form: .*objects\[0\]\.box"),
        ("del record['objects']", "it left a record of the wrong form"),
    ],
)
def test_a_fault_in_python_names_the_step_and_the_frame(tmp_path, code, problem):
    steps = [python("run", args={"code": f"if record['frame'] == 2: {code}"})]
    with pytest.raises(BackendError, match=f"^pipeline 'test', step 'run', frame 2: {problem}"):
        records_of(write_deployment(tmp_path, blank(tmp_path, 4), steps))


def crop_corners(folder, crop, *between, box=(0.25, 0.25, 0.5, 0.75)):
    """Where in the frame the top left and bottom right samples of a crop were taken."""
    y, x = np.mgrid[:160, :160]
    source = write_pictures(folder, [np.stack([x, y, np.full_like(x, 200)], axis=-1)])
    echo = {"path": write_echo_model(folder / "echo.tflite", (1, 2, 2, 3)), "input": {"range": [0, 255]}}
    steps = [{"type": "infer", "model": "ssd"}, *between]
    steps.append({"type": "infer", "model": "echo", "each": {"model": "ssd"}, "crop": crop})
    [record] = records_of(write_deployment(folder, source, steps, {"ssd": detector(folder, [box], [0]), "echo": echo}))
    [[pixels]] = np.array(record["objects"][0]["results"]["echo"]["outputs"])
    assert (pixels[..., 2] == 200).all()  # Never black, even past the frame's edge.
    return (pixels[[0, 1], [0, 1], :2] + 0.5).round(2).tolist()


@pytest.mark.parametrize(
    ("crop", "expected"),
    [
        ({}, [[60, 50], [100, 70]]),
        ({"scale": 2}, [[40, 40], [120, 80]]),
        ({"square": True}, [[60, 40], [100, 80]]),
        ({"shift": [0.25, -0.5], "square": True}, [[80, 20], [120, 60]]),
    ],
    ids=str,
)
def test_crops(tmp_path, crop, expected):
    assert crop_corners(tmp_path, crop) == expected


def test_a_crop_takes_the_unclipped_box_and_repeats_the_edge(tmp_path):
    assert crop_corners(tmp_path, {}, box=(0.25, -0.5, 0.5, 0.5)) == [[0.5, 50], [40, 70]]


def test_a_crop_follows_a_box_that_python_moved(tmp_path):
    move = python("run", args={"code": "record['objects'][0]['box'][0] = 0"})
    assert crop_corners(tmp_path, {}, move) == [[30, 50], [90, 70]]


@pytest.mark.parametrize(
    ("angle", "expected"), [(0, [[104, 56], [88, 72]]), (90, [[104, 72], [88, 56]]), (-90, [[88, 56], [104, 72]])]
)
def test_align_turns_the_crop_until_the_keypoints_lie_at_the_angle(tmp_path, angle, expected):
    """The line from the first keypoint to the second points down the frame."""
    y, x = np.mgrid[:128, :128]
    source = write_pictures(tmp_path, [np.stack([x, y, x], axis=-1)])
    person = [[[0.4, 0.75, 1, 0.6, 0.75, 1, 0.375, 0.625, 0.625, 0.875, 1]]]
    models = {
        "pose": {"path": write_echo_model(tmp_path / "pose.tflite", constants=[person]), "output": {"type": "pose"}},
        "echo": {"path": write_echo_model(tmp_path / "echo.tflite", (1, 2, 2, 3))},
    }
    crop = {"align": {"keypoints": [0, 1], "angle": angle}}
    steps = [{"type": "infer", "model": "pose"}, {"type": "infer", "model": "echo", "each": {"model": "pose"}}]
    models = {name: model | {"input": {"range": [0, 255]}} for name, model in models.items()}
    [record] = records_of(write_deployment(tmp_path, source, [steps[0], steps[1] | {"crop": crop}], models))
    [[pixels]] = np.array(record["objects"][0]["results"]["echo"]["outputs"])
    assert (pixels[[0, 1], [0, 1], :2] + 0.5).round(2).tolist() == expected


def test_each_object_of_the_chosen_classes_gets_its_own_result(tmp_path):
    source = write_pictures(tmp_path, [np.arange(20).repeat(8)[None].repeat(8, axis=0)]) | {"loop": 3}
    boxes, classes = [[0, i / 20, 1, (i + 1) / 20] for i in range(20)], [0] + [1] * 19
    echo = {"path": write_echo_model(tmp_path / "echo.tflite", (1, 2, 2, 3)), "input": {"range": [0, 255]}}
    each = {"type": "infer", "model": "echo", "each": {"model": "ssd", "classes": [1]}}
    models = {"ssd": detector(tmp_path, boxes, classes), "echo": echo}
    records = records_of(write_deployment(tmp_path, source, [{"type": "infer", "model": "ssd"}, each], models))
    assert len(records) == 3
    for other, *chosen in (record["objects"] for record in records):
        assert "results" not in other
        assert [np.mean(one["results"]["echo"]["outputs"]) for one in chosen] == list(range(1, 20))


def infer(model="face", **keys):
    return {"type": "infer", "model": model, **keys}


OF_FACE = {"model": "face"}


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([infer("fase")], "[0].model: unknown model 'fase'. Did you mean 'face'?"),
        ([infer(when="motion"), {"type": "motion"}], "[0].when: unknown earlier step 'motion'"),
        ([infer(), infer()], "[1]: an earlier step is also named 'face'; give this one a `name`"),
        ([{"type": "motion"}] * 2, "[1]: an earlier step is also named 'motion'"),
        ([python("odd")] * 2, "[1]: an earlier step is also named 'odd'"),
        ([infer(crop={"scale": 2})], "[0].crop: `crop` needs `each`"),
        ([infer("raw", each=OF_FACE), infer()], "[0].each.model: no earlier step finds objects with 'face'"),
        ([infer("raw"), infer(each={"model": "raw"})], "[1].each.model: no earlier step finds objects with 'raw'"),
        ([infer(), infer("raw", each=OF_FACE | {"classes": ["faces"]})], "[1].each: classes: unknown label 'faces'"),
        ([infer(), infer("raw", each=OF_FACE, crop={"align": {"keypoints": [0, 6]}})], "'face' gives 6 keypoints"),
        ([TRACK, infer()], "[0]: no earlier step finds objects"),
        ([infer(), {"type": "lines", "lines": {"a": [[0, 0], [1, 1]]}}], "[1]: a line is crossed by tracks"),
        ([infer("raw", tiles={})], "[0].tiles: tiles are for a detector"),
        ([infer(tiles={"size": 100, "overlap": 100})], "[0].tiles.overlap: give a share under 1"),
        ([infer("raw"), ZONES], "[1]: no earlier step finds objects"),
        ([infer(), {"type": "zones", "polygons": {"a": [[0, 0], [640, 0], [0, 1]]}}], "a[1][0]: expected a number <="),
        ([python("od")], "[0].call: unknown function or class 'od'. Did you mean 'odd'?"),
        ([python("later")], "[0].call: later is called on a thread, so it cannot be async"),
        ([python("odd", args={"x": 1})], "[0].args: it cannot be called as function(frame, record, **args)"),
        ([{"type": "python", "call": "steps.odd"}], '[0].call: write it as "file.py:name"'),
        ([{"type": "python", "call": "absent.py:odd"}], "[0].call: there is no file"),
        ([{"type": "python", "call": "absent:odd"}], "[0].call: cannot import absent: ModuleNotFoundError"),
        ([{"type": "python", "call": "broken.py:odd"}], "[0].call: cannot import broken.py: SyntaxError"),
    ],
)
def test_steps_that_do_not_fit(tmp_path, assets, steps, problem):
    (tmp_path / "broken.py").write_text("def odd(:")
    face = {"path": assets / FACE, "output": {"type": "blazeface"}}
    raw = {"path": write_echo_model(tmp_path / "echo.tflite"), "input": {"range": [0, 1]}}
    with pytest.raises(ConfigError, match=r"deployment\.yaml:\d+: pipelines\.test\.steps") as caught:
        CheckedDeployment.read(write_deployment(tmp_path, blank(tmp_path), steps, {"face": face, "raw": raw}))
    assert problem in str(caught.value)


def test_a_model_with_state_sees_frames_in_order_and_has_a_state_for_each_step(tmp_path, corpus):
    lstm = {"path": corpus / "models/mnist_lstm_float32.tflite", "input": {"range": [0, 1]}}
    source, steps = {"uri": corpus / "images/digit_7.png", "loop": 3}, [infer("a"), infer("a", name="b")]
    results = [record["results"] for record in records_of(write_deployment(tmp_path, source, steps, {"a": lstm}))]
    assert np.argmax(results[0]["a"]["outputs"]) == 7
    assert results[0] != results[1]
    assert all(result["a"] == result["b"] for result in results)
