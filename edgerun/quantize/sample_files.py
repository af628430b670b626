"""Keeping the chosen samples on disk, so that they can be gone through several times in little memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgerun.errors import InputError
from edgerun.graph import Array
from edgerun.progress import Progress
from edgerun.quantize.answers import Answerer
from edgerun.quantize.samples import Sample, read_samples, spread
from edgerun.vision.pictures.given_picture import to_picture

MOST_PICTURES = 96  # From all the sources together. Ranges grow little after a few dozen.
MOST_ARRAYS = 512  # An array is mostly far smaller than a picture, and shows each channel fewer values.
FEWEST_SAMPLES = 4
_HELD_OUT_PERIOD = 4  # Every fourth sample is kept aside.


class SampleFile(NamedTuple):
    """A sample that has been written to the temporary folder."""

    place: str
    path: Path
    picture_size: tuple[int, int] | None  # Its width and height, or None for arrays.

    def read(self) -> Sample:
        with np.load(self.path) as file:
            arrays = tuple(file.values())
        return Sample(self.place, to_picture(arrays[0], "rgb") if self.picture_size else arrays)


def gather(sources: Sequence[str], model: Answerer, folder: Path) -> tuple[list[SampleFile], list[SampleFile]]:
    """Take an equal number of samples from each source. Return those to calibrate on, and those kept aside."""
    most = MOST_ARRAYS if model.processing is None else MOST_PICTURES
    files: list[SampleFile] = []
    with Progress("Reading samples", most) as progress:
        for sample in _shares(sources, model, most):
            path = folder / f"{len(files)}.npz"
            arrays = _arrays_of(sample, model)
            np.savez(path, *arrays)
            size = None if isinstance(sample.data, tuple) else (arrays[0].shape[1], arrays[0].shape[0])
            files.append(SampleFile(sample.place, path, size))
            progress.advance(1)
    if len(files) < FEWEST_SAMPLES:
        raise InputError(
            f"at least {FEWEST_SAMPLES} samples are needed, and some dozens are better, but got {len(files)}"
        )
    held_out = files[_HELD_OUT_PERIOD - 1 :: _HELD_OUT_PERIOD]
    return [file for file in files if file not in held_out], held_out


def _shares(sources: Sequence[str], model: Answerer, most: int) -> Iterator[Sample]:
    """Yield each source's share of the samples. What one source lacks is made up by those after it."""
    chosen = [sources[i] for i in spread(len(sources), most)]
    for position, source in enumerate(chosen):
        for sample in read_samples(source, model.file.interface, most // (len(chosen) - position)):
            most -= 1
            yield sample


def _arrays_of(sample: Sample, model: Answerer) -> tuple[Array, ...]:
    """Return what is stored of a sample. A picture loses the rows and columns that the warp would pass over."""
    if isinstance(sample.data, tuple):
        return sample.data
    assert model.processing is not None
    width, height = model.processing.preprocessor.size
    step = max(min(sample.data.width // width, sample.data.height // height) // 2, 1)
    return (sample.data.rgb()[::step, ::step],)
