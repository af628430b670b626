"""A model sees what a player shows, or the user is told why not."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from edgerun import ConfigError
from tests.support.footage import frames_of, grey_picture, pipeline, read_video, run, write_clip
from tests.support.vision import write_echo_model


def marked():
    """48 rows by 64 columns, white only at the top left."""
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[:16, :32] = 255
    return pixels


def encode(path, frames, codec="libx264", stamps=None, options=None, format=None, **settings):
    """`settings` are the encoder's, and `stamps` are milliseconds."""
    with av.open(str(path), "w", format) as container:
        stream = container.add_stream(codec, 10, options or {})
        settings = {"width": frames[0].width, "height": frames[0].height, "pix_fmt": frames[0].format.name} | settings
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for i, frame in enumerate(frames):
            frame.pts, frame.time_base = i, Fraction(1, 10)
        packets = [packet for frame in [*frames, None] for packet in stream.encode(frame)]
        for i, packet in enumerate(packets):
            if stamps:
                packet.time_base, packet.pts, packet.dts, packet.duration = Fraction(1, 1000), stamps[i], stamps[i], 0
            container.mux(packet)
    return path


def greys(count):
    return [grey_picture(i).reformat(format="yuv420p") for i in range(count)]


async def seen_by_a_model(folder, uri, size=(64, 48), sinks=()):
    """The first record, and the picture that a model of this size was given."""
    echo = {"path": write_echo_model(folder / "echo.tflite", (1, size[1], size[0], 3)), "backends": ["CpuRef"]}
    models = {"echo": echo | {"input": {"range": [0, 255], "resize": "letterbox"}}}
    record, *_ = await run(folder, pipeline(uri, *sinks, steps=[{"type": "infer", "model": "echo"}]), models=models)
    return record, np.array(record["results"]["echo"]["outputs"])[0, 0]


@pytest.mark.parametrize(
    ("matrix", "stored"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda x: x.transpose(1, 0, 2)),
        ((0, -1, -1, 0), lambda x: x[::-1, ::-1].transpose(1, 0, 2)),
    ],
    ids=["mirrored", "upside down", "transposed", "transposed the other way"],
)
async def test_a_display_matrix_may_mirror(tmp_path, matrix, stored):
    clip = write_clip(tmp_path / "clip.mp4", [av.VideoFrame.from_ndarray(stored(marked()).copy(), "rgb24")])
    a, b, c, d = (n << 16 for n in matrix)
    data = bytearray(clip.read_bytes())
    struct.pack_into(">9i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    clip.write_bytes(data)
    np.testing.assert_array_equal((await seen_by_a_model(tmp_path, clip))[1] > 127, marked() > 127)
    np.testing.assert_array_equal(frames_of(clip)[0].rgb() > 127, marked() > 127)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.ts", "clip.mkv", "scan.tif", "scan.png"])
async def test_pixels_that_are_not_square_are_widened_for_models_records_and_sinks(tmp_path, name):
    narrow = marked()[:, ::2].copy()
    if name.startswith("scan"):
        Image.fromarray(narrow).save(tmp_path / name, dpi=(100, 200))
    else:
        frames = [av.VideoFrame.from_ndarray(narrow, "rgb24").reformat(format="yuv420p") for _ in range(3)]
        encode(tmp_path / name, frames, sample_aspect_ratio=Fraction(2))
    sinks = {"type": "video", "path": "out.mp4"}, {"type": "snapshot", "path": "out.png"}
    record, seen = await seen_by_a_model(tmp_path, name, sinks=sinks)
    assert (record["width"], record["height"]) == (64, 48)
    with Image.open(tmp_path / "out.png") as still:
        for picture in (seen, np.asarray(still), read_video(tmp_path / "out.mp4")[0]):
            np.testing.assert_array_equal(picture > 127, marked() > 127)


@pytest.mark.parametrize(
    ("curve", "signal", "expected"),
    [
        # ITU-R BT.2408 gives the signals of a grey card (26 nits, which is 18% of white) and of white (203 nits).
        (16, [0.38] * 3, [108] * 3),
        (18, [0.38] * 3, [108] * 3),
        (16, [0.58] * 3, [241] * 3),
        (18, [0.75] * 3, [241] * 3),
        # ITU-R BT.2087 gives BT.709's red in BT.2020.
        (1, np.array([0.6274, 0.0691, 0.0164]) ** (1 / 2.4) * 0.8, [204, 0, 0]),
    ],
    ids=["PQ grey", "HLG grey", "PQ white", "HLG white", "wide gamut"],
)
async def test_hdr_and_wide_gamuts_are_brought_to_ordinary_colours(tmp_path, curve, signal, expected):
    rgb = av.VideoFrame.from_ndarray(np.full((48, 64, 3), np.multiply(signal, 65535), np.uint16), "rgb48le")
    frame = rgb.reformat(format="yuv420p10le", dst_colorspace=9, dst_color_range=1)
    frame.colorspace, frame.color_trc, frame.color_primaries = 9, curve, 9
    clip = encode(tmp_path / "clip.mkv", [frame], "ffv1", colorspace=9, color_trc=curve, color_primaries=9)
    for picture in ((await seen_by_a_model(tmp_path, clip))[1], frames_of(clip)[0].rgb()):
        # Light is compared, since near black a trace of it is many levels.
        assert (picture[24, 32] / 255) ** 2.4 == pytest.approx((np.array(expected) / 255) ** 2.4, abs=0.025)


@pytest.mark.parametrize("name", ["ink.png", "ink.webp", "ink.tif", "ink.gif", "ink.mov"])
@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0)], ids=["black", "white"])
def test_ink_on_a_transparent_ground_can_be_seen(tmp_path, name, ink, ground):
    rgba = np.dstack([np.full((48, 64, 3), ink, np.uint8), marked()[..., 0]])
    if name.endswith("mov"):
        encode(tmp_path / name, [av.VideoFrame.from_ndarray(rgba, "rgba")], "png")
    else:
        Image.fromarray(rgba).save(tmp_path / name, lossless=True)
    np.testing.assert_array_equal(frames_of(tmp_path / name)[0].rgb(), np.where(marked(), ink, ground))


RAMP = np.linspace(0, 1, 256).repeat(4).reshape(32, 32)
OVERSHOT = RAMP.copy()
OVERSHOT[-1, -1] = 1.01


@pytest.mark.parametrize(
    ("values", "warning"),
    [
        ((RAMP * 255).round().astype(np.int32), None),
        ((RAMP * 65535).round().astype(np.int32), None),
        (OVERSHOT.astype(np.float32), None),
        ((RAMP * 255).astype(np.float32), None),
        ((RAMP * 0.002).astype(np.float32), "is taken for black"),
        ((RAMP * 2 - 1).astype(np.float32), "is taken for black"),
        ((RAMP * 20 + 290).astype(np.float32), "is taken for black"),
        ((RAMP * 2**31 * 0.99).astype(np.int32), "is taken for black"),
    ],
    ids=["bytes", "16 bits", "0 to 1", "0 to 255", "tiny", "-1 to 1", "kelvin", "31 bits"],
)
def test_integer_and_float_tiffs_span_black_to_white(tmp_path, caplog, values, warning):
    Image.fromarray(values).save(tmp_path / "ramp.tif")
    np.testing.assert_allclose(frames_of(tmp_path / "ramp.tif")[0].rgb()[..., 0], RAMP * 255, atol=1.5)
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)


def test_a_16_bit_image_that_is_nearly_black_is_reported(tmp_path, caplog):
    Image.fromarray((RAMP * 1023).astype(np.uint16)).save(tmp_path / "ten bits.png")
    assert frames_of(tmp_path / "ten bits.png")[0].rgb().max() == 4
    assert caplog.messages == [f"{tmp_path}/ten bits.png uses little of its 16 bits, so it is nearly black"]


def test_a_colour_profile_and_a_gamma_are_applied(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = b"br"  # A profile in which the first channel is blue.
    profile = bytes(profile)  # Its name still says sRGB.
    Image.new("RGB", (4, 4), (255, 0, 0)).save(tmp_path / "profile.png", icc_profile=profile)
    assert frames_of(tmp_path / "profile.png")[0].rgb()[0, 0] == pytest.approx([0, 0, 255], abs=1)

    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", struct.pack(">I", 100_000))
    Image.new("L", (4, 4), 55).save(tmp_path / "linear.png", pnginfo=linear)
    assert frames_of(tmp_path / "linear.png")[0].rgb()[0, 0].tolist() == [127] * 3


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("pages.tif", [0, 1, 2]),
        *((f"moving.{kind}", [0, 0.2, 0.4]) for kind in ("png", "webp", "gif")),
        ("depth.mpo", [0]),
    ],
)
def test_every_page_is_read_but_not_a_photos_attachments(tmp_path, name, times):
    first, *rest = (Image.new("RGB", (16, 16), (level,) * 3) for level in (0, 100, 200))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=200)
    frames = frames_of(tmp_path / name)
    assert [frame.media_time for frame in frames] == pytest.approx(times)
    assert [round(frame.rgb().mean(), -1) for frame in frames] == [0, 100, 200][: len(times)]


async def test_what_a_folder_leaves_out_is_named_once(tmp_path, caplog):
    (folder := tmp_path / "in").mkdir()
    for name in ("a.jfif", "b.gif", "c.avif"):
        Image.new("RGB", (8, 8)).save(folder / name)
    for name in ("IMG_1.HEIC", "IMG_1.AAE", "clip.mov"):
        (folder / name).touch()
    (folder / "more").mkdir()
    assert len(await run(tmp_path, pipeline(folder, loop=2))) == 2 * 3
    [message] = caplog.messages
    assert "skipping 3 of its entries (clip.mov, IMG_1.HEIC, more)" in message


def test_interlacing_a_tilt_and_a_second_stream_are_reported(tmp_path, caplog):
    frames_of(encode(tmp_path / "fields.mp4", greys(3), options={"x264-params": "tff=1"}))
    frames_of(write_clip(tmp_path / "tilted.mp4", rotation=-30))
    with av.open(str(tmp_path / "two.mkv"), "w") as container:
        for stream in [container.add_stream("libx264", 10, width=64, height=48) for _ in range(2)]:
            container.mux([*stream.encode(greys(1)[0]), *stream.encode()])
    frames_of(tmp_path / "two.mkv")
    assert [message.removeprefix(f"{tmp_path}/")[:45] for message in caplog.messages] == [
        "fields.mp4 is interlaced, and is not deinterl",
        "tilted.mp4 is to be shown turned by 30 degree",
        "two.mkv has 2 video streams, and only stream ",
    ]


def test_a_png_with_a_profile_does_not_crash_the_video_reader(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(marked()).save(tmp_path / "still", "PNG", icc_profile=profile)
    np.testing.assert_array_equal(frames_of(tmp_path / "still")[0].rgb(), marked())


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "CMYK"])
def test_an_uncompressed_tiff_that_is_stored_sideways_is_turned(tmp_path, mode):
    Image.fromarray(marked()).convert(mode).save(tmp_path / "side.tif", tiffinfo={ExifTags.Base.Orientation: 6})
    np.testing.assert_array_equal(frames_of(tmp_path / "side.tif")[0].rgb(), np.rot90(marked(), -1))


def test_a_16_bit_tiff_in_which_zero_is_white_is_no_negative(tmp_path):
    Image.fromarray(np.array([[0, 0xFFFF]], np.uint16)).save(path := tmp_path / "scan.tif")
    tag = struct.pack("<HHI", ExifTags.Base.PhotometricInterpretation, 3, 1)
    path.write_bytes(path.read_bytes().replace(tag + b"\1", tag + b"\0"))
    assert frames_of(path)[0].rgb()[0, :, 0].tolist() == [255, 0]


def test_an_animations_stand_in_is_no_frame(tmp_path):
    first, *rest = (Image.new("RGB", (16, 16), (level,) * 3) for level in (0, 100, 200))
    first.save(tmp_path / "moving.png", save_all=True, append_images=rest, default_image=True)
    assert [frame.rgb().mean() for frame in frames_of(tmp_path / "moving.png")] == [100, 200]


def test_a_burst_ends_before_the_next_stamp_whatever_rate_is_stated(tmp_path):
    clip = encode(tmp_path / "clip.mkv", greys(12), stamps=[i // 4 * 80 for i in range(12)], options={"bf": "0"})
    assert [frame.media_time for frame in frames_of(clip)] == pytest.approx(np.arange(12) * 0.02)


def test_time_goes_on_through_short_clips_that_were_joined(tmp_path):
    part = encode(tmp_path / "part.ts", greys(8), options={"bf": "0"}).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 3)
    assert [frame.media_time for frame in frames_of(tmp_path / "joined.ts")] == pytest.approx(np.arange(24) * 0.1)


async def test_a_sink_may_not_write_a_file_that_a_playlist_names(tmp_path):
    write_clip(tmp_path / "a.mp4")
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile 'a.mp4'\n")
    with pytest.raises(ConfigError, match="is an input of this deployment"):
        await run(tmp_path, pipeline(tmp_path / "list.ffconcat", {"type": "video", "path": "a.mp4"}))


def test_a_title_that_is_not_utf8_is_no_obstacle(tmp_path):
    clip = write_clip(tmp_path / "clip.mkv")
    clip.write_bytes(clip.read_bytes().replace(b"Lavf", b"\xffavf"))
    assert len(frames_of(clip)) == 10


@pytest.mark.parametrize(
    ("stamps", "end"),
    [([i // 3 * 300 for i in range(30)], 2.9), ([0] * 30, 2.9), ([i * 30_000 for i in range(5)], 120)],
    ids=["bursts", "never advancing", "time-lapse"],
)
async def test_a_copy_is_as_long_as_its_recording(tmp_path, stamps, end):
    clip = encode(tmp_path / "clip.mkv", greys(len(stamps)), stamps=stamps, options={"bf": "0"})
    records = await run(tmp_path, pipeline(clip, {"type": "video", "path": "out.mp4"}))
    with av.open(str(tmp_path / "out.mp4")) as copy:
        times = [frame.time for frame in copy.decode(video=0)]
    assert len(times) == len(stamps)
    assert [times[-1], records[-1]["media_time"]] == pytest.approx([end, end], abs=0.01)


async def test_max_fps_at_a_files_own_rate_drops_nothing(tmp_path):
    assert len(await run(tmp_path, pipeline(write_clip(tmp_path / "clip.mkv", 30, rate=30), max_fps=30))) == 30


@pytest.mark.parametrize(
    ("format", "codec", "options", "rate", "warnings"),
    [
        ("h264", "libx264", {}, 10, 0),
        ("mjpeg", "mjpeg", {}, 25, 1),
        ("mjpeg", "mjpeg", {"framerate": "5"}, 5, 0),
        ("mpjpeg", "mjpeg", {}, 25, 1),
    ],
)
def test_a_stream_with_no_container_has_its_codecs_rate(tmp_path, caplog, format, codec, options, rate, warnings):
    clip = encode(tmp_path / f"clip.{format}", greys(5), codec, format=format, color_range=2)
    assert [frame.media_time for frame in frames_of(clip, options=options)] == pytest.approx(np.arange(5) / rate)
    assert ["does not state its frame rate" in message for message in caplog.messages] == [True] * warnings
