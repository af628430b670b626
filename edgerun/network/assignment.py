"""Which backend takes each operator, by the order of preference."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from edgerun.backends import COMPILERS, Backend, check_backend_name, default_backends, open_backend
from edgerun.backends.cpu_acc import CpuAcc
from edgerun.cache import Cache
from edgerun.codegen.targets import Target
from edgerun.errors import BackendError, ConfigError, ModelError, suggest
from edgerun.graph import Node
from edgerun.network.model_file import ModelFile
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
        stranded = [node for node, names in self.candidates.items() if not names]
        if not stranded:
            return
        lines: dict[tuple[str, str], str] = {}  # One for each kind of operator and its reasons.
        for node in stranded:
            why = "; ".join(f"{name}: {reason}" for name, reason in self.refusals[node].items())
            lines.setdefault((node.op.name, why), f"subgraph {subgraph} {node}: {why}")
        advice = "" if "CpuRef" in self.refusals[stranded[0]] else " (add CpuRef to `backends` as a fallback)"
        raise ModelError(f"no listed backend can run these operators{advice}:\n  " + "\n  ".join(lines.values()))

    def withdraw(self, nodes: Sequence[Node[Operator]], backend: str, reason: str) -> None:
        """Note that a backend which had accepted these nodes has failed to compile them."""
        for node in nodes:
            if self.candidates[node] == [backend]:
                raise BackendError(f"{backend} cannot run {node}, and no other listed backend can: {reason}")
            self.candidates[node].remove(backend)
            self.refusals[node][backend] = reason
        log.warning("%s cannot run %s, which falls back: %s", backend, nodes[0], reason)


def open_backends(options: ModelOptions, cache: Cache, target: Target | None = None) -> dict[str, Backend]:
    """Open the listed backends whose devices are there, in order. `target` is another machine's CPU to compile for."""
    names = dict.fromkeys(options.backends or default_backends())
    for name in names:
        check_backend_name(name, options.backend_path)
    if options.litert_delegate and "LiteRt" not in names:
        raise ConfigError("litert_delegate is for the LiteRt backend, which `backends` does not list")
    backends = {}
    failures = []
    for name in names:
        if target is not None and name == "GpuAcc":  # Only that machine's own driver can compile for its GPU.
            continue
        try:
            is_for_target = target is not None and name == "CpuAcc"
            backends[name] = CpuAcc(options, cache, target) if is_for_target else open_backend(name, options, cache)
        except BackendError as error:
            failures.append(f"{name} is not available: {error}")
    if not backends:
        raise BackendError("; ".join(failures))
    for failure in failures:
        log.warning("%s; using %s", failure, next(iter(backends)))
    return backends


def assign(model: ModelFile, backends: Mapping[str, Backend], cache: Cache | None = None) -> Assignment:
    """Ask each backend about each node."""
    first = (model.options.backends or default_backends())[0]
    is_forced = _forced(model)
    answers = {name: _ask(backend, model, cache if name in COMPILERS else None) for name, backend in backends.items()}
    candidates = {}
    refusals = {}
    for i, node in enumerate(model.graph.nodes):
        reasons = {
            name: "listed in force_unsupported" if name == first and is_forced(node) else answers[name][i]
            for name in backends
        }
        candidates[node] = [name for name, reason in reasons.items() if reason is None]
        refusals[node] = {name: reason for name, reason in reasons.items() if reason is not None}
    return Assignment(candidates, refusals)


def _ask(backend: Backend, model: ModelFile, cache: Cache | None) -> list[str | None]:
    """Return why the backend cannot take each node. A compiler has to lower a node to know, so its answers are kept."""

    def ask() -> list[str | None]:
        return [backend.why_unsupported(node) for node in model.graph.nodes]

    if cache is None:
        return ask()
    recipe = f"refusals {backend.device}".encode() + model.graph.origin
    return msgspec.json.decode(cache.remember(recipe, lambda: msgspec.json.encode(ask())), type=list[str | None])


def _forced(model: ModelFile) -> Callable[[Node[Operator]], bool]:
    """Check `force_unsupported`, and return a test of whether it lists a node."""
    options = model.options
    written = model.module.subgraphs[model.subgraph].nodes
    used = {node.op.name for node in (*model.graph.nodes, *written)}
    for item in options.force_unsupported:
        if isinstance(item, int) and item >= len(written):
            raise ConfigError(f"force_unsupported: there is no operator {item}; the subgraph has {len(written)}")
        if isinstance(item, str) and item not in OPERATORS and item not in used:
            raise ConfigError(f"force_unsupported: unknown operator {item!r}. {suggest(item, used)}")
    forced = set(options.force_unsupported)
    # An ONNX node or a composite has another name than the operators that it became.
    forced |= {node.index for node in written if node.op.name in forced}
    return lambda node: node.index in forced or node.op.name in forced
