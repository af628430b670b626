"""Which backend takes each operator, by the order of preference."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from edgerun.backends import COMPILERS, Backend, check_backend_name, default_backends, open_backend
from edgerun.cache import Cache
from edgerun.errors import BackendError, ConfigError, ModelError, suggest
from edgerun.graph import Node
from edgerun.network.source import Source
from edgerun.ops import OPERATORS, Operator
from edgerun.options import ModelOptions

log = logging.getLogger("edgerun")


@dataclass(frozen=True)
class Assignment:
    """For each node, the backends that can run it (best first) and why any other one cannot."""

    candidates: Mapping[Node[Operator], list[str]]
    refusals: Mapping[Node[Operator], dict[str, str]]

    def require_complete(self, subgraph: int) -> None:
        """Raise `ModelError`, naming every kind of operator that is left without a backend."""
        if stranded := [node for node, names in self.candidates.items() if not names]:
            lines = {
                (node.op.name, why): f"subgraph {subgraph} {node}: {why}"
                for node in reversed(stranded)
                for why in ["; ".join(f"{name}: {reason}" for name, reason in self.refusals[node].items())]
            }
            advice = "" if "CpuRef" in self.refusals[stranded[0]] else " (add CpuRef to `backends` as a fallback)"
            raise ModelError(f"no listed backend can run these operators{advice}:\n  " + "\n  ".join(lines.values()))

    def withdraw(self, nodes: Sequence[Node[Operator]], backend: str, reason: str) -> None:
        for node in nodes:
            if self.candidates[node] == [backend]:
                raise BackendError(f"{backend} cannot run {node}, and no other listed backend can: {reason}")
            self.candidates[node].remove(backend)
            self.refusals[node][backend] = reason
        log.warning("%s cannot run %s, which falls back: %s", backend, nodes[0], reason)


def open_backends(options: ModelOptions, cache: Cache) -> dict[str, Backend]:
    """The listed backends whose devices are there, in order."""
    names = dict.fromkeys(options.backends or default_backends())
    for name in names:
        check_backend_name(name, options.backend_path)
    if options.litert_delegate and "LiteRt" not in names:
        raise ConfigError("litert_delegate is for the LiteRt backend, which `backends` does not list")
    backends, failures = {}, []
    for name in names:
        try:
            backends[name] = open_backend(name, options, cache)
        except BackendError as error:
            failures.append(f"{name} is not available: {error}")
    if not backends:
        raise BackendError("; ".join(failures))
    for failure in failures:
        log.warning("%s; using %s", failure, next(iter(backends)))
    return backends


def assign(
    source: Source, backends: Mapping[str, Backend], options: ModelOptions, cache: Cache | None = None
) -> Assignment:
    first, is_forced = (options.backends or default_backends())[0], _forced(source, options)
    answers = {name: _ask(backend, source, cache if name in COMPILERS else None) for name, backend in backends.items()}
    candidates, refusals = {}, {}
    for i, node in enumerate(source.graph.nodes):
        reasons = {
            name: "listed in force_unsupported" if name == first and is_forced(node) else answers[name][i]
            for name in backends
        }
        candidates[node] = [name for name, reason in reasons.items() if reason is None]
        refusals[node] = {name: reason for name, reason in reasons.items() if reason is not None}
    return Assignment(candidates, refusals)


def _ask(backend: Backend, source: Source, cache: Cache | None) -> list[str | None]:
    """Why it cannot take each node. A compiler has to lower them to know, which would be a sixth of a warm start."""

    def ask() -> list[str | None]:
        return [backend.why_unsupported(node) for node in source.graph.nodes]

    if cache is None:
        return ask()
    shapes, kinds = [x.shape for x in source.graph.inputs], [type(node.op) for node in source.graph.nodes]
    recipe = repr(("refusals", backend.device, source.subgraph, shapes, kinds)).encode()
    stored = cache.remember(recipe + hashlib.sha256(source.data).digest(), lambda: msgspec.json.encode(ask()))
    return msgspec.json.decode(stored, type=list[str | None])


def _forced(source: Source, options: ModelOptions) -> Callable[[Node[Operator]], bool]:
    count = len(source.module.subgraphs[source.subgraph].nodes)
    used = {node.op.name for node in source.graph.nodes}
    for item in options.force_unsupported:
        if isinstance(item, int) and item >= count:
            raise ConfigError(f"force_unsupported: there is no operator {item}; the subgraph has {count}")
        if isinstance(item, str) and item not in OPERATORS and item not in used:
            raise ConfigError(f"force_unsupported: unknown operator {item!r}. {suggest(item, used)}")
    forced = set(options.force_unsupported)
    return lambda node: node.index in forced or node.op.name in forced
