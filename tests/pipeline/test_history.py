"""The history, read with plain SQL and with `edgerun events`."""

import csv
import io
import json
import os
import sqlite3
import threading
import time
from contextlib import closing

import numpy as np
import pytest
import trio
from click.testing import CliRunner
from PIL import Image

import edgerun
from edgerun.cli import events
from edgerun.deployment.history import recorder
from edgerun.deployment.history.database import Database
from edgerun.deployment.history.row_maker import ThumbnailJob
from edgerun.deployment.history.rows import EventRow, Rows, TrackRow
from edgerun.storage.retention import Keep
from tests.support import command
from tests.support.footage import pipeline, python_step, run, take, until, write_deployment, write_movie
from tests.support.servers import fetch, web_server

HISTORY = {"path": "h.db"}
# Every 50 frames a new cat crosses the picture, and is largest in its middle.
WALKER = (
    "x = 8 + record['frame'] % 50; r = 12 - abs(x - 32) / 6; "
    "record['objects'].append({'label': '=cat', 'score': 0.8, 'box': [x - r, 24 - r, x + r, 24 + r]})"
)
PLACES = [
    {"type": "lines", "lines": {"gate": [[0.5, 1], [0.5, 0]]}},
    {"type": "zones", "polygons": {"yard": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}},
]


@pytest.fixture
def door(tmp_path):
    steps = [python_step(tmp_path, WALKER), {"type": "track", "max_age": 0.1}, *PLACES]
    movie = write_movie(tmp_path / "movie.mp4", frames=100)
    return lambda *sinks, **keys: pipeline(movie, *sinks, steps=steps, **keys)


def ask(folder, sql):
    with closing(sqlite3.connect(folder / "h.db")) as connection:
        return connection.execute(sql).fetchall()


async def test_a_row_for_each_track_and_event(tmp_path, door):
    await run(tmp_path, door({"type": "clip", "path": "{time}.mp4"}), history=HISTORY)
    [clip] = (path.name for path in tmp_path.glob("2*.mp4"))
    columns = "id, camera, track_id, label, score, zones, lines, clip, last_seen > first_seen"
    assert ask(tmp_path, f"SELECT {columns} FROM tracks") == [
        (n, "cam", n, "=cat", 0.8, '["yard"]', '["gate"]', clip, 1) for n in (1, 2)
    ]
    one = [("enter", "yard", None, None), ("cross", None, "right", None), ("exit", "yard", None, 1.0)]
    assert ask(tmp_path, "SELECT track, type, zone, direction, dwell FROM events") == [
        (n, *e) for n in (1, 2) for e in one
    ]
    for [thumbnail] in ask(tmp_path, "SELECT thumbnail FROM tracks"):
        assert Image.open(io.BytesIO(thumbnail)).width >= 25
    assert ask(tmp_path, "PRAGMA user_version") == [(3,)]


def crossings(records):
    return records[-1]["results"]["lines"]["gate"]["labels"]["=cat"]["right"]


async def test_a_cameras_totals_go_on_over_a_restart(tmp_path, door):
    cam = door() | {"source": {"uri": "push:"}}
    for total in (1, 2):
        async with edgerun.open_deployment(write_deployment(tmp_path, cam, history=HISTORY)) as deployment:
            records = [
                await deployment.push("cam", np.zeros((48, 64, 3), np.uint8), media_time=n / 25) for n in range(50)
            ]
        assert crossings(records) == total
    assert ask(tmp_path, "SELECT max(time) FROM events") == [(pytest.approx(time.time(), abs=60),)]


async def test_a_file_is_dated_by_its_recording_and_a_second_run_replaces_its_rows(tmp_path, door):
    os.utime(tmp_path / "movie.mp4", (1_700_000_004,) * 2)
    for _ in range(2):
        assert crossings(await run(tmp_path, door(), history=HISTORY)) == 2
    assert ask(tmp_path, "SELECT first_seen, recording FROM tracks") == [
        (1_700_000_000 + n, "movie.mp4") for n in (0, 2)
    ]
    assert ask(tmp_path, "SELECT count FROM totals") == [(2,)]


async def test_a_new_recording_under_the_same_name_adds_to_the_history(tmp_path, door):
    await run(tmp_path, door(), history=HISTORY)
    write_movie(tmp_path / "movie.mp4", frames=50)
    assert crossings(await run(tmp_path, door(), history=HISTORY)) == 3


def printed_rows(folder, *flags):
    printed = CliRunner().invoke(events.command, [str(folder / "deployment.yaml"), "--json", *flags]).stdout
    return list(map(json.loads, printed.splitlines()))


async def test_a_folder_that_is_moved_keeps_its_clips_and_its_recordings(tmp_path):
    (old := tmp_path / "old").mkdir()
    write_movie(old / "m.mp4", frames=50)
    steps = [python_step(old, WALKER), {"type": "track"}, *PLACES]
    cam = pipeline("m.mp4", {"type": "clip", "path": "clips/{time}.mp4"}, steps=steps)
    await run(old, cam, history={"path": "data/h.db"})
    new = old.rename(tmp_path / "new")
    assert {row["clip"] for row in printed_rows(new)} == set(map(str, new.glob("clips/*")))
    assert crossings(await run(new, cam, history={"path": "data/h.db"})) == 1


async def test_whatever_an_event_carries_is_kept_and_printed(tmp_path):
    step = python_step(tmp_path, "record['events'] = [{'type': 'plate', 'text': 'AB 12', 'box': [1, 2], 'id': 'mine'}]")
    await run(tmp_path, pipeline(write_movie(tmp_path / "m.mp4", 1), steps=[step]), history=HISTORY)
    [row] = printed_rows(tmp_path)
    assert (row["id"], row["type"], row["fields"]) == (1, "plate", {"text": "AB 12", "box": [1, 2], "id": "mine"})
    for flags in ([], ["--csv"]):
        assert "AB 12" in CliRunner().invoke(events.command, [str(tmp_path / "deployment.yaml"), *flags]).stdout


async def test_a_file_that_is_damaged_inside_is_refused(tmp_path, door):
    await run(tmp_path, door(), history=HISTORY)
    with (tmp_path / "h.db").open("r+b") as file:
        file.seek(2 * 4096)
        file.write(b"\xff" * 4 * 4096)
    with pytest.raises(edgerun.ConfigError, match="is damaged"):
        await run(tmp_path, door(), history=HISTORY)


async def test_a_history_at_rest_needs_no_file_beside_it_to_be_read(tmp_path, door):
    await run(tmp_path, door(), history=HISTORY)
    with closing(sqlite3.connect(f"file:{tmp_path}/h.db?mode=ro", uri=True)) as reader:
        assert reader.execute("SELECT count(*) FROM events").fetchall() == [(6,)]
        assert [path.name for path in tmp_path.glob("h.db*")] == ["h.db"]


def test_the_size_limit_takes_the_oldest_rows_of_either_table(tmp_path):
    now = time.time()
    tracks = [TrackRow("cam", n, now - 1000 + n, now - 999 + n, thumbnail=bytes(3000)) for n in range(300)]
    with closing(Database(tmp_path / "h.db")) as history:
        history.write(Rows(dict.fromkeys(tracks), [EventRow("cam", when, "ring") for when in (now - 2000, now)]))
        history.prune(Keep(gigabytes=600e-6))
    assert ask(tmp_path, "SELECT time FROM events") == [(now,)]
    [(count, latest)] = ask(tmp_path, "SELECT count(*), max(track_id) FROM tracks")
    assert 100 < count < 200 and latest == 299


@pytest.mark.parametrize("days", [20, -20])
def test_when_the_clock_is_set_no_row_is_lost_and_this_runs_are_dated_anew(tmp_path, monkeypatch, days):
    def add_event():
        history.write(Rows(events=[EventRow("cam", history.clock.now(), "ring")]))

    with closing(Database(tmp_path / "h.db")) as history:
        add_event()
    with closing(Database(tmp_path / "h.db")) as history:
        add_event()
        monkeypatch.setattr(time, "time", lambda real=time.time: real() + days * 86400)
        add_event()
        history.prune(Keep(days=14))
    assert [round((time.time() - when) / 86400) for [when] in ask(tmp_path, "SELECT time FROM events ORDER BY id")] == [
        days,
        0,
        0,
    ]


async def test_it_survives_sigkill(tmp_path, door):
    def has_events():
        try:
            return (tmp_path / "h.db").exists() and ask(tmp_path, "SELECT count(*) FROM events")[0][0]
        except sqlite3.OperationalError:
            return False

    with command.started(write_deployment(tmp_path, door(loop=True, realtime=True), history=HISTORY)):
        count = await until(has_events)
    assert ask(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    await run(tmp_path, door(), history=HISTORY)
    assert has_events() >= count + 6


@pytest.mark.parametrize("limit", [0, 50_000])
def test_a_full_disk_stops_no_frame_and_a_file_then_fails(tmp_path, door, limit):
    path = write_deployment(tmp_path, door(loop=20), history=HISTORY)
    status, out, errors = command.run(path, command.with_a_full_disk(limit))
    assert (status, "2000 frames" in out, errors.count("cannot write the history")) == (1, True, 2)
    assert ask(tmp_path, "PRAGMA integrity_check") == [("ok",)]


async def test_rows_wait_while_the_file_is_locked_and_the_camera_does_not(tmp_path, door, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "_WRITE_SECONDS", 0.01)
    monkeypatch.setattr("edgerun.deployment.history.tables.BUSY_SECONDS", 0.01)
    async with edgerun.open_deployment(write_deployment(tmp_path, door(loop=3), history=HISTORY)) as deployment:
        with closing(sqlite3.connect(tmp_path / "h.db")) as rival:
            rival.execute("BEGIN EXCLUSIVE")
            await take(deployment.records(), 300)
            await until(lambda: "database is locked" in caplog.text)
        await until(lambda: "being written again" in caplog.text)
    assert ask(tmp_path, "SELECT count(*), count(DISTINCT track) FROM events") == [(18, 6)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (None, "is not a history"),
        ("CREATE TABLE mine (x)", "another program's"),
        ("PRAGMA user_version = 4", "later edgerun"),
    ],
)
async def test_a_file_that_is_something_else_is_left_alone(tmp_path, door, sql, message):
    ask(tmp_path, sql) if sql else (tmp_path / "h.db").write_text("my notes " * 99)
    before = (tmp_path / "h.db").read_bytes()
    with pytest.raises(edgerun.ConfigError, match=rf"history\.path: .*{message}"):
        await run(tmp_path, door(), history=HISTORY)
    assert (tmp_path / "h.db").read_bytes() == before


def fill(folder, hours_ago, thumbnail=None):
    rows = Rows()
    for i, ago in enumerate(hours_ago):
        when, camera, label = time.time() - 3600 * ago, f"cam{i % 2}", ["cat", "=1+1", "é\x1b[2J"][i % 3]
        rows.tracks[track := TrackRow(camera, i, when, when, label, zones=[f"z{i}"], thumbnail=thumbnail)] = None
        rows.events.append(EventRow(camera, when, "cross", track, label, f"z{i}", "gate", "left"))
    with closing(Database(folder / "h.db")) as database:
        database.write(rows)


@pytest.mark.parametrize(("keep", "least", "most"), [(Keep(days=1), 24, 24), (Keep(gigabytes=0.001), 80, 100)])
def test_keep_deletes_the_oldest_rows_and_shrinks_the_file(tmp_path, keep, least, most):
    fill(tmp_path, np.arange(300)[::-1] + 0.5, bytes(10_000))
    with closing(Database(tmp_path / "h.db")) as database:
        database.prune(keep)
        assert database.totals().total() == 300
    [(count, first)] = ask(tmp_path, "SELECT count(*), min(track_id) FROM tracks")
    assert least <= count == 300 - first <= most
    assert (tmp_path / "h.db").stat().st_size < 1.01e6


@pytest.fixture
def listed(tmp_path):
    """The deployment's model and password are not at hand."""
    fill(tmp_path, [50, 30, 3, 2, 1, 0])
    path = write_deployment(tmp_path, pipeline("rtsp://a:${ABSENT}@b"), models={"m": {"path": "no"}}, history=HISTORY)
    return lambda *flags: CliRunner().invoke(events.command, [str(path), *flags])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", [0, 1, 2, 3, 4, 5]),
        ("--since 1d --until 90m", [2, 3]),
        ("--camera cam1 --label cat --label =1+1", [1, 3]),
        ("--zone z4", [4]),
        ("--tracks --zone z4 --zone z0", [0, 4]),
        ("--line gate --type cross --limit 2", [4, 5]),
        ("--since 2001-02-03T04:05Z --until 2001-02-04", []),
        ("--camera '--", []),
    ],
)
def test_events_filters(listed, flags, expected):
    assert [json.loads(line)["track_id"] for line in listed("--json", *flags.split()).stdout.splitlines()] == expected


def test_names_stay_text_in_csv_and_in_a_table(listed):
    assert [row["label"] for row in csv.DictReader(io.StringIO(listed("--csv").stdout))][:2] == ["cat", "'=1+1"]
    table = listed().stdout
    assert (len(table.splitlines()), "=1+1" in table, "\x1b" in table) == (7, True, False)
    assert "write it as 2027-01-14" in listed("--since", "last week").output


def test_events_asks_for_the_deployment_when_given_the_history(tmp_path):
    fill(tmp_path, [0])
    assert "give the deployment file" in str(CliRunner().invoke(events.command, [str(tmp_path / "h.db")]).exception)


RING = "record['events'] = [{'type': 'ring'}]"
PICTURE = np.zeros((48, 64, 3), np.uint8)


async def test_a_picture_that_cannot_be_decoded_costs_only_its_thumbnail(tmp_path, caplog):
    noise = np.random.default_rng(0).integers(0, 255, (1500, 2000, 3), np.uint8)
    Image.fromarray(noise).save(whole := io.BytesIO(), "JPEG")
    (damaged := tmp_path / "cut.jpg").write_bytes(whole.getvalue()[: whole.tell() // 2])
    cam = pipeline("push:", steps=[python_step(tmp_path, RING)])
    path = write_deployment(tmp_path, cam, history=HISTORY, monitor={"port": 0})
    async with edgerun.open_deployment(path) as deployment:
        await deployment.push("cam", damaged)
        await until(lambda: "gets no thumbnail" in caplog.text)
        assert (await fetch(deployment.monitor_url + "picture/0")).status == 404
        await deployment.push("cam", PICTURE)
        assert (await fetch(deployment.monitor_url + "picture/0")).status == 200
    assert ask(tmp_path, "SELECT count(*) FROM events") == [(2,)]


async def test_an_event_that_is_written_before_its_thumbnail_is_ready_still_gets_it(tmp_path, monkeypatch):
    written = threading.Event()
    monkeypatch.setattr(ThumbnailJob, "take", lambda job, take=ThumbnailJob.take: written.wait() and take(job))
    cam = pipeline("push:", steps=[python_step(tmp_path, RING)])
    async with edgerun.open_deployment(write_deployment(tmp_path, cam, history=HISTORY)) as deployment:
        await deployment.push("cam", PICTURE)
        await deployment._recorder._write()
        before = ask(tmp_path, "SELECT thumbnail FROM events")
        written.set()
    assert before == [(None,)]
    assert ask(tmp_path, "SELECT thumbnail IS NOT NULL FROM events") == [(1,)]


@pytest.fixture
def failing_writes(monkeypatch):
    """A list whose one item is how many more writes of events fail. Only 10 rows may wait."""
    left = [0]

    def write(database, rows, real=Database.write):
        if rows.events and left[0]:
            left[0] -= 1
            raise sqlite3.OperationalError("database is locked")
        real(database, rows)

    monkeypatch.setattr(Database, "write", write)
    monkeypatch.setattr(recorder, "MOST_WAITING_ROWS", 10)
    monkeypatch.setattr(recorder, "_WRITE_SECONDS", 0.01)
    return left


async def test_a_file_waits_until_its_rows_can_be_written(tmp_path, failing_writes):
    failing_writes[0] = 20
    cam = pipeline(write_movie(tmp_path / "m.mp4", 100), steps=[python_step(tmp_path, RING)])
    await run(tmp_path, cam, history=HISTORY)
    assert ask(tmp_path, "SELECT count(*) FROM events") == [(100,)]


async def test_rows_that_wait_for_a_lock_leave_a_file_no_room(tmp_path, monkeypatch):
    unlocked = threading.Event()
    monkeypatch.setattr(Database, "write", lambda _, rows: rows and unlocked.wait())
    monkeypatch.setattr(recorder, "MOST_WAITING_ROWS", 1)
    async with recorder.open_recorder(None, tmp_path) as history, trio.open_nursery() as nursery:
        history._rows.events.append(EventRow("cam", 0, "ring"))
        nursery.start_soon(history._write)
        await until(lambda: not history._rows)
        trio.lowlevel.current_trio_token().run_sync_soon(unlocked.set)  # This runs only once the test waits.
        await history._wait_for_room()
        has_waited = unlocked.is_set()
    assert has_waited


async def test_a_file_that_has_waited_in_vain_fails(tmp_path, failing_writes, monkeypatch):
    failing_writes[0] = 10**9
    monkeypatch.setattr(recorder, "_PATIENCE_SECONDS", 0)
    cam = pipeline(write_movie(tmp_path / "m.mp4", 100), steps=[python_step(tmp_path, RING)])
    async with edgerun.open_deployment(write_deployment(tmp_path, cam, history=HISTORY)) as deployment:
        with pytest.raises(edgerun.BackendError, match="cannot write the history: database is locked"):
            await deployment.wait()
        failing_writes[0] = 0


async def test_a_cameras_dropped_rows_are_counted_and_their_crossings_reach_the_totals(
    tmp_path, failing_writes, caplog
):
    failing_writes[0] = 10**9
    cross = python_step(tmp_path, "record['events'] = [{'type': 'cross', 'line': 'gate', 'direction': 'left'}] * 25")
    path = write_deployment(tmp_path, pipeline("push:", steps=[cross]), history=HISTORY)
    async with edgerun.open_deployment(path) as deployment:
        await deployment.push("cam", PICTURE)
        await until(lambda: "15 rows are lost" in deployment.status().pipelines["cam"].problem)
        failing_writes[0] = 0
    assert ask(tmp_path, "SELECT (SELECT count(*) FROM events), count FROM totals") == [(10, 25)]
    assert "being written again; 15 rows are lost" in caplog.text


async def test_a_second_run_on_a_file_on_a_web_server_replaces_its_rows(tmp_path, door):
    data = write_movie(tmp_path / "movie.mkv", frames=100).read_bytes()

    def respond(request):
        request.head(Content_Length=len(data))
        request.wfile.write(data)

    with web_server(respond) as url:
        for name, total in (("secret.mkv", 2), ("secret.mkv", 2), ("other.mkv", 4)):
            records = await run(tmp_path, door() | {"source": {"uri": f"{url}/{name}"}}, history=HISTORY)
            assert crossings(records) == total
            assert ask(tmp_path, "SELECT (SELECT count(*) FROM tracks), count FROM totals") == [(total, total)]
    assert {row["recording"] for row in printed_rows(tmp_path)} == {url}
    assert b"secret" not in (tmp_path / "h.db").read_bytes()


async def test_a_reload_that_adds_the_first_step_with_rows_replaces_those_of_an_earlier_run(tmp_path, monkeypatch):
    monkeypatch.setattr("edgerun.deployment.record_queue.CAPACITY", 2)
    movie = write_movie(tmp_path / "m.mp4", 50)
    ringing = pipeline(movie, steps=[python_step(tmp_path, RING)])
    await run(tmp_path, ringing, history=HISTORY)
    async with edgerun.open_deployment(write_deployment(tmp_path, pipeline(movie), history=HISTORY)) as deployment:
        stream = deployment.records()
        await deployment.apply(write_deployment(tmp_path, ringing, history=HISTORY))
        rings = len([record async for record in stream if "events" in record])
    assert ask(tmp_path, "SELECT count(*), count(recording_id) FROM events") == [(rings, rings)]


async def test_a_recording_that_is_too_old_to_keep_is_warned_of(tmp_path, door, caplog):
    os.utime(tmp_path / "movie.mp4", (time.time() - 3 * 86400,) * 2)
    await run(tmp_path, door(), history=HISTORY | {"keep": {"days": 2}})
    assert caplog.text.count("was recorded over 2 days ago") == 1
