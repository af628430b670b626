"""The sinks that write files."""

import os
import threading
import time
from pathlib import Path

import av
import numpy as np
import pytest
import trio
import trio.testing
from PIL import Image

import edgerun
from edgerun.config.where import Where
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.sinks.base import SINKS, SinkContext
from edgerun.pipeline.sinks.jsonl import Jsonl, JsonlConfig
from edgerun.pipeline.sinks.snapshot import SnapshotConfig
from edgerun.pipeline.sinks.video import VideoConfig
from edgerun.pipeline.sinks.worker import SinkWorker
from edgerun.vision.pictures.picture import View
from edgerun.vision.pictures.video_picture import VideoPicture
from tests.support.footage import (
    grey_picture,
    jsonl,
    pipeline,
    python_step,
    read_lines,
    read_video,
    run,
    shade,
    write_clip,
)


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip.mp4")


def item(number=0, size=(64, 48), clock=None, **record):
    frame = Frame(
        VideoPicture(grey_picture(number, size), View()),
        clock=number / 25 if clock is None else clock,
        arrival=time.monotonic() - (time.time() - 1798200000.52),
    )
    return Item(frame, {"frame": number, "objects": [], "results": {}} | record, number)


def build(config, live=False):
    return SINKS.build(config, SinkContext(Where(Path("deployment.yaml"), {}), "cam", live, ()))


def feed(config, items, live=False):
    sink = build(config, live)
    worker = SinkWorker(sink, "cam")
    for one in items:
        if (selected := sink.select(one, worker.announce(one))) is not None:
            sink.write(selected)
    sink.close()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


async def test_jsonl_holds_the_records_and_replaces_an_earlier_run_of_a_file(tmp_path, clip):
    for _ in range(2):
        records = await run(tmp_path, pipeline(clip, jsonl("new/folder/out.jsonl")))
    assert read_lines(tmp_path / "new/folder/out.jsonl") == records


def test_a_cameras_jsonl_goes_on_after_a_line_that_was_cut_short(tmp_path):
    (path := tmp_path / "out.jsonl").write_text('{"frame":7}\n{"fra')
    feed(JsonlConfig(path=str(path), omit=("objects", "results")), [item()], live=True)
    assert path.read_text() == '{"frame":7}\n{"fra\n{"frame":0}\n'


def test_a_cameras_jsonl_may_be_emptied_by_logrotate(tmp_path):
    sink = build(JsonlConfig(path=str(path := tmp_path / "out.jsonl")), live=True)
    sink.write({"frame": 0})
    os.truncate(path, 0)
    sink.write({"frame": 1})
    sink.close()
    assert path.read_text() == '{"frame":1}\n'


def test_omit_reaches_every_depth_and_leaves_the_record_alone(tmp_path):
    one = item(
        objects=[{"keypoints": [[1, 2]], "results": {"mesh": {"score": np.float32(0.5), "keypoints": [[3, 4]]}}}]
    )
    feed(JsonlConfig(path=str(tmp_path / "out.jsonl"), omit=("keypoints", "frame")), [one])
    assert read_lines(tmp_path / "out.jsonl") == [{"objects": [{"results": {"mesh": {"score": 0.5}}}], "results": {}}]
    assert one.record["objects"][0]["keypoints"] == [[1, 2]]


@pytest.mark.parametrize(("emit", "chosen"), [("frames", range(9)), ("changes", [0, 2, 5, 6, 7]), ("events", [6])])
def test_emit_chooses_records(tmp_path, emit, chosen):
    cat, dog = ({"label": label, "score": 0.5, "box": [0, 0, 9, 9]} for label in ("cat", "dog"))
    scene = {"scene": {"classes": [{"label": "porch", "score": 0.6}]}}
    items = [
        item(0),
        item(1),
        item(2, objects=[cat, dog]),
        item(3, objects=[dog, cat | {"score": 0.9, "box": [1, 1, 9, 9]}]),
        item(4),
        item(5, objects=[cat]),
        item(6, objects=[cat], events=[{"type": "enter"}]),
        item(7, objects=[cat], results=scene),
        item(8, objects=[cat], results=scene),
    ]
    items[4].unsearched.add(None)  # `every` left the detector out, so nothing is known to have gone.
    feed(JsonlConfig(path=str(tmp_path / "out.jsonl"), emit=emit), items)
    assert [record["frame"] for record in read_lines(tmp_path / "out.jsonl")] == list(chosen)


@pytest.mark.parametrize("live", [False, True])
def test_when_emit_chooses_nothing_only_a_cameras_old_files_stay(tmp_path, live):
    for kind, name in ((JsonlConfig, "out.jsonl"), (VideoConfig, "out.mp4")):
        (tmp_path / name).write_text("old\n")
        feed(kind(path=str(tmp_path / name), emit="events"), [item()], live)
    left = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert left == ({"out.jsonl": "old\n", "out.mp4": "old\n"} if live else {"out.jsonl": ""})


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".ts"])
async def test_video_has_every_frame_at_its_time(tmp_path, clip, suffix):
    await run(tmp_path, pipeline(clip, {"type": "video", "path": f"out{suffix}"}, loop=2))
    assert [round(picture.mean(), -1) for picture in read_video(tmp_path / f"out{suffix}")] == [
        *map(shade, range(10))
    ] * 2
    with av.open(str(tmp_path / f"out{suffix}")) as container:
        assert np.diff([picture.time for picture in container.decode()]) == pytest.approx([0.04] * 19)


def test_video_takes_odd_sizes_and_keeps_the_shape_of_a_frame_that_differs(tmp_path):
    feed(VideoConfig(path=str(tmp_path / "out.mp4")), [item(18, (63, 47)), item(19, (20, 47))])
    first, second = read_video(tmp_path / "out.mp4")
    assert first.shape == second.shape == (48, 64, 3)
    assert (first > 128).all()
    assert (second[24, :, 0] > 128).sum() in (20, 21)


def test_a_cameras_video_starts_a_file_for_each_run_and_each_hour(tmp_path):
    config = VideoConfig(path=str(tmp_path / "door.mp4"))
    feed(config, [item(0)], live=True)
    feed(config, [item(i, clock=clock) for i, clock in enumerate([5, 3604, 3605, 3606, 3607])], live=True)
    assert len(read_video(tmp_path / "door.mp4")) == 1
    assert sorted(len(read_video(path)) for path in tmp_path.glob("door-*.mp4")) == [2, 3]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("latest.webp", ["latest.webp"]),
        ("{frame}.png", ["000000.png", "000001.png"]),
        ("at {time}.jpg", ["at 20261225T120000.520Z.jpg", "at 20261225T120000.521Z.jpg"]),
    ],
)
def test_snapshots_are_named_by_their_fields(tmp_path, pattern, expected):
    feed(SnapshotConfig(path=str(tmp_path / pattern)), [item(0), item(1)])
    assert names(tmp_path) == expected
    with Image.open(tmp_path / expected[-1]) as image:
        assert (image.size, round(np.mean(image), -1)) == ((64, 48), shade(1))


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        (JsonlConfig, "", "is a folder"),
        (JsonlConfig, "file/out.jsonl", "file is not a folder"),
        (JsonlConfig, "x" * 300, "too long"),
        (VideoConfig, "{time}.mp4", "snapshots and clips have fields"),
        (VideoConfig, "out.mp5", "unknown kind of video file '.mp5'"),
        (SnapshotConfig, "out.gif", "unknown kind of image file"),
        (SnapshotConfig, "{tim}.jpg", "Did you mean 'time'"),
        (SnapshotConfig, "{time}/still.jpg", "not of its folder"),
        (SnapshotConfig, "{frame}.jpg", "would overwrite a camera's files"),
    ],
)
def test_a_path_that_will_not_do_is_refused(tmp_path, kind, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(edgerun.ConfigError, match=f"path: .*{message}"):
        build(kind(path=str(tmp_path / name)), live=True)


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        (jsonl("http://door:s3cret@127.0.0.1/hook"), "path: this takes a file's path, not a URL$"),
        (jsonl("new/"), "new/ is a folder; add a name"),
        (jsonl(emit="events"), "emit: no step makes events"),
    ],
)
async def test_a_sink_that_could_not_do_as_meant_is_refused(tmp_path, clip, sink, message):
    with pytest.raises(edgerun.ConfigError, match=message):
        await run(tmp_path, pipeline(clip, sink))
    assert names(tmp_path) == ["clip.mp4", "deployment.yaml"]


@pytest.mark.parametrize(
    ("every", "chosen"),
    [
        ({}, [0, 2, 5, 8]),
        ({"scene": 100}, [0, 2, 8]),
        ({"scene": 4}, [0, 2, 8]),
        ({"scene": 3}, [0, 2, 6, 8]),
        ({"find": 3}, [0, 3, 5, 9]),
        ({"find": 3, "scene": 7}, [0, 3, 7, 9]),
        ({"track": 3}, [0, 2, 3, 5, 8]),
    ],
    ids=str,
)
async def test_changes_are_seen_in_the_steps_that_ran_whichever_were_skipped(tmp_path, clip, every, chosen):
    """A cat is there in frames 2 to 7, and night falls at frame 5."""
    cat = "{'label': 'cat', 'box': [0, 0, 9, 9]}"
    steps = {
        "find": python_step(tmp_path, f"record['objects'] += [{cat}] * (2 <= record['frame'] < 8)", "find"),
        "track": {"type": "track"},
        "scene": python_step(tmp_path, "return 'day' if record['frame'] < 5 else 'night'", "scene"),
    }
    steps = [step | {"every": every.get(name, 1)} for name, step in steps.items()]
    await run(tmp_path, pipeline(clip, jsonl(emit="changes"), steps=steps))
    assert [record["frame"] for record in read_lines(tmp_path / "out.jsonl")] == chosen


async def test_a_file_waits_for_a_slow_sink(tmp_path, monkeypatch):
    free, write = threading.Event(), Jsonl.write
    monkeypatch.setattr(Jsonl, "backlog", 2)
    monkeypatch.setattr(Jsonl, "write", lambda *arguments: free.wait() and write(*arguments))
    worker, offered = SinkWorker(build(JsonlConfig(path=str(tmp_path / "out.jsonl"))), "cam"), []

    async def offer():
        for number in range(20):
            worker.offer(item(number), is_chosen=True, may_drop=False)
            await worker.wait_for_room()
            offered.append(number)
        worker.finish()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(worker.run, False)
        nursery.start_soon(offer)
        await trio.testing.wait_all_tasks_blocked()
        held = len(offered)
        free.set()
    assert held <= 2 * 2 + 1
    assert [record["frame"] for record in read_lines(tmp_path / "out.jsonl")] == list(range(20))


@pytest.mark.parametrize(
    ("may_drop", "records_taken", "lost"),
    [(False, 5, 0), (False, 2, 3), (True, 1, 4)],
    ids=["a file's slow sink", "a file's sink that hangs", "a camera's slow sink"],
)
async def test_a_replaced_sink_writes_its_queue_or_the_rest_is_counted(
    monkeypatch, mock_clock, may_drop, records_taken, lost
):
    turns = threading.Semaphore(0)
    monkeypatch.setattr(Jsonl, "write", lambda *_: turns.acquire())
    worker, worker.successor = (SinkWorker(build(JsonlConfig(path="-")), "cam") for _ in range(2))
    for number in range(5):
        worker.offer(item(number), is_chosen=True, may_drop=may_drop)
    worker.finish()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(worker.run, may_drop)
        nursery.start_soon(worker.drain, 10)
        for count in range(1, records_taken + 1):
            await trio.testing.wait_all_tasks_blocked()
            mock_clock.jump(6)
            await trio.testing.wait_all_tasks_blocked()
            turns.release()
            while worker.written < count:
                await trio.lowlevel.checkpoint()
        while lost and not worker.closed.is_set():
            mock_clock.jump(10)
            await trio.testing.wait_all_tasks_blocked()
    turns.release()
    assert worker.successor.lost == lost


async def test_a_tick_that_works_again_ends_the_outage(monkeypatch, mock_clock):
    outcomes = [ValueError("once")]

    def tick(sink):
        if outcomes:
            raise outcomes.pop()

    async def pass_time_until(condition):
        for _ in range(10_000):
            if condition():
                return True
            mock_clock.jump(0.1)
            await trio.to_thread.run_sync(time.sleep, 0)
        return False

    monkeypatch.setattr(Jsonl, "tick", tick)
    worker = SinkWorker(build(JsonlConfig(path="-")), "cam")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(worker.run, True)
        seen = [await pass_time_until(lambda: worker.problem), await pass_time_until(lambda: not worker.problem)]
        worker.finish()
    assert seen == [True, True]


async def test_what_is_offered_after_a_cancellation_is_still_written(tmp_path):
    worker = SinkWorker(build(JsonlConfig(path=str(tmp_path / "out.jsonl"))), "cam")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(worker.run, False)
        nursery.cancel_scope.cancel()
        with trio.CancelScope(shield=True):
            for number in range(3):
                await trio.testing.wait_all_tasks_blocked()
                worker.offer(item(number), is_chosen=True, may_drop=False)
        worker.finish()
    assert [record["frame"] for record in read_lines(tmp_path / "out.jsonl")] == [0, 1, 2]


async def test_a_box_is_drawn_where_the_record_puts_it(tmp_path):
    step = python_step(tmp_path, "record['objects'].append({'label': 'cat', 'box': [20, 30, 50, 44]})")
    Image.new("RGB", (64, 48)).save(tmp_path / "in.png")
    await run(tmp_path, pipeline("in.png", {"type": "snapshot", "path": "out.png"}, steps=[step]))
    with Image.open(tmp_path / "out.png") as image:
        drawn = np.asarray(image).any(axis=2)
    assert np.flatnonzero(drawn[38]).tolist() == [20, 50]
    assert np.flatnonzero(drawn[44]).tolist() == list(range(20, 51))


@pytest.mark.parametrize(
    "found",
    [
        {"box": [float("nan"), 0, 5, 5]},
        {"box": [0, 0, 1e30, 5], "keypoints": "none"},
        {"box": None, "keypoints": [[1], [2, 3]], "label": ["a"], "results": {"mine": 3}},
        {"box": [0, 0, 5], "results": {"mine": {"objects": 4, "classes": "cat", "keypoints": {}}}},
    ],
)
def test_what_has_no_place_is_not_drawn(found):
    assert (np.asarray(item(objects=[found]).draw()) == shade(0)).all()
