"""The runner that is a Ray cluster.

Each recording is a Ray task, so Ray chooses its node, and runs it again if that node dies. The task hands it to the
node's one actor, which holds the engine and the models.
"""

import itertools
import logging
import math
import os
import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ray
import trio
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from edgerun.batch.runners import Report
from edgerun.batch.spec import BatchSpec
from edgerun.batch.worker import Outcome, RecordingJob, Worker, open_worker
from edgerun.engine.loop_thread import LoopThread
from edgerun.engine.portal import Portal
from edgerun.errors import BackendError, ConfigError, EdgerunError

RETRIES = 3  # For each recording whose node or process dies.
_TASKS_FOR_A_CORE = 2  # So that a core has work while a file is being opened or finished.
_SUBMITTED_FOR_A_CORE = 8  # Tasks that Ray is told of at once, which bounds the memory here.
_POLL_SECONDS = 0.2


class _Order(NamedTuple):
    """What a node needs to find the spec on the shared storage."""

    file: Path
    pipeline: str
    digest: str


class _NodeEngine:
    """The actor. A fault in opening it is kept for its calls, so that it comes back as one of edgerun's own errors."""

    def __init__(self, order: _Order, cores: int) -> None:
        self._loop: Portal[Worker] | EdgerunError
        try:
            spec = BatchSpec(order.file, order.pipeline)
            if spec.digest != order.digest:
                raise ConfigError(f"{order.file}, its models or its steps are not the same there as here")
            # The block is never left, since the actor ends with its process.
            self._loop = LoopThread(partial(open_worker, spec, cores), lambda portal: portal).__enter__()
        except EdgerunError as error:
            self._loop = type(error)(f"on the node {os.uname().nodename}: {error}")

    def run(self, job: RecordingJob) -> Outcome | EdgerunError:
        if isinstance(self._loop, EdgerunError):
            return self._loop
        try:
            return self._loop.call(partial(self._loop.subject.run, job))
        except EdgerunError as error:
            return error


def _run_here(run: str, job: RecordingJob) -> Outcome | EdgerunError:
    """The task. On a node that has only just joined, it waits for the actor to be made."""
    while True:
        try:
            engine = ray.get_actor(f"{run} {ray.get_runtime_context().get_node_id()}")
        except ValueError:
            time.sleep(_POLL_SECONDS)
        else:
            # In ray.get, the task would give its CPU back, and Ray would pile more tasks on this node.
            return engine.run.remote(job).future().result()


class Cluster:
    """Runs the jobs as tasks on a Ray cluster."""

    def __init__(self, spec: BatchSpec, address: str) -> None:
        self.frames = 0
        self._address = address
        self._order = _Order(spec.top.file, spec.name, spec.digest)
        self._run = f"edgerun {uuid.uuid4()}"  # Tells this run's actors from another's.
        self._engines: dict[str, Any] = {}  # By node. They belong to this process, so they end with it.

    async def run(self, jobs: Iterator[RecordingJob], report: Report) -> None:
        try:
            ray.init(self._address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise ConfigError(f"--ray: cannot connect to {self._address}: {error}") from None
        try:
            await self._run_connected(jobs, report)
        finally:
            ray.shutdown()

    async def _run_connected(self, jobs: Iterator[RecordingJob], report: Report) -> None:
        retried = {"max_retries": RETRIES, "retry_exceptions": [RayActorError]}
        task: Any = ray.remote(num_cpus=1 / _TASKS_FOR_A_CORE, **retried)(_run_here)
        submitted: dict[Any, RecordingJob] = {}
        while True:
            room = _SUBMITTED_FOR_A_CORE * max(self._equip_nodes(), 1) - len(submitted)
            submitted |= {task.remote(self._run, job): job for job in itertools.islice(jobs, max(room, 0))}
            if not submitted:
                return
            ready, _ = await trio.to_thread.run_sync(partial(ray.wait, list(submitted), timeout=_POLL_SECONDS))
            for reference in ready:
                outcome = _outcome_of(reference, submitted.pop(reference))
                self.frames += outcome.frames
                await report(outcome)

    def _equip_nodes(self) -> int:
        """Give an actor to each node that lacks one, and return how many cores the nodes have."""
        living = (node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU"))
        cores_by_node = {node["NodeID"]: math.ceil(node["Resources"]["CPU"]) for node in living}
        for node, cores in cores_by_node.items():
            if node not in self._engines:
                actor: Any = ray.remote(num_cpus=0, max_restarts=-1)(_NodeEngine)  # Only the task is tried again.
                self._engines[node] = actor.options(
                    name=f"{self._run} {node}",
                    max_concurrency=_TASKS_FOR_A_CORE * cores,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
                ).remote(self._order, cores)
        return sum(cores_by_node.values())


def _outcome_of(reference: Any, job: RecordingJob) -> Outcome:
    try:
        result = ray.get(reference)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if not isinstance(cause, RayError):  # Such as a node that lacks edgerun.
            raise BackendError(f"a node cannot run edgerun: {cause!r}") from None
        return Outcome(job, problem=f"its node or process was lost at every try ({type(cause).__name__})")
    if isinstance(result, EdgerunError):
        raise result
    return result
