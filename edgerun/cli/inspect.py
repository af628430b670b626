"""edgerun inspect"""

from collections import Counter
from typing import Any

import click

from edgerun.cache import Cache
from edgerun.cli.common import console, flags, given, table
from edgerun.network.plan import Planner
from edgerun.network.source import blaming, open_source
from edgerun.options import EngineOptions, ModelOptions, from_keywords
from edgerun.scheduler.engine import worker_counts
from edgerun.scheduler.placement import place
from edgerun.tflite.metadata import read_metadata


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
    with blaming(source.name):
        metadata = read_metadata(source.module, source.data)

    out = console()
    rows = (
        (
            f"{kind} {i}",
            spec.name,
            spec.dtype,
            list(spec.shape),
            f"{spec.scale:g} * (q - {spec.zero_point})" if spec.scale else "",
        )
        for kind, specs in (("input", source.interface.inputs), ("output", source.interface.outputs))
        for i, spec in enumerate(specs)
    )
    out.print(table("tensor|name|type|shape|real value", rows))
    facts = {
        "signatures": ", ".join(signature.key for signature in source.module.signatures),
        "state": source.graph.state and f"{len(source.graph.state)} tensors, kept from call to call",
        "normalisation": metadata.mean and f"mean {list(metadata.mean)}, std {list(metadata.std)}",
        "labels": metadata.labels and f"{len(metadata.labels.splitlines())} packed in the file",
    }
    for line in (*(f"{name}: {fact}" for name, fact in facts.items() if fact), *placement.explanation):
        out.print(line)
    for chain in placement.chains:
        for i, stage in enumerate(part.stage for part in chain.parts):
            replica = f"replica {stage.replica}, " if len(placement.chains) > 1 else ""
            out.print(f"\n{replica}stage {i}: {len(stage.operators)} operators on {stage.backend}", style="bold")
            out.print("  " + ", ".join(f"{count} {name}" for name, count in Counter(stage.operators).most_common()))
            for note in stage.notes:
                out.print(f"  {note}")
