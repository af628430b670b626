"""edgerun inspect"""

import logging
from collections import Counter
from collections.abc import Iterator, Sized
from typing import Any

import click

from edgerun.backends import check_worker_names
from edgerun.cli.common import console, flags, given, table
from edgerun.cli.usual_shapes import open_at_usual_shapes
from edgerun.errors import ModelError
from edgerun.graph import dtype_name
from edgerun.network.model_file import ModelFile
from edgerun.network.planner import Planner
from edgerun.options import EngineOptions, from_keywords
from edgerun.scheduler.placement import place

log = logging.getLogger("edgerun")


@click.command("inspect")
@click.argument("model")
@flags()
@flags(EngineOptions, but=("queue_depth", "dump_dir", "trace", "niceness"))
def command(model: str, **values: Any) -> None:
    """Show a model's inputs, outputs and plan, and why any operator fell back."""
    options = given(values)
    engine_options = from_keywords(EngineOptions, given(values, EngineOptions))
    check_worker_names(engine_options.workers, [options.get("backend_path")])
    model_file = open_at_usual_shapes(model, options)
    plans, explanation = place(Planner(model_file), engine_options)

    out = console()
    out.print(table("tensor|name|in signature|type|shape|real value", _tensors(model_file)))
    for line in (*_facts(model_file), *_packed(model_file), *explanation):
        out.print(line)
    for plan in plans:
        for i, stage in enumerate(compiled.description for compiled in plan.stages):
            replica = f"replica {stage.replica}, " if len(plans) > 1 else ""
            out.print(f"\n{replica}stage {i}: {_count(stage.operators, 'operator')} on {stage.backend}", style="bold")
            kinds = ", ".join(f"{count} {name}" for name, count in Counter(stage.operators).most_common())
            for line in (kinds, *stage.notes):
                out.print(f"  {line}", soft_wrap=True)


def _count(items: Sized, noun: str) -> str:
    return f"{len(items)} {noun}{'s' * (len(items) != 1)}"


def _tensors(model_file: ModelFile) -> Iterator[tuple[object, ...]]:
    signature = next((found for found in model_file.module.signatures if found.subgraph == model_file.subgraph), None)
    for kind, specs, names in (
        ("input", model_file.interface.inputs, signature.inputs if signature else {}),
        ("output", model_file.interface.outputs, signature.outputs if signature else {}),
    ):
        for i, spec in enumerate(specs):
            aliases = ", ".join(name for name, position in names.items() if position == i)
            offset = f"(q {'+' if spec.zero_point < 0 else '-'} {abs(spec.zero_point)})" if spec.zero_point else "q"
            real = f"{spec.scale:g} * {offset}" if spec.scale else ""
            yield f"{kind} {i}", spec.name, aliases, dtype_name(spec.dtype), list(spec.shape), real


def _facts(model_file: ModelFile) -> Iterator[str]:
    for i, x in enumerate(model_file.module.subgraphs[model_file.subgraph].inputs):
        if x.dynamic_axes:
            shape = ", ".join("?" if axis in x.dynamic_axes else str(n) for axis, n in enumerate(x.shape))
            yield f"input {i} is dynamic, [{shape}]: choose its shape with --input-shapes"
    if signatures := model_file.module.signatures:
        yield "signatures: " + ", ".join(f"{found.key} (subgraph {found.subgraph})" for found in signatures)
    if model_file.bundle is not None:
        stored = ", ".join(f"{name}={value}" for name, value in model_file.bundle.options.items())
        yield f"bundle: code for {', '.join(model_file.bundle.targets)}, compiled with {stored}"
    if model_file.integer_layers:
        yield f"quantised: {_count(model_file.integer_layers, 'layer')} in int8"
    if model_file.graph.state:
        yield f"state: {_count(model_file.graph.state, 'tensor')}, kept from call to call"


def _packed(model_file: ModelFile) -> Iterator[str]:
    try:
        metadata = model_file.metadata
    except ModelError as error:  # The model runs without it.
        log.warning("%s", error)
        return
    if metadata.mean:
        mean, std = (", ".join(f"{value:g}" for value in values) for values in (metadata.mean, metadata.std))
        yield f"normalisation: mean [{mean}], std [{std}]"
    if metadata.labels:
        yield f"labels: {len(metadata.labels.splitlines())} packed in the file"
    if (export := metadata.ultralytics) is not None:
        traits = [f"task {export.task!r}" if export.task else "YOLOv5", _count(export.names, "label")]
        traits += [f"{export.kpt_shape[0]} keypoints"] if export.kpt_shape else []
        traits += ["end to end"] if export.is_suppressed else []
        yield f"Ultralytics: {', '.join(traits)}"
