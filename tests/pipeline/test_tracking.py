"""The tracker and its parts, on scripted scenes and against plain searches."""

import itertools

import numpy as np
import pytest

from edgerun.vision.geometry.box_pairs import touching_pairs
from edgerun.vision.tracking.assignment import best_pairs
from edgerun.vision.tracking.tracker import Tracker


def person(x, y=300, label="person", score=0.9, size=(60, 180), **keys):
    box = [x - size[0] / 2, y - size[1] / 2, x + size[0] / 2, y + size[1] / 2]
    return {"box": box, "label": label, "score": score, **keys}


def ids(frames, times=None):
    tracker, numbers, found = Tracker(), {}, []
    for objects, now in zip(frames, times or itertools.count(0, 0.1), strict=False):
        tracker.advance(now, 1, lambda track: True)
        tracks = tracker.follow(objects, [one["box"] for one in objects], (1000, 600))
        found.append([numbers.setdefault(track, len(numbers) + 1) for track in tracks])
    return found


@pytest.mark.parametrize("seed", range(20))
def test_touching_pairs_are_those_of_a_full_search(seed):
    rng = np.random.default_rng(seed)
    first, second = (np.sort(rng.integers(0, 9, (rng.integers(12), 2, 2)), 1).reshape(-1, 4) for _ in "ab")
    pairs = itertools.product(enumerate(first), enumerate(second))
    expected = [(i, j) for (i, a), (j, b) in pairs if (a[:2] <= b[2:]).all() and (b[:2] <= a[2:]).all()]
    assert sorted(zip(*touching_pairs(first, second), strict=True)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_the_assignment_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    table = rng.uniform(size=(6, 6)) * (rng.uniform(size=(6, 6)) < rng.uniform(0, 0.6))
    chosen = best_pairs({pair: worth for pair, worth in np.ndenumerate(table) if worth})
    assert len({row for row, _ in chosen}) == len({column for _, column in chosen}) == len(chosen)
    best = max(table[range(6), order].sum() for order in itertools.permutations(range(6)))
    assert sum(table[pair] for pair in chosen) == pytest.approx(best)


def test_a_track_survives_a_change_of_label():
    assert ids([[person(100, label=label)] for label in ("car", "truck", "truck", "car")]) == [[1]] * 4


def test_one_box_under_two_labels_is_one_track():
    both = [person(100, label="car", score=0.5), person(101, label="truck")]
    assert ids([both[:1], both, both[1:], both]) == [[1], [1, 1], [1], [1, 1]]


def test_a_rider_and_the_bicycle_stay_two_even_when_seen_in_turns():
    def scene(n):
        both = [person(100 + 15 * n), person(100 + 15 * n, 360, "bicycle", size=(130, 110))]
        return both[n % 2 : n % 2 + 1] if n < 6 else both

    assert ids(map(scene, range(8))) == [[1], [2]] * 3 + [[1, 2]] * 2


def test_models_do_not_continue_each_other():
    assert ids([[person(100, model="a")], [person(100, model="b")]]) == [[1], [2]]


@pytest.mark.parametrize("gap", [0, 4, 9])
def test_a_newcomer_far_away_gets_a_new_id(gap):
    assert ids([[person(100)]] * 20 + [[]] * gap + [[person(260)]])[-1] == [2]


def test_a_weak_detection_keeps_a_track_but_yields_to_a_strong_one():
    frames = [[person(100)], [person(100, score=0.2)], [person(100, score=0.2), person(112)]]
    assert ids(frames) == [[1], [1], [2, 1]]


@pytest.mark.parametrize("seed", range(5))
def test_uneven_frames_of_two_who_pass_each_other(seed):
    times = np.random.default_rng(seed).choice([0.04, 0.1, 0.4], 25).cumsum().tolist()
    assert ids(([person(150 * t), person(700 - 150 * t, 310)] for t in times), times) == [[1, 2]] * 25


def test_an_object_that_moves_more_than_its_width_in_each_frame():
    assert ids([[person(130 * n)] for n in range(6)], [0.2 * n for n in range(6)]) == [[1]] * 6


def test_frames_that_come_in_a_burst():
    assert ids([[person(12 * n)] for n in range(50)], [1e-4 * n for n in range(50)]) == [[1]] * 50


@pytest.mark.filterwarnings("error")
def test_boxes_that_are_empty_inside_out_or_huge():
    odd = [{"box": box} for box in ([5, 5, 5, 5], [90, 90, 50, 50], [0, 0, 1e300, 1e300])]
    assert ids([odd] * 3) == [[1, 2, 3]] * 3


@pytest.mark.parametrize(
    ("scores", "confirmed_at"), [([0.9], 0), ([0.3, 0.9], 1), ([0.45] * 5, 2), ([0.45, 0, 0, 0] * 5, None)]
)
def test_a_weak_object_is_confirmed_only_if_it_is_seen_steadily(scores, confirmed_at):
    tracker, confirmed = Tracker(), []
    for n, score in enumerate(scores):
        tracker.advance(n / 10, 1, lambda track: True)
        objects = [person(100, score=score)] * bool(score)
        if any(track.is_confirmed for track in tracker.follow(objects, [one["box"] for one in objects], (640, 480))):
            confirmed.append(n)
    assert next(iter(confirmed), None) == confirmed_at


def test_whoever_enters_where_another_has_just_left_is_new():
    leaving = [[person(900 + 20 * n)] for n in range(6)]
    assert ids([*leaving, [], [], [person(995)]])[-1] == [2]
