"""A Kalman filter for one track's box, in steps of real time.

The centre's x and y, the width and the height each have a value and a velocity, and are filtered apart. Noise is in
proportion to the box, so near and far objects are treated alike. A box's *size* is the root of its area.
"""

import math
from typing import NamedTuple

Box = tuple[float, float, float, float]  # Left, top, right and bottom.
Centred = tuple[float, float, float, float]  # The centre's x and y, the width and the height.

_SMALLEST_SIDE = 1e-3  # Pixels.


class Noise(NamedTuple):
    """Standard deviations of one of a box's values, in sizes."""

    detector: float  # How far a detector's box is from the truth.
    first_speed: float  # Of a new track, for each second. A walking person covers about 1.5.
    speed_change: float  # Within one second.
    wander: float  # Within one second, and not kept up: a stride, or a turn of the body.


_CENTRE_NOISE = Noise(detector=0.12, first_speed=3.5, speed_change=0.22, wander=0.08)
_SIDE_NOISE = Noise(detector=0.08, first_speed=0.1, speed_change=0.04, wander=0.11)
_DOUBT = 2.0  # How much a detection's noise grows with the logarithm of the ratio of its height to the expected one.


def centred(box: Box) -> Centred:
    left, top, right, bottom = box
    width = max(abs(right - left), _SMALLEST_SIDE)
    height = max(abs(bottom - top), _SMALLEST_SIDE)
    return (left + right) / 2, (top + bottom) / 2, width, height


def cornered(values: Centred) -> Box:
    x, y, width, height = values
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


class _Spread(NamedTuple):
    """How unsure a value and its velocity are, in squared sizes."""

    value: float
    covariance: float
    velocity: float

    def after(self, seconds: float, noise: Noise) -> "_Spread":
        """The velocity changes by white noise."""
        change = noise.speed_change**2 * seconds
        carried = (2 * self.covariance + self.velocity * seconds) * seconds
        return _Spread(
            self.value + carried + change * seconds**2 / 3 + noise.wander**2 * seconds,
            self.covariance + self.velocity * seconds + change * seconds / 2,
            self.velocity + change,
        )

    def corrected(self, deviation: float) -> tuple["_Spread", float, float]:
        """Return the spread after a detection, and the shares of the surprise that the value and velocity take on."""
        value_gain = self.value / (self.value + deviation**2)
        velocity_gain = self.covariance / (self.value + deviation**2)
        kept = 1 - value_gain
        spread = _Spread(self.value * kept, self.covariance * kept, self.velocity - velocity_gain * self.covariance)
        return spread, value_gain, velocity_gain


class Estimate(NamedTuple):
    """Where a track's box is thought to be, and how it moves."""

    value: Centred
    velocity: Centred
    centre_spread: _Spread
    side_spread: _Spread

    @classmethod
    def starting_at(cls, values: Centred) -> "Estimate":
        centre, side = (_Spread(noise.detector**2, 0.0, noise.first_speed**2) for noise in (_CENTRE_NOISE, _SIDE_NOISE))
        return cls(values, (0.0, 0.0, 0.0, 0.0), centre, side)

    @property
    def size(self) -> float:
        return math.sqrt(self.value[2] * self.value[3])

    @property
    def centre_deviation(self) -> float:
        """How far from the centre a detection's is expected to be, in sizes."""
        return math.sqrt(self.centre_spread.value + _CENTRE_NOISE.detector**2)

    def after(self, seconds: float) -> "Estimate":
        x, y, width, height = self.value
        dx, dy, d_width, d_height = self.velocity
        # A box that shrinks never turns inside out.
        sides = max(width + d_width * seconds, width / 2), max(height + d_height * seconds, height / 2)
        return Estimate(
            (x + dx * seconds, y + dy * seconds, *sides),
            self.velocity,
            self.centre_spread.after(seconds, _CENTRE_NOISE),
            self.side_spread.after(seconds, _SIDE_NOISE),
        )

    def corrected(self, detected: Centred) -> "Estimate":
        """Take in a detection. One whose height is a surprise is probably cut short or joined, and counts for less."""
        doubt = 1 + _DOUBT * abs(math.log(detected[3] / self.value[3]))
        centre, centre_gain, centre_velocity_gain = self.centre_spread.corrected(_CENTRE_NOISE.detector * doubt)
        side, side_gain, side_velocity_gain = self.side_spread.corrected(_SIDE_NOISE.detector * doubt)
        surprise = [seen - expected for seen, expected in zip(detected, self.value, strict=True)]
        return Estimate(
            _moved(self.value, surprise, centre_gain, side_gain),
            _moved(self.velocity, surprise, centre_velocity_gain, side_velocity_gain),
            centre,
            side,
        )


def _moved(values: Centred, surprise: list[float], centre_gain: float, side_gain: float) -> Centred:
    return (
        values[0] + centre_gain * surprise[0],
        values[1] + centre_gain * surprise[1],
        values[2] + side_gain * surprise[2],
        values[3] + side_gain * surprise[3],
    )
