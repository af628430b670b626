"""A Kalman filter for each track's box, in steps of real time, computed for all the tracks at once.

The centre's x and y, the width and the height each have a value and a velocity, and are filtered apart. Noise is in
proportion to the box, so near and far objects are treated alike. A box's *size* is the root of its area.
"""

from dataclasses import dataclass, fields

import numpy as np

from edgerun.graph import Array

# Standard deviations, in sizes, for the centre's x and y, the width and the height. They were chosen on two street
# scenes of MOTChallenge 2015, forwards and backwards, at 3 to 25 frames a second, with real and simulated detections.
_DETECTOR_NOISE = np.array([0.08, 0.08, 0.16, 0.16])  # How far a detector's box is from the truth.
_FIRST_SPEED = np.array([2.0, 2.0, 0.1, 0.1])  # Of a new track, for each second. A walking person covers about 1.5.
_SPEED_CHANGE = np.array([0.3, 0.3, 0.05, 0.05])  # Within one second.
_WANDER = np.full(4, 0.2)  # Within one second, and not kept up: a stride, or a turn of the body.
_SMALLEST_SIDE = 1e-3  # Pixels.


def centred(boxes: Array) -> Array:
    """Turn rows of left, top, right and bottom into rows of centre x, centre y, width and height."""
    sides = np.maximum(np.abs(boxes[:, 2:] - boxes[:, :2]), _SMALLEST_SIDE)
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, sides])


def cornered(values: Array) -> Array:
    half = values[:, 2:] / 2
    return np.hstack([values[:, :2] - half, values[:, :2] + half])


def sizes(values: Array) -> Array:
    """Return a column with the size of each centred box."""
    return np.sqrt(values[:, 2:3] * values[:, 3:4])


@dataclass(frozen=True)
class Estimates:
    """Each array has a row for each track, and a column for each of the four values of a centred box."""

    value: Array
    velocity: Array
    # These three are in squared sizes.
    value_variance: Array
    covariance: Array
    velocity_variance: Array

    @classmethod
    def starting_at(cls, values: Array) -> "Estimates":
        zeros = np.zeros_like(values)
        return cls(values, zeros, zeros + _DETECTOR_NOISE**2, zeros, zeros + _FIRST_SPEED**2)

    @classmethod
    def joined(cls, *parts: "Estimates") -> "Estimates":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, rows: Array) -> "Estimates":
        return Estimates(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def surprise_variance(self) -> Array:
        """How far from `value` a detection is expected to be, in squared sizes."""
        return self.value_variance + _DETECTOR_NOISE**2

    def after(self, seconds: Array) -> "Estimates":
        """Predict each track, by a column of times. Its velocity changes by white noise."""
        value = self.value + self.velocity * seconds
        value[:, 2:] = np.maximum(value[:, 2:], self.value[:, 2:] / 2)  # A box that shrinks never turns inside out.
        change = _SPEED_CHANGE**2 * seconds
        carried = 2 * self.covariance * seconds + self.velocity_variance * seconds**2
        return Estimates(
            value,
            self.velocity,
            self.value_variance + carried + change * seconds**2 / 3 + _WANDER**2 * seconds,
            self.covariance + self.velocity_variance * seconds + change * seconds / 2,
            self.velocity_variance + change,
        )

    def corrected(self, detected: Array) -> "Estimates":
        """Take in a centred box for each track."""
        surprise = detected - self.value
        value_gain = self.value_variance / self.surprise_variance
        velocity_gain = self.covariance / self.surprise_variance
        return Estimates(
            self.value + value_gain * surprise,
            self.velocity + velocity_gain * surprise,
            self.value_variance * (1 - value_gain),
            self.covariance * (1 - value_gain),
            self.velocity_variance - velocity_gain * self.covariance,
        )
