"""A large JPEG is decoded at a reduced size, and the model sees what it would have seen."""

import numpy as np
import pytest
from PIL import ExifTags, Image

import edgerun
from tests.support.vision import write_echo_model


@pytest.fixture
def task(tmp_path):
    return edgerun.load_task(
        write_echo_model(tmp_path / "m.tflite", (1, 96, 96, 3)), input={"range": [0, 255]}, output="raw"
    )


def write_photo(path, mode="RGB", orientation=1):
    x, y = np.meshgrid(np.linspace(0, 1, 1531), np.linspace(0, 1, 1003))
    image = Image.fromarray(np.uint8(255 * np.dstack([x, y, (np.sin(30 * x) * np.sin(20 * y) + 1) / 2]))).convert(mode)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(path, quality=95, exif=exif)
    return path


@pytest.mark.parametrize(("mode", "orientation"), [("L", 1), ("CMYK", 1), *(("RGB", n) for n in range(1, 9))])
def test_a_path_gives_what_the_whole_image_gives(tmp_path, task, mode, orientation):
    path = write_photo(tmp_path / "photo.jpg", mode, orientation)
    with Image.open(path) as image:
        quick, whole = task(path), task(image)
    seen, expected = (np.array(one.to_dict()["results"]["m"]["outputs"]) for one in (quick, whole))
    assert np.abs(seen - expected).mean() < 1
    np.testing.assert_array_equal(quick.draw(), whole.draw())


def test_one_that_is_cut_short_is_refused(tmp_path, task):
    path = write_photo(tmp_path / "photo.jpg")
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(edgerun.InputError, match=r"cannot read the image .*photo\.jpg"):
        task(path)
