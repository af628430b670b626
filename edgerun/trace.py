"""A timeline of the workers, in the JSON format that Chrome's and Perfetto's viewers open."""

import contextlib
import json
import logging
import threading
import time
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from edgerun.errors import ConfigError

log = logging.getLogger("edgerun")

_END = b"\n]\n"
_LANES_PER_DEVICE = 100  # More than a device can have workers, so that no two lanes have one number.


class Lane(NamedTuple):
    """A worker of a device, which a viewer shows as a thread of a process."""

    process: int
    thread: int


class Trace:
    """A timeline in a file.

    It is written as it happens, so it takes no memory and a crash loses nothing. Any thread may use it.
    """

    def __init__(self, path: str) -> None:
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(path, "w")  # Unbuffered, so a forked child has nothing to write again.
        except OSError as error:
            raise ConfigError(f"trace: cannot write {path}: {error.strerror}") from None
        self._lock = threading.Lock()
        self._origin = time.perf_counter()
        self._devices: dict[str, int] = {}
        self._size = 0
        self._size_before_latest = 0

    def lane(self, device: str, worker: int) -> Lane:
        number = self._devices.setdefault(device, len(self._devices) + 1)
        lane = Lane(number, number * _LANES_PER_DEVICE + worker)
        self._event(lane, ph="M", name="process_name", args={"name": device})
        self._event(lane, ph="M", name="thread_name", args={"name": f"{device} worker {worker}"})
        return lane

    def span(self, lane: Lane, name: str, start: float, stop: float, details: dict[str, object]) -> None:
        """Add a stretch of work. The times are from `time.perf_counter`."""
        begin = _microseconds(start - self._origin)
        self._event(lane, ph="X", name=name, ts=begin, dur=_microseconds(stop - start), args=details)

    def counter(self, name: str, value: float) -> None:
        """Add a point, as of now, to a graph above the lanes."""
        now = _microseconds(time.perf_counter() - self._origin)
        self._event(Lane(0, 0), ph="C", name=name, ts=now, args={"value": value})

    def close(self) -> None:
        with self._lock:
            self._write(_END if self._size else b"[]")
            self._file.close()

    def _event(self, lane: Lane, **fields: object) -> None:
        text = json.dumps({"pid": lane.process, "tid": lane.thread, **fields})
        with self._lock:
            self._write(f"{',' if self._size else '['}\n{text}".encode())

    def _write(self, data: bytes) -> None:
        if self._file.closed:
            return
        try:
            written = 0
            while written < len(data):
                written += self._file.write(data[written:]) or 0
        except OSError as error:
            log.warning("the trace in %s ends here: %s", self._file.name, error.strerror)
            self._end_early()
        else:
            self._size_before_latest = self._size
            self._size += len(data)

    def _end_early(self) -> None:
        """Leave valid JSON on a full disk, by giving up the latest whole event to make room for the end."""
        with contextlib.suppress(OSError), self._file:
            self._file.seek(self._size_before_latest)
            self._file.write(_END if self._size_before_latest else b"[]")
            self._file.truncate()


def _microseconds(seconds: float) -> float:
    return round(seconds * 1e6, 1)
