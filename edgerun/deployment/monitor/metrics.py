"""The deployment's figures in Prometheus's format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from edgerun.deployment.status import DeploymentStatus, PipelineStatus
from edgerun.scheduler.statistics import Percentiles

CONTENT_TYPE = "text/plain; version=0.0.4"
Row = tuple[Sequence[str], float]


def metrics_text(status: DeploymentStatus) -> bytes:
    return generate_latest(_Collector(status))


def _family(kind: type[Counter | Gauge], name: str, labels: str, meaning: str, rows: Iterable[Row]) -> Metric:
    family = kind(f"edgerun_{name}", meaning, labels=labels.split())
    for values, number in rows:
        family.add_metric(values, number)
    return family


def _summary(name: str, label: str, meaning: str, named: Iterable[tuple[str, Percentiles]]) -> Metric:
    family = Metric(f"edgerun_{name}", meaning, "summary")
    for value, found in named:
        for quantile, number in (("0.5", found.p50), ("0.95", found.p95), ("0.99", found.p99)):
            family.add_sample(family.name, {label: value, "quantile": quantile}, number)
    return family


@dataclass
class _Collector:
    """Gives a status to Prometheus's client library."""

    status: DeploymentStatus

    def collect(self) -> Iterator[Metric]:
        for kind, name, meaning, read in _PER_PIPELINE:
            yield _family(
                kind, name, "pipeline", meaning, (([p.name], read(p)) for p in self.status.pipelines.values())
            )
        ages = ((p.name, p.latency) for p in self.status.pipelines.values())
        yield _summary("latency_seconds", "pipeline", "From a frame's arrival to its record.", ages)

        steps = [([p.name, part.name], part) for p in self.status.pipelines.values() for part in p.parts]
        shares = ((names, part.computed_share) for names, part in steps if part.computed_share is not None)
        yield _family(
            Gauge, "computed_ratio", "pipeline step", "The share of an incremental model that is run.", shares
        )
        sizes = ((names, part.kept_bytes) for names, part in steps if part.kept_bytes)
        yield _family(Gauge, "kept_bytes", "pipeline step", "What an incremental model keeps of a camera.", sizes)

        models = self.status.engine.models.items()
        outcomes = (([name, how], getattr(m, how)) for name, m in models for how in ("completed", "dropped", "failed"))
        yield _family(Counter, "requests", "model outcome", "Inference requests.", outcomes)
        for part, meaning in (("queue", "Time that a request waits."), ("run", "Time that a request runs.")):
            yield _summary(
                f"{part}_seconds", "model", meaning, ((name, getattr(model, part)) for name, model in models)
            )

        devices = self.status.engine.devices.items()
        yield _family(
            Gauge, "device_workers", "device", "Worker threads.", (([name], d.workers) for name, d in devices)
        )
        busy = (([name], device.busy_seconds) for name, device in devices)
        yield _family(Counter, "device_busy_seconds", "device", "Time spent running, summed over the workers.", busy)


def _lost(pipeline: PipelineStatus, kind: str) -> int:
    return sum(part.lost for part in pipeline.parts if part.kind == kind)


_PER_PIPELINE: Sequence[tuple[type[Counter | Gauge], str, str, Callable[[PipelineStatus], float]]] = (
    (Gauge, "up", "Whether it is running, with nothing wrong.", lambda p: p.state == "running"),
    (Gauge, "frames_per_second", "Over the latest seconds.", lambda p: p.fps),
    (Counter, "frames", "Frames that were given a record.", lambda p: p.frames),
    (Counter, "objects", "Objects found.", lambda p: p.objects),
    (Counter, "dropped_frames", "Frames dropped because the pipeline was busy.", lambda p: p.dropped),
    (Counter, "dropped_records", "Records that a sink missed.", lambda p: _lost(p, "sink")),
    (Counter, "late_steps", "Steps skipped for their timeout.", lambda p: _lost(p, "step")),
    (Counter, "reconnects", "Attempts to open the source again.", lambda p: p.reconnects),
)
