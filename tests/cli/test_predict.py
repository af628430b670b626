"""edgerun predict"""

import json
import re
import shutil
import subprocess

import av
import pytest
from PIL import Image

from tests.support.command import command
from tests.support.footage import PATIENCE, read_video
from tests.support.vision import FACE, FACE_CLIP


@pytest.fixture
def predict(assets, tmp_path):
    """Runs in a folder with a face model, a clip, and a folder of two pictures of which the first has a face."""
    shutil.copy(assets / FACE, tmp_path / "face.tflite")
    shutil.copy(assets / FACE_CLIP, tmp_path / "clip.mp4")
    (tmp_path / "photos").mkdir()
    with av.open(str(assets / FACE_CLIP)) as clip:
        next(clip.decode(video=0)).to_image().save(tmp_path / "photos/1.png")
    Image.new("RGB", (40, 30)).save(tmp_path / "photos/2.png")

    def run(*arguments):
        line = command("predict", "face.tflite", *arguments)
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)

    return run


def test_a_picture_is_described_and_saved(predict, tmp_path):
    done = predict("photos/1.png", "--save", "seen.jpg")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.fullmatch(r"photos/1.png: face 0\.\d\d at \[\d+, \d+, \d+, \d+\]\n", done.stdout)
    with Image.open(tmp_path / "seen.jpg") as saved:
        assert saved.size == (176, 144)


def test_a_folder_gives_a_line_and_an_image_for_each_picture(predict, tmp_path):
    assert predict("photos", "--save", "seen").stdout.splitlines()[1] == "photos/2.png: nothing"
    assert len(list((tmp_path / "seen").glob("*.jpg"))) == 2


def test_a_video_gives_records_and_a_video(predict, tmp_path):
    done = predict("clip.mp4", "--json", "--save", "seen.mp4", "--output", "{threshold: 0.3}", "--threads", "1")
    records = list(map(json.loads, done.stdout.splitlines()))
    assert [record["frame"] for record in records] == list(range(120))
    assert all(record["objects"][0]["label"] == "face" for record in records)
    assert len(read_video(tmp_path / "seen.mp4")) == 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jpg"], "source: cannot read the image absent.jpg"),
        (["photos/1.png", "--save", "photos/1.png"], "--save: .*photos/1.png is an input"),
        (["clip.mp4", "--save", "one.jpg"], "holds one picture, and clip.mp4 has more"),
        (["clip.mp4", "--output", "seen.mp4"], "takes no file; .* use --save"),
        (["clip.mp4", "--output", "ssd"], "output: ssd needs"),
        (["clip.mp4", "--input", "{range: [0, 1}"], "cannot read .* as YAML"),
    ],
)
def test_a_mistake_gives_one_message(predict, arguments, message):
    done = predict(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert re.search(message, done.stderr), done.stderr
