"""How well the tracker keeps identities on simulated scenes, and its time for a frame: python -m benchmarks.tracking

The constants were chosen on the seeds below 100, so these scenes are new to them.
"""

import statistics
import time
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from benchmarks.scenes import RATES, SETTINGS, Frame, overlaps, simulate
from edgerun.pipeline.steps.track import TrackConfig
from edgerun.vision.tracking.assignment import best_pairs
from edgerun.vision.tracking.tracker import Tracker

UNCONFIRMED = -1  # In place of an id. Such a detection counts as not reported.
SEEDS = range(100, 104)
FRAMES = 50
SECONDS_A_FRAME = 0.1
PIXELS_FOR_EACH = 100  # The side of the square that each has to itself, so that the crowd is always as dense.


def track(frames: Iterable[Frame], max_age: float = TrackConfig().max_age) -> list[list[int]]:
    """Return the id of each detection of each frame."""
    tracker = Tracker()
    numbers: dict[object, int] = {}
    ids = []
    for frame in frames:
        rows = frame.found.tolist()
        tracker.advance(frame.seconds, max_age, lambda track: True)
        tracks = tracker.follow([{"score": row[4]} for row in rows], [row[:4] for row in rows], frame.size)
        ids.append([numbers.setdefault(one, len(numbers)) if one.is_confirmed else UNCONFIRMED for one in tracks])
    return ids


def idf1(frames: Sequence[Frame], ids: Sequence[Sequence[int]]) -> float:
    """Return the share of boxes that have the right identity (Ristani and others, 2016)."""
    together: Counter[tuple[int, int]] = Counter()
    for frame, given in zip(frames, ids, strict=True):
        together.update(
            (int(frame.ids[i]), given[j]) for i, j in np.argwhere(overlaps(frame.boxes, frame.found) >= 0.5)
        )
    right = sum(
        together[pair] for pair in best_pairs({pair: n for pair, n in together.items() if pair[1] != UNCONFIRMED})
    )
    reported = sum(number != UNCONFIRMED for given in ids for number in given)
    return 2 * right / (sum(len(frame.ids) for frame in frames) + reported)


def milliseconds(count: int) -> float:
    """People of 30 by 80 pixels walk in straight lines. One in twenty is missed in each frame."""
    rng = np.random.default_rng(0)
    places = rng.uniform(0, PIXELS_FOR_EACH * count**0.5, (count, 2))
    velocities = rng.normal(0, 40, (count, 2))
    tracker = Tracker()
    times = []
    for now in (np.arange(FRAMES) * SECONDS_A_FRAME).tolist():
        corners = (places + velocities * now + rng.normal(0, 2, (count, 2)))[rng.uniform(size=count) > 0.05]
        boxes = [[x, y, x + 30, y + 80] for x, y in corners.tolist()]
        start = time.perf_counter()
        tracker.advance(now, 1, lambda track: True)
        tracker.follow([{"label": "person"}] * len(boxes), boxes, (10**4, 10**4))
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


if __name__ == "__main__":
    print(f"{'IDF1 at frames a second':24}", *(f"{rate:5g}" for rate in RATES))
    for name, setting in SETTINGS.items():
        scenes = [[simulate(setting, rate, seed) for seed in SEEDS] for rate in RATES]
        print(f"{name:24}", *(f"{statistics.mean(idf1(one, track(one)) for one in row):5.2f}" for row in scenes))
    for count in (5, 50, 500, 5000):
        print(f"{count:5} objects: {milliseconds(count):7.2f} ms")
