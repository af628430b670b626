"""edgerun predict"""

import os
import signal
import threading
from collections.abc import Sequence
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
from edgerun.pipeline.steps.base import StepConfig
from edgerun.pipeline.steps.infer import InferConfig
from edgerun.pipeline.steps.infer.targets import Each
from edgerun.pipeline.steps.listen import ListenConfig
from edgerun.tasks.processing import Processing, describe
from edgerun.tasks.sound import SoundProcessing, build_any_processing
from edgerun.vision.records import Record, listed, results_of


@click.command("predict")
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.argument("source")
@click.option(
    "--save", metavar="PATH", help="Draw the results: an image, a video, or a folder for an image of each frame."
)
@click.option("--json", "as_json", is_flag=True, help="Print a record for each frame, as a jsonl sink does.")
@task_flags
@flags(TaskOptions)
def command(models: tuple[str, ...], source: str, save: str | None, as_json: bool, **values: Any) -> None:
    """Run a model on a picture, a folder of pictures, a video or a camera, and print what it finds.

    A further MODEL runs on each object of the one before, as in `edgerun predict text-boxes text photo.jpg`.
    --input and --output are for the last. A model for sound hears a file's or a camera's, or a microphone.

    SOURCE is whatever a deployment's `uri` may be. Ctrl-C ends a camera, and finishes the file that is being saved.
    """
    for number in SIGNALS:  # While loading, there is nothing to finish.
        signal.signal(number, signal.SIG_DFL)
    keywords = task_keywords(values)
    described = [describe(model, keywords | {"input": None, "output": None}) for model in models[:-1]]
    described.append(describe(models[-1], keywords))
    if len({one.name for one in described}) < len(described):  # Such as det/model.onnx and rec/model.onnx.
        described = [one._replace(name=f"{one.name}-{number}") for number, one in enumerate(described, 1)]
    chain = [build_any_processing(one) for one in described]
    sinks: list[SinkConfig] = [] if save is None else [_sink_for(save)]
    if as_json:
        sinks.append(JsonlConfig(path="-"))
    checked = _deployment_of(chain, source, sinks)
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


def _deployment_of(
    chain: Sequence[Processing | SoundProcessing], source: str, sinks: list[SinkConfig]
) -> CheckedDeployment:
    """Describe the deployment of one pipeline, with a step for each model."""
    steps: list[StepConfig] = []
    for before, one in zip([None, *chain], chain, strict=False):
        if before is not None and not (before.decoder.finds_objects and isinstance(one, Processing)):
            raise ConfigError(f"{one.name} cannot run on each object that {before.name} finds; give one SOURCE")
        each = None if before is None else Each(model=before.name)
        steps.append(
            InferConfig(model=one.name, each=each) if isinstance(one, Processing) else ListenConfig(model=one.name)
        )
    models = {
        one.name: ModelConfig(path=one.network.name, **msgspec.structs.asdict(one.network.options)) for one in chain
    }
    pipeline = PipelineConfig(source=SourceConfig(uri=source), steps=tuple(steps), sinks=tuple(sinks))
    config = DeploymentConfig(models=models, pipelines={"predict": pipeline})
    return CheckedDeployment(config, CommandLine(Path(chain[0].network.name), {}), {one.name: one for one in chain})


async def _run(checked: CheckedDeployment, prints_findings: bool, signalled: threading.Event) -> None:
    async with deploy(checked) as deployment:
        stop_on_signal(deployment, signalled)
        if not prints_findings:
            await deployment.wait()
            return
        is_sound = any(step.hears for step in checked.pipelines[0].chain.steps)
        async for record in deployment.records():
            if is_sound and not record["results"]:  # No window has ended since the frame before.
                continue
            place = record.get("path") or f"frame {record['frame']} at {record['media_time']:.2f} s"
            click.echo(printable(f"{place}: {', '.join(_findings(record)) or 'nothing'}"))


def _findings(record: Record) -> list[str]:
    findings = []
    for one in listed(record, "objects"):
        within = ", ".join(_findings({"results": one.get("results")}))
        box = [round(side) for side in one["box"]]
        findings.append(f"{one['label']} {one['score']:.2f} at {box}" + (f" ({within})" if within else ""))
    for result in results_of(record).values():
        findings += _findings({"objects": result.get("objects")})
        if "text" in result:
            findings.append(f'"{result["text"]}" {result["score"]:.2f}')
        if "dimensions" in result:
            findings.append(f"a vector of {result['dimensions']} numbers")
        for one in listed(result, "classes"):
            findings.append(f"{one['label']} " + (f"{one['score']:.2f}" if "score" in one else f"{one['area']:.1%}"))
        findings += [f"{len(result[key])} {key} (see --json)" for key in ("keypoints", "outputs") if key in result]
    return findings
