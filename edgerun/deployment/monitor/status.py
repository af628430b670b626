"""/status: each camera's state, and where its time goes."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from edgerun.deployment.history.recorder import Recorder
from edgerun.engine.asynchronous import Engine
from edgerun.pipeline.pipeline import Pipeline
from edgerun.scheduler.statistics import Statistics, percentiles

_WINDOW_SECONDS = 5.0  # Rates and times are over about this long.
_SECONDS_BETWEEN_READINGS = 1.0
_LEAST_LOSS = 0.02  # The share of a camera's frames that must be dropped for something else to count as its limit.


class _Work(NamedTuple):
    items: float
    seconds: float = 0.0


_Reading = dict[tuple[object, ...], _Work]  # What each part has done since it started.


class Status:
    """Gives rates by comparing the counters with those that it saw when it was asked a little while ago."""

    def __init__(self, engine: Engine, pipelines: Sequence[Pipeline], recorder: Recorder) -> None:
        self._engine = engine
        self._pipelines = pipelines
        self._recorder = recorder
        self._readings: deque[tuple[float, _Reading]] = deque([(time.monotonic(), {})])
        self._span = 0.0
        self._recent: _Reading = {}

    def describe(self) -> dict[str, Any]:
        statistics = self._engine.statistics()
        self._measure(statistics)
        devices = [
            {"name": name, "workers": device.workers, "busy_seconds": device.busy_seconds}
            | {"load": min(self._recent["device", name].seconds / device.workers / self._span, 1)}
            for name, device in statistics.devices.items()
        ]
        models = [
            {"name": name, "rate": self._rate("model", name), "run": model.run.p50, "queue": model.queue.p50}
            for name, model in statistics.models.items()
        ]
        history = {"is_kept": self._recorder.database.path is not None, "problem": self._recorder.problem}
        return {
            "pipelines": list(map(self._camera, self._pipelines)),
            "devices": devices,
            "models": models,
            "history": history,
        }

    def _measure(self, statistics: Statistics) -> None:
        now = time.monotonic()
        reading: _Reading = {("model", name): _Work(model.completed) for name, model in statistics.models.items()}
        reading |= {("device", name): _Work(0, device.busy_seconds) for name, device in statistics.devices.items()}
        for pipeline in self._pipelines:
            reading |= {(pipeline.name, *stage): work for stage, work in _stages(pipeline)}
            reading[pipeline.name, "dropped"] = _Work(pipeline.reader.queue.dropped)
            reading[pipeline.name, "skipped"] = _Work(pipeline.reader.skipped)
        while len(self._readings) > 1 and now - self._readings[1][0] >= _WINDOW_SECONDS:
            self._readings.popleft()
        then, earlier = self._readings[0]
        self._span = now - then
        self._recent = {key: _since(earlier.get(key), work) for key, work in reading.items()}
        if now - self._readings[-1][0] >= _SECONDS_BETWEEN_READINGS:
            self._readings.append((now, reading))

    def _rate(self, *key: object) -> float:
        return self._recent[key].items / self._span

    def _camera(self, pipeline: Pipeline) -> dict[str, Any]:
        item = pipeline.scene.item
        stages = []
        for (kind, name, position), total in _stages(pipeline):
            recent = self._recent[pipeline.name, kind, name, position]
            timed = recent if recent.items else total
            seconds = timed.seconds / timed.items if timed.items else None
            stages.append({"kind": kind, "name": name, "rate": recent.items / self._span, "seconds": seconds})
        steps = pipeline.chain.steps
        return {
            "name": pipeline.name,
            "state": pipeline.state,
            "problem": pipeline.problem,
            "frames": pipeline.frames,
            "dropped": pipeline.reader.queue.dropped,
            "late": sum(station.timing.late for station in pipeline.chain.stations),
            "fps": pipeline.fps,
            "latency": percentiles(delivery.latency for delivery in pipeline.recent).p50,
            "labels": pipeline.scene.labels,
            "last_frame": item and item.frame.time,
            "decoder": pipeline.source.decoder,
            "decoder_note": pipeline.source.decoder_note,
            "stages": stages,
            "limit": self._limit(pipeline, stages) if pipeline.state == "running" else None,
            "finds_objects": any(step.makes_objects for step in steps),
            "zones": {zone: _look_up(pipeline, step.name, zone) for step in steps for zone in step.zones},
            "lines": {line: _look_up(pipeline, step.name, line) for step in steps for line in step.lines},
        }

    def _limit(self, pipeline: Pipeline, stages: Sequence[dict[str, Any]]) -> dict[str, str]:
        """Return what keeps the rate from being higher."""
        if self._rate(pipeline.name, "skipped"):
            return {"kind": "decode", "name": "decoding"}
        is_losing = self._rate(pipeline.name, "dropped") > _LEAST_LOSS * stages[0]["rate"]
        if pipeline.reader.drops and not is_losing:
            return {"kind": "source", "name": "max_fps" if pipeline.config.source.max_fps else "the camera"}
        if pipeline.source.live and not pipeline.reader.drops:
            return {"kind": "source", "name": "the program"}
        # A camera waits for neither its decoder nor its sinks.
        suspects = [stage for stage in stages if stage["kind"] == "step" or not pipeline.reader.drops] or stages
        slowest = max(suspects, key=lambda stage: stage["rate"] * (stage["seconds"] or 0))
        return {"kind": slowest["kind"], "name": slowest["name"]}


def _stages(pipeline: Pipeline) -> Iterator[tuple[tuple[str, str, int], _Work]]:
    """Yield each stage's kind, name and position, with all that it has done."""
    yield ("decode", "decoding", 0), _Work(pipeline.reader.frames_read, pipeline.reader.cpu_seconds)
    for i, station in enumerate(pipeline.chain.stations):
        yield ("step", station.step.name, i), _Work(station.timing.calls, station.timing.seconds)
    for i, outlet in enumerate(pipeline.outlets):
        yield ("sink", type(outlet.sink).__name__.lower(), i), _Work(outlet.written, outlet.seconds)


def _since(earlier: _Work | None, now: _Work) -> _Work:
    """A part that a reload has replaced counts from 0 again."""
    if earlier is None or earlier.items > now.items or earlier.seconds > now.seconds:
        return now
    return _Work(now.items - earlier.items, now.seconds - earlier.seconds)


def _look_up(pipeline: Pipeline, step: str, name: str) -> Any:
    result = pipeline.scene.results.get(step)
    return result.get(name) if isinstance(result, dict) else None
