"""A snapshot of a running deployment. The commands, the monitor and programs all read this."""

import time
from dataclasses import dataclass

from edgerun.pipeline.pipeline import Pipeline, State
from edgerun.scheduler.statistics import Percentiles, Statistics, percentiles


@dataclass(frozen=True)
class PartStatus:
    """What a pipeline's source, or one of its steps or sinks, has done since it started."""

    kind: str
    """`decode`, `step` or `sink`."""
    name: str
    """A step's name, or a sink's type."""
    place: str
    """Where a source reads or a sink writes, without any password."""
    frames: int
    """How many it has worked on."""
    seconds: float
    """The time that those took."""
    lost: int
    """The frames that decoding skipped to catch up, that a step was too late for, or that a sink missed."""
    computed_share: float | None = None
    """For a step whose model has `incremental`: the share of its arithmetic that the latest 25 frames took."""
    kept_bytes: int = 0
    """The memory in which such a step keeps its camera's layers."""


@dataclass(frozen=True)
class PipelineStatus:
    """One pipeline, at one moment."""

    name: str
    """Its key in the deployment."""
    state: State
    """`starting`, `running`, `degraded`, `stalled`, `reconnecting`, `restarting`, `finished` or `failed`."""
    problem: str
    """What is wrong, or nothing."""
    seconds: float
    """How long it has run."""
    frames: int
    """How many have been given a record."""
    length: int | None
    """How many frames a file will give, if that is known."""
    objects: int
    """In all of those records."""
    dropped: int
    """The frames that were lost because it was busy or had failed."""
    reconnects: int
    """The attempts to open its source, or its `record_uri`, again."""
    fps: float
    """Its recent frames a second."""
    latency: Percentiles
    """The seconds from a frame's arrival to its record, over the latest 5 seconds."""
    decoder: str
    """What decodes its video."""
    decoder_note: str
    """Why that is not hardware."""
    parts: tuple[PartStatus, ...]
    """Its source, steps and sinks, in order."""


@dataclass(frozen=True)
class DeploymentStatus:
    """A deployment at one moment, made by `Deployment.status`."""

    pipelines: dict[str, PipelineStatus]
    """By name, in the file's order."""
    engine: Statistics
    """The models and devices."""

    @property
    def is_healthy(self) -> bool:
        """Whether every pipeline is `running` or `finished`."""
        return all(pipeline.state in ("running", "finished") for pipeline in self.pipelines.values())


def status_of(pipeline: Pipeline, history_problem: str) -> PipelineStatus:
    state, problem = pipeline.health()
    is_watching = state in ("running", "degraded")
    if is_watching and history_problem:
        state, problem = "degraded", "; ".join(filter(None, [problem, history_problem]))
    reader = pipeline.reader
    parts = [
        PartStatus("decode", "decoding", reader.source.name, reader.frames_read, reader.cpu_seconds, reader.skipped)
    ]
    for runner in pipeline.chain.runners:
        timing = runner.timing
        savings = runner.step.savings or ()
        parts.append(PartStatus("step", runner.step.name, "", timing.calls, timing.seconds, timing.late, *savings))
    for worker in pipeline.chain.sinks:
        kind = str(worker.sink.config.__struct_config__.tag)
        parts.append(PartStatus("sink", kind, worker.sink.target, worker.written, worker.seconds, worker.lost))
    return PipelineStatus(
        name=pipeline.name,
        state=state,
        problem=problem,
        seconds=(pipeline.ended or time.monotonic()) - pipeline.started,
        frames=pipeline.frames,
        length=reader.length,
        objects=pipeline.objects,
        dropped=reader.queue.dropped + pipeline.recovery.failures,
        reconnects=reader.reconnects,
        fps=pipeline.recent.rate() if is_watching else 0.0,
        latency=percentiles(pipeline.recent.latencies()),
        decoder=reader.source.decoder,
        decoder_note=reader.source.decoder_note,
        parts=tuple(parts),
    )
