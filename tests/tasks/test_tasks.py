"""From a picture to what is in it: on the calling thread, under trio, and from threads and asyncio."""

import asyncio
import json
import threading

import av
import numpy as np
import pytest
import trio
from PIL import Image

import edgerun
from edgerun.backends import cpu_ref
from edgerun.graph import FLOAT32, TensorType
from edgerun.ops.arithmetic import Add
from edgerun.ops.control_flow import CallOnce
from edgerun.ops.normalization import Softmax
from edgerun.ops.shape import Reshape
from edgerun.vision.warp import preprocess
from tests.support.builder import Builder
from tests.support.engine import Gate
from tests.support.layers import conv
from tests.support.subgraphs import Subgraph, initializer, model_of
from tests.support.vision import FACE, FACE_CLIP, MODULES, records_of, write_deployment, write_echo_model

ECHO = {"backends": ["CpuRef"], "input": {"range": [0, 255]}, "output": "raw"}


@pytest.fixture(scope="module")
def frame(assets):
    with av.open(str(assets / FACE_CLIP)) as clip:
        return next(clip.decode(video=0))


@pytest.fixture(scope="module")
def detect(assets):
    return edgerun.load_task(assets / FACE)


@pytest.fixture
def echo(tmp_path):
    return write_echo_model(tmp_path / "echo.tflite")


def grey(level):
    return np.full((8, 8, 3), level, np.uint8)


def level(result):
    (only,) = result.to_dict()["results"].values()
    return round(np.mean(only["outputs"][0]))


def test_every_kind_of_picture_gives_the_same_face(detect, frame, tmp_path):
    rgb = frame.to_ndarray(format="rgb24")
    Image.fromarray(rgb).save(tmp_path / "face.png")
    (face,) = detect(rgb).objects
    assert (face.label, len(face.keypoints)) == ("face", 6)
    left, top, right, bottom = face.box
    assert face.score > 0.8 and all(left < x < right and top < y < bottom for x, y in face.keypoints)
    opaque = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    for same in (
        Image.fromarray(rgb),
        tmp_path / "face.png",
        str(tmp_path / "face.png"),
        opaque,
        np.asfortranarray(rgb),
    ):
        assert detect(same).objects == (face,)
    assert detect(rgb[..., ::-1], color="bgr").objects == (face,)
    for similar in (frame, rgb[..., 1]):
        assert detect(similar).objects[0].box == pytest.approx(face.box, abs=3)


def test_a_result_is_what_a_deployment_records_and_can_be_drawn(assets, frame, tmp_path):
    frame.to_image().save(tmp_path / "face.png")
    keys = {"input": {"range": [-1, 1]}, "output": {"type": "blazeface", "threshold": 0.4}, "backends": ["CpuRef"]}
    name = (assets / FACE).stem
    steps = [{"type": "infer", "model": name}]
    (record,) = records_of(
        write_deployment(tmp_path, {"uri": "face.png"}, steps, {name: {"path": str(assets / FACE), **keys}})
    )
    result = edgerun.load_task(assets / FACE, **keys)(tmp_path / "face.png")
    assert json.loads(json.dumps(result.to_dict())) == {key: record[key] for key in ("width", "height", "objects")}

    changed = np.argwhere((np.asarray(result.draw()) != np.asarray(frame.to_image())).any(axis=2))
    left, _, _, bottom = result.objects[0].box
    assert (changed[:, 1].min(), changed[:, 0].max()) == pytest.approx((left, bottom), abs=1.5)


def test_segmenters_and_landmarks_are_typed_too(assets, frame):
    (person,) = edgerun.load_task(assets / MODULES / "selfie_segmentation/selfie_segmentation.tflite")(frame).classes
    assert person.label == "selfie" and 0.2 < person.area < 0.7 and person.score is None
    mesh = assets / MODULES / "face_landmark/face_landmark.tflite"
    with pytest.raises(edgerun.ConfigError, match=r"give `output` a `type`. These fit its shapes: landmarks, raw"):
        edgerun.load_task(mesh)
    keys = {"input": {"range": [0, 1]}, "output": {"type": "landmarks", "activation": "sigmoid"}}
    assert np.shape(edgerun.load_task(mesh, backends=["CpuRef"], **keys)(frame).keypoints) == (468, 3)


@pytest.mark.parametrize(
    ("shapes", "kind"),
    [
        ([(1, 84, 21)], "yolo"),
        ([(1, 63, 85)], "yolo"),
        ([(1, 300, 6)], "yolo"),
        ([(1, 10, 4), (1, 10), (1, 10), (1,)], "ssd"),
        ([(1, 63, 8), (1, 3, 4, 4, 8), (1, 3, 2, 2, 8), (1, 3, 1, 1, 8)], "yolo"),  # A table, and its raw heads.
        ([(1, 63, 8), (1, 3, 4, 4, 8)], None),
        ([(1, 1, 17, 3)], "pose"),
        ([(1, 6, 56)], "pose"),
        ([(1, 1001)], "classify"),
        ([(1, 512)], None),  # An embedding.
        ([(1, 32, 32, 1)], None),  # A depth map.
        ([(1, 68, 6)], None),
    ],
)
def test_only_unmistakable_shapes_are_recognised(tmp_path, shapes, kind):
    path = write_echo_model(tmp_path / "m.tflite", (1, 32, 32, 3), [np.zeros(shape) for shape in shapes])
    if kind is None:
        with pytest.raises(edgerun.ConfigError, match="tell what kind of model it is"):
            edgerun.load_task(path, input={"range": [0, 1]})
    else:
        assert edgerun.load_task(path, input={"range": [0, 1]})._processing.decoder.kind == kind


@pytest.mark.parametrize("has_softmax", [True, False])
def test_a_classifier_gives_probabilities_whether_or_not_its_file_does(tmp_path, has_softmax):
    b = Builder()
    logits = b.op(Reshape(), conv(b, b.input((1, 4, 4, 3)), 3, size=4, stride=4), b.constant([1, 3]))
    (tmp_path / "labels.txt").write_text("a\nb\nc")
    model = b.build(b.op(Softmax(1.0), logits) if has_softmax else logits)
    classes = edgerun.load_task(model, input={"range": [0, 1]}, output={"labels": tmp_path / "labels.txt"})(
        grey(99)
    ).classes
    assert sorted(one.label for one in classes) == ["a", "b", "c"]
    assert sum(one.score for one in classes) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"output": "yollo"}, "output: unknown type 'yollo'. Did you mean 'yolo'"),
        ({"output": {"type": "raw", "treshold": 1}}, "output: unknown option 'treshold'"),
        ({"output": 3}, "output: expected a dict"),
        ({"input": {"resize": "fit"}}, "input: option resize"),
        ({"input": None}, "input: .* add `range`"),
        ({"thread": 1}, "unknown option 'thread'"),
    ],
)
def test_bad_keys_are_named(echo, keys, message):
    with pytest.raises(edgerun.ConfigError, match=message):
        edgerun.load_task(echo, **ECHO | keys)


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (None, "OpenCV gives None"),
        (np.zeros((8, 8, 3), np.float32), "the task scales the values itself"),
        (np.zeros((1, 8, 8, 3), np.uint8), "without a batch dimension"),
        (np.zeros((3, 8, 8), np.uint8), "put the channels last"),
        (np.zeros((0, 8, 3), np.uint8), r"not uint8\[0, 8, 3\]"),
        (np.broadcast_to(np.uint8(0), (1 << 15, 1 << 15)), "this one is 32768 x 32768"),
        ("absent.jpg", "cannot read the image absent.jpg: No such file"),
        (__file__, "it is no image"),
    ],
    ids=["None", "floats", "batch", "planes", "empty", "huge", "absent", "text"],
)
def test_what_is_no_picture_is_refused(echo, picture, message):
    with pytest.raises(edgerun.InputError, match=message):
        edgerun.load_task(echo, **ECHO)(picture)


async def test_a_stream_keeps_its_order_even_if_one_array_is_reused(echo):
    def pictures():
        array = grey(0)
        for i in range(40):
            array[:] = i
            yield array if i % 3 else Image.fromarray(array)

    async with edgerun.open_engine() as engine:
        task = await engine.load_task(echo, **ECHO)
        assert level(await task(grey(7), priority="high", timeout=60)) == 7
        async with task.stream(pictures()) as results:
            assert [level(result) async for result in results] == list(range(40))
        await task.aclose()
        assert not engine.statistics().models
        with pytest.raises(edgerun.BackendError, match="echo is closed"):
            await task(grey(1))


async def test_nothing_compiles_on_the_event_loop(echo, monkeypatch):
    threads = []
    load_warp = preprocess.load_warp
    monkeypatch.setattr(preprocess, "load_warp", lambda *a: threads.append(threading.current_thread()) or load_warp(*a))
    async with edgerun.open_engine() as engine:
        task = await engine.load_task(echo, **ECHO)
        for picture, color in [(grey(1), "rgb"), (grey(1), "bgr"), (grey(1)[..., 0], "rgb")] * 2:
            await task(picture, color=color)
    assert len(threads) == 3 and threading.current_thread() not in threads


async def test_a_timeout_fails_only_its_picture(echo, monkeypatch, mock_clock, nursery):
    gate = Gate(monkeypatch, cpu_ref.Context)

    async def let_time_pass():
        await gate.reached(5)
        mock_clock.jump(2)

    async with edgerun.open_engine() as engine:
        task = await engine.load_task(echo, **ECHO)
        gate.hold(5)
        nursery.start_soon(let_time_pass)
        with pytest.raises(edgerun.DeadlineExceeded):
            await task(grey(5), timeout=1)
        assert level(await task(grey(6))) == 6


def adder():
    """Gives the sum of the pictures so far."""
    b = Subgraph()
    b.unchecked(CallOnce(1))
    shape = (1, 8, 8, 3)
    total = b.handle("total")
    result = b.op(Add(), b.input(shape), b.read(total, TensorType(shape, FLOAT32)))
    b.assign(total, result)
    return model_of(b.graph([result]), initializer(total=np.zeros(shape, np.float32)))


def test_submitted_pictures_are_copied_and_reach_a_state_in_order():
    array = grey(0)
    futures = []
    with edgerun.start_engine() as engine:
        task = engine.load_task(adder(), **ECHO)
        for i in range(40):
            array[:] = i
            futures.append(task.submit(array, priority=("low", "high")[i % 2]))
        task.close()
        assert [level(future.result(0)) for future in futures] == np.cumsum(range(40)).tolist()
        with pytest.raises(edgerun.BackendError, match="is closed"):
            task.submit(array)


def test_a_full_queue_refuses_and_a_cancelled_future_stops_its_work(echo, monkeypatch):
    gate = Gate(monkeypatch, cpu_ref.Context)
    with edgerun.start_engine(queue_depth=1) as engine:
        task = engine.load_task(echo, **ECHO)
        gate.hold(5)
        held = task.submit(grey(5))
        with pytest.raises(edgerun.Overloaded):
            task.submit(grey(6))
        trio.run(gate.reached, 5)
        assert held.cancel()
    assert (gate.stopped, gate.finished) == ([5], [])


def test_asyncio_awaits_a_submitted_picture(echo):
    async def main(task):
        return await asyncio.gather(*(asyncio.wrap_future(task.submit(grey(i))) for i in range(9)))

    with edgerun.start_engine() as engine:
        assert list(map(level, asyncio.run(main(engine.load_task(echo, **ECHO))))) == list(range(9))
