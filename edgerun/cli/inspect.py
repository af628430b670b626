"""edgerun inspect"""

import logging
from collections import Counter
from collections.abc import Iterator, Sized
from typing import Any

import click

from edgerun.cache import Cache
from edgerun.cli.common import console, flags, given, table
from edgerun.errors import ModelError
from edgerun.graph import dtype_name
from edgerun.network.plan import Planner
from edgerun.network.source import Source, open_source
from edgerun.options import EngineOptions, ModelOptions, from_keywords
from edgerun.scheduler.engine import worker_counts
from edgerun.scheduler.placement import place
from edgerun.tflite.metadata import read_metadata

log = logging.getLogger("edgerun")


@click.command("inspect")
@click.argument("model")
@flags()
@flags(EngineOptions, but=("queue_depth", "dump_dir", "trace"))
def command(model: str, **values: Any) -> None:
    """Show a model's inputs, outputs and plan, and why any operator fell back."""
    options = from_keywords(ModelOptions, given(values))
    workers = worker_counts(from_keywords(EngineOptions, given(values, EngineOptions)))
    source = open_source(model, options)
    placement = place(Planner(source, options, Cache(options.cache, options.cached_network)), workers)

    out = console()
    out.print(table("tensor|name|in signature|type|shape|real value", _tensors(source)))
    for line in (*_facts(source), *_packed(source), *placement.explanation):
        out.print(line)
    for chain in placement.chains:
        for i, stage in enumerate(part.stage for part in chain.parts):
            replica = f"replica {stage.replica}, " if len(placement.chains) > 1 else ""
            out.print(f"\n{replica}stage {i}: {_count(stage.operators, 'operator')} on {stage.backend}", style="bold")
            kinds = ", ".join(f"{count} {name}" for name, count in Counter(stage.operators).most_common())
            for line in (kinds, *stage.notes):
                out.print(f"  {line}", soft_wrap=True)


def _count(items: Sized, noun: str) -> str:
    return f"{len(items)} {noun}{'s' * (len(items) != 1)}"


def _tensors(source: Source) -> Iterator[tuple[object, ...]]:
    signature = next((found for found in source.module.signatures if found.subgraph == source.subgraph), None)
    for kind, specs, names in (
        ("input", source.interface.inputs, signature.inputs if signature else {}),
        ("output", source.interface.outputs, signature.outputs if signature else {}),
    ):
        for i, spec in enumerate(specs):
            aliases = ", ".join(name for name, position in names.items() if position == i)
            offset = f"(q {'+' if spec.zero_point < 0 else '-'} {abs(spec.zero_point)})" if spec.zero_point else "q"
            real = f"{spec.scale:g} * {offset}" if spec.scale else ""
            yield f"{kind} {i}", spec.name, aliases, dtype_name(spec.dtype), list(spec.shape), real


def _facts(source: Source) -> Iterator[str]:
    for i, x in enumerate(source.module.subgraphs[source.subgraph].inputs):
        if x.dynamic_axes:
            shape = ", ".join("?" if axis in x.dynamic_axes else str(n) for axis, n in enumerate(x.shape))
            yield f"input {i} is dynamic, [{shape}]: choose its shape with --input-shapes"
    if signatures := source.module.signatures:
        yield "signatures: " + ", ".join(f"{found.key} (subgraph {found.subgraph})" for found in signatures)
    if source.graph.state:
        yield f"state: {_count(source.graph.state, 'tensor')}, kept from call to call"


def _packed(source: Source) -> Iterator[str]:
    try:
        metadata = read_metadata(source.module, source.data)
    except ModelError as error:  # The model runs without it.
        log.warning("%s: %s", source.name, error)
        return
    if metadata.mean:
        mean, std = (", ".join(f"{value:g}" for value in values) for values in (metadata.mean, metadata.std))
        yield f"normalisation: mean [{mean}], std [{std}]"
    if metadata.labels:
        yield f"labels: {len(metadata.labels.splitlines())} packed in the file"
