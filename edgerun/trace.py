"""A timeline of the workers, in the JSON format that Chrome's and Perfetto's viewers open."""

import contextlib
import json
import logging
import threading
import time
from pathlib import Path

from edgerun.errors import ConfigError

log = logging.getLogger("edgerun")

Lane = tuple[int, int]  # Shown as a thread within a process: a worker within a device.


class Trace:
    """Written as it happens, so it takes no memory. Viewers accept a file that was cut short. Thread-safe."""

    def __init__(self, path: str) -> None:
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            # Flushed with each event, so that a crash loses none and a forked child has none to write again.
            self._file = Path(path).open("w", buffering=1)  # noqa: SIM115 - closed by `close`.
        except OSError as error:
            raise ConfigError(f"trace: cannot write {path}: {error.strerror}") from None
        self._lock, self._origin, self._separator = threading.Lock(), time.perf_counter(), "["
        self._devices: dict[str, int] = {}

    def lane(self, device: str, worker: int) -> Lane:
        number = self._devices.setdefault(device, len(self._devices) + 1)
        lane = number, number * 100 + worker
        self._event(lane, ph="M", name="process_name", args={"name": device})
        self._event(lane, ph="M", name="thread_name", args={"name": f"{device} worker {worker}"})
        return lane

    def span(self, lane: Lane, name: str, start: float, stop: float, details: dict[str, object]) -> None:
        """Times are from `time.perf_counter`."""
        begin, length = round((start - self._origin) * 1e6, 1), round((stop - start) * 1e6, 1)
        self._event(lane, ph="X", name=name, ts=begin, dur=length, args=details)

    def counter(self, name: str, value: float) -> None:
        """A point, as of now, on a graph above the lanes."""
        now = round((time.perf_counter() - self._origin) * 1e6, 1)
        self._event((0, 0), ph="C", name=name, ts=now, args={"value": value})

    def close(self) -> None:
        self._write("[]" if self._separator == "[" else "\n]\n", last=True)

    def _event(self, lane: Lane, **fields: object) -> None:
        text = json.dumps({"pid": lane[0], "tid": lane[1], **fields})
        with self._lock:
            self._write(f"{self._separator}\n{text}")
            self._separator = ","

    def _write(self, text: str, last: bool = False) -> None:
        if self._file.closed:
            return
        try:
            self._file.write(text)
            if last:
                self._file.close()
        except OSError as error:
            log.warning("the trace in %s ends here: %s", self._file.name, error.strerror)
            with contextlib.suppress(OSError):
                self._file.close()
