"""What programs pass as sound: an array, an array with its rate, or the path of a file."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from edgerun.errors import ConfigError, InputError, missing_extra
from edgerun.graph import Array

SoundLike: TypeAlias = "Array | tuple[Array, int] | str | os.PathLike[str]"
LOWEST_RATE = 1000  # Samples a second.
HIGHEST_RATE = 384_000
_MOST_CHANNELS = 8
_MOST_SECONDS = 3600  # All of it is held in memory.


def to_samples(given: object, rate: int) -> Array:
    """Return a new array of one channel of floats at this rate. An array without a rate is taken to have it."""
    if isinstance(given, str | os.PathLike):
        return _of_file(Path(given), rate)
    array, own_rate = given if isinstance(given, tuple) and len(given) == 2 else (given, rate)
    samples = _of_array(array)
    if not (isinstance(own_rate, int | np.integer) and LOWEST_RATE <= own_rate <= HIGHEST_RATE):
        raise InputError(f"a rate is from {LOWEST_RATE} to {HIGHEST_RATE} samples a second, not {own_rate!r:.40}")
    if own_rate == rate:
        return samples
    frame = _av().AudioFrame.from_ndarray(samples[np.newaxis], "flt", "mono")
    frame.sample_rate = int(own_rate)
    return _resampled([frame], rate)


def _of_array(array: object) -> Array:
    if not isinstance(array, np.ndarray):
        raise InputError(f"sound is a NumPy array, an array and its rate, or a path, not {type(array).__name__}")
    has_shape = array.size and (array.ndim == 1 or (array.ndim == 2 and array.shape[1] <= _MOST_CHANNELS))
    if not has_shape or (array.dtype.kind != "f" and array.dtype != np.int16):
        expected = "int16, or floats from -1 to 1, of shape [samples] or [samples, channels]"
        raise InputError(f"the model takes sound, which is {expected}, not {array.dtype}{list(array.shape)}")
    full_scale = 2**15 if array.dtype == np.int16 else 1
    return array.reshape(len(array), -1).mean(axis=1, dtype=np.float32) / np.float32(full_scale)


def _of_file(path: Path, rate: int) -> Array:
    av = _av()
    try:
        with av.open(str(path.absolute())) as container:
            if not container.streams.audio:
                raise InputError(f"the model takes sound, and {path} has none")
            return _resampled(container.decode(audio=0), rate)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _resampled(frames: Iterable[Any], rate: int) -> Array:
    from edgerun.sound.resampling import Resampler

    resampler = Resampler(rate)
    parts = []
    count = 0
    for frame in frames:
        parts.append(resampler.convert(frame))
        count += len(parts[-1])
        if count > _MOST_SECONDS * rate:
            raise InputError(f"a task takes up to {_MOST_SECONDS} s of sound; use `edgerun predict` for more")
    if not parts:
        raise InputError("the sound has no samples")
    return np.concatenate([*parts, resampler.convert(None)])


def _av() -> Any:
    try:
        import av
    except ImportError:
        raise ConfigError(missing_extra("reading or resampling sound", "video")) from None
    return av
