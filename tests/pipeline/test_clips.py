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
from edgerun.config.where import Where
from edgerun.files import replacing
from edgerun.media import clip_recorder, packets
from edgerun.media.clip_file import ClipFile
from edgerun.media.copying import PacketCopier
from edgerun.pipeline.frame import Item
from edgerun.pipeline.notifications import Delivering, Started
from edgerun.pipeline.sinks.base import SinkContext
from edgerun.pipeline.sinks.clip import Clip, ClipConfig
from edgerun.pipeline.sinks.worker import SinkWorker
from edgerun.pipeline.sources.base import SourceSession
from edgerun.storage.retention import Keep, Retention
from tests.support import command
from tests.support.footage import (
    frames_of,
    jsonl,
    pipeline,
    python_step,
    read_lines,
    read_video,
    run,
    source_of,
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


@pytest.mark.parametrize("sound", ["pcm_mulaw", "pcm_alaw", "pcm_s16le"])
async def test_sound_that_mp4_cannot_hold_is_converted(tmp_path, caplog, sound):
    movie = write_movie(tmp_path / "movie.mov", sound=sound)
    [path] = named(await run(tmp_path, pipeline(movie, clip(), steps=events_at(tmp_path, 85))))
    with av.open(path) as container:
        assert container.streams.audio[0].codec_context.name == "aac"
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    pitch = np.abs(np.fft.rfft(samples)).argmax() / len(samples) * 2 * np.pi
    assert (len(samples) / 8000, pitch, frames[0].time) == pytest.approx((2.5, 1, 0), abs=0.3)
    assert not caplog.messages


async def test_converted_sound_whose_times_step_back_loses_no_clip(tmp_path, caplog, monkeypatch):
    """A camera's do so when its first report ties the times of its sound to those of its pictures."""
    add_sound = PacketCopier.add_sound

    def stepping_back(copier, packet, times):
        add_sound(copier, packet, times._make(one - 0.6 * (one > 3.5) for one in times) if times else None)

    monkeypatch.setattr(PacketCopier, "add_sound", stepping_back)
    movie = write_movie(tmp_path / "movie.mov", sound="pcm_mulaw")
    [path] = named(await run(tmp_path, pipeline(movie, clip(), steps=events_at(tmp_path, 85))))
    assert not caplog.messages
    assert span_in(movie, path)[1] >= 110


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("own", [(0, False), (90, False), (0, True), (90, True)], ids=str)
async def test_a_clip_is_shown_as_the_frames_are(tmp_path, rotate, own):
    with av.open(write_movie(tmp_path / "m.mp4", 3)) as plain, av.open(tmp_path / "turned.mp4", "w") as turned:
        stream = turned.add_stream_from_template(plain.streams.video[0])
        stream.set_display_rotation(own[0], hflip=own[1])
        for packet in filter(lambda packet: packet.size, plain.demux()):
            packet.stream = stream
            turned.mux(packet)
    [path] = named(await run(tmp_path, pipeline("turned.mp4", clip(emit="frames"), rotate=rotate)))
    np.testing.assert_array_equal(frames_of(path)[0].rgb(), frames_of(tmp_path / "turned.mp4", rotate=rotate)[0].rgb())


def spliced(folder, codec, second_size, second_settings):
    """A stream whose encoder is set up anew after 2 seconds, as a camera's is at nightfall."""
    first = write_movie(folder / "first.ts", 50, codec=codec, b_frames=0)
    second = write_movie(folder / "second.ts", 100, codec=codec, b_frames=0, size=second_size, more=second_settings)
    (folder / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    return folder / "both.ts", [*read_video(first), *read_video(second)]


@pytest.mark.parametrize("event", [45, 100], ids=["across the change", "after it"])
@pytest.mark.parametrize("size", [(64, 48), (96, 64)])
@pytest.mark.parametrize(("codec", "settings"), [("libx264", ":cabac=0"), ("libx265", ":signhide=0:sao=0:ctu=16")])
async def test_clips_follow_a_change_of_the_parameter_sets(tmp_path, codec, settings, size, event):
    movie, pictures = spliced(tmp_path, codec, size, settings)
    await run(tmp_path, pipeline(movie, clip(), steps=events_at(tmp_path, event)))
    parts = sorted((tmp_path / "clips").iterdir(), key=lambda path: len(path.name))
    assert len(parts) == 1 + (event == 45 and size != (64, 48))
    start = (event - 25) // 25 * 25
    found = [frame.tobytes() for part in parts for frame in read_video(part)]
    assert found == [picture.tobytes() for picture in pictures[start : event + 26]]


async def test_a_reload_cuts_no_clip_short_and_forgets_nothing_before_the_next(tmp_path):
    movie = write_movie(tmp_path / "movie.mp4", b_frames=0)

    def version(**keys):
        return write_deployment(
            tmp_path, pipeline(movie, clip(**keys), steps=events_at(tmp_path, 30, 115), realtime=True)
        )

    async with edgerun.open_deployment(version(after=1.6)) as deployment:
        stream = deployment.records()
        records = await take(stream, 35)
        await deployment.apply(version(path="new/{time}.mp4", keep={"days": 3}))
        records += await take(stream, 75)
        await deployment.apply(version(path="new/{time}.mp4", keep={"days": 4}))
        records += [record async for record in stream]
    # A busy machine drops frames, so the events come at these times or later.
    for record in (record for record in records if "clip" in record):
        first, last = span_in(movie, record["clip"])
        moment = round(record["media_time"] * 25)
        assert first <= moment - 25 and last >= min(moment + 25, 149)
    assert named(records)


async def test_clips_come_from_the_first_stream_while_the_second_is_away(tmp_path, program):
    with (
        closing(RtspServer(program, tmp_path).start()) as server,
        closing(Camera(server.url("small"))),
        closing(Camera(server.url("large"), (128, 96))) as large,
    ):
        steps = [python_step(tmp_path, "record['frame'] > 100 and record.update(events=[{'type': 'ring'}])")]
        cam = pipeline(server.url("small"), clip(), steps=steps, record_uri=server.url("large"))
        async with edgerun.open_deployment(write_deployment(tmp_path, cam)) as deployment:
            await until(lambda: any(tmp_path.glob("clips/*")) and status_of(deployment).state == "running")
            large.close()
            await until(lambda: len(list(tmp_path.glob("clips/*"))) > 1)
            assert (status_of(deployment).state, status_of(deployment).problem[:11]) == ("degraded", "record_uri:")
    assert {read_video(path)[0].shape for path in tmp_path.glob("clips/*")} == {(96, 128, 3), (48, 64, 3)}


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


async def test_keep_leaves_the_files_of_other_pipelines_and_deployments(tmp_path, caplog):
    movie = write_movie(tmp_path / "movie.mp4", frames=2)
    (tmp_path / "other").mkdir()
    sink = clip(path=str(tmp_path / "clips/{time}.mp4"), emit="frames")
    await run(tmp_path, pipelines={"till": pipeline(movie, sink)})
    await run(tmp_path / "other", pipeline(movie, sink))
    theirs = list(tmp_path.glob("clips/*"))
    await run(tmp_path, pipeline(movie, sink | {"keep": {"gigabytes": 1e-9}}))
    assert len(theirs) == 2 and all(path.exists() for path in theirs)
    assert "leaves alone 2 files" in caplog.text


def stills(folder, *ages, mark="Written by edgerun for 0123456789ab"):
    """Files of an earlier run, so many days old."""
    paths = [folder / f"{age}.jpg" for age in ages]
    for path, age in zip(paths, ages, strict=True):
        path.write_text(mark)
        os.utime(path, (time.time() - age * 86400,) * 2)
    return paths


def retention(folder, **keep):
    return Retention(Keep(**keep), folder, bool, "Written by edgerun for 0123456789ab")


def test_files_whose_mark_names_no_owner_go_only_if_the_folder_is_not_shared(tmp_path):
    [old] = stills(tmp_path, 9, mark="Written by edgerun")
    [foreign] = stills(tmp_path, 8, mark="Written by edgerun for ffffffffffff")
    retention(tmp_path, days=1).sweep()
    assert old.exists()
    foreign.unlink()
    retention(tmp_path, days=1).sweep()
    assert not old.exists()


def test_a_file_from_the_future_holds_no_other_back(tmp_path, monkeypatch):
    stills(tmp_path, -365)
    kept = retention(tmp_path, days=1)
    kept.sweep()
    kept.add(*stills(tmp_path, 0))
    monkeypatch.setattr(time, "clock_gettime", lambda clock, real=time.clock_gettime: real(clock) + 2 * 86400)
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 2 * 86400)
    kept.sweep()
    assert not list(tmp_path.iterdir())


def test_a_step_of_the_clock_deletes_nothing_now_or_after_a_restart(tmp_path, monkeypatch):
    [earlier] = stills(tmp_path, 1)
    kept = retention(tmp_path, days=14)
    kept.add(*(own := stills(tmp_path, 0)))
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 20 * 86400)
    kept.sweep()
    assert earlier.exists()
    retention(tmp_path, days=14).sweep()
    assert list(tmp_path.iterdir()) == own


@pytest.mark.parametrize(("folder_mode", "modes"), [(0o755, (0o700, 0o600)), (0o2755, (0o750, 0o640))])
async def test_no_other_user_can_read_what_is_written_unless_the_folder_is_for_a_group(tmp_path, folder_mode, modes):
    tmp_path.chmod(folder_mode)
    sinks = [clip(path="a/b/{time}.mp4", emit="frames"), jsonl("a/b/r.jsonl"), {"type": "video", "path": "a/b/v.mkv"}]
    sinks.append({"type": "snapshot", "path": "a/b/s.jpg"})
    await run(tmp_path, pipeline(write_movie(tmp_path / "m.mp4", 2), *sinks), history={"path": "a/b/h.db"})
    folder, *files = (tmp_path / "a").rglob("*")
    assert [path.stat().st_mode & 0o777 for path in (folder, *files)] == [modes[0], *[modes[1]] * 5]


def test_a_file_that_could_not_be_deleted_is_tried_again(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    [old] = stills(tmp_path, 9)
    kept = retention(tmp_path, days=1)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse)
        kept.sweep()
    pass_days(monkeypatch, 0.01)
    kept.sweep()
    assert not old.exists()


def pass_days(monkeypatch, days):
    monkeypatch.setattr(time, "clock_gettime", lambda clock, real=time.clock_gettime: real(clock) + days * 86400)
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + days * 86400)


def test_a_file_that_was_touched_goes_later_and_one_that_was_overwritten_stays(tmp_path, monkeypatch):
    touched, overwritten = stills(tmp_path, 0.5, 0.6)
    kept = retention(tmp_path, days=1)
    kept.sweep()
    touched.touch()
    overwritten.write_text("mine")
    for expected in ({touched, overwritten}, {overwritten}):
        pass_days(monkeypatch, 1.1)
        kept.sweep()
        assert set(tmp_path.iterdir()) == expected


@pytest.mark.parametrize("has_mount_point", [False, True])
def test_a_folder_that_comes_after_the_start_is_surveyed(tmp_path, has_mount_point):
    (disk := tmp_path / "disk").mkdir()
    stills(disk, 9, 0)
    if has_mount_point:
        (tmp_path / "out").mkdir()
    kept = retention(tmp_path / "out", days=1)
    kept.sweep()
    disk.replace(tmp_path / "out")
    kept.sweep()
    assert [path.name for path in tmp_path.glob("out/*")] == ["0.jpg"]


class SteppedCamera:
    """A camera's clip sink, which is given frames and ticks by hand."""

    def __init__(self, folder, **keys):
        self.folder = folder
        self.movie = write_movie(folder / "movie.mp4", b_frames=0)
        self.source = source_of(self.movie, loop=True, realtime=True)
        self.sink = None
        self.reload(**keys)
        self.frames = self.source.frames(SourceSession())

    def reload(self, after=0.2, **keys):
        config = ClipConfig(path=str(self.folder / "clips/{time}.mp4"), before=0, after=after, **keys)
        sink = Clip(config, SinkContext(Where(self.folder / "deployment.yaml", {}), "cam", True, ()))
        if self.sink is not None:
            sink.memory = self.sink.memory
            self.sink.has_successor = True
            self.sink.close()
        sink.listen(Started(self.source, None, None, is_reload=self.sink is not None))
        sink.open()
        self.sink = sink

    def play(self, count, has_event=False):
        """Returns the clip that the first of these frames names."""
        items = []
        for number in range(count):
            items.append(item := Item(next(self.frames), {}))
            item.frame.arrival = time.monotonic()
            self.sink.listen(Delivering(item, has_event and number == 0))
            self.sink.select(item, False)
            self.sink.tick()
        return Path(items[0].record["clip"]) if "clip" in items[0].record else None

    def close(self):
        self.frames.close()
        self.sink.close()


async def test_a_clip_that_keeps_failing_is_counted_and_stops_no_other(tmp_path, monkeypatch):
    def add(output, *arguments, real=ClipFile.add):
        outputs.append(output)
        if output is outputs[0]:
            raise ValueError("a bad packet")
        return real(output, *arguments)

    outputs = []
    monkeypatch.setattr(ClipFile, "add", add)
    with closing(SteppedCamera(tmp_path)) as camera:
        _, *later = (camera.play(25, has_event=True) for _ in range(3))
    assert sorted(tmp_path.glob("clips/*")) == later
    assert [span_in(camera.movie, path)[0] for path in later] == [25, 50]
    assert SinkWorker(camera.sink, "cam").problem.endswith("has lost 1 clips")


def test_a_reload_does_not_make_keep_delete_the_open_clip(tmp_path):
    with closing(SteppedCamera(tmp_path, after=4)) as camera:
        path = camera.play(75, has_event=True)
        camera.reload(keep=Keep(gigabytes=1.5 * path.stat().st_size / 1e9))
        camera.play(50)
    assert span_in(camera.movie, path) == (0, 100)


def test_a_clip_that_is_deleted_while_open_goes_on_in_its_next_part(tmp_path, caplog):
    with closing(SteppedCamera(tmp_path, after=4)) as camera:
        path = camera.play(60, has_event=True)
        path.unlink()
        camera.play(60)
    assert span_in(camera.movie, path.with_stem(f"{path.stem}-2")) == (50, 100)
    assert len(caplog.messages) == 1 and "has been deleted or moved" in caplog.text


def test_a_folder_that_cannot_be_written_is_one_outage_and_no_record_names_a_clip(tmp_path, caplog):
    with closing(SteppedCamera(tmp_path)) as camera:
        (tmp_path / "clips").touch()
        camera.play(1)
        assert [camera.play(25, has_event=True) for _ in range(3)] == [None] * 3
        assert (camera.sink.lost, len(caplog.messages)) == (3, 1)
        (tmp_path / "clips").unlink()
        camera.play(1)
        assert (camera.sink.problem, len(caplog.messages)) == ("", 1)
        assert camera.play(25, has_event=True).exists()
    assert caplog.messages[1].endswith("is being written again")


def test_each_clip_that_gets_no_video_is_counted_and_logged(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(clip_recorder, "_first_key_frame", lambda *_: None)
    with closing(SteppedCamera(tmp_path)) as camera:
        for _ in range(2):
            camera.play(25, has_event=True)
    assert camera.sink.lost == caplog.text.count("no video came for it") == 2
