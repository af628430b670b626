"""Zones and lines, on scripted walks at 10 frames a second in a picture of 640 by 480."""

import random

import numpy as np
import pytest

import edgerun
from tests.support.vision import records_of, write_pictures

HALVES = {"left": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "right": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}
ZONES = {"type": "zones", "polygons": HALVES}
LINES = {"type": "lines", "lines": {"door": [[0.5, 0.9], [0.5, 0.5]]}}
PLACE = """
def place(frame, record, walk):
    if (here := walk[record["frame"]]) is not None:
        x, y, label = (*here, "person")[:3] if isinstance(here, list) else (here, 380, "person")
        record["objects"].append({"label": label, "box": [x - 30, y - 180, x + 30, y]})
"""


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Takes, for each frame, an x; or x, y and perhaps a label; or None."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "place.py").write_text(PLACE)

    def run(walk, step, **track):
        source = write_pictures(tmp_path, [np.zeros((480, 640))]) | {"loop": len(walk)}
        steps = [{"type": "python", "call": "place.py:place", "args": {"walk": walk}}, {"type": "track", **track}, step]
        return records_of({"pipelines": {"cam": {"source": source, "steps": steps}}})

    return run


def events(records, *keys):
    return [tuple(event.get(key) for key in keys) for record in records for event in record.get("events", ())]


def jittery(x, frames):
    rng = random.Random(0)
    return [x + rng.gauss(0, 4) for _ in range(frames)]


def test_standing_on_a_border_is_being_in_one_zone(play):
    records = play([300, *jittery(320, 30)], ZONES)
    assert events(records, "type", "zone") == [("enter", "left"), ("exit", "left")]
    assert all(record["results"]["zones"] == {"left": 1, "right": 0} for record in records)
    assert all(record["objects"][0]["zones"] == ["left"] for record in records)


def test_dwell_ends_with_the_last_sighting_and_the_count_outlasts_a_missed_frame(play):
    records = play([100] * 3 + [None] + [100] * 3 + [None] * 6, ZONES, max_age=0.3)
    assert events(records, "type", "dwell") == [("enter", None), ("exit", 0.6)]
    assert [record["results"]["zones"]["left"] for record in records] == [1] * 11 + [0] * 2


@pytest.mark.parametrize("every", [1, 3])
def test_a_file_that_ends_gives_the_exits_in_its_last_record(play, every):
    records = play([100] * 5, ZONES | {"every": every})
    assert events(records[-1:], "type", "dwell") == [("exit", 0.4 if every == 1 else 0.3)]


def test_a_zone_that_is_thinner_than_the_margin_is_entered(play):
    thin = {"type": "zones", "polygons": {"mat": [[0.5, 0], [0.51, 0], [0.51, 1], [0.5, 1]]}}
    assert events(play(list(range(303, 383, 5)), thin), "type") == [("enter",), ("exit",)]


THERE = list(range(200, 441, 20))


@pytest.mark.parametrize(
    ("walk", "expected"),
    [
        (THERE + THERE[::-1], ["right", "left"]),
        (THERE[:6] + jittery(320, 30) + THERE[5::-1], []),
        (THERE[:6] + jittery(320, 30) + THERE[7:], ["right"]),
        (jittery(320, 30), []),
        ([40, 110, 180, 250, None, 390, 460], ["right"]),
        ([[x, 470] for x in THERE], []),
        ([[x, 470] for x in THERE] + [[440, 440], [440, 410]] + [[x, 400] for x in THERE[::-1]], ["left"]),
        (THERE[:6] + [315, 330] + [None] * 12, ["right"]),
    ],
    ids=["and back", "turns back", "pauses", "stands", "jumps", "past its end", "around its end", "vanishes behind it"],
)
def test_crossings(play, walk, expected):
    assert events(play(walk, LINES), "direction") == [(direction,) for direction in expected]


def test_totals_go_by_the_label_that_a_track_has_had_most(play):
    records = play([[x, 380, "dog" if 320 <= x <= 380 else "cat"] for x in THERE], LINES)
    assert events(records, "type", "line", "track_id", "label") == [("cross", "door", 1, "cat")]
    assert records[-1]["results"]["lines"] == {
        "door": {"left": 0, "right": 1, "labels": {"cat": {"left": 0, "right": 1}}}
    }
    assert {record["objects"][0]["track_label"] for record in records} == {"cat"}


def test_a_line_needs_a_length(play):
    with pytest.raises(
        edgerun.ConfigError, match=r"<deployment>: pipelines\.cam\.steps\[2\]\.lines\.a: its two points"
    ):
        play([0], {"type": "lines", "lines": {"a": [[0, 1], [0, 1]]}})
