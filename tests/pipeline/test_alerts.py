"""Stationary objects, the `alert` step, and `only`."""

import random

import numpy as np
import pytest
from PIL import Image

import edgerun
from tests.support.footage import jsonl, pipeline, read_lines, write_deployment

RATE = 5  # Frames a second.
DRIVE = {"type": "zones", "polygons": {"drive": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]}}
ALERT = {"type": "alert", "name": "arrival", "zones": ["drive"]}
OBJECTS = []  # What the first step finds in the frame that is being pushed.


def find(frame, record):
    record["objects"] += OBJECTS


def watch(folder, seconds, scene, *sinks, steps=(DRIVE, ALERT), seed=0):
    """`scene(t)` yields a label, a left, a top, a width and a height for each object. Its edges are made to jitter."""
    rng = random.Random(seed)
    cam = pipeline("push:", *sinks, steps=[{"type": "python", "call": f"{__name__}:find"}, {"type": "track"}, *steps])
    records = []
    with edgerun.start_deployment(write_deployment(folder, cam)) as deployment:
        for number in range(seconds * RATE):
            OBJECTS[:] = [
                {"label": label, "score": 0.8, "box": [side + rng.uniform(-2, 2) for side in (x, y, x + w, y + h)]}
                for label, x, y, w, h in scene(number / RATE)
            ]
            picture = np.full((480, 640), number % 256, np.uint8)
            records.append(deployment.push("cam", picture, media_time=number / RATE))
    return records


def alerts(records):
    events = ((record, one) for record in records for one in record.get("events", []) if one["type"] == "alert")
    return [(one["label"], record["media_time"]) for record, one in events]


def walker(t, start, x=100):
    if start <= t < start + 8:
        yield "person", x, 60 + 40 * (t - start), 40, 100


@pytest.mark.parametrize("seed", range(3))
def test_a_parked_car_keeps_its_id_while_traffic_covers_it(tmp_path, seed):
    def scene(t):
        passing = 80 * (t % 20) - 150
        if t > 20 and passing < 640:
            yield "car", passing, 100, 160, 100
        is_covered = t > 20 and 200 < passing < 380
        if not (is_covered or 60 < t < 180):
            yield "car", 300, 110, 70 if 160 < passing <= 200 or 180 <= t < 181 else 140, 80

    records = watch(tmp_path, 200, scene, steps=[], seed=seed)
    parked = [one for record in records for one in record["objects"] if one["box"][1] > 105]
    assert {one["track_id"] for one in parked} == {1}
    assert ["stationary" in parked[i] for i in (0, -1)] == [False, True]
    assert not any("stationary" in one for record in records for one in record["objects"] if one["box"][1] < 105)


def test_a_car_that_drives_off_is_not_waited_for(tmp_path):
    def scene(t):
        if t < 24:
            yield "car", 100 + 100 * max(t - 20, 0), 300, 140, 80

    records = watch(tmp_path, 27, scene, steps=[DRIVE])
    assert [record["results"]["zones"]["drive"] for record in (records[100], records[-1])] == [1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_only_arrivals_give_alerts_and_each_gives_one(tmp_path, seed):
    rng = random.Random(seed)

    def scene(t):
        yield "car", 480, 300, 70 if 12 < t < 14 else 140, 90  # It is parked, and is half covered for a while.
        if rng.random() < 0.3:
            yield "person", 420, 250, 25, 60  # A sign.
        if t < 12:
            yield "person", 50 * t, 20, 40, 100  # In the street.
        if not 23.5 < t < 26:
            yield from walker(t, 20)
        yield from walker(t, 60)

    found = alerts(watch(tmp_path, 70, scene, seed=seed))
    assert found == [("person", pytest.approx(22.5, abs=0.6)), ("person", pytest.approx(62.5, abs=0.6))]


def row_of_cars(t, rng):
    return [("car", x, 300, 110, 80) for x in (100, 180, 260) if rng.random() < 0.6]


def two_signs(t, rng):
    return [("person", x, 260, 25, 60) for x in (200, 240) if rng.random() < 0.3]


def two_cars_taken_for_one(t, rng):
    if rng.random() < 0.3:
        return [("car", 200, 300, 290, 90)]
    return [("car", x, 300, 140, 90) for x in (200, 350)[: 1 + (rng.random() < 0.7)]]


@pytest.mark.parametrize("scene", [row_of_cars, two_signs, two_cars_taken_for_one])
def test_a_track_that_passes_to_a_neighbour_has_not_moved(tmp_path, scene):
    rng = random.Random(0)
    assert alerts(watch(tmp_path, 90, lambda t: scene(t, rng))) == []


def test_stationary_neighbours_keep_their_own_ids(tmp_path):
    rng = random.Random(0)
    records = watch(
        tmp_path, 60, lambda t: row_of_cars(t, rng) if t > 12 else [("car", x, 300, 110, 80) for x in (100, 180, 260)]
    )
    ids = {(round(one["box"][0], -1), one["track_id"]) for record in records for one in record["objects"]}
    assert ids == {(100, 1), (180, 2), (260, 3)}


def straight_at_the_camera(t):
    growth = 8 / (8 - 1.2 * min(t, 5))
    return [("person", 320 - 20 * growth, 200 - 10 * growth, 40 * growth, 70 * growth)]


def in_over_the_edge(t):
    """The box ends a little short of the edge, as a detector's does."""
    height = 200 + 200 * min(t, 1)
    return [("person", 200, 475 - height, 200, height)]


@pytest.mark.parametrize("scene", [straight_at_the_camera, in_over_the_edge])
def test_somebody_whose_box_only_grows_has_arrived(tmp_path, scene):
    assert len(alerts(watch(tmp_path, 8, scene))) == 1


@pytest.mark.parametrize("missed", [0.5, 2])
def test_a_visitor_who_has_waited_is_missed_as_they_turn_to_go(tmp_path, missed):
    def scene(t):
        if t < 20 or 20 + missed < t < 27:
            yield "person", 100 + 25 * max(t - 20, 0), 100 + 40 * min(t, 5), 40, 100

    records = watch(tmp_path, 30, scene)
    assert len(alerts(records)) == 1
    assert missed > 1 or records[-1]["results"]["zones"]["drive"] == 0


@pytest.mark.parametrize(("second", "expected"), [(0, 2), (540, 1)], ids=["far side", "same side"])
def test_somebody_comes_in_just_after_somebody_has_gone_out(tmp_path, second, expected):
    def scene(t):
        if t <= 3:
            yield "person", 240 + 100 * t, 150, 100, 250
        if 7 <= t < 10:
            yield "person", abs(second - 100 * (t - 7)), 150, 100, 250

    assert len(alerts(watch(tmp_path, 10, scene))) == expected


def test_a_sign_by_the_entrance_does_not_join_visits_together(tmp_path):
    rng = random.Random(1)

    def scene(t):
        if rng.random() < 0.4:
            yield "person", 60, 260, 30, 70
        if 10 <= t % 40 < 18:
            yield "person", 100 + 60 * min(t % 40 - 10, 18 - t % 40), 250, 40, 100

    assert len(alerts(watch(tmp_path, 110, scene))) == 3


@pytest.mark.parametrize(("cooldown", "expected"), [(0, 2), (30, 1)])
def test_two_at_once_are_two_visits_unless_there_is_a_cooldown(tmp_path, cooldown, expected):
    steps = DRIVE, ALERT | {"cooldown": cooldown, "classes": ["person"]}
    records = watch(tmp_path, 10, lambda t: [*walker(t, 0), *walker(t, 1, x=170)], steps=steps)
    assert len(alerts(records)) == expected


def test_a_sink_keeps_only_some_events_and_a_still_is_the_best_so_far(tmp_path):
    def scene(t):
        yield from ((*one[:4], 100 if t != 1 else 118) for one in walker(t, 0))
        yield from (("dog", *one[1:]) for one in walker(t, 0, x=400))

    sinks = [
        jsonl("alerts.jsonl", only={"type": "alert", "label": ["person", "car"]}),
        jsonl("dogs.jsonl", only={"label": "dog", "type": ["enter", "exit"]}),
        {"type": "snapshot", "path": "still.png", "only": {"name": "arrival", "label": "person"}},
    ]
    watch(tmp_path, 12, scene, *sinks)
    [record] = read_lines(tmp_path / "alerts.jsonl")
    assert record["events"] == [{"type": "alert", "name": "arrival", "label": "person", "zone": "drive", "track_id": 1}]
    dogs = [
        (one["type"], one["track_id"]) for record in read_lines(tmp_path / "dogs.jsonl") for one in record["events"]
    ]
    assert dogs == [("enter", 2), ("exit", 2)]
    assert Image.open(tmp_path / "still.png").getpixel((630, 10)) == (RATE,) * 3


def test_a_lines_directions_have_names(tmp_path):
    line = {"type": "lines", "lines": {"gate": [[0, 0.6], [1, 0.6]]}, "directions": {"left": "out", "right": "in"}}
    totals = watch(tmp_path, 8, lambda t: walker(t, 0), steps=[line])[-1]["results"]["lines"]["gate"]
    assert totals == {"out": 0, "in": 1, "labels": {"person": {"out": 0, "in": 1}}}


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([DRIVE, DRIVE], "polygons.drive: an earlier step has this name"),
        ([DRIVE, ALERT | {"zones": ["driv"]}], "'drive'"),
    ],
)
def test_mistakes(tmp_path, steps, problem):
    with pytest.raises(edgerun.ConfigError, match=problem):
        watch(tmp_path, 0, None, steps=steps)
