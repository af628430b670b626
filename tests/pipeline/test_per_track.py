"""`each.per_track`: which sightings get a run, how the runs are combined, and where the answer goes."""

import csv
import json
import sqlite3

import av
import numpy as np
import pytest
import trio
from click.testing import CliRunner
from PIL import Image, ImageFilter

import edgerun
from edgerun.cli import main
from edgerun.pipeline.sources.push import Push
from edgerun.pipeline.steps.infer import Infer
from edgerun.pipeline.steps.infer.budget import Budget
from edgerun.pipeline.steps.infer.quality import QualityMeter
from edgerun.vision.pictures.given_picture import to_picture
from edgerun.vision.records import has_attributes
from edgerun.vision.voting import Reading, combine
from tests.support.footage import pipeline, take, write_clip, write_deployment
from tests.support.scenes import BLUE, GREEN, RED, attributes, colour_model, scene, tracking_steps


def document(folder, *more_steps, runs=4, uri="push:", **source):
    steps = [*tracking_steps(folder), {"type": "infer", "model": "colour", "each": {"per_track": runs}}, *more_steps]
    cam = pipeline(uri, steps=steps, **source)
    return write_deployment(folder, cam, models={"colour": colour_model(folder, "classify")}, history={"path": "h.db"})


def records_for(path, pictures):
    with edgerun.start_deployment(path) as deployment:
        return [deployment.push("cam", picture, media_time=i / 10) for i, picture in enumerate(pictures)]


def ask(path, *flags):
    result = CliRunner().invoke(main, ["events", str(path), *flags])
    return result.stdout.splitlines() if result.exit_code == 0 else result.stderr


def runs_at(runs, quality, seconds):
    budget, moments = Budget(runs, 0), []
    for now in np.arange(0, seconds, 0.1):
        if not budget.is_used_up and budget.wants(quality(now), now):
            budget.spend(quality(now))
            moments.append(round(now, 1))
    return moments


def test_runs_are_spread_and_the_last_is_kept_for_a_better_sighting():
    assert runs_at(5, lambda now: 1 if now < 100 else 2, 200) == [0, 0.4, 1.6, 6.4, 100]
    assert runs_at(1, lambda now: 1 + now, 60) == [0]
    assert runs_at(4, lambda now: 1 + now, 10)[-1] > 3


def test_a_run_that_is_due_waits_for_a_good_sighting():
    assert runs_at(3, lambda now: 0.5 if 0.3 < now < 0.85 else 1, 5) == [0, 0.9]


async def test_a_sighting_is_better_if_it_is_large_sharp_and_whole():
    stripes = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)).resize((320, 240), 0)
    sharp, blurred = (to_picture(one, "rgb") for one in (stripes, stripes.filter(ImageFilter.GaussianBlur(4))))
    meter = QualityMeter()
    best = await meter.rate(sharp, [50, 50, 150, 150])
    for picture, box in [(blurred, [50, 50, 150, 150]), (sharp, [50, 50, 100, 100]), (sharp, [-20, 50, 80, 150])]:
        assert await meter.rate(picture, box) < 0.7 * best


def test_text_is_voted_on_by_character():
    def reading(text, score=0.9, weight=1):
        return Reading({"text": text, "score": score}, np.full(len(text), score), weight)

    assert combine([reading("KX19A8Z"), reading("KXI9ABZ"), reading("K419ABZ"), reading("X19ABZ")]) == "KX19ABZ"
    assert combine([reading("MAL", 0.6), reading("MAL", 0.6), reading("KX19", 0.999)]) == "KX19"
    assert combine([reading("KX19", 0.999, weight=0.3), reading("KX19ABZ", 0.99)]) == "KX19ABZ"


def test_a_wrong_first_answer_is_outvoted_and_the_answer_stays(tmp_path):
    records = records_for(document(tmp_path), [scene((50 + i, GREEN if i == 0 else RED, 60 + i)) for i in range(60)])
    answers = [attributes(record, "colour") for record in records]
    assert (answers[0], answers[20:]) == (["green"], [["red"]] * 40)
    assert 2 <= sum("results" in record["objects"][0] for record in records) <= 4


def test_a_later_step_takes_only_objects_with_an_attribute(tmp_path):
    again = {"type": "infer", "model": "colour", "name": "again", "each": {"where": {"colour": "BL*"}}}
    [record] = records_for(document(tmp_path, again), [scene((50, RED), (150, BLUE))])
    assert ["again" in one["results"] for one in record["objects"]] == [False, True]
    assert not has_attributes({"attributes": {"plate": "A1"}}, {"plate": "[A]?"})


def test_per_track_needs_tracks(tmp_path):
    steps = [{"type": "infer", "model": "c", "each": {"per_track": 2}}]
    with pytest.raises(edgerun.ConfigError, match="no earlier step finds objects"):
        records_for(
            write_deployment(
                tmp_path, pipeline("push:", steps=steps), models={"c": colour_model(tmp_path, "classify")}
            ),
            [],
        )


async def test_a_cameras_frames_do_not_wait_for_a_second_model(tmp_path, monkeypatch):
    may_run = trio.Event()
    run_on = Infer.run_on

    async def held_up(*arguments):
        await may_run.wait()
        return await run_on(*arguments)

    monkeypatch.setattr(Infer, "run_on", held_up)
    pictures = [av.VideoFrame.from_ndarray(scene((50, RED), (150, BLUE)), "rgb24") for _ in range(10)]
    path = document(tmp_path, uri=write_clip(tmp_path / "a.mp4", pictures), realtime=True, loop=True)
    async with edgerun.open_deployment(path) as deployment:
        records = deployment.records()
        assert [attributes(record, "colour") for record in await take(records, 10)] == [[None, None]] * 10
        may_run.set()
        assert attributes((await take(records, 25))[-1], "colour") == ["red", "blue"]


def test_the_history_is_asked_by_attribute_and_counted(tmp_path):
    line = {"type": "lines", "lines": {"door": [[0.5, 1], [0.5, 0]]}}
    walks = [scene((left, colour)) for colour in (RED, BLUE, RED) for left in [*range(100, 220, 10), *[400] * 15]]
    path = document(tmp_path, line)
    records_for(path, walks)

    assert [json.loads(row)["track_id"] for row in ask(path, "--tracks", "--where", "colour=R E*", "--json")] == [1, 3]
    assert [json.loads(row)["attributes"] for row in ask(path, "--where", "colour=blue", "--json")] == [
        {"colour": "blue"}
    ]
    assert ask(path, "--where", "colour=r_d", "--json") == ask(path, "--where", "colour=%", "--json") == []
    table = list(csv.reader(ask(path, "--count-by", "colour,direction,day", "--csv")))
    assert [[*row[:2], row[3]] for row in table[1:]] == [["blue", "right", "1"], ["red", "right", "2"]]
    assert "Did you mean 'direction'" in ask(path, "--count-by", "directon")
    assert "NAME=PATTERN" in ask(path, "--where", "red")
    with sqlite3.connect(tmp_path / "h.db") as history:
        history.execute("DELETE FROM tracks")
        assert history.execute("SELECT * FROM attribute_index").fetchall() == []
    history.close()


def test_a_class_whose_score_rounds_to_zero_gets_no_vote():
    classes = [{"label": "red", "score": 0.999}, {"label": "green", "score": 0.001}, {"label": "blue", "score": 0.0}]
    assert combine([Reading({"classes": classes}, None, 1)]) == "red"


@pytest.mark.parametrize("threshold", [{}, {"threshold": 0.8}], ids=["default", "threshold"])
def test_a_classifier_of_one_label_is_a_vote_on_yes_or_no(tmp_path, threshold):
    model = colour_model(tmp_path, "classify")
    model["output"] |= {"classes": ["red"], **threshold}
    steps = [*tracking_steps(tmp_path), {"type": "infer", "model": "colour", "each": {"per_track": 5}}]
    cam = pipeline("push:", steps=steps)
    path = write_deployment(tmp_path, cam, models={"colour": model}, history={"path": "h.db"})
    records = records_for(path, [scene((20, RED), (100, BLUE), (200, BLUE if i else RED)) for i in range(20)])
    assert attributes(records[0], "colour") == ["red", None, "red"]
    assert attributes(records[-1], "colour") == ["red", None, None]
    assert len(ask(path, "--tracks", "--where", "colour=red", "--json")) == 1


def test_a_reload_keeps_the_answers_unless_it_changes_their_model(tmp_path):
    path = document(tmp_path, runs=1)
    with edgerun.start_deployment(path) as deployment:
        assert attributes(deployment.push("cam", scene((50, RED)), media_time=0), "colour") == ["red"]
        document(tmp_path, {"type": "lines", "lines": {"door": [[0.5, 1], [0.5, 0]]}}, runs=1)
        deployment.apply(path)
        assert attributes(deployment.push("cam", scene((50, BLUE)), media_time=0.1), "colour") == ["red"]
        (tmp_path / "colours.txt").write_text("rot\ngrün\nblau\n")
        deployment.apply(path)
        assert attributes(deployment.push("cam", scene((50, RED)), media_time=0.2), "colour") == ["rot"]


def test_counts_by_attribute_keep_its_spaces(tmp_path):
    path = document(tmp_path)
    (tmp_path / "colours.txt").write_text("dark red\ngreen\nblue\n")
    records_for(path, [scene((20, RED), (100, BLUE), (200, RED))])
    assert ask(path, "--tracks", "--count-by", "colour", "--csv") == ["colour,count", "blue,1", "dark red,2"]


def test_an_object_that_enters_at_the_edge_keeps_runs_for_when_it_is_whole(tmp_path):
    def entering(width):
        pixels = scene()
        pixels[40:200, max(width - 120, 0) : width] = RED
        return pixels

    widths = [round(20 * 1.25**i) for i in range(9)] + [125] * 11
    with edgerun.start_deployment(document(tmp_path, runs=6)) as deployment:
        records = [deployment.push("cam", entering(width), media_time=i / 25) for i, width in enumerate(widths)]
    assert sum("results" in record["objects"][0] for record in records[:9]) <= 2
    assert "results" in records[9]["objects"][0]


@pytest.mark.parametrize("seconds_late", [0, 30])
async def test_an_answer_that_comes_after_its_object_has_left_reaches_the_history(tmp_path, monkeypatch, seconds_late):
    may_run, has_run = trio.Event(), trio.Event()
    run_on = Infer.run_on

    async def held_up(*arguments):
        await may_run.wait()
        results = await run_on(*arguments)
        has_run.set()
        return results

    monkeypatch.setattr(Infer, "run_on", held_up)
    monkeypatch.setattr(Push, "is_camera", True)
    path = document(tmp_path)
    async with edgerun.open_deployment(path) as deployment:
        assert attributes(await deployment.push("cam", scene((50, RED)), media_time=0), "colour") == [None]
        for second in range(1, seconds_late + 1):
            await deployment.push("cam", scene(), media_time=second)
        may_run.set()
        await has_run.wait()
        await deployment.push("cam", scene(), media_time=seconds_late + 0.1)
    assert [json.loads(row)["attributes"] for row in ask(path, "--tracks", "--json")] == [{"colour": "red"}]
