"""A camera keeps watching, and says when it does not. A looped file that plays in real time stands for one."""

import shutil
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest
import trio

import edgerun
from edgerun.pipeline import back_off
from tests.support.footage import (
    jsonl,
    pipeline,
    python_step,
    read_lines,
    read_video,
    states,
    status_of,
    take,
    until,
    write_deployment,
    write_movie,
)
from tests.support.servers import HOST, dead_port, fetch
from tests.support.vision import FACE

RING = "record['events'] = [{'type': 'ring'}]"


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(back_off, "FIRST_SECONDS", 0.05)
    monkeypatch.setattr(back_off, "LONGEST_SECONDS", 0.2)


@pytest.fixture
def opened(tmp_path):
    movie = write_movie(tmp_path / "movie.mp4", frames=25, b_frames=0)

    def open_camera(*sinks, steps=(), **top):
        cam = pipeline(movie, *sinks, steps=steps, loop=True, realtime=True)
        return edgerun.open_deployment(write_deployment(tmp_path, cam, monitor={"port": 0}, **top))

    return open_camera


async def assert_reported(deployment, state, words):
    await until(lambda: status_of(deployment).state == state and words in status_of(deployment).problem)
    assert (await fetch(deployment.monitor_url + "healthz")).status == 503
    assert words in (await fetch(deployment.monitor_url + "status")).text
    assert 'edgerun_up{pipeline="cam"} 0' in (await fetch(deployment.monitor_url + "metrics")).text


async def test_a_step_that_raises_pauses_the_camera_and_loses_neither_its_tracks_nor_its_events(
    tmp_path, opened, caplog
):
    walk = "record['objects'] += [{'box': [9, 9, 30, 30]}] * (record['frame'] >= 5)"
    fail = f"record['frame'] >= 5 and not __import__('os').path.exists({str(tmp_path / 'mended')!r}) and 1 / 0"
    zones = {"type": "zones", "polygons": {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}}
    steps = [python_step(tmp_path, walk, "walk"), {"type": "track"}, zones, python_step(tmp_path, fail, "fail")]
    async with opened(steps=steps) as deployment:
        stream = deployment.records()
        await assert_reported(deployment, "restarting", "ZeroDivisionError")
        (tmp_path / "mended").touch()
        records = await take(stream, 8)
        assert states(deployment) == ["running"]
    assert [event for record in records for event in record.get("events", ())] == [
        {"type": "enter", "zone": "all", "track_id": 1}
    ]
    assert all(b["frame"] - a["frame"] - 1 <= b.get("dropped", 0) for a, b in pairwise(records))
    assert records[5]["frame"] > 5
    assert [message.rpartition(" ")[2] for message in caplog.messages] == ["again", "again"]


async def test_a_sink_that_raises_is_called_again(tmp_path, opened):
    sink = python_step(tmp_path, f"record['frame'] == 2 and 1 / 0; open({str(tmp_path / 'n')!r}, 'ab', 0).write(b'x')")
    async with opened(sink) as deployment:
        await until(lambda: (tmp_path / "n").exists() and (tmp_path / "n").stat().st_size > 5)
        await assert_reported(deployment, "degraded", "has lost 1 record")


@pytest.fixture
def free_megabytes(monkeypatch):
    """A list whose one item is what every disk has free."""
    free = [1000]
    monkeypatch.setattr(shutil, "disk_usage", lambda path: (10**11, 0, free[0] * 10**6))
    return free


def count_events(folder):
    with closing(sqlite3.connect(folder / "h.db")) as connection:
        return connection.execute("SELECT count(*) FROM events").fetchone()[0]


async def test_a_disk_that_fills_pauses_footage_first_and_everything_resumes(tmp_path, opened, free_megabytes):
    footage = [
        {"type": "clip", "path": "clips/{time}.mp4", "before": 0, "after": 0},
        {"type": "video", "path": "videos/door.mp4"},
        {"type": "snapshot", "path": "stills/{time}.jpg"},
    ]
    folders = [tmp_path / name for name in ("clips", "videos", "stills")]

    def listing():
        return [sorted(folder.glob("*")) for folder in folders]

    def lines():
        return len(read_lines(tmp_path / "out.jsonl"))

    async with opened(*footage, jsonl(), steps=[python_step(tmp_path, RING)], history={"path": "h.db"}) as deployment:
        await until(lambda: all(listing()))
        free_megabytes[0] = 150
        await until(lambda: status_of(deployment).problem.count("the disk is full") == 3)
        await assert_reported(deployment, "degraded", "the disk is full")
        paused, written, rows = listing(), lines(), count_events(tmp_path)
        await until(lambda: lines() > written + 10 and count_events(tmp_path) > rows)
        free_megabytes[0] = 0
        await until(lambda: status_of(deployment).problem.count("the disk is full") == 5)
        assert listing() == paused
        free_megabytes[0] = 1000
        await until(lambda: "full" not in status_of(deployment).problem and all(map(list.__ne__, listing(), paused)))
    assert lines() == count_events(tmp_path) == status_of(deployment).frames
    assert all(read_video(path) for folder in folders[:2] for path in folder.iterdir())


async def test_a_camera_starts_on_a_full_disk(tmp_path, opened, free_megabytes):
    free_megabytes[0] = 0
    async with opened(jsonl(), {"type": "video", "path": "door.mp4"}, history={"path": "h.db"}) as deployment:
        await assert_reported(deployment, "degraded", "the disk is full")
        assert len(await take(deployment.records(), 5)) == 5


async def test_outputs_whose_folder_is_deleted_start_again(tmp_path, opened):
    def all_are_there():
        return [len(list(tmp_path.glob(f"out/*.{suffix}"))) for suffix in ("jsonl", "mp4", "db")] == [1, 1, 1]

    sinks = jsonl("out/r.jsonl"), {"type": "video", "path": "out/v.mp4"}
    async with opened(*sinks, steps=[python_step(tmp_path, RING)], history={"path": "out/h.db"}):
        for _ in range(2):
            await until(all_are_there)
            await trio.sleep(0.2)
            (tmp_path / "out").rename(tmp_path / "deleted")
            shutil.rmtree(tmp_path / "deleted")
        await until(lambda: all_are_there() and read_lines(tmp_path / "out/r.jsonl"))
    assert count_events(tmp_path / "out") and read_video(*tmp_path.glob("out/*.mp4"))


async def test_a_detector_that_is_always_late_is_reported(opened, assets):
    face = {"path": assets / FACE, "output": "auto"}
    async with opened(steps=[{"type": "infer", "model": "face", "timeout": 1e-6}], models={"face": face}) as deployment:
        await assert_reported(deployment, "degraded", "missed its timeout")


async def test_a_broker_that_is_away_is_reported(opened):
    async with opened({"type": "mqtt", "uri": f"mqtt://{HOST}:{dead_port()}"}) as deployment:
        await assert_reported(deployment, "degraded", "the broker cannot be reached")
