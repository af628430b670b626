"""ExecuteNetwork's external profiling, as a Perfetto trace in place of Arm Streamline's packets."""

import resource
import threading
import time
from collections.abc import Iterable

from edgerun.trace import Lane, Trace


class Capture:
    """Samples counters every `period` seconds until it is closed."""

    def __init__(self, path: str, period: float, timeline: bool) -> None:
        self._trace = Trace(path)
        self._timeline = timeline
        self._lanes: dict[int, Lane] = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._inferences = 0
        self._sampler = threading.Thread(target=self._sample_until_closed, args=(period,), name="edgerun capture")
        self._sampler.start()

    def inference(self, start: float, seconds: float, layers: Iterable[tuple[str, float]] = ()) -> None:
        """Layers were timed in a run of their own, and are drawn end to end after the inference."""
        with self._lock:
            self._inferences += 1
            if not self._timeline:
                return
            if (thread := threading.get_ident()) not in self._lanes:
                self._lanes[thread] = self._trace.lane("exec", len(self._lanes))
        for name, length in [("inference", seconds), *layers]:
            self._trace.span(self._lanes[thread], name, start, start + length, {})
            start += length

    def close(self) -> None:
        self._closing.set()
        self._sampler.join()
        self._sample()
        self._trace.close()

    def _sample_until_closed(self, period: float) -> None:
        self._sample()
        while not self._closing.wait(period):
            self._sample()

    def _sample(self) -> None:
        self._trace.counter("inferences run", self._inferences)
        self._trace.counter("CPU seconds", time.process_time())
        self._trace.counter("peak memory, KiB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
