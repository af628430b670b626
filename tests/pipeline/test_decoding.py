"""Decoding only what is needed, on hardware where there is some, and without falling behind."""

import gc
import time
from contextlib import closing

import av
import numpy as np
import pytest

import edgerun
from edgerun.media import decoding
from edgerun.media.decoding import VideoDecoder
from edgerun.media.lag import Lag
from tests.support.footage import frames_of, pipeline, python_step, run, source_of, take, write_clip, write_movie
from tests.support.servers import Camera, RtspServer

CHECKSUM = "import zlib; return zlib.crc32(frame.rgb().tobytes())"


@pytest.fixture
def decoded(monkeypatch):
    """A list that gets each frame that a decoder gives."""
    frames = []
    for name in ("decode", "decode_key_frame"):
        method = getattr(VideoDecoder, name)
        monkeypatch.setattr(VideoDecoder, name, lambda *a, m=method: (lambda got: frames.extend(got) or got)(m(*a)))
    return frames


async def pictures(folder, movie, **keys):
    records = await run(folder, pipeline(movie, steps=[python_step(folder, CHECKSUM)], **keys))
    return [(record["media_time"], record["results"]["step"]) for record in records]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize(("max_fps", "most_decoded"), [(1, 30), (0.25, 30), (5, 140)])
async def test_auto_gives_the_frames_of_all_from_fewer(tmp_path, decoded, suffix, codec, max_fps, most_decoded):
    movie = write_movie(tmp_path / f"movie{suffix}", codec=codec, keys=range(0, 150, 25))
    thinned = await pictures(tmp_path, movie, max_fps=max_fps)
    assert len({frame.pts for frame in decoded}) <= most_decoded
    assert thinned == await pictures(tmp_path, movie, max_fps=max_fps, decode="all")


async def test_a_key_frame_that_is_late_costs_no_frame(tmp_path):
    movie = write_movie(tmp_path / "movie.mp4", keys=[0, 25, 50, 140])
    thinned = await pictures(tmp_path, movie, max_fps=1)
    assert thinned == await pictures(tmp_path, movie, max_fps=1, decode="all")
    assert len(thinned) == 6


async def test_keyframes_gives_them_alone(tmp_path):
    movie = write_movie(tmp_path / "movie.mp4", keys=[0, 30, 100])
    everything = await pictures(tmp_path, movie)
    assert await pictures(tmp_path, movie, decode="keyframes") == [everything[i] for i in (0, 30, 100)]


def rgb(frames):
    return np.stack([frame.rgb() for frame in frames])


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("h264_v4l2m2m", "h264_v4l2m2m failed: "),
        ("h264_rkmp", "no decoder of that name"),
        ("hevc", "the stream is h264"),
    ],
)
def test_hardware_that_does_not_work_gives_way_with_one_line(tmp_path, caplog, name, problem):
    movie = write_movie(tmp_path / "movie.mp4", frames=30)
    np.testing.assert_array_equal(rgb(frames_of(movie, hardware=name)), rgb(frames_of(movie, hardware=False)))
    [warning] = caplog.messages
    assert problem in warning


def test_auto_takes_the_first_decoder_on_offer_that_works(tmp_path, monkeypatch):
    """No hardware is at hand, so FFmpeg's own decoder stands in for the second."""
    movie = write_movie(tmp_path / "movie.mp4", frames=30)
    offers = [("{codec}_rkmpp", "/"), ("{codec}_v4l2m2m", "/"), ("{codec}", "/absent*"), ("{codec}", "/")]
    monkeypatch.setattr(decoding, "_HARDWARE", [decoding._Hardware(*offer) for offer in offers])
    assert decoding.hardware_on_offer("h264") == ["h264_v4l2m2m", "h264"]
    opened = []
    open_hardware = decoding._open_hardware
    monkeypatch.setattr(decoding, "_open_hardware", lambda *given: opened.append(given[0]) or open_hardware(*given))
    np.testing.assert_array_equal(rgb(frames_of(movie)), rgb(frames_of(movie, hardware=False)))
    assert opened[:2] == ["h264_v4l2m2m", "h264"]
    assert "turned" in source_of(write_clip(tmp_path / "turned.mp4", rotation=90)).decoder_note


@pytest.mark.parametrize(("works_for", "expected"), [(0, 100), (10, 85)], ids=["never", "for a while"])
def test_hardware_that_gives_nothing_or_breaks_is_replaced(tmp_path, monkeypatch, works_for, expected):
    class Fickle:
        sample_aspect_ratio = None

        def __init__(self, *given):
            self.real, self.count = open_hardware(*given), 0

        def decode(self, packet):
            self.count += 1
            if works_for and self.count > works_for:
                raise av.error.OSError(5, "Input/output error")
            return self.real.decode(packet) if works_for else []

    open_hardware = decoding._open_hardware
    monkeypatch.setattr(decoding, "_open_hardware", Fickle)
    movie = write_movie(tmp_path / "movie.mp4", frames=100, keys=range(0, 100, 25), b_frames=0)
    assert len(frames_of(movie, hardware="h264")) == expected


@pytest.mark.parametrize(
    ("packets", "age"),
    [
        ([(n / 25, n / 25, 0.03) for n in range(100)], 0),
        ([(n / 25, n / 20, 0) for n in range(101)], 1),
        ([(n / 25, n / 25 + 5 * (n > 49), 0.03 + 5 * (n == 50)) for n in range(51)], 0),
        ([(n / 25, n // 150 * 6 + n % 150 / 1000, 6 * (n == 150)) for n in range(152)], 0),
        ([(n / 25, n / 24.99, 0) for n in range(100_000)], 0),
    ],
    ids=["keeps up", "falls behind", "the camera pauses", "segments", "its clock is slow"],
)
def test_lag(packets, age):
    lag = Lag()
    assert [lag.note(*packet) for packet in packets][-1] == pytest.approx(age, abs=0.01)


async def test_a_slow_decoder_takes_more_cores_catches_up_and_counts_the_loss(tmp_path, program, monkeypatch, caplog):
    decode = VideoDecoder.decode
    monkeypatch.setattr(VideoDecoder, "decode", lambda *given: time.sleep(0.15) or decode(*given))
    monkeypatch.setattr(decoding, "available_cores", lambda: 2)
    with closing(RtspServer(program, tmp_path).start()) as server, closing(Camera(server.url())):
        async with edgerun.open_deployment({"pipelines": {"cam": pipeline(server.url())}}) as deployment:
            records, [cam] = deployment.records(), deployment._pipelines
            while (await take(records, 1))[0].get("dropped", 0) < Camera.RATE / 2:
                pass
    assert cam.source.decoder == "h264, 2 threads"
    assert max(delivery.latency for delivery in cam.recent) > 1
    assert any("skips to key frames" in message for message in caplog.messages)


def test_a_finished_session_leaves_no_decoder_for_the_collector(tmp_path, monkeypatch):
    """Each holds tens of megabytes of frames, which would pile up over a camera's reconnections."""

    def open_decoders():
        # isinstance would raise for a dead weak proxy, which another test may have left.
        return sum(issubclass(type(one), av.VideoCodecContext) and one.is_open for one in gc.get_objects())

    movie = write_movie(tmp_path / "movie.mp4", frames=30)
    decode = VideoDecoder.decode
    monkeypatch.setattr(VideoDecoder, "decode", lambda self, *rest: self.use_more_cores() or decode(self, *rest))
    gc.collect()
    gc.disable()
    try:
        before = open_decoders()
        assert frames_of(movie, max_fps=5)
        assert open_decoders() == before
    finally:
        gc.enable()
