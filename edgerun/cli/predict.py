"""edgerun predict"""

import os
import signal
import threading
from pathlib import Path
from typing import Any

import click
import msgspec
import trio

from edgerun.cli.common import flags, printable
from edgerun.cli.stopping import SIGNALS, bounded_exit, stop_on_signal
from edgerun.cli.task_flags import task_flags, task_keywords
from edgerun.config.where import CommandLine
from edgerun.deployment.checked import CheckedDeployment
from edgerun.deployment.running import deploy
from edgerun.deployment.schema import DeploymentConfig
from edgerun.errors import ConfigError
from edgerun.options import TaskOptions
from edgerun.pipeline.models import ModelConfig
from edgerun.pipeline.pipeline import PipelineConfig
from edgerun.pipeline.sinks.base import SinkConfig
from edgerun.pipeline.sinks.jsonl import JsonlConfig
from edgerun.pipeline.sinks.snapshot import IMAGE_FORMATS, SnapshotConfig
from edgerun.pipeline.sinks.video import VideoConfig
from edgerun.pipeline.sources.base import SourceConfig
from edgerun.pipeline.steps.infer import InferConfig
from edgerun.tasks.processing import Processing, open_processing
from edgerun.vision.records import Record, listed, results_of


@click.command("predict")
@click.argument("model")
@click.argument("source")
@click.option(
    "--save", metavar="PATH", help="Draw the results: an image, a video, or a folder for an image of each frame."
)
@click.option("--json", "as_json", is_flag=True, help="Print a record for each frame, as a jsonl sink does.")
@task_flags
@flags(TaskOptions)
def command(model: str, source: str, save: str | None, as_json: bool, **values: Any) -> None:
    """Run a model on a picture, a folder of pictures, a video or a camera, and print what it finds.

    SOURCE is whatever a deployment's `uri` may be. Ctrl-C ends a camera, and finishes the file that is being saved.
    """
    for number in SIGNALS:  # While loading, there is nothing to finish.
        signal.signal(number, signal.SIG_DFL)
    processing = open_processing(model, task_keywords(values))
    sinks: list[SinkConfig] = [] if save is None else [_sink_for(save)]
    if as_json:
        sinks.append(JsonlConfig(path="-"))
    checked = _deployment_of(processing, source, sinks)
    if save is not None and Path(save).suffix.lower() in IMAGE_FORMATS and "{" not in save:
        reader = checked.pipelines[0].reader
        if not reader.source.live and reader.length != 1:
            raise ConfigError(f"--save: {save} holds one picture, and {source} has more; give a folder or a video file")
    with bounded_exit() as signalled:
        trio.run(_run, checked, not as_json, signalled)


def _sink_for(path: str) -> SinkConfig:
    if not path:
        raise ConfigError("--save needs the path of an image, a video or a folder")
    if path.endswith(os.sep) or os.path.isdir(path) or not Path(path).suffix:
        return SnapshotConfig(path=os.path.join(path, "{time}-{frame}.jpg"))
    return SnapshotConfig(path=path) if Path(path).suffix.lower() in IMAGE_FORMATS else VideoConfig(path=path)


def _deployment_of(processing: Processing, source: str, sinks: list[SinkConfig]) -> CheckedDeployment:
    """Describe the deployment of one pipeline, whose one step runs the model."""
    model = ModelConfig(path=processing.model.name, **msgspec.structs.asdict(processing.model.options))
    pipeline = PipelineConfig(
        source=SourceConfig(uri=source), steps=(InferConfig(model=processing.name),), sinks=tuple(sinks)
    )
    config = DeploymentConfig(models={processing.name: model}, pipelines={"predict": pipeline})
    return CheckedDeployment(config, CommandLine(Path(processing.model.name), {}), {processing.name: processing})


async def _run(checked: CheckedDeployment, prints_findings: bool, signalled: threading.Event) -> None:
    async with deploy(checked) as deployment:
        stop_on_signal(deployment, signalled)
        if not prints_findings:
            await deployment.wait()
            return
        async for record in deployment.records():
            place = record.get("path") or f"frame {record['frame']} at {record['media_time']:.2f} s"
            click.echo(printable(f"{place}: {', '.join(_findings(record)) or 'nothing'}"))


def _findings(record: Record) -> list[str]:
    findings = []
    for one in listed(record, "objects"):
        findings.append(f"{one['label']} {one['score']:.2f} at {[round(side) for side in one['box']]}")
    for result in results_of(record).values():
        for one in listed(result, "classes"):
            findings.append(f"{one['label']} " + (f"{one['score']:.2f}" if "score" in one else f"{one['area']:.1%}"))
        findings += [f"{len(result[key])} {key} (see --json)" for key in ("keypoints", "outputs") if key in result]
    return findings
