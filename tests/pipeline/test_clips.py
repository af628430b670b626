"""Clips of events, and the limits on what sinks keep."""

import os
import time
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
import trio

import edgerun
from edgerun.files import replacing
from edgerun.media import clip_recorder, packets
from tests.support import command
from tests.support.footage import (
    jsonl,
    pipeline,
    python_step,
    read_lines,
    read_video,
    run,
    status_of,
    take,
    until,
    write_deployment,
    write_movie,
)
from tests.support.servers import Camera, RtspServer


def clip(**keys):
    return {"type": "clip", "path": "clips/{time}.mp4", "before": 1, "after": 1, **keys}


def events_at(folder, *frames):
    return [python_step(folder, f"record['frame'] in {frames} and record.update(events=[{{'type': 'ring'}}])")]


def named(records):
    return [Path(path) for path in dict.fromkeys(record["clip"] for record in records if "clip" in record)]


def span_in(movie, path):
    """Which of the movie's frames the clip starts and ends with. All between them must be there, and bit for bit."""
    numbers = {frame.tobytes(): i for i, frame in enumerate(read_video(movie))}
    found = [numbers[frame.tobytes()] for frame in read_video(path)]
    assert found == list(range(found[0], found[-1] + 1))
    return found[0], found[-1]


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
async def test_a_clip_is_the_streams_own_packets_with_its_sound(tmp_path, codec, suffix):
    movie = write_movie(tmp_path / f"movie{suffix}", codec=codec, sound="aac")
    [path] = named(await run(tmp_path, pipeline(movie, clip(), steps=events_at(tmp_path, 85))))
    first, last = span_in(movie, path)
    assert first == 50 and 110 <= last <= 115
    with av.open(path) as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) / 8000 == pytest.approx(2.5, abs=0.4)
        assert container.streams.video[0].codec_context.codec_tag == {"libx264": "avc1", "libx265": "hvc1"}[codec]


async def test_sound_that_mp4_cannot_hold_is_left_out(tmp_path, caplog):
    movie = write_movie(tmp_path / "movie.mov", sound="pcm_mulaw")
    [path] = named(await run(tmp_path, pipeline(movie, clip(), steps=events_at(tmp_path, 0))))
    assert span_in(movie, path)[0] == 0
    assert caplog.messages == [f"{movie} has sound in pcm_mulaw, which MP4 cannot hold; clips are silent"]


@pytest.mark.parametrize(
    ("events", "longest", "spans"),
    [((30, 75), 300, [(0, 100)]), ((30, 110), 300, [(0, 55), (75, 135)]), ((30, 55, 80), 3.5, [(0, 80), (50, 105)])],
    ids=["overlapping", "apart", "too long"],
)
async def test_events_extend_a_clip_or_start_another(tmp_path, monkeypatch, events, longest, spans):
    monkeypatch.setattr(clip_recorder, "LONGEST_SECONDS", longest)
    movie = write_movie(tmp_path / "movie.mp4", b_frames=0)
    paths = named(await run(tmp_path, pipeline(movie, clip(), steps=events_at(tmp_path, *events))))
    assert sorted((tmp_path / "clips").iterdir()) == paths
    np.testing.assert_allclose([span_in(movie, path) for path in paths], spans, atol=1)


async def test_the_second_stream_is_recorded_and_the_first_is_thinned(tmp_path):
    small, large = (write_movie(tmp_path / f"{n}.mp4", size=(64 * n, 48 * n), b_frames=0) for n in (1, 2))
    cam = pipeline(small, clip(), steps=events_at(tmp_path, 3), record_uri=large, max_fps=1)
    [path] = named(await run(tmp_path, cam))
    assert span_in(large, path) == pytest.approx((50, 100), abs=1)


async def test_the_buffer_is_bounded_in_bytes(tmp_path, monkeypatch, caplog):
    movie = write_movie(tmp_path / "movie.mp4", b_frames=0)
    monkeypatch.setattr(packets, "MOST_BYTES", movie.stat().st_size // 3)
    [path] = named(await run(tmp_path, pipeline(movie, clip(before=100), steps=events_at(tmp_path, 149))))
    assert span_in(movie, path)[0] >= 75
    assert "clips may start late" in caplog.text


async def test_pushed_pictures_are_encoded(tmp_path):
    cam = pipeline("push:", clip(), steps=events_at(tmp_path, 25))
    async with edgerun.open_deployment(write_deployment(tmp_path, cam)) as deployment:
        pictures = (np.full((49, 65, 3), 5 * n, np.uint8) for n in range(50))
        records = [await deployment.push("cam", one, media_time=7 + n / 10) for n, one in enumerate(pictures)]
    shades = [round(frame.mean() / 5) for frame in read_video(*named(records))]
    assert shades == list(range(10, 36))


@pytest.mark.parametrize("second", [False, True], ids=["one stream", "record_uri"])
async def test_a_cameras_clip_outlasts_a_reconnection(tmp_path, program, second):
    with closing(RtspServer(program, tmp_path).start()) as server, closing(Camera(server.url())):
        keys = {"record_uri": server.url()} if second else {}
        cam = pipeline(server.url(), clip(after=60), steps=events_at(tmp_path, 60), **keys)
        async with edgerun.open_deployment(write_deployment(tmp_path, cam)) as deployment:
            records = deployment.records()
            [path] = named(await take(records, 70))
            server.close()
            await until(lambda: status_of(deployment).state == "reconnecting")
            await trio.sleep(0.5)
            server.start()
            await until(lambda: status_of(deployment).state == "running")
            size = path.stat().st_size
            await until(lambda: path.stat().st_size > size + 4000)
    with av.open(path) as container:
        steps = np.diff([frame.time for frame in container.decode(video=0)])
    assert steps.min() > 0 and (steps > 0.4).sum() == 1 and 20 < steps.argmax() < len(steps) - 5


async def test_a_clip_plays_after_sigkill(tmp_path):
    movie = write_movie(tmp_path / "movie.mp4", sound="aac")
    cam = pipeline(movie, clip(after=60), jsonl(), steps=events_at(tmp_path, 0), realtime=True)
    with command.started(write_deployment(tmp_path, cam)):
        await until(lambda: (lines := read_lines(tmp_path / "out.jsonl")) and lines[-1]["media_time"] > 3)
    records = read_lines(tmp_path / "out.jsonl")
    assert len(read_video(*named(records))) / 25 >= records[-1]["media_time"] - 1.5


def test_a_clip_plays_after_a_full_disk(tmp_path):
    movie = write_movie(tmp_path / "movie.mp4", b_frames=0)
    path = write_deployment(tmp_path, pipeline(movie, clip(after=60), steps=events_at(tmp_path, 0)))
    status, _, errors = command.run(path, command.with_a_full_disk(movie.stat().st_size * 2 // 3))
    assert (status, "File too large" in errors) == (1, True)
    assert 50 < span_in(movie, *(tmp_path / "clips").iterdir())[1] < 140


@pytest.mark.parametrize(
    ("cam", "message"),
    [
        (
            pipeline("m.mp4", clip(path="one.mp4", emit="frames")),
            r"sinks\[0\]\.path: each clip needs a name of its own",
        ),
        (pipeline("m.mp4", clip()), "no step makes events"),
        (pipeline("m.mp4", record_uri="m.mp4"), "record_uri: only a `clip` sink reads this"),
        (pipeline("m.mp4", clip(emit="frames"), record_uri="rtsp://door.example"), "must both be cameras"),
    ],
)
async def test_mistakes(tmp_path, cam, message):
    write_movie(tmp_path / "m.mp4", frames=3)
    with pytest.raises(edgerun.ConfigError, match=message):
        await run(tmp_path, cam)


SINKS = {
    "clip": clip(path="out/{time}.mp4", before=0, after=0, emit="changes"),
    **{
        kind: {"type": "snapshot", "path": f"out/{{time}}.{kind}", "emit": "changes"} for kind in ("jpg", "png", "webp")
    },
    **{kind: {"type": "video", "path": f"out/door.{kind}", "keep": {"days": 9}} for kind in ("mp4", "mkv", "ts")},
}


@pytest.mark.parametrize("kind", SINKS)
async def test_keep_deletes_old_files_of_earlier_runs_and_none_of_anyone_elses(tmp_path, kind):
    movie = write_movie(tmp_path / "movie.mp4", frames=5)
    for _ in range(2):
        await run(tmp_path, pipeline(movie, SINKS[kind]))
    old, young = sorted((tmp_path / "out").iterdir())
    lookalike = "door-20200101-000000" if "door" in old.name else "20200101T000000.000Z"
    strangers = [old.with_stem(lookalike), old.with_stem("holiday")]
    strangers[0].write_bytes(movie.read_bytes())
    strangers[1].write_bytes(old.read_bytes())
    for path in (old, *strangers):
        os.utime(path, (time.time() - 3 * 86400,) * 2)
    modified = old.stat().st_mtime
    await run(tmp_path, pipeline(movie, SINKS[kind] | {"keep": {"days": 2}}))
    assert not old.exists() or old.stat().st_mtime != modified
    assert all(path.exists() for path in (young, *strangers))


@pytest.mark.parametrize(
    "sink", [{"type": "snapshot", "path": "out/{frame}.jpg"}, {"type": "video", "path": "out/a.mp4"}]
)
async def test_keep_holds_the_newest_that_fit(tmp_path, sink):
    await run(tmp_path, pipeline(write_movie(tmp_path / "movie.mp4"), sink | {"keep": {"gigabytes": 12e-6}}, loop=2))
    files = sorted((tmp_path / "out").iterdir())
    assert 6000 < sum(path.stat().st_size for path in files) <= 12_000
    assert sink["type"] == "video" or files[-1].name == "000299.jpg"


async def test_a_stale_draft_is_cleared_and_one_in_use_is_not(tmp_path):
    (tmp_path / ".0123456789abcdef.part").write_text("half")
    (tmp_path / ".mine.part").write_text("mine")
    with replacing(tmp_path / "other.jpg") as file:
        file.write(b"whole")
        file.flush()
        await run(tmp_path, pipeline(write_movie(tmp_path / "m.mp4", 1), {"type": "snapshot", "path": "still.jpg"}))
    assert [path.name for path in tmp_path.glob(".*")] == [".mine.part"]
    assert (tmp_path / "other.jpg").read_text() == "whole"
