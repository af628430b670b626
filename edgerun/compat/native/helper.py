"""The helper's process, which answers one delegate's requests. `delegate.c` says what each message holds."""

import contextlib
import logging
import os
import platform
import secrets
import select
import signal
import socket
from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.runtime.loaded_driver import driver_code
from edgerun.backends.cpu_acc.settings import threads_per_request
from edgerun.cache import Cache
from edgerun.compat.armnn.delegate import read_options
from edgerun.compat.armnn.observed import Observed, review
from edgerun.compat.native.description import read_description
from edgerun.compat.native.image import write_driver, write_partition
from edgerun.compat.native.messages import NUMBER, PROTOCOL_VERSION, Kind, MessageReader, MessageWriter
from edgerun.compat.native.partitions import Partition, claimed_nodes, cut_out, declined_nodes
from edgerun.cores import topology
from edgerun.errors import BackendError, ConfigError, EdgerunError, ModelError
from edgerun.graph import Graph, Module, Node
from edgerun.network.assignment import Assignment, assign, open_backends
from edgerun.network.interface import Interface
from edgerun.network.model_file import ModelFile
from edgerun.network.planner import Planner
from edgerun.notices import log
from edgerun.ops import Operator

IDLE_SECONDS = 10  # After these it ends, to give its memory back, unless it runs a partition.
_SOCKET = 3  # The file descriptor that `helper.c` gives it.
_NATIVE = 0  # The handle of a partition that the C runs.


class Helper:
    """Answers the delegate's messages, in a process of its own."""

    def __init__(self, greeting: MessageReader, reply: MessageWriter) -> None:
        if greeting.number() != PROTOCOL_VERSION:
            raise ConfigError("this library was built by another version of edgerun; run `edgerun delegate` again")
        self._settings = read_options({greeting.text(): greeting.text().strip() for _ in range(greeting.number())})
        listed = self._settings.model.get("backends") or ["CpuAcc"]
        if self._settings.fallback:  # LiteRT's own kernels are faster than CpuRef's, and need no other process.
            listed = [name for name in listed if name != "CpuRef"] or listed
        self._options = replace(self._settings, fallback=False).options(backends=listed)
        self._cache = Cache(self._options.cache, self._options.cached_network)
        self._backends = open_backends(self._options, self._cache)
        self.hosted: dict[int, Observed] = {}  # The partitions that run here, by handle.
        write_driver(reply, driver_code(platform.machine(), self._cache))
        reply.rows(topology().cores_for(0) or ())

    def answer(self, kind: Kind, request: MessageReader, reply: MessageWriter) -> None:
        answers = {
            Kind.CLAIM: self._claim,
            Kind.PREPARE: self._prepare,
            Kind.RUN: self._run,
            Kind.RELEASE: self._release,
        }
        answers[kind](request, reply)

    def _claim(self, request: MessageReader, reply: MessageWriter) -> None:
        description = read_description(request)
        declined = declined_nodes(description, self._refusals)
        reasons = [f"{node}: {declined[node]}" for node in description.nodes if node in declined]
        if declined and not self._settings.fallback:
            raise ModelError(
                "disable-tflite-runtime-fallback is set, but LiteRT would have to run " + "; ".join(reasons)
            )
        for reason in reasons:
            log.info("LiteRT keeps %s", reason)
        claimed = claimed_nodes(description, declined)
        log.info("The delegate claims %d of %d nodes", len(claimed), len(description.nodes))
        reply.ints(claimed)

    def _prepare(self, request: MessageReader, reply: MessageWriter) -> None:
        description = read_description(request)
        indices, outputs = set(request.ints()), request.ints()
        partition = cut_out(description, indices, outputs)
        model = self._as_model(partition.graph)
        is_watched = self._settings.profile or self._settings.print_intermediates
        is_native = not is_watched and all(names[:1] == ["CpuAcc"] for names in self._assign(model).candidates.values())
        handle = _NATIVE if is_native else self._host(model)
        log.info("A partition of %d nodes runs %s", len(indices), "natively" if is_native else "in the helper")

        reply.numbers(handle)
        for numbers in (partition.watched, partition.inputs, partition.outputs):
            reply.ints(numbers)
        reply.numbers(len(outputs))
        # The variables, which come after these, keep their shapes.
        for number, x in zip(outputs, partition.graph.outputs, strict=False):
            reply.numbers(number)
            reply.ints(x.shape)
        if is_native:
            review(model, self._settings)
            self._write_native(partition, reply)

    def _write_native(self, partition: Partition, reply: MessageWriter) -> None:
        graph = replace(partition.graph, outputs=tuple(x for x in partition.graph.outputs if x.data is None))
        program = Planner(self._as_model(graph), self._cache, self._backends).program(graph) if graph.nodes else None
        write_partition(reply, partition, program, threads_per_request(self._options))

    def _host(self, model: ModelFile) -> int:
        """CpuRef stands by, since a backend may decline a node that it had taken with other shapes."""
        handle = 1 + secrets.randbits(62)  # So that a later process does not take it for one of its own.
        self.hosted[handle] = Observed(model.with_options(backends=(*self._backends, "CpuRef")), self._settings)
        return handle

    def _run(self, request: MessageReader, reply: MessageWriter) -> None:
        if (model := self.hosted.get(request.number())) is None:
            raise BackendError("the helper process that ran this model is gone; make a new interpreter")
        inputs = [np.frombuffer(request.blob(), spec.dtype).reshape(spec.shape) for spec in model.inputs]
        for array in model.run_observed(inputs):
            reply.blob(array.tobytes())

    def _release(self, request: MessageReader, reply: MessageWriter) -> None:
        model = self.hosted.pop(request.number(), None)
        if model is not None and model.profiler is not None:
            print(model.profiler.report())

    def _refusals(self, graph: Graph[Operator]) -> dict[Node[Operator], str]:
        assignment = self._assign(self._as_model(graph))
        stranded = (node for node, names in assignment.candidates.items() if not names)
        return {node: ", ".join(map(": ".join, assignment.refusals[node].items())) for node in stranded}

    def _assign(self, model: ModelFile) -> Assignment:
        return assign(model, self._backends, self._cache)

    def _as_model(self, graph: Graph[Operator]) -> ModelFile:
        return ModelFile(
            name="the partition",
            options=self._options,
            data=b"",
            data_hash=graph.origin,
            bundle=None,
            integer_layers=(),
            module=Module((graph,)),
            subgraph=0,
            original=graph,
            graph=graph,
            interface=Interface(graph.inputs, graph.outputs, {}, {}),
        )


def serve() -> None:
    """Answer requests until the host hangs up, or has had none for a while."""
    os.closerange(_SOCKET + 1, os.sysconf("SC_OPEN_MAX"))  # A host may not have marked its own files to be closed.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # The compiler waits for its children, whatever the host does.
    logging.basicConfig(format="edgerun: %(message)s")
    helper = None
    with contextlib.suppress(ConnectionError), socket.socket(fileno=_SOCKET) as host, host.makefile("rb") as requests:
        while select.select([host], [], [], None if helper and helper.hosted else IDLE_SECONDS)[0]:
            if not (header := requests.read(NUMBER.size)):
                break
            request = MessageReader(requests.read(*NUMBER.unpack(header)))
            reply = MessageWriter()
            reply.text("")
            try:
                kind = Kind(request.number())
                if helper is None:
                    helper = Helper(request, reply)
                else:
                    helper.answer(kind, request, reply)
            except (EdgerunError, MemoryError) as error:
                reply = MessageWriter()
                reply.text(str(error) or "there is not enough memory")
            print(end="", flush=True)  # What `debug-data` has printed belongs before whatever the host prints next.
            host.sendall(NUMBER.pack(len(reply.content)))
            host.sendall(reply.content)
