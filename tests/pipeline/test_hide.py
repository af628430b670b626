"""`hide`: no picture that leaves a pipeline shows what it names."""

import base64
import io
import json
import sqlite3
from contextlib import closing

import av
import numpy as np
import pytest
from PIL import Image

import edgerun
from edgerun.errors import DeadlineExceeded
from edgerun.pipeline.steps.python import PythonStep
from tests.support.footage import pipeline, python_step, read_video, run, take, write_clip, write_deployment
from tests.support.scenes import GREEN, RED, scene, tracking_steps
from tests.support.servers import fetch, web_server
from tests.support.vision import MODULES

PEOPLE = {"hide": {"classes": ["person"]}}
STILLS = {"type": "snapshot", "path": "stills/{time}-{frame}.png"}


def shows_red(picture):
    red, green, blue = np.asarray(picture, int)[..., :3].transpose(2, 0, 1)
    return bool(((red > 170) & (green < 70) & (blue < 70)).any())


def walk(folder):
    pictures = [av.VideoFrame.from_ndarray(scene((20 + 8 * i, RED)), "rgb24") for i in range(30)]
    return write_clip(folder / "walk.mp4", pictures, rate=10)


def missing(folder, frames):
    """Return a detector that finds nothing in these frames, and a tracker."""
    find, track = tracking_steps(folder)
    with (folder / "finder.py").open("a") as code:
        code.write(f"    record['objects'] *= record['frame'] not in {frames}\n")
    return [find, track]


def film(folder, scenes):
    return write_clip(folder / "film.mp4", [av.VideoFrame.from_ndarray(one, "rgb24") for one in scenes], rate=10)


def stills(folder):
    paths = sorted(folder.glob("stills/*.png"), key=lambda path: int(path.stem.rpartition("-")[2]))
    return [np.asarray(Image.open(path)) for path in paths]


@pytest.mark.parametrize("hide", [{}, PEOPLE], ids=["shown", "hidden"])
async def test_every_stored_or_sent_picture_through_misses(tmp_path, hide):
    find, track = missing(tmp_path, "(1, 2, 12, 13, 14, 15, 16)")
    posts = []
    with web_server(lambda handler: posts.append(handler.body) or handler.head(Content_Length=0)) as url:
        sinks = [
            STILLS,
            {"type": "video", "path": "seen.mp4"},
            {"type": "clip", "path": "clips/{time}.mp4"},
            {"type": "webhook", "uri": url, "format": "ntfy"},
        ]
        cam = pipeline(walk(tmp_path), *sinks, steps=[find, track, {"type": "alert"}])
        await run(tmp_path, cam | hide, history={"path": "h.db"})
    with closing(sqlite3.connect(tmp_path / "h.db")) as history:
        thumbnails = [row[0] for row in history.execute("SELECT thumbnail FROM tracks")]
    kinds = [
        stills(tmp_path),
        read_video(tmp_path / "seen.mp4"),
        read_video(*tmp_path.glob("clips/*.mp4")),
        *([Image.open(io.BytesIO(data)) for data in jpegs] for jpegs in (posts, thumbnails)),
    ]
    assert [any(map(shows_red, pictures)) for pictures in kinds] == [not hide] * 5
    assert all(kinds) and not any(still[-1, -1].any() for still in kinds[0][3:12])


async def test_the_monitor_and_a_reload_that_adds_it(tmp_path):
    cam = pipeline(walk(tmp_path), steps=tracking_steps(tmp_path), loop=True, realtime=True)
    async with edgerun.open_deployment(write_deployment(tmp_path, cam, monitor={"port": 0})) as deployment:
        await deployment.apply(write_deployment(tmp_path, cam | PEOPLE, monitor={"port": 0}))
        while not (picture := await fetch(f"{deployment.monitor_url}picture/0")).body:
            await take(deployment.records(), 1)
        framed = json.loads((await fetch(f"{deployment.monitor_url}frame?camera=cam")).body)
    assert not any(shows_red(Image.open(io.BytesIO(data))) for data in (picture.body, base64.b64decode(framed["jpeg"])))


async def test_a_frame_is_all_hidden_when_its_detector_is_late_or_has_long_been_skipped(tmp_path, monkeypatch):
    find, _ = tracking_steps(tmp_path)
    process = PythonStep.process

    async def sometimes_late(step, item):
        if item.number == 15:
            raise DeadlineExceeded("late")
        return await process(step, item)

    monkeypatch.setattr(PythonStep, "process", sometimes_late)
    await run(tmp_path, pipeline(walk(tmp_path), STILLS, steps=[find | {"every": 15}]) | PEOPLE)
    assert [bool(still[-1, 0].any()) for still in stills(tmp_path)[11:]] == [True] * 19
    assert not any(map(shows_red, stills(tmp_path)))


async def test_a_newcomer_is_not_shown_before_the_detector_next_runs(tmp_path):
    find, _ = tracking_steps(tmp_path)
    clip = film(tmp_path, [scene()] * 2 + [scene((100, RED))] * 8)
    await run(tmp_path, pipeline(clip, STILLS, steps=[find | {"every": 5}]) | PEOPLE)
    assert [(shows_red(still), still[-1, 0].any()) for still in stills(tmp_path)] == [(False, False)] * 10


async def test_a_newcomer_who_is_too_small_to_be_motion_is_covered(tmp_path):
    find, _ = tracking_steps(tmp_path)
    clip = film(tmp_path, [scene()] * 2 + [scene((100, RED))] * 58)
    steps = [{"type": "motion", "min_area": 0.2}, find | {"when": "motion"}]
    await run(tmp_path, pipeline(clip, STILLS, steps=steps) | PEOPLE)
    assert [(shows_red(still), still[-1, 0].any()) for still in stills(tmp_path)] == [(False, False)] * 60
    assert tuple(stills(tmp_path)[-1][70, 115]) == (128, 128, 128)


async def test_somebody_who_stands_still_is_covered_through_a_long_miss(tmp_path):
    clip = film(tmp_path, [scene((100, RED))] * 50)
    await run(tmp_path, pipeline(clip, STILLS, steps=missing(tmp_path, "range(5, 45)")) | PEOPLE)
    assert [shows_red(still) for still in stills(tmp_path)] == [False] * 50


async def test_somebody_whom_a_users_step_takes_out_of_the_record_is_covered(tmp_path):
    steps = [*tracking_steps(tmp_path), python_step(tmp_path, "record['objects'] = []")]
    await run(tmp_path, pipeline(walk(tmp_path), STILLS, steps=steps) | PEOPLE)
    assert [shows_red(still) for still in stills(tmp_path)] == [False] * 30


async def test_a_users_step_that_finds_nothing_is_not_waited_for(tmp_path, assets, caplog):
    models = {"m": {"path": assets / MODULES / "face_detection/face_detection_short_range.tflite", "output": "auto"}}
    steps = [{"type": "infer", "model": "m"}, python_step(tmp_path, "pass") | {"every": 100}]
    cam = pipeline(film(tmp_path, [scene()] * 15), STILLS, steps=steps)
    await run(tmp_path, cam | {"hide": {"classes": ["face"]}}, models=models)
    assert not stills(tmp_path)[-1].any()
    await run(tmp_path, cam | {"hide": {"classes": ["faces"]}}, models=models)
    assert "no model gives the label 'faces'" in caplog.text


async def test_an_area_and_a_history_without_thumbnails(tmp_path):
    Image.fromarray(scene((20, RED), (200, GREEN))).save(tmp_path / "a.png")
    cam = pipeline("a.png", STILLS, steps=tracking_steps(tmp_path)) | {"hide": {"areas": [[[0, 0], [0.5, 0], [0, 1]]]}}
    await run(tmp_path, cam, history={"path": "h.db", "thumbnails": False})
    [still] = stills(tmp_path)
    assert (shows_red(still), tuple(still[70, 215])) == (False, GREEN)
    with closing(sqlite3.connect(tmp_path / "h.db")) as history:
        assert history.execute("SELECT thumbnail FROM tracks").fetchall() == [(None,), (None,)]


async def test_a_label_that_no_detector_gives_is_refused(tmp_path, assets):
    models = {"m": {"path": assets / MODULES / "face_detection/face_detection_short_range.tflite", "output": "auto"}}
    cam = pipeline("push:", steps=[{"type": "infer", "model": "m"}])
    with pytest.raises(edgerun.ConfigError, match=r"hide\.classes: unknown label .* 'person'"):
        await run(tmp_path, cam | PEOPLE, models=models)
