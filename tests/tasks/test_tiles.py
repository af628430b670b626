"""Tiles, with a perfect detector that sees what each holds, and then with a real one."""

import av
import numpy as np
import pytest
from PIL import Image

from edgerun import InputError
from edgerun.vision.tiles import Tiles, lay_tiles, merge_tiles
from tests.support.vision import FACE, FACE_CLIP, records_of


def seen_in(tile, boxes, least=6):
    clipped = np.clip(boxes, tile[:2] * 2, tile[2:] * 2)
    return [{"label": "a", "score": 0.9, "box": box.tolist()} for box in clipped if (box[2:] - box[:2]).min() >= least]


@pytest.mark.parametrize("overlap", [0.1, 0.3, 40])
@pytest.mark.parametrize("seed", range(8))
def test_each_object_is_reported_once_and_whole(seed, overlap):
    rng = np.random.default_rng(seed)
    corners = np.array([(x, y) for x in range(0, 1200, 150) for y in range(0, 700, 150)]) + rng.uniform(0, 30, (40, 2))
    boxes = np.hstack([corners, corners + rng.uniform(15, 118, (40, 2))])
    tiles = lay_tiles(Tiles(size=int(rng.integers(100, 400)), overlap=overlap), (320, 320), 1280, 760)
    merged = merge_tiles(tiles, [seen_in(tiles[0], boxes, least=70), *(seen_in(tile, boxes) for tile in tiles[1:])])
    np.testing.assert_allclose(sorted(one["box"] for one in merged), sorted(boxes.tolist()), atol=8)


def test_two_who_overlap_on_a_seam_stay_two():
    tiles = lay_tiles(Tiles(), (100, 100), 180, 100)
    boxes = np.array([[70, 10, 110, 60], [75, 25, 115, 75]])
    assert (
        sorted(one["box"] for one in merge_tiles(tiles, [[], *(seen_in(t, boxes) for t in tiles[1:])]))
        == boxes.tolist()
    )


def test_tiles_cover_the_picture_in_the_inputs_proportions():
    assert lay_tiles(Tiles(size=100), (640, 320), 170, 50) == [(0, 0, 170, 50), (0, 0, 100, 50), (70, 0, 170, 50)]
    assert lay_tiles(Tiles(), (640, 640), 320, 240) == [(0, 0, 320, 240)]
    with pytest.raises(InputError, match="past the limit of 1024"):
        lay_tiles(Tiles(size=16), (64, 64), 3840, 2160)


def test_a_real_detector_finds_small_faces_only_with_tiles(assets, tmp_path):
    with av.open(assets / FACE_CLIP) as clip:
        portrait = next(clip.decode(video=0)).to_image()
    canvas = Image.new("RGB", (1280, 720), "grey")
    places = [(20, 30), (330, 170), (560, 400), (790, 90), (1090, 560)]
    for place in places:
        canvas.paste(portrait, place)
    canvas.save(tmp_path / "crowd.png")

    def faces(**keys):
        pipeline = {"source": {"uri": tmp_path / "crowd.png"}, "steps": [{"type": "infer", "model": "face", **keys}]}
        model = {"path": assets / FACE, "output": {"threshold": 0.7}}
        [record] = records_of({"models": {"face": model}, "pipelines": {"cam": pipeline}})
        return sorted(one["box"] for one in record["objects"])

    assert not faces()
    centres = np.reshape(faces(tiles={"size": 256, "overlap": 0.3}), (-1, 2, 2)).mean(axis=1)
    np.testing.assert_allclose(centres - places, [(90, 68)] * 5, atol=12)
