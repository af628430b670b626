"""Reading a model's samples from what the user has: pictures, videos, cameras or arrays."""

import itertools
import math
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgerun.config.where import CommandLine
from edgerun.errors import InputError
from edgerun.graph import Array
from edgerun.media.clock import ROUNDING_SECONDS, next_due
from edgerun.network.interface import Interface, TensorSpec
from edgerun.pipeline.sources.base import Source, SourceConfig, SourceSession, open_source
from edgerun.vision.pictures.picture import Picture

_ARRAY_SUFFIXES = (".npy", ".npz")
_CAMERA_INTERVAL = 1.0  # Seconds between the frames taken from a camera, or a video that does not state its length.


class Sample(NamedTuple):
    """One picture, or one array for each of a model's inputs."""

    place: str  # Where it came from, for reports.
    data: Picture | tuple[Array, ...]


def holds_arrays(uri: str) -> bool:
    """Return whether a source is a NumPy file, or a folder of them."""
    return bool(_array_files(uri))


def read_samples(uri: str, interface: Interface, most: int) -> Iterator[Sample]:
    """Yield up to `most` samples, spread evenly over the source."""
    if files := _array_files(uri):
        chosen = [files[i] for i in spread(len(files), most)]
        for path in chosen:
            yield from _read_arrays(path, interface, most // len(chosen))
    else:
        yield from itertools.islice(_read_pictures(uri, most), most)


def spread(count: int, most: int) -> list[int]:
    """Return up to `most` evenly spaced indices below `count`."""
    return [i * count // min(count, most) for i in range(min(count, most))]


def _open(uri: str, max_fps: float | None = None) -> Source:
    return open_source(SourceConfig(uri=uri, max_fps=max_fps), CommandLine(Path(uri), {}, ("source",)))


def _read_pictures(uri: str, most: int) -> Iterator[Sample]:
    source = _open(uri)
    if os.path.isdir(uri) and len(source.reads) > most:
        for i in spread(len(source.reads), most):
            try:
                yield from itertools.islice(_read_pictures(str(source.reads[i]), 1), 1)
            except InputError as error:
                source.notices.warn(f"{error}; skipping it")
        return
    recording = source.recording
    interval = 0.0  # Seconds between the frames that are taken.
    if recording is None or (recording.frames or math.inf) > most:
        interval = recording.seconds / most if recording and recording.seconds else _CAMERA_INTERVAL
        source = _open(uri, max_fps=1 / interval)  # With this, it skips the decoding that it can.
    yield from _frames_apart(source, interval)


def read_in_turn(uri: str, per_second: float, most: int) -> Iterator[Sample]:
    """Yield the first frames of a video or a camera at this rate, or the first pictures of a folder."""
    is_folder = os.path.isdir(uri)
    frames = _frames_apart(_open(uri), 0) if is_folder else _frames_apart(_open(uri, per_second), 1 / per_second)
    yield from itertools.islice(frames, most)


def _frames_apart(source: Source, interval: float) -> Iterator[Sample]:
    """Yield frames that are `interval` seconds apart."""
    session = SourceSession()
    with closing(source.frames(session)) as frames:
        for frame in frames:
            if frame.clock >= session.next_due - ROUNDING_SECONDS:
                session.next_due = next_due(session.next_due, frame.clock, interval)
                yield Sample(frame.path or f"{source.name} at {frame.media_time:.2f} s", frame.picture)


def _array_files(uri: str) -> list[Path]:
    paths = sorted(Path(uri).glob("[!.]*")) if os.path.isdir(uri) else [Path(uri)]
    return [path for path in paths if path.suffix.lower() in _ARRAY_SUFFIXES]


def _read_arrays(path: Path, interface: Interface, most: int) -> Iterator[Sample]:
    try:
        stacks = [_stacked(array, spec) for array, spec in zip(_load(path, interface), interface.inputs, strict=True)]
        count = len(stacks[0])
        if any(len(stack) != count for stack in stacks):
            raise InputError(f"its arrays hold different numbers of samples: {[len(stack) for stack in stacks]}")
        for i in spread(count, most):
            yield Sample(f"{path}[{i}]", interface.accept([np.array(stack[i]) for stack in stacks]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _load(path: Path, interface: Interface) -> Sequence[Array]:
    """Return the file's array for each input. A .npy file is mapped, and not read whole."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            by_name = {"": loaded}
        else:
            with loaded:
                by_name = dict(loaded)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise InputError("this is not a file of plain arrays, as numpy.save or numpy.savez writes") from None
    names = [spec.name for spec in interface.inputs]
    if len(names) == len(by_name) == 1:
        return list(by_name.values())
    if set(by_name) != set(names):
        raise InputError(f"the model needs a .npz file with an array for each of its inputs: {', '.join(names)}")
    return [by_name[name] for name in names]


def _stacked(array: Array, spec: TensorSpec) -> Array:
    """Return the array as [samples, *the input's shape]."""
    if array.shape == spec.shape:
        return array[None]
    if array.shape[1:] == spec.shape or (1, *array.shape[1:]) == spec.shape:
        return array.reshape(len(array), *spec.shape)
    raise InputError(
        f"input {spec.name!r} is {list(spec.shape)}, but the array is {list(array.shape)}; "
        "it may hold one such input, or several along its first axis"
    )
