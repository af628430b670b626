"""What must not be counted, and who must not be forgotten, when frames or sightings go missing."""

import sys
from types import ModuleType

import numpy as np
import pytest

import edgerun

ALL = {"type": "zones", "polygons": {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}}
LOW = {"type": "zones", "polygons": {"low": [[0, 0.7], [1, 0.7], [1, 1], [0, 1]]}}
LINES = {"type": "lines", "lines": {"across": [[0, 0.7], [1, 0.7]], "upright": [[0.5, 1], [0.5, 0]]}}


@pytest.fixture
def play(monkeypatch):
    """Takes a function from seconds to boxes, and returns the records. The picture flickers at the `moving` times."""

    def run(boxes_at, times, *later_steps, moving=(), **detector_keys):
        def detect(frame, record):
            record["objects"] += [
                {"model": "m", "label": "person", "box": box} for box in boxes_at(record["media_time"])
            ]
            return True

        module = ModuleType("scripted")
        module.detect, module.gate = detect, lambda frame, record: record["media_time"] in moving
        monkeypatch.setitem(sys.modules, "scripted", module)
        gates = [{"type": "motion"}, {"type": "python", "call": "scripted:gate"}]
        steps = [
            *gates,
            {"type": "python", "call": "scripted:detect", **detector_keys},
            {"type": "track"},
            *later_steps,
        ]
        with edgerun.start_deployment(
            {"pipelines": {"cam": {"source": {"uri": "push:"}, "steps": steps}}}
        ) as deployment:
            pictures = (np.full((480, 640, 3), 100 + 25 * (now in moving), np.uint8) for now in times)
            return [
                deployment.push("cam", picture, media_time=now) for picture, now in zip(pictures, times, strict=True)
            ]

    return run


def events(records):
    return [(event["type"], event["track_id"]) for record in records for event in record.get("events", ())]


def person(x, bottom=380, top=200):
    return [[x - 30, top, x + 30, bottom]]


@pytest.mark.parametrize("gap", [3, 20, 600])
def test_two_people_on_either_side_of_an_outage_are_two(play, gap):
    times = [n / 10 + gap * (n >= 20) for n in range(40)]
    records = play(lambda now: person(290 if now < 2 else 350), times, ALL, LINES)
    assert events(records) == [("enter", 1), ("exit", 1), ("enter", 2)]


@pytest.mark.parametrize(("gap", "ids"), [(20, 1), (600, 2)])
def test_what_stands_still_outlasts_a_short_outage(play, gap, ids):
    records = play(lambda now: person(290), [n / 10 + gap * (n >= 20) for n in range(40)], ALL)
    assert records[-1]["objects"][0]["track_id"] == ids


@pytest.mark.parametrize("seconds", [5, 60])
def test_a_slow_camera_is_no_outage(play, seconds):
    records = play(lambda now: person(200 + 20 * now / seconds), [n * seconds for n in range(8)])
    assert len({record["objects"][0]["track_id"] for record in records[2:]}) == 1


@pytest.mark.parametrize(("gate", "empty_by"), [("motion", 8), ("gate", 23)])
def test_a_zone_empties_although_nothing_calls_for_the_detector(play, gate, empty_by):
    times = [n / 2 for n in range(50)]
    records = play(lambda now: person(100) * (now < 4), times, ALL, moving=[1], when=gate)
    counts = {record["media_time"]: record["results"]["zones"]["all"] for record in records}
    assert (counts[3], counts[empty_by]) == (1, 0)


def test_a_parked_car_outlasts_misses_under_motion_and_costs_few_looks(play):
    times = [n / 5 for n in range(200)]
    records = play(lambda now: person(100) * (now not in (1.4, 6.6)), times, ALL, moving=[1, 1.2, 1.4], when="motion")
    assert events(records) == [("enter", 1)]
    assert sum("detect" in record["results"] for record in records) <= 14


@pytest.mark.parametrize("spell", [[10], [10, 11, 12], [10, 20, 30]], ids=str)
@pytest.mark.parametrize("wrong", [[290, 200, 350, 305], [250, 200, 295, 380]], ids=["legs hidden", "side hidden"])
@pytest.mark.parametrize("rate", [4, 25])
def test_a_box_that_is_cut_short_crosses_nothing(play, spell, wrong, rate):
    whole = [290, 200, 350, 380] if wrong[3] < 380 else [250, 200, 450, 380]
    records = play(
        lambda now: [wrong if round(now * rate) in spell else whole], [n / rate for n in range(40)], LOW, LINES
    )
    assert events(records) == [("enter", 1)]


@pytest.mark.parametrize("rate", [1, 5, 25])
def test_somebody_who_grows_towards_the_camera_is_counted(play, rate):
    records = play(lambda now: person(100, bottom=280 + 30 * now), [n / rate for n in range(6 * rate)], LINES)
    assert events(records) == [("cross", 1)]
