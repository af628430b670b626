"""Simulated scenes for choosing and checking the tracker's constants.

People or cars move on flat ground in front of a camera. A simulated detector misses those that are hidden, cuts short
the boxes of those that are partly hidden, joins two that overlap, and now and then sees something that is not there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 960, 540  # Pixels.
_FOCAL_LENGTH = 800  # Pixels.
_STEPS_A_SECOND = 30  # Of the simulation. A scene's frames are taken from among these.
_SECONDS = 20
_LEAST_HEIGHT = 25  # Pixels. What is smaller is neither labelled nor found.
_THRESHOLD = 0.3


class Frame(NamedTuple):
    """The truth and the detections at one time. A box is left, top, right and bottom."""

    seconds: float
    ids: NDArray[np.int64]
    boxes: NDArray[np.float64]
    found: NDArray[np.float64]  # Rows of a box and a score.
    size: tuple[int, int] = (WIDTH, HEIGHT)


class Setting(NamedTuple):
    """A kind of scene. Lengths are in metres, and speeds in metres a second."""

    camera_height: float
    depths: tuple[float, float]
    count: int  # Of objects, in and around the view.
    size: tuple[float, float] = (0.6, 1.72)
    speed: float = 1.35
    turning: float = 0.25  # Radians within one second.
    stops_a_minute: float = 1.5
    camera_speed: float = 0.0  # Forwards.
    shake: float = 0.0  # Pixels.
    poles: int = 1


SETTINGS = {
    "pavement": Setting(1.7, (6, 16), 9, turning=0.08, stops_a_minute=0.5),
    "door": Setting(2.6, (3, 10), 4, turning=0.5, stops_a_minute=4, poles=0),
    "square": Setting(7, (16, 38), 11, turning=0.4),
    "crowd": Setting(5, (10, 30), 26),
    "road": Setting(6, (15, 45), 10, size=(4.2, 1.5), speed=9, turning=0.02, stops_a_minute=0.5),
    "carried camera": Setting(1.1, (3, 22), 10, turning=0.15, camera_speed=1.1, shake=9, poles=0),
}
RATES = (5, 7.5, 10, 15, 30)  # Frames a second.


def simulate(setting: Setting, rate: float, seed: int) -> list[Frame]:
    rng = np.random.default_rng(seed)
    truth = list(_movements(setting, rng))[:: round(_STEPS_A_SECOND / rate)]
    poles = [(x, x + rng.uniform(15, 70)) for x in rng.uniform(100, WIDTH - 100, setting.poles)]
    return detect(truth, poles, rng)


def _movements(
    setting: Setting, rng: np.random.Generator
) -> Iterator[tuple[float, NDArray[np.int64], NDArray[np.float64]]]:
    """Yield the time, the ids and the boxes at each step. Whoever leaves is replaced by a newcomer at the edge."""
    near, far = setting.depths
    step = 1 / _STEPS_A_SECOND
    count = setting.count
    ids = np.arange(count)
    depth = rng.uniform(near, far, count)
    across = rng.uniform(-1, 1, count) * depth * WIDTH / 2 / _FOCAL_LENGTH
    heading = rng.choice([0, np.pi], count) + rng.normal(0, 2 * setting.turning, count)
    heading[1::4], depth[1::4], across[1::4] = heading[:-1:4], depth[:-1:4] + 0.7, across[:-1:4] + 0.5  # In pairs.
    cruise = setting.speed * rng.normal(1, 0.15, count)
    speed = cruise.copy()
    scale = rng.normal(1, 0.06, count)
    stopped_until = np.zeros(count)
    shake = np.zeros((2, 2))  # An offset, and its velocity.
    horizon = HEIGHT * 0.9 - _FOCAL_LENGTH * setting.camera_height / near
    for now in np.arange(_SECONDS * _STEPS_A_SECOND) * step:
        stopping = rng.uniform(size=count) < setting.stops_a_minute / 60 * step
        stopped_until[stopping] = now + rng.uniform(1, 6, stopping.sum())
        speed += (cruise * (now >= stopped_until) - speed) * 2.5 * step
        heading += rng.normal(0, setting.turning * step**0.5, count) * (1 + 2 * (now < stopped_until))
        across += speed * np.cos(heading) * step
        depth += (speed * np.sin(heading) - setting.camera_speed) * step
        edge = depth * WIDTH / 2 / _FOCAL_LENGTH + setting.size[0]
        for i in np.flatnonzero((np.abs(across) > edge + 0.1) | (depth < 0.8 * near) | (depth > 1.5 * far)):
            side = rng.choice([-1, 1])
            ids[i] = ids.max() + 1
            depth[i] = rng.uniform(near, far)
            across[i] = side * (depth[i] * WIDTH / 2 / _FOCAL_LENGTH + setting.size[0])
            heading[i] = np.pi * (side > 0) + rng.normal(0, 2 * setting.turning)
        shake[1] += rng.normal(0, setting.shake * 12 * step**0.5, 2) - (25 * shake[0] + 3 * shake[1]) * step
        shake[0] += shake[1] * step
        pixels_a_metre = _FOCAL_LENGTH / depth
        stride = 1 + 0.2 * np.sin(11 * now + ids) * np.minimum(speed, 1) * (setting.size[0] < 1)
        half_width = setting.size[0] * scale * stride * pixels_a_metre / 2
        x = WIDTH / 2 + across * pixels_a_metre + shake[0, 0]
        bottom = horizon + setting.camera_height * pixels_a_metre + shake[0, 1]
        boxes = np.stack([x - half_width, bottom - setting.size[1] * scale * pixels_a_metre, x + half_width, bottom], 1)
        shown = (x > 0) & (x < WIDTH) & (boxes[:, 3] - boxes[:, 1] > _LEAST_HEIGHT) & (boxes[:, 1] < HEIGHT)
        yield float(now), ids[shown], boxes[shown].clip(0, [WIDTH, HEIGHT] * 2)


def detect(
    truth: list[tuple[float, NDArray[np.int64], NDArray[np.float64]]],
    poles: list[tuple[float, float]],
    rng: np.random.Generator,
) -> list[Frame]:
    """Play a detector over true boxes. Its errors for each object last about a third of a second."""
    jitter = rng.uniform(0.5, 1.2) * np.array([0.09, 0.05, 0.09, 0.06])  # Of each edge, as a share of the box's size.
    least_visible = rng.uniform(0.3, 0.6)
    decoy = np.array([0, 0, 40, 100]) + np.tile(rng.uniform(0, [WIDTH - 40, HEIGHT - 100]), 2)
    errors: dict[int, NDArray[np.float64]] = {}
    frames = []
    previous = 0.0
    for now, ids, boxes in truth:
        kept = np.exp((previous - now) * 3)
        previous = now
        found = []
        for number, box in zip(ids.tolist(), boxes, strict=True):
            error = errors[number] = kept * errors.get(number, rng.normal(size=5)) + (1 - kept**2) ** 0.5 * rng.normal(
                size=5
            )
            error = 0.8 * error + 0.6 * rng.normal(size=5)
            visible, seen = _visible_part(box, boxes[boxes[:, 3] > box[3]], poles)
            score = 1 / (1 + np.exp(-9 * (visible - least_visible) - 1.3 * error[4]))
            if score > _THRESHOLD and rng.uniform() > 0.03:
                size = np.prod(box[2:] - box[:2]) ** 0.5
                found.append([*(box + seen) / 2 + jitter * size * error[:4] * (2 - visible), score])
                if rng.uniform() < 0.015:  # A second box on a part of it.
                    found.append([*box[:3], box[1] + (box[3] - box[1]) * rng.uniform(0.4, 0.7), rng.uniform(0.3, 0.8)])
        if rng.uniform() < 0.08:
            found.append([*decoy + rng.normal(0, 4, 4), rng.uniform(0.3, 0.7)])
        if rng.uniform() < 0.15:
            corner = rng.uniform(0, [WIDTH, HEIGHT - 150])
            found.append([*corner, *corner + rng.uniform(30, 60) * np.array([1, 2.5]), rng.uniform(0.3, 0.7)])
        frames.append(Frame(now, ids, boxes, _suppressed(np.array(found).reshape(-1, 5))))
    return frames


def _visible_part(
    box: NDArray[np.float64], nearer: NDArray[np.float64], poles: list[tuple[float, float]]
) -> tuple[float, NDArray[np.float64]]:
    """Return the share of a box that nothing hides, and the box around that part."""
    x, y = np.meshgrid(np.linspace(box[0], box[2], 8), np.linspace(box[1], box[3], 8))
    shows = np.ones(x.shape, bool)
    for left, top, right, bottom in [*nearer, *((left, 0, right, HEIGHT) for left, right in poles)]:
        inset = 0.12 * (right - left)  # A body does not fill its box.
        shows &= ~((x > left + inset) & (x < right - inset) & (y > top) & (y < bottom))
    seen = np.array([x[shows].min(), y[shows].min(), x[shows].max(), y[shows].max()]) if shows.any() else box
    return float(shows.mean()), seen


def overlaps(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the intersection over union of each of the first boxes with each of the second."""
    a, b = first[:, None, :4], second[None, :, :4]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared + 1e-9)


def _suppressed(found: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of two that overlap much, the better stays, and is drawn a little towards the other."""
    found = found[np.argsort(-found[:, 4])]
    kept: list[int] = []
    for i, row in enumerate(overlaps(found, found)):
        if rival := [j for j in kept if row[j] > 0.5]:
            found[rival[0], :4] += 0.25 * (found[i, :4] - found[rival[0], :4])
        else:
            kept.append(i)
    return found[kept]
