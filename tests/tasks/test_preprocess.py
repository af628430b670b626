"""From a decoded picture to a model's input, against FFmpeg's conversion and plain NumPy sampling."""

import math

import av
import numpy as np
import pytest
from av.video.reformatter import Interpolation, VideoReformatter

from edgerun import ConfigError, TensorSpec
from edgerun.cache import Cache
from edgerun.codegen.targets import TARGETS, choose_target
from edgerun.formats.metadata import Metadata
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.pictures.picture import Picture, View
from edgerun.vision.pictures.pixels import FORMATS
from edgerun.vision.pictures.video_picture import VideoPicture
from edgerun.vision.warp.preprocess import InputConfig, Preprocessor
from tests.support.oracle import assert_close

BT709, UNTAGGED, BT601, BT2020 = 1, 2, 5, 9
LIMITED, FULL = 1, 2
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
DEFAULT = Interpolation.BILINEAR  # Faster, and a few levels rougher.
BYTES = {"range": (0, 255)}


def scene(width, height):
    """Saturated colours that change slowly, so that the matrix matters and the siting of chroma hardly does."""
    y, x = np.mgrid[:height, :width]
    return (128 + 110 * np.sin([x / 70 - 0.5, 3.6 + y / 70, 1.5 + (x + y) / 80])).transpose(1, 2, 0).astype(np.uint8)


def noise(width, height):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def picture_of(rgb, name="rgb24", space=BT601, levels=LIMITED):
    picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
    if name != "rgb24":
        picture = VideoReformatter().reformat(picture, format=name, dst_colorspace=space, dst_color_range=levels)
        picture.colorspace, picture.color_range = space, levels
    return picture


def shown(picture, quarter_turns=0, mirrored=False):
    return VideoPicture(picture, View(1, mirrored, quarter_turns))


def ffmpeg_rgb(picture, interpolation=EXACT):
    tags = {"src_colorspace": picture.colorspace, "src_color_range": picture.color_range}
    return VideoReformatter().reformat(picture, format="rgb24", interpolation=interpolation, **tags).to_ndarray()


def preprocessor(shape, dtype="float32", quant=(0.0, 0), metadata=None, **keys):
    spec = TensorSpec("x", shape, np.dtype(dtype), *quant)
    return Preprocessor(InputConfig(**keys), spec, metadata or Metadata(), choose_target(), Cache())


def prepared(frame, shape, dtype="float32", to_frame=None, repeat_edge=False, **keys):
    frame = frame if isinstance(frame, Picture) else shown(picture_of(frame))
    made = preprocessor(shape, dtype, **keys)
    guarded = np.full(math.prod(shape) + 128, 77, dtype)
    made.fill(guarded[64:-64], frame, to_frame or made.whole(frame), repeat_edge)
    assert (guarded[:64] == 77).all() and (guarded[-64:] == 77).all()
    return guarded[64:-64].reshape(shape)


def sampled(rgb, to_frame, width, height, repeat_edge=False):
    """Bilinear, at pixel centres."""
    v, u = np.mgrid[:height, :width] + 0.5
    at, size = to_frame.points(np.stack([u, v], axis=-1)), np.array(rgb.shape[1::-1])
    position = (at - 0.5).clip(0, size - 1)
    low = position.astype(int)
    (x0, y0), (x1, y1) = np.moveaxis(low, -1, 0), np.moveaxis(np.minimum(low + 1, size - 1), -1, 0)
    across, down = np.split(position - low, 2, axis=-1)
    upper, lower = (rgb[y, x0] * (1 - across) + rgb[y, x1] * across for y in (y0, y1))
    inside = ((at >= 0) & (at <= size)).all(axis=-1, keepdims=True)
    return (upper * (1 - down) + lower * down) * (inside | repeat_edge)


def difference(picture):
    """From FFmpeg's conversion, at the picture's own size."""
    corner = Affine(1, 0, 0, 0, 1, 0)  # One input size for all, so one kernel for each format.
    ours = prepared(shown(picture), (1, 48, 66, 3), to_frame=corner, **BYTES)[0, : picture.height, : picture.width]
    return np.abs(ours - ffmpeg_rgb(picture))


@pytest.mark.parametrize("size", [(66, 48), (65, 47), (3, 3), (1, 1)], ids=str)
@pytest.mark.parametrize("name", FORMATS)
def test_every_pixel_format_matches_ffmpeg(name, size):
    error = difference(picture_of(scene(*size), name, levels=FULL if name.startswith(("yuvj", "gray")) else LIMITED))
    assert error.max() < 3


@pytest.mark.parametrize("name", ["yuv411p", "gbrp", "gray16le", "yuv420p16le", "argb"])
def test_any_other_format_is_converted_by_ffmpeg(name):
    picture = picture_of(scene(66, 48), name, BT709, FULL)
    assert np.array_equal(prepared(shown(picture), (1, 48, 66, 3), **BYTES)[0], ffmpeg_rgb(picture, DEFAULT))


@pytest.mark.parametrize("levels", [LIMITED, FULL], ids=["limited", "full"])
@pytest.mark.parametrize("space", [BT601, BT709, BT2020], ids=["601", "709", "2020"])
@pytest.mark.parametrize("name", ["yuv420p", "nv12", "yuyv422", "yuv422p", "yuv420p10le", "p010le"])
def test_the_matrix_and_range_are_the_streams(name, space, levels):
    picture = picture_of(scene(66, 48), name, space, levels)
    error = difference(picture)
    assert error.max() < 3
    assert error.mean() < 0.7
    assert np.array_equal(shown(picture).rgb(), ffmpeg_rgb(picture, DEFAULT))


def test_an_untagged_stream_is_limited_bt601():
    tagged, untagged = (picture_of(scene(66, 48), "yuv420p") for _ in range(2))
    untagged.colorspace, untagged.color_range = UNTAGGED, 0
    assert np.array_equal(*(prepared(shown(one), (1, 48, 66, 3), **BYTES) for one in (tagged, untagged)))
    assert np.array_equal(shown(tagged).rgb(), shown(untagged).rgb())


def test_halved_chroma_lies_on_even_columns_and_between_rows():
    planes = np.full((72, 66), 128, np.uint8)
    planes[48:].reshape(2, 24, 33)[1, 10, 10] = 188
    red = prepared(shown(av.VideoFrame.from_ndarray(planes, "yuv420p")), (1, 48, 66, 3), **BYTES)[0, ..., 0]
    spread = (red - red[0, 0])[19:23, 19:22] / (60 * 1.402 * 255 / 224)
    np.testing.assert_allclose(spread, np.outer([0.25, 0.75, 0.75, 0.25], [0.5, 1, 0.5]), atol=1e-4)


@pytest.mark.parametrize("name", ["rgb24", "gbrp"], ids=["direct", "through FFmpeg"])
@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation(mirrored, turns, name):
    upright = noise(21, 13)
    frame = shown(picture_of(np.rot90(upright, turns)[:, :: -1 if mirrored else 1], name), turns, mirrored)
    assert (frame.width, frame.height) == (21, 13)
    assert np.array_equal(frame.rgb(), upright)
    assert not frame.rgb().flags.writeable
    np.testing.assert_allclose(prepared(frame, (1, 13, 21, 3), **BYTES)[0], upright, atol=0.01)


@pytest.mark.parametrize(
    ("resize", "to_frame"),
    [
        ("stretch", Affine(4, 0, 0, 0, 2, 0)),
        ("letterbox", Affine(4, 0, 0, 0, 4, -13)),
        ("crop", Affine(2, 0, 21, 0, 2, 0)),
    ],
)
def test_resize_modes(resize, to_frame):
    rgb = noise(84, 26)
    got = prepared(rgb, (1, 13, 21, 3), resize=resize, range=(-1, 1))[0]
    np.testing.assert_allclose(got, sampled(rgb, to_frame, 21, 13) / 127.5 - 1, atol=1e-4)


@pytest.mark.parametrize("repeat_edge", [False, True])
def test_a_turned_crop_that_leaves_the_frame(repeat_edge):
    rgb, to_frame = noise(40, 30), Affine.onto((21, 13), (31.3, 7.1), (47, 33), 0.6)
    got = prepared(rgb, (1, 13, 21, 3), to_frame=to_frame, repeat_edge=repeat_edge, **BYTES)[0]
    np.testing.assert_allclose(got, sampled(rgb, to_frame, 21, 13, repeat_edge), atol=0.01)


@pytest.mark.parametrize("value", [math.nan, math.inf, -1e30])
def test_a_crop_that_is_nowhere_is_black(value):
    assert not prepared(noise(8, 8), (1, 13, 21, 3), to_frame=Affine(1, 0, value, 0, 1, value), **BYTES).any()


RGB = noise(21, 13)
GRAY = RGB @ [0.299, 0.587, 0.114]
MEAN, STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)
LAYOUTS = {
    "NCHW": (BYTES, RGB.transpose(2, 0, 1)[None]),
    "no batch": (BYTES, RGB),
    "bgr": ({**BYTES, "color": "bgr"}, RGB[None, ..., ::-1]),
    "one channel": (BYTES, GRAY[None, ..., None]),
    "one channel first": (BYTES, GRAY[None, None]),
    "no channel axis": (BYTES, GRAY[None]),
    "gray in three channels": ({**BYTES, "color": "gray"}, np.stack([GRAY] * 3, axis=-1)[None]),
    "inverted": ({"range": (1, 0)}, 1 - RGB[None] / 255),
    "mean and std": ({"mean": MEAN, "std": STD}, (RGB[None] - MEAN) / STD),
    "mean in the model's order": ({"mean": MEAN, "color": "bgr"}, RGB[None, ..., ::-1] - MEAN),
    "std alone": ({"std": 255}, RGB[None] / 255),
    "metadata": ({"metadata": Metadata((127.5,), (127.5,))}, RGB[None] / 127.5 - 1),
    "range over metadata": ({"metadata": Metadata((127.5,), (127.5,)), **BYTES}, RGB[None]),
}


@pytest.mark.parametrize("case", LAYOUTS)
def test_layouts_and_levels(case):
    keys, expected = LAYOUTS[case]
    np.testing.assert_allclose(prepared(RGB, expected.shape, **keys), expected, atol=1e-4)


@pytest.mark.parametrize(("dtype", "offset"), [("uint8", 0), ("int8", -128), ("int32", 0)])
def test_an_integer_input_gets_the_pixel_bytes(dtype, offset):
    got = prepared(RGB, (1, 13, 21, 3), dtype, quant=(0.02, 3), metadata=Metadata((127.5,), (127.5,)))
    assert np.array_equal(got[0], RGB.astype(int) + offset)


@pytest.mark.parametrize(("dtype", "quant"), [("uint8", (0.0071, 131)), ("int8", (0.0071, -9)), ("int16", (3.3e-5, 0))])
def test_real_values_are_quantised_and_saturate(dtype, quant):
    limits = np.iinfo(dtype)
    exact = ((RGB / 127.5 - 1) / quant[0] + quant[1]).clip(limits.min, limits.max)
    assert np.abs(prepared(RGB, (1, 13, 21, 3), dtype, quant=quant, range=(-1, 1))[0] - exact).max() <= 0.51


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({}, "add `range`"),
        ({"range": (0, 1), "mean": 1}, "not both"),
        ({"range": (1, 1)}, "must differ"),
        ({"std": 0}, "cannot be 0"),
        ({"mean": (1, 2)}, "one number or three"),
        ({"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}, "multiply these by 255"),
        ({"dtype": "uint8", "quant": (1 / 128, 128), **BYTES}, "holds -1 to 0.992, so these values would leave 2 of"),
        ({"dtype": "uint8", "range": (0, 1)}, "holds 0 to 255"),
        ({"shape": (1, 8, 8, 1), "color": "rgb", **BYTES}, "needs three channels"),
        ({"shape": (1, 8, 8, 4), **BYTES}, "float32[1, 8, 8, 4], which is not one picture"),
        ({"shape": (2, 8, 8, 3), **BYTES}, "not one picture"),
        ({"shape": (15600,), **BYTES}, "not one picture"),
        ({"shape": (1, 640), **BYTES}, "not one picture"),
        ({"shape": (1, 1, 1, 3), **BYTES}, "set input_shapes"),
    ],
)
def test_settings_that_do_not_fit(keys, problem):
    with pytest.raises(ConfigError) as caught:
        preprocessor(**{"shape": (1, 8, 8, 3), **keys})
    assert problem in str(caught.value)


@pytest.mark.parametrize("name", FORMATS)
def test_arm_code_gives_the_same_input(name, emulators, monkeypatch):
    """The formats take turns at the cores, the layouts and the types."""
    turn = list(FORMATS).index(name)
    target = TARGETS[("cortex-a53", "cortex-a76")[turn % 2]]
    shape, dtype = [((1, 21, 35, 3), "uint8"), ((1, 3, 21, 35), "float32"), ((1, 21, 35, 1), "int8")][turn % 3]
    frame = shown(picture_of(noise(65, 47), name))
    turned = Affine.onto((35, 21), (30, 20), (80, 50), 0.4)
    keys = BYTES if dtype == "float32" else {}
    want = prepared(frame, shape, dtype, turned, **keys)
    monkeypatch.setattr(f"{__name__}.choose_target", lambda: target)
    monkeypatch.setattr("edgerun.vision.warp.preprocess.load_warp", emulators.load_warp)
    assert_close([prepared(frame, shape, dtype, turned, **keys)], [want], steps=1, relative=1e-4)


@pytest.mark.parametrize("name", ["rgb24", "bgra", "gray", "yuv420p", "nv12", "yuyv422", "uyvy422", "p010le"])
@pytest.mark.parametrize("repeat_edge", [False, True])
def test_the_upright_path_gives_what_the_general_one_does(name, repeat_edge):
    """A turn too small to move any sample sends a map down the general path."""
    rng = np.random.default_rng(3)
    for width in (64, 201, 330):
        picture = shown(picture_of(rng.integers(0, 256, (37, width, 3), np.uint8), name))
        for _ in range(6):
            across, down = rng.uniform(0.2, 7), rng.uniform(-2, 2)
            left, top = rng.uniform(-30, width), rng.uniform(-10, 40)
            upright, turned = (
                prepared(
                    picture, (1, 48, 66, 3), "float32", Affine(across, turn, left, 0, down, top), repeat_edge, **BYTES
                )
                for turn in (0, 1e-20)
            )
            np.testing.assert_allclose(upright, turned, atol=0.02)
