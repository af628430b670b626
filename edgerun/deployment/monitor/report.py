"""/status: each camera's state, and where its time goes."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from edgerun.deployment.history.recorder import Recorder
from edgerun.deployment.status import DeploymentStatus
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.steps.infer import Infer

_WINDOW_SECONDS = 5.0  # Rates and times are over about this long.
_SECONDS_BETWEEN_READINGS = 1.0
_LEAST_LOSS = 0.02  # The share of a camera's frames that must be dropped for something else to count as its limit.
_LEAST_LOST_FRAMES = 3  # And the number of them.
_NEARLY_ALL = 0.85  # Of `max_fps`, or of a device's time.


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
        cameras = [self._camera(pipeline, status) for pipeline in self._pipelines]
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

    def _camera(self, pipeline: Pipeline, whole: DeploymentStatus) -> dict[str, Any]:
        status = whole.pipelines[pipeline.name]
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
            "limit": self._limit(pipeline, stages, whole) if status.state in ("running", "degraded") else None,
            "has_looked": pipeline.scene.has_looked,
            "steps": [{"name": one.name, "anchor": one.anchor, "has_lines": bool(one.lines)} for one in steps],
            "indent": pipeline.chain.indent,
            "zones": {zone: _look_up(pipeline, step.name, zone) for step in steps for zone in step.zones},
            "lines": {line: _look_up(pipeline, step.name, line) for step in steps for line in step.lines},
        }

    def _limit(self, pipeline: Pipeline, stages: Sequence[dict[str, Any]], status: DeploymentStatus) -> dict[str, str]:
        """Return what keeps the rate from being higher."""
        if self._rate("skipped", pipeline.name):
            return {"kind": "decode", "name": "decoding"}
        if late := [stage for stage, runner in zip(stages[1:], pipeline.chain.runners, strict=False) if runner.problem]:
            return self._stage_or_device(pipeline, late[0], status)
        dropped = self._recent["dropped", pipeline.name].items
        is_losing = dropped >= _LEAST_LOST_FRAMES and dropped / self._span > _LEAST_LOSS * stages[0]["rate"]
        if pipeline.reader.drops and not is_losing:
            max_fps = pipeline.config.source.max_fps
            is_capped = max_fps is not None and stages[0]["rate"] + 1 / self._span >= _NEARLY_ALL * max_fps
            return {"kind": "source", "name": "max_fps" if is_capped else "the camera"}
        if pipeline.source.live and not pipeline.reader.drops:
            return {"kind": "source", "name": "the program"}
        # A camera waits for neither its decoder nor its sinks.
        suspects = [stage for stage in stages if stage["kind"] == "step" or not pipeline.reader.drops] or stages
        slowest = max(suspects, key=lambda stage: stage["rate"] * (stage["seconds"] or 0))
        return self._stage_or_device(pipeline, slowest, status)

    def _stage_or_device(self, pipeline: Pipeline, stage: dict[str, Any], status: DeploymentStatus) -> dict[str, str]:
        if device := self._crowded_device(pipeline, stage, status):
            return {"kind": "device", "name": f"{device}, which other work keeps busy"}
        return {"kind": stage["kind"], "name": stage["name"]}

    def _crowded_device(self, pipeline: Pipeline, stage: dict[str, Any], status: DeploymentStatus) -> str | None:
        """Return the device for which a step's model waits, if that is full and the step takes little of it."""
        step = next((step for step in pipeline.chain.steps if step.name == stage["name"]), None)
        if not isinstance(step, Infer) or (model := status.engine.models.get(step.model.network.name)) is None:
            return None
        for name in {one.backend for one in step.model.network.plan} & status.engine.devices.keys():
            capacity = status.engine.devices[name].workers * self._span
            is_full = self._recent["device", name].seconds >= _NEARLY_ALL * capacity
            own_seconds = self._runs_a_second(step) * model.run.p50 * self._span
            if is_full and own_seconds < capacity / 2 and model.queue.p50 > model.run.p50:
                return name
        return None

    def _runs_a_second(self, step: Infer) -> float:
        """Estimate a step's part of its model's runs. Steps with `tiles` or `each` share what the others leave."""
        rates = {
            other: self._rate(pipeline.name, i, other.name)
            for pipeline in self._pipelines
            for i, other in enumerate(pipeline.chain.steps, 1)
            if isinstance(other, Infer) and other.model is step.model
        }
        once_a_frame = {one: rate for one, rate in rates.items() if not (one.config.tiles or one.config.each)}
        total = self._rate("model", step.model.network.name)
        if step in once_a_frame:
            return min(rates[step], total)
        return max(total - sum(once_a_frame.values()), 0) / (len(rates) - len(once_a_frame))


def _since(earlier: _Work | None, now: _Work) -> _Work:
    """A part that a reload has replaced counts from 0 again."""
    if earlier is None or earlier.items > now.items or earlier.seconds > now.seconds:
        return now
    return _Work(now.items - earlier.items, now.seconds - earlier.seconds)


def _look_up(pipeline: Pipeline, step: str, name: str) -> Any:
    result = pipeline.scene.results.get(step)
    return result.get(name) if isinstance(result, dict) else None
