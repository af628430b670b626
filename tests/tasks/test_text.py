"""Finding and reading text: on outputs made to order, and with PP-OCR's own models."""

import json
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import edgerun
from edgerun.vision.geometry.shapes import Rectangle
from tests.onnx.models import parse, save
from tests.support.command import command
from tests.support.footage import pipeline, python_step, write_deployment
from tests.tasks.test_decoders import decode  # noqa: F401 - a fixture.


def places(*chances):
    """Each place is the chances of some of: nothing, O, 0, K, 1 and the space."""
    return [[[one.get(character, 0.0) for character in "_O0K1 "] for one in chances]]


@pytest.fixture
def read(decode, tmp_path):  # noqa: F811
    (tmp_path / "characters.txt").write_text("O\r\n0\r\nK\r\n1\r\n")
    return lambda keys, scores: decode(f"text, labels: characters.txt{keys}", np.log(np.add(scores, 1e-9)))


def test_repeats_count_once_unless_something_parts_them(read):
    assert read("", places(*({one: 1} for one in " KK_K 1_ "))) == {"text": "KK 1", "score": 1}
    assert read("", places({"_": 1})) is None


def test_a_pattern_chooses_among_likely_characters_and_invents_none(read):
    scores = places({"K": 1}, {" ": 1}, {"O": 0.7, "0": 0.3}, {"1": 1})
    assert read("", scores)["text"] == "K O1"
    assert read(", pattern: '[A-Z] [0-9]+'", scores)["text"] == "K 01"
    assert read(", pattern: '[A-Z][0-9]+'", scores) == {"text": "K01", "score": 0.767}
    assert read(", pattern: '[0-9]+'", scores) is None
    with pytest.raises(edgerun.ConfigError, match="not a regular expression"):
        read(", pattern: '['", scores)


@pytest.mark.parametrize("degrees", [0, 20, -30, 90])
def test_a_turned_line_gets_a_turned_box(decode, degrees):  # noqa: F811
    core = Rectangle((48, 32), (40, 8), np.radians(degrees))
    fine = [[core.contains(x, y) for x in np.arange(1 / 8, 96, 1 / 4)] for y in np.arange(1 / 8, 64, 1 / 4)]
    chances = 0.6 * np.reshape(fine, (64, 4, 96, 4)).mean(axis=(1, 3))  # It passes 0.3 at the core's edge.
    [found] = decode("text_boxes", [[chances]])["objects"]
    centre, extent, turn = Rectangle.of_corners(found["corners"])
    assert (*centre, *extent) == pytest.approx((96, 64, 101.3, 37.3), abs=2)
    assert np.degrees(turn) == pytest.approx(degrees, abs=2)


def test_a_crop_is_padded_and_shows_nothing_beside_it(tmp_path):
    graph = "net (float[1, 1, 2, 8] x) => (float[1, 1, 2, 8] y) { y = Identity(x) }"
    model = {"path": save(parse(graph), tmp_path / "m.onnx"), "input": {"resize": "pad", "range": [0, 255], "fill": 7}}
    box = python_step(tmp_path, "record['objects'].append({'box': [10, 10, 30, 20]})")
    cam = pipeline("push:", steps=[box, {"type": "infer", "model": "m", "each": {}}])
    with edgerun.start_deployment(write_deployment(tmp_path, cam, models={"m": model})) as deployment:
        [found] = deployment.push("cam", np.full((50, 50), 200, np.uint8))["objects"]
    assert np.round(found["results"]["m"]["outputs"][0][0][0]).tolist() == [[200] * 4 + [7] * 4] * 2


@pytest.fixture
def ocr(assets):
    return [assets / f"rapidocr/models/PP-OCRv6_{kind}_small.onnx" for kind in ("det", "rec")]


def van(plate, turn=0):
    image = Image.new("RGB", (280, 150), "silver")
    ImageDraw.Draw(image).text((140, 75), f"Fresh bread\n{plate}", "black", ImageFont.load_default(30), "mm", 20)
    return image.rotate(turn, Image.Resampling.BICUBIC, fillcolor="silver")


@pytest.mark.parametrize(("turn", "order"), [(12, 1), (185, -1)], ids=["turned", "upside down"])
def test_predict_reads_a_picture_with_both_models(ocr, tmp_path, turn, order):
    van("KX19 ABZ", turn).save(tmp_path / "van.png")
    record = json.loads(subprocess.check_output(command("predict", *ocr, tmp_path / "van.png", "--json")))
    texts = [result["text"] for one in record["objects"] for result in one["results"].values()]
    assert [text.replace(" ", "") for text in texts] == ["Freshbread", "KX19ABZ"][::order]


def test_a_blank_picture_has_no_text(ocr):
    blank = np.full((200, 420, 3), 255, np.uint8)
    assert not edgerun.load_task(ocr[0])(blank).objects
    with edgerun.start_engine() as engine:
        assert not engine.load_task(ocr[0]).submit(blank).result().objects


@pytest.mark.parametrize("limited", ["boxes", "plate"])
def test_each_vehicle_gets_its_own_plate(ocr, tmp_path, limited):
    image = Image.new("RGB", (640, 360))
    image.paste(van("KX19 ABZ"), (20, 20))
    image.paste(van("LM07 TRS"), (20, 175))
    vans = python_step(tmp_path, "record['objects'] += [{'box': [20, y, 300, y + 150]} for y in (20, 175)]")
    each = {"boxes": {}, "plate": {"model": "boxes"}}
    each[limited]["per_track"] = 3
    steps = [vans, {"type": "track"}, *({"type": "infer", "model": name, "each": keys} for name, keys in each.items())]
    models = {
        "boxes": {"path": ocr[0], "output": "auto"},
        "plate": {"path": ocr[1], "output": {"pattern": "[A-Z]{2}[0-9]{2}[A-Z]{3}"}},
    }
    path = write_deployment(tmp_path, pipeline("push:", steps=steps), models=models)
    with edgerun.start_deployment(path) as deployment:
        records = [deployment.push("cam", image, media_time=i / 10) for i in range(3)]
    assert [one["attributes"] for one in records[-1]["objects"]] == [{"plate": "KX19ABZ"}, {"plate": "LM07TRS"}]
