"""Files, image folders and HTTP."""

import base64
import io
import os
import threading

import av
import numpy as np
import pytest
from PIL import Image

import edgerun
from edgerun.config.address import Address
from tests.support.footage import (
    frames_of,
    pipeline,
    python_step,
    run,
    shade,
    source_of,
    status_of,
    take,
    write_clip,
    write_deployment,
)
from tests.support.servers import web_server


def pictures(uri):
    return [frame.rgb() for frame in frames_of(uri)]


def column(records, key):
    return [record[key] for record in records]


def marked():
    """48 rows by 64 columns, white only at the top left."""
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[:16, :16] = 255
    return pixels


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts", "clip.h264", "clip.avi", "a clip: é #1.mp4"])
async def test_a_file_gives_every_frame_in_order(tmp_path, name):
    grey = python_step(tmp_path, "return frame.rgb().mean()")
    records = await run(tmp_path, pipeline(write_clip(tmp_path / name, 30), steps=[grey]))
    assert column(records, "frame") == list(range(30))
    assert column(records, "media_time") == pytest.approx(np.arange(30) / 25)
    assert [round(record["results"]["step"], -1) for record in records] == [shade(i) for i in range(30)]
    assert set(records[0]) == {"pipeline", "frame", "time", "media_time", "width", "height", "objects", "results"}


@pytest.mark.parametrize(("loop", "plays"), [(False, 1), (1, 1), (3, 3)])
async def test_loop_counts_frames_on_and_starts_media_time_again(tmp_path, loop, plays):
    records = await run(tmp_path, pipeline(write_clip(tmp_path / "clip.mp4", 2), loop=loop))
    assert column(records, "frame") == list(range(2 * plays))
    assert column(records, "media_time") == [0, 0.04] * plays


@pytest.mark.parametrize(("max_fps", "kept"), [(5, [0, 5, 10]), (10, [0, 3, 5, 8, 10]), (100, range(12))])
async def test_max_fps_thins_a_file_by_its_own_time(tmp_path, max_fps, kept):
    records = await run(tmp_path, pipeline(write_clip(tmp_path / "clip.mp4", 12), max_fps=max_fps))
    assert column(records, "media_time") == pytest.approx([i / 25 for i in kept])


@pytest.mark.parametrize(("metadata", "rotate"), [(90, 0), (180, 0), (-90, 0), (0, 90), (0, 270), (90, 90), (90, 180)])
async def test_rotation_metadata_and_rotate_add_up(tmp_path, metadata, rotate):
    clip = write_clip(tmp_path / "clip.mp4", [av.VideoFrame.from_ndarray(marked(), "rgb24")], rotation=metadata)
    step = python_step(tmp_path, "return frame.rgb()[..., 0] > 127")
    [record] = await run(tmp_path, pipeline(clip, steps=[step], rotate=rotate))
    expected = np.rot90(marked()[..., 0] > 127, (metadata - rotate) // 90)
    assert (record["height"], record["width"]) == expected.shape
    assert record["results"]["step"] == expected.tolist()


async def test_resolution_and_timestamps_may_start_again_mid_stream(tmp_path):
    parts = [write_clip(tmp_path / f"{i}.ts", 50, size) for i, size in enumerate([(64, 48), (32, 80)])]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    records = await run(tmp_path, pipeline("both.ts", steps=[python_step(tmp_path, "return frame.rgb().shape")]))
    assert [(r["width"], r["height"]) for r in records] == [(64, 48)] * 50 + [(32, 80)] * 50
    assert [r["results"]["step"] for r in records] == [[48, 64, 3]] * 50 + [[80, 32, 3]] * 50
    assert column(records, "media_time") == pytest.approx(np.arange(100) / 25)


async def test_a_damaged_packet_in_a_file_is_skipped_with_one_warning(tmp_path, caplog):
    clip = write_clip(tmp_path / "clip.mp4", 30)
    with av.open(str(clip)) as container:
        place = list(container.demux())[15].pos
    data = bytearray(clip.read_bytes())
    data[place : place + 4] = b"\xff" * 4
    clip.write_bytes(data)
    assert len(await run(tmp_path, pipeline(clip))) == 29
    assert caplog.messages == [f"{clip} has damaged packets, which are skipped"]


@pytest.mark.parametrize(("name", "options"), [("clip.mkv", {}), ("clip.mp4", {"movflags": "faststart"})])
async def test_a_file_that_is_cut_short_gives_what_it_has_and_one_warning(tmp_path, caplog, name, options):
    clip = write_clip(tmp_path / name, 100, options=options)
    assert len(await run(tmp_path, pipeline(clip))) == 100
    assert caplog.messages == []
    with av.open(str(clip)) as container:
        place = list(container.demux())[50].pos
    clip.write_bytes(clip.read_bytes()[:place])
    assert len(await run(tmp_path, pipeline(clip, loop=2))) == 2 * 50
    assert caplog.messages == [f"{clip} is cut short: it ends at 2.0 s of 4.0 s"]


async def test_a_folder_is_read_in_natural_order_without_what_is_no_image(tmp_path, caplog):
    (folder := tmp_path / "in").mkdir()
    for name, size in {"10.png": (7, 5), "2.JPG": (1, 1), "b.webp": (33, 101), ".hidden.png": (2, 2)}.items():
        Image.new("RGB", size).save(folder / name)
    (folder / "notes.txt").write_text("not a picture")
    (folder / "3.png").write_text("not a picture")
    records = await run(tmp_path, pipeline(folder))
    assert column(records, "path") == [str(folder / name) for name in ("2.JPG", "10.png", "b.webp")]
    assert [(r["width"], r["height"]) for r in records] == [(1, 1), (7, 5), (33, 101)]
    [message] = caplog.messages
    assert message.startswith(f"cannot read the image {folder / '3.png'}: it is no image, or is damaged")
    assert message.endswith("; skipping it")


@pytest.mark.parametrize(
    ("mode", "stored", "expected"),
    [
        ("1", 1, (255, 255, 255)),
        ("L", 90, (90, 90, 90)),
        ("LA", (90, 255), (90, 90, 90)),
        ("P", (10, 20, 30), (10, 20, 30)),
        ("RGBA", (10, 20, 30, 255), (10, 20, 30)),
        ("CMYK", (0, 255, 255, 0), (255, 0, 0)),
        ("I;16", 0x8040, (128, 128, 128)),
        ("F", 0.25, (64, 64, 64)),
        ("F", 200.0, (200, 200, 200)),
    ],
)
def test_an_image_of_any_mode_becomes_rgb(tmp_path, mode, stored, expected):
    Image.new(mode, (5, 3), stored).save(tmp_path / "one.tif")
    [picture] = pictures(tmp_path / "one.tif")
    np.testing.assert_array_equal(picture, np.broadcast_to(expected, (3, 5, 3)))


@pytest.mark.parametrize(("orientation", "upright"), [(2, np.fliplr), (6, lambda x: np.rot90(x, -1)), (8, np.rot90)])
def test_exif_orientation_is_honoured(tmp_path, orientation, upright):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(marked()).save(tmp_path / "one.jpg", exif=exif)
    np.testing.assert_array_equal(pictures(tmp_path / "one.jpg")[0] > 127, upright(marked()) > 127)


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("gone.mp4", lambda path: None, "No such file"),
        ("gone.png", lambda path: None, "No such file"),
        ("x" * 300, lambda path: None, "File name too long"),
        ("empty.mp4", lambda path: path.touch(), "no video, or is damaged"),
        ("notes.txt", lambda path: path.write_text("words\n" * 500), "no video"),
        ("notes.png", lambda path: path.write_text("words"), "no image, or is damaged"),
        ("folder", lambda path: path.mkdir(), "holds no images"),
        ("pipe", os.mkfifo, "is a pipe"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
async def test_what_cannot_be_read_is_refused_with_its_place(tmp_path, name, make, message):
    make(tmp_path / name)
    with pytest.raises(edgerun.InputError, match=rf"deployment.yaml:\d+: pipelines.cam.source.uri: .*{message}"):
        await run(tmp_path, pipeline(name))


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("rstp://admin:secret@127.0.0.1/a", "Did you mean 'rtsp'"),
        ("rtsp:/admin:secret@127.0.0.1/a", "neither a file nor a URL"),
        ("admin:secret@127.0.0.1/a.jpg", "neither a file nor a URL"),
        ("rtsp://admin:secret127.0.0.1/a", "host or port is malformed"),
        ("rtsp://admin:secret@127.0.0.1:99999/a", "host or port is malformed"),
        ("rtsp://admin:secret@/a", "names no host"),
    ],
)
def test_a_mistyped_url_is_refused_without_its_password(uri, message):
    with pytest.raises(edgerun.InputError, match=message) as caught:
        source_of(uri)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("p@s:s/w#r?d", "p@s:s/w#r?d"), ("p%40ss", "p@ss"), ("100%ab", "100%ab"), ("5%25%", "5%25%"), ("12/3", "12/3")],
)
def test_a_password_may_be_typed_as_it_is_or_encoded(typed, meant):
    address = Address.parse(f"rtsp://admin:{typed}@127.0.0.1:554/a?key=secret")
    assert (address.user, address.password, str(address)) == ("admin", meant, "rtsp://127.0.0.1:554")
    assert Address.parse(address.reveal()) == address


def serve_file(data, sent=None):
    def respond(request):
        request.head(Content_Length=len(data))
        request.wfile.write(data[:sent])

    return respond


async def test_a_file_on_a_web_server_loses_nothing_and_ends(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", 100, options={"movflags": "faststart"})
    with web_server(serve_file(clip.read_bytes())) as url:
        records = await run(tmp_path, pipeline(f"{url}/clip.mp4", loop=2))
    assert column(records, "frame") == list(range(200))
    assert not any("dropped" in record for record in records)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
async def test_a_download_that_breaks_off_is_a_failure(tmp_path, name):
    data = write_clip(tmp_path / name, 300, options={"movflags": "faststart"}).read_bytes()
    with (
        web_server(serve_file(data, len(data) * 3 // 4)) as url,
        pytest.raises(edgerun.BackendError, match="cannot read"),
    ):
        await run(tmp_path, pipeline(f"{url}/{name}"))


async def test_the_timeout_holds_for_every_play_of_a_file_on_a_web_server(tmp_path):
    data, over = write_clip(tmp_path / "clip.mkv").read_bytes(), threading.Event()
    answers = iter([serve_file(data), lambda _: over.wait()])
    with web_server(lambda request: next(answers)(request)) as url:
        with pytest.raises(edgerun.BackendError, match=r"frame 10: .* no data for 1 s"):
            await run(tmp_path, pipeline(f"{url}/clip.mkv", loop=2, timeout=1))
        over.set()


@pytest.mark.parametrize("path", ["snapshot.jpg", "cgi-bin/snapshot.cgi"])
async def test_a_camera_that_gives_single_pictures_is_asked_again_and_again(tmp_path, caplog, path):
    Image.fromarray(marked()).save(jpeg := io.BytesIO(), "JPEG")
    with web_server(serve_file(jpeg.getvalue())) as url:
        async with edgerun.open_deployment(write_deployment(tmp_path, pipeline(f"{url}/{path}", max_fps=50))) as d:
            assert column(await take(d.records(), 5), "frame") == list(range(5))
            assert (status_of(d).state, caplog.messages) == ("running", [])


async def test_an_mjpeg_camera_is_live_and_gets_its_password(tmp_path):
    Image.fromarray(marked()).save(jpeg := io.BytesIO(), "JPEG")
    part = b"--edge\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (jpeg.tell(), jpeg.getvalue())
    password, connections = "p@s:s/w#r?d +&", []

    def respond(request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(f"admin:{password}".encode()).decode():
            return request.head(401, WWW_Authenticate='Basic realm="camera"')
        connections.append(request.path)
        request.head(Content_Type="multipart/x-mixed-replace; boundary=edge")
        return request.wfile.write(part * 3)

    with web_server(respond) as url:
        path = write_deployment(tmp_path, pipeline(url.replace("//", f"//admin:{password}@") + "/video"))
        async with edgerun.open_deployment(path) as deployment:
            records = await take(deployment.records(), 4)
    assert {(r["width"], r["height"]) for r in records} == {(64, 48)}
    assert connections[:2] == ["/video", "/video"]
