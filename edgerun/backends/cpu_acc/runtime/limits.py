"""How far a pixel may differ from the one that is kept, before it counts as changed.

A picture's limit is a camera's usual noise, and is less in a dim scene.

A layer's limit is a part of the image's *spread*, which is the usual distance between two of its pixels. So it suits
any network and any scale of values.

Each layer has three limits, for three zones. All apply to the sum of a pixel's squared differences.

- *Over* a change of the picture, the limit is tight, so that a faint object is followed through every layer.
- *Far* from any, it is loose. That stops a change from spreading by a pixel in each layer, until it covers the image.
- *Near* one, it is tight while the scene is quiet and there is time to spare, and loose while the scene is lively.
"""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.backends.cpu_acc.runtime.program import KeptImage
from edgerun.graph import Array
from edgerun.graph.shades import Shades

# These were chosen by measuring speed and agreement on real clips; see `benchmarks/incremental.py`.
_PICTURE_NOISE_LEVELS = 4.5  # Of 255. This is the root mean square by which a square of a picture may differ.
_PICTURE_TOLERANCE = 0.04  # Of the picture's mean brightness. It applies in place of the noise if it is less.
_TIGHT_TOLERANCE = 0.07  # Of the spread, as the next are.
# By the side of a layer's image. A pixel of a small one stands for more of the picture, so its error matters more.
_LOOSE_TOLERANCES = {5: 0.1, 10: 0.15, 20: 0.27, 40: 0.4, 80: 0.5}
_QUIET_AND_LIVELY = (0.005, 0.03)  # The share of the picture that has changed in the frame before.
_LAST_FILTERS = 4  # Over so many before an output, the loose limit falls to the tight one.
_MOST_CONTRAST_CHANGE = 2  # As a factor, up to which the limits need not be measured again.

_OVER, _NEAR, _FAR = range(3)  # The columns of the table. An input has the first alone.
_LARGEST_SPREAD = 1e30  # Squared. A limit from a larger one could overflow a float32.
_SAMPLED_SIDE = 12  # A sample has about this many rows by this many columns.


class Limits:
    """The limits of a stage's kept images, for one camera."""

    def __init__(
        self, images: Sequence[KeptImage], pixels: Sequence[Array], table: Array, shades: Shades | None
    ) -> None:
        """`pixels` are views of what is kept of each image. `table` is where the kernels read the limits.

        `shades` are those of the first input, if that is the camera's picture.
        """
        self._images = images
        self._pixels = pixels
        depths = np.array([min(one.depth / _LAST_FILTERS, 1) for one in images])
        sides = [math.sqrt(image.shape[1] * image.shape[2]) for image in pixels]
        loose = np.interp(sides, list(_LOOSE_TOLERANCES), list(_LOOSE_TOLERANCES.values()))
        self._loosening = depths * (loose / _TIGHT_TOLERANCE - 1)  # As a multiple of the tight tolerance.
        self._table = table
        self._shades = shades
        self._contrast = 0.0  # The first input's squared spread, when the limits were measured.
        self._liveliness = 0.0  # From 0 in a quiet scene to 1 in a lively one.

    @property
    def of_first_input(self) -> float:
        return float(self._table[0, _OVER])

    def measure(self) -> None:
        """Fit the limits to the pixels that are now kept."""
        self._table[:, _OVER] = [self._tight_limit(number) for number in range(len(self._images))]
        self._loosen(_NEAR, self._liveliness)
        self._loosen(_FAR, 1)
        self._contrast = _squared_spread(sample_of(self._pixels[0]))

    def are_outdated(self) -> bool:
        """Return whether the first input's contrast has changed much since the limits were measured."""
        lesser, greater = sorted((_squared_spread(sample_of(self._pixels[0])), self._contrast))
        return greater > _MOST_CONTRAST_CHANGE**2 * lesser

    def note_motion(self, motion: float) -> None:
        """Take note of the share of the picture that has changed in the latest frame."""
        quiet, lively = _QUIET_AND_LIVELY
        liveliness = min(max((motion - quiet) / (lively - quiet), 0), 1)
        if liveliness != self._liveliness:
            self._liveliness = liveliness
            self._loosen(_NEAR, liveliness)

    def _loosen(self, zone: int, degree: float) -> None:
        self._table[:, zone] = self._table[:, _OVER] * (1 + degree * self._loosening) ** 2

    def _tight_limit(self, number: int) -> float:
        pixels = self._pixels[number]
        is_amount = pixels.dtype.kind == "f" or (pixels.dtype.kind in "iu" and pixels.itemsize <= 2)
        if not is_amount:  # Such as an index or a truth value, of which no change is small.
            return 0
        sample = sample_of(pixels)
        spread = _squared_spread(sample)
        if not spread:
            return 0
        if self._shades is None or not self._images[number].is_in_first_input:
            return _TIGHT_TOLERANCE**2 * spread
        black, level = self._shades
        means = sample.mean(axis=-1)
        brightness = abs(float(np.unique(means).mean()) - black)  # A letterbox's bars count only once.
        return min(_PICTURE_NOISE_LEVELS * level, _PICTURE_TOLERANCE * brightness) ** 2 * sample.shape[-1]


def sample_of(pixels: Array) -> Array:
    """Return evenly spaced pixels of an image of [1, rows, columns, ...], as float32 [rows, columns, values]."""
    row_step, column_step = (max(side // _SAMPLED_SIDE, 1) for side in pixels.shape[1:3])
    with np.errstate(all="ignore"):
        sample = pixels[0, row_step // 2 :: row_step, column_step // 2 :: column_step].astype(np.float32)
    return sample.reshape(*sample.shape[:2], -1)


def squared_distances(first: Array, second: Array) -> Array:
    """Return the sum of the squared differences for each pixel of two samples."""
    with np.errstate(all="ignore"):
        differences = first - second
        return np.einsum("rcv,rcv->rc", differences, differences)


def _squared_spread(sample: Array) -> float:
    """Return half of the mean squared distance between neighbours in a sample.

    A letterbox's bars must not count. So equal neighbours are left out, and of the two directions the one with the
    smaller distances is taken, which is the one along the bars. The result is 0 if the sample has wild values.
    """
    spreads = []
    for distances in (squared_distances(sample[1:], sample[:-1]), squared_distances(sample[:, 1:], sample[:, :-1])):
        spreads.append(float(distances.sum(dtype=np.float64)) / max(int(np.count_nonzero(distances)), 1) / 2)
    return min(spreads) if all(spread < _LARGEST_SPREAD for spread in spreads) else 0  # A NaN is not less.
