"""`edgerun batch` on one machine."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import av
import duckdb
import pytest

from edgerun.batch.time_format import TimeFormat
from edgerun.errors import ConfigError, InputError
from tests.support import command
from tests.support.footage import (
    PATIENCE,
    pipeline,
    python_step,
    read_lines,
    until,
    write_clip,
    write_deployment,
    write_movie,
)
from tests.support.vision import FACE, FACE_CLIP, records_of, write_echo_model

CAMERA = "rtsp://admin:${NO_SUCH_PASSWORD}@camera.invalid/"
WALKER = "x = 8 + 4 * record['frame']; record['objects'].append({'label': 'person', 'box': [x - 9, 9, x + 9, 39]})"
GATE = {"type": "lines", "lines": {"gate": [[0.5, 1], [0.5, 0]]}}


def outputs(pattern="*"):
    return sorted(Path("out").glob(f"*/{pattern}.jsonl"))


def counts(result):
    """How many were done, were up to date, and failed."""
    return tuple(map(int, re.findall(r"\d+", result.stdout)[:3]))


@pytest.fixture
def archive(tmp_path):
    """Two recordings of one name, in each of which someone walks through a gate."""
    for camera in ("front", "back"):
        (tmp_path / "video" / camera).mkdir(parents=True)
        write_clip(tmp_path / "video" / camera / "20260301-120000.mp4", frames=12)
    write_echo_model(tmp_path / "echo.tflite", (1, 4, 4, 3))
    model = {"path": "echo.tflite", "backends": ["CpuRef"], "input": {"range": [0, 1]}}
    steps = [{"type": "infer", "model": "echo"}, python_step(tmp_path, WALKER), {"type": "track"}, GATE]
    camera = pipeline(CAMERA, {"type": "mqtt", "url": "${NO_SUCH_BROKER}"}, steps=steps)
    return write_deployment(tmp_path, camera, models={"echo": model}, history={"path": "h.db"})


def test_the_records_are_those_of_a_run(tmp_path, batch, assets):
    model = {"path": assets / FACE, "input": {"range": [-1, 1]}, "output": {"type": "blazeface"}}
    steps = [{"type": "infer", "model": "face"}, {"type": "track"}]
    path = write_deployment(tmp_path, pipeline(assets / FACE_CLIP, steps=steps, max_fps=5), models={"face": model})
    assert counts(batch(assets / FACE_CLIP)) == (1, 0, 0)
    [output] = outputs()
    expected = json.loads(json.dumps(records_of(path)))
    assert all(record["objects"] for record in expected)
    for key in ("frame", "media_time", "objects"):
        assert [record[key] for record in read_lines(output)] == [record[key] for record in expected]


def test_namesakes_are_kept_apart_and_steps_start_afresh(tmp_path, batch, archive):
    assert counts(batch("video", "video/*/*.mp4", "video/back/20260301-120000.mp4")) == (2, 0, 0)
    back, front = map(read_lines, outputs())
    assert {record["path"] for record in back} == {str(tmp_path / "video/back/20260301-120000.mp4")}
    assert back[-1]["objects"][0]["track_id"] == 1
    assert [(r["objects"], r["results"]) for r in back] == [(r["objects"], r["results"]) for r in front]


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        (lambda: None, 0),
        (lambda: write_clip(Path("video/back/20260301-120000.mp4"), frames=5), 1),
        (lambda: outputs()[0].unlink(), 1),
        (lambda: outputs()[0].write_text("{"), 1),
        (lambda: write_echo_model(Path("echo.tflite"), (1, 8, 4, 3)), 2),
        (lambda: python_step(Path(), "pass"), 2),
        (lambda: edit("0.5", "0.6"), 2),
        (lambda: edit("camera.invalid", "other.invalid"), 0),
    ],
    ids=["nothing", "recording", "lost output", "edited output", "model", "python step", "line", "camera"],
)
def test_a_second_run_does_what_is_out_of_date(batch, archive, change, redone):
    batch("video")
    change()
    assert counts(batch("video")) == (redone, 2 - redone, 0)


def edit(old, new):
    path = Path("deployment.yaml")
    path.write_text(path.read_text().replace(old, new))


def test_damaged_files_are_named_and_the_rest_go_on(tmp_path, batch, archive, caplog):
    whole = write_movie(tmp_path / "whole.mkv").read_bytes()
    Path("video/short.mkv").write_bytes(whole[: len(whole) // 2])
    Path("video/empty.mp4").touch()
    Path("video/text.avi").write_text("not a video")
    Path("video/gone.mp4").symlink_to("nowhere.mp4")
    result = batch("video")
    assert (result.exit_code, counts(result)) == (1, (2, 0, 4))
    errors = "\n".join(record.message for record in caplog.records if record.levelname == "ERROR")
    assert all(name in errors for name in ("short.mkv is cut short", "empty.mp4", "text.avi", "nowhere.mp4"))
    assert len(outputs()) == 2
    [partial] = Path("out").glob("*/*.damaged")
    assert 0 < len(read_lines(partial)) < 150
    Path("video/short.mkv").write_bytes(whole)
    assert counts(batch("video")) == (1, 2, 3)
    assert not partial.exists()


def test_a_step_that_raises_fails_its_recording_alone(tmp_path, batch, archive, caplog):
    python_step(tmp_path, "assert 'back' not in record['path'], 'not this one'")
    assert counts(batch("video")) == (1, 0, 1)
    assert "not this one" in caplog.text
    assert [output.parent.name[:5] for output in outputs()] == ["front"]


@pytest.mark.parametrize("name", ["a b: 'c' [1]*.mp4", "門.MP4", os.fsdecode(b"caf\xe9.mp4"), "x" * 251 + ".mp4"])
def test_awkward_names(tmp_path, batch, archive, name):
    (tmp_path / "odd").mkdir()
    shutil.copy("video/back/20260301-120000.mp4", tmp_path / "odd" / name)
    assert counts(batch("odd", "--history")) == (1, 0, 0)
    assert counts(batch(f"odd/{name}")) == (0, 1, 0)
    assert len(read_lines(outputs()[0])) == 12


def test_times_come_from_the_name_the_metadata_or_the_file(tmp_path, batch, archive):
    with av.open("video/back/20260301-120000.mp4") as source, av.open("video/tagged.mp4", "w") as tagged:
        tagged.metadata["creation_time"] = "2025-06-01T08:00:00Z"
        stream = tagged.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.dts is not None:
                packet.stream = stream
                tagged.mux(packet)
    os.utime(write_clip(tmp_path / "video/plain.mp4", frames=25), (1e9, 1e9))
    result = batch("video", "--time-format", "%Y%m%d-%H%M%S")
    starts = {"2026*": datetime(2026, 3, 1, 12).timestamp(), "tagged*": 1748764800, "plain*": 1e9 - 1}
    for pattern, start in starts.items():
        times = [record["time"] for record in read_lines(outputs(pattern)[0])]
        assert times[:3] == pytest.approx([start, start + 0.04, start + 0.08], abs=1e-3, rel=0)
    for said in ("2 are from their names", "1 are from their metadata", "1 are from their files' modification"):
        assert said in result.stdout


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("%Y%m%d%H%M%S", "/a/cam12_20260301120005_7.mp4", datetime(2026, 3, 1, 12, 0, 5).timestamp()),
        ("%Y-%m-%d/%H/door/%M.%S", "/a/2026-03-01/12/door/00.05.mp4", datetime(2026, 3, 1, 12, 0, 5).timestamp()),
        ("%Y%m%dT%H%M%S%z", "/19700101T010000+0100.mp4", 0),
        ("%s", "/a/door-1772366400.mp4", 1772366400),
        ("%Y%m%d", "/20260301/20261301.mp4", None),
    ],
)
def test_time_formats(text, path, expected):
    assert TimeFormat(text).read(path) == (() if expected is None else (expected,))


def test_the_history_is_filled_once(batch, archive):
    def crossings():
        with closing(sqlite3.connect("h.db")) as connection:
            return connection.execute("SELECT time, line, recording FROM events").fetchall()

    batch("video")
    assert not Path("h.db").exists()
    assert counts(batch("video", "--history", "--time-format", "%Y%m%d-%H%M%S")) == (2, 0, 0)
    first = crossings()
    assert sorted(Path(path).parent.name for _, _, path in first) == ["back", "front"]
    assert all(0 < time - datetime(2026, 3, 1, 12).timestamp() < 1 for time, _, _ in first)
    edit('"gate"', '"door"')
    batch("video", "--history", "--time-format", "%Y%m%d-%H%M%S")
    assert [line for _, line, _ in crossings()] == ["door", "door"]


def test_the_manuals_query(batch, archive):
    batch("video")
    manual = (Path(__file__).parents[2] / "docs/batch.md").read_text()
    [query] = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    rows = duckdb.sql(query.replace("results/", "out/")).fetchall()
    assert sorted((Path(path).parent.name, track) for path, track, *_ in rows) == [("back", 1), ("front", 1)]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["vidoe"], InputError, "no file or folder matches vidoe"),
        (["*.yaml"], InputError, "holds no video files"),
        (["rtsp://admin:secret@camera.invalid/"], InputError, "^batch reads files, and not URLs$"),
        (["video", "--pipeline", "can"], ConfigError, "Did you mean 'cam'"),
        (["video", "--time-format", "%H%M"], ConfigError, "needs a whole date"),
        (["video", "--time-format", "%Y%m%d%Q"], ConfigError, "%Q is not one of"),
        (["video", "--out", "step.py/out"], ConfigError, "cannot write in step.py/out"),
    ],
)
def test_mistakes(batch, archive, arguments, error, message):
    with pytest.raises(error, match=message):
        batch(*arguments)
    assert not outputs()


async def test_after_a_kill_outputs_are_whole_and_the_rest_is_done(tmp_path, batch, archive):
    waits = "'back' in record['path'] and record['frame'] == 9 and os.environ.get('HANG') and time.sleep(99)"
    python_step(tmp_path, f"import os, sys, time; assert 'ray' not in sys.modules; {waits}")
    arguments = command.command("batch", archive, "video/front", "video/back", "--out", "out")
    with subprocess.Popen(arguments, env=os.environ | {"HANG": "1"}) as process:
        try:
            await until(lambda: outputs() and Path("out/.edgerun-batch").stat().st_size)
            with pytest.raises(ConfigError, match="another batch is writing"):
                batch("video")
        finally:
            process.kill()
    assert [len(read_lines(output)) for output in outputs()] == [12]
    again = subprocess.run(arguments, capture_output=True, text=True, timeout=PATIENCE)
    assert counts(again) == (1, 1, 0)


def test_a_full_disk_stops_the_run_and_leaves_no_half_output(batch, archive):
    arguments = command.command("batch", archive, "video", "--out", "out", before=command.with_a_full_disk(1000))
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert "cannot write" in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(Path("out").glob("*/*"))


def events_by_camera(file="h.db"):
    with closing(sqlite3.connect(file)) as connection:
        return dict(connection.execute("SELECT camera, count(*) FROM events GROUP BY 1"))


def test_a_history_that_has_been_replaced_is_filled_again(batch, archive):
    batch("video", "--history")
    Path("h.db").unlink()
    batch("video/front", "--history")
    assert counts(batch("video", "--history")) == (1, 1, 0)
    assert events_by_camera() == {"cam": 2}


def test_pipelines_keep_their_own_rows_of_one_recording(batch, archive):
    document = json.loads(archive.read_text())
    document["pipelines"]["other"] = document["pipelines"]["cam"]
    archive.write_text(json.dumps(document))
    for name in ("cam", "other", "cam"):
        batch("video", "--history", "--pipeline", name)
    assert events_by_camera() == {"cam": 2, "other": 2}


def test_an_archive_that_is_moved_does_not_count_twice(batch, archive):
    write_clip(Path("video/back/20260301-120000.mp4"), frames=13)
    batch("video", "--history")
    Path("video").rename("moved")
    batch("moved", "--history")
    assert events_by_camera() == {"cam": 2}


def test_linked_folders_are_entered_once(tmp_path, batch, archive):
    Path("video/back").rename("disk")
    Path("video/back").symlink_to(tmp_path / "disk")
    Path("disk/round").symlink_to(tmp_path / "video")
    assert counts(batch("video")) == (2, 0, 0)


@pytest.mark.parametrize(("modified", "start"), [("00:10", "00:10"), ("01:10", "01:10"), ("09:00", "00:10")])
def test_the_hour_that_repeats_is_told_by_the_files_time(batch, archive, caplog, modified, start):
    def moment(text):
        return datetime.fromisoformat(f"2026-10-25T{text}Z").timestamp()

    os.utime(write_clip(Path("20261025-021000.mp4")), (moment(modified) + 5,) * 2)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
            time.tzset()
            batch("20261025-021000.mp4", "--time-format", "%Y%m%d-%H%M%S")
    finally:
        time.tzset()
    assert read_lines(*outputs())[0]["time"] == moment(start)
    assert ("either of two times" in caplog.text) == (modified != start)
