"""/status: each camera's state, and where its time goes."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from edgerun.deployment.history.recorder import Recorder
from edgerun.deployment.status import DeploymentStatus, PipelineStatus
from edgerun.pipeline.pipeline import Pipeline

_WINDOW_SECONDS = 5.0  # Rates and times are over about this long.
_SECONDS_BETWEEN_READINGS = 1.0
_LEAST_LOSS = 0.02  # The share of a camera's frames that must be dropped for something else to count as its limit.


class _Work(NamedTuple):
    """What a part has done, and how long that took."""

    items: float
    seconds: float = 0.0


_Reading = dict[tuple[object, ...], _Work]  # What each part has done since it started.


class StatusReport:
    """Makes the JSON of /status. It gives rates by comparing the counters with those of a little while ago."""

    def __init__(self, pipelines: Sequence[Pipeline], recorder: Recorder) -> None:
        self._pipelines = pipelines
        self._recorder = recorder
        self._readings: deque[tuple[float, _Reading]] = deque([(time.monotonic(), {})])
        self._span = 0.0
        self._recent: _Reading = {}

    def describe(self, status: DeploymentStatus) -> dict[str, Any]:
        self._measure(status)
        devices = [
            {"name": name, "workers": device.workers, "busy_seconds": device.busy_seconds}
            | {"load": min(self._recent["device", name].seconds / device.workers / self._span, 1)}
            for name, device in status.engine.devices.items()
        ]
        models = [
            {"name": name, "rate": self._rate("model", name), "run": model.run.p50, "queue": model.queue.p50}
            for name, model in status.engine.models.items()
        ]
        history = {"is_kept": self._recorder.database.path is not None, "problem": self._recorder.problem}
        cameras = [self._camera(pipeline, status.pipelines[pipeline.name]) for pipeline in self._pipelines]
        return {"pipelines": cameras, "devices": devices, "models": models, "history": history}

    def _measure(self, status: DeploymentStatus) -> None:
        now = time.monotonic()
        reading: _Reading = {("model", name): _Work(model.completed) for name, model in status.engine.models.items()}
        reading |= {("device", name): _Work(0, device.busy_seconds) for name, device in status.engine.devices.items()}
        for name, pipeline in status.pipelines.items():
            reading |= {(name, i, part.name): _Work(part.frames, part.seconds) for i, part in enumerate(pipeline.parts)}
            reading["dropped", name] = _Work(pipeline.dropped)
            reading["skipped", name] = _Work(pipeline.parts[0].lost)
        while len(self._readings) > 1 and now - self._readings[1][0] >= _WINDOW_SECONDS:
            self._readings.popleft()
        then, earlier = self._readings[0]
        self._span = now - then
        self._recent = {key: _since(earlier.get(key), work) for key, work in reading.items()}
        if now - self._readings[-1][0] >= _SECONDS_BETWEEN_READINGS:
            self._readings.append((now, reading))

    def _rate(self, *key: object) -> float:
        return self._recent[key].items / self._span

    def _camera(self, pipeline: Pipeline, status: PipelineStatus) -> dict[str, Any]:
        item = pipeline.scene.item
        stages = []
        for i, part in enumerate(status.parts):
            recent = self._recent[status.name, i, part.name]
            timed = recent if recent.items else _Work(part.frames, part.seconds)
            seconds = timed.seconds / timed.items if timed.items else None
            stage = {"kind": part.kind, "name": part.name, "rate": recent.items / self._span, "seconds": seconds}
            stages.append(stage | {"computed_share": part.computed_share, "kept_bytes": part.kept_bytes})
        steps = pipeline.chain.steps
        return {
            "name": status.name,
            "state": status.state,
            "problem": status.problem,
            "frames": status.frames,
            "dropped": status.dropped,
            "late": sum(part.lost for part in status.parts if part.kind == "step"),
            "lost_records": sum(part.lost for part in status.parts if part.kind == "sink"),
            "fps": status.fps,
            "latency": status.latency.p50,
            "labels": pipeline.scene.labels,
            "last_frame": item and item.record.get("time"),
            "decoder": status.decoder,
            "decoder_note": status.decoder_note,
            "stages": stages,
            "limit": self._limit(pipeline, stages) if status.state in ("running", "degraded") else None,
            "finds_objects": any(step.makes_objects for step in steps),
            "zones": {zone: _look_up(pipeline, step.name, zone) for step in steps for zone in step.zones},
            "lines": {line: _look_up(pipeline, step.name, line) for step in steps for line in step.lines},
        }

    def _limit(self, pipeline: Pipeline, stages: Sequence[dict[str, Any]]) -> dict[str, str]:
        """Return what keeps the rate from being higher."""
        if self._rate("skipped", pipeline.name):
            return {"kind": "decode", "name": "decoding"}
        is_losing = self._rate("dropped", pipeline.name) > _LEAST_LOSS * stages[0]["rate"]
        if pipeline.reader.drops and not is_losing:
            return {"kind": "source", "name": "max_fps" if pipeline.config.source.max_fps else "the camera"}
        if pipeline.source.live and not pipeline.reader.drops:
            return {"kind": "source", "name": "the program"}
        # A camera waits for neither its decoder nor its sinks.
        suspects = [stage for stage in stages if stage["kind"] == "step" or not pipeline.reader.drops] or stages
        slowest = max(suspects, key=lambda stage: stage["rate"] * (stage["seconds"] or 0))
        return {"kind": slowest["kind"], "name": slowest["name"]}


def _since(earlier: _Work | None, now: _Work) -> _Work:
    """A part that a reload has replaced counts from 0 again."""
    if earlier is None or earlier.items > now.items or earlier.seconds > now.seconds:
        return now
    return _Work(now.items - earlier.items, now.seconds - earlier.seconds)


def _look_up(pipeline: Pipeline, step: str, name: str) -> Any:
    result = pipeline.scene.results.get(step)
    return result.get(name) if isinstance(result, dict) else None
