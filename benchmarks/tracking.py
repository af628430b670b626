"""The tracker's time for one frame, as the objects in it grow: python -m benchmarks.tracking"""

import statistics
import time

import numpy as np

from edgerun.vision.tracking.tracker import Tracker

FRAMES = 50
SECONDS_A_FRAME = 0.1
PIXELS_FOR_EACH = 100  # The side of the square that each has to itself, so that the crowd is always as dense.


def milliseconds(count: int) -> float:
    """People of 30 by 80 pixels walk in straight lines. One in twenty is missed in each frame."""
    rng = np.random.default_rng(0)
    places = rng.uniform(0, PIXELS_FOR_EACH * count**0.5, (count, 2))
    velocities = rng.normal(0, 40, (count, 2))
    tracker = Tracker()
    times = []
    for now in np.arange(FRAMES) * SECONDS_A_FRAME:
        corners = (places + velocities * now + rng.normal(0, 2, (count, 2)))[rng.uniform(size=count) > 0.05]
        objects = [{"label": "person", "box": [x, y, x + 30, y + 80]} for x, y in corners.tolist()]
        start = time.perf_counter()
        tracker.miss(now, lambda track: True)
        tracker.forget(now, 1)
        tracker.follow(objects, now, 1)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


if __name__ == "__main__":
    for count in (5, 50, 500, 5000):
        print(f"{count:5} objects: {milliseconds(count):7.2f} ms")
