"""A reload: taking a running deployment to the next version of its file, by changing only what differs.

`Deployment.apply` goes through these stages. The cameras run on throughout.

1. The new file is checked, and its new models are compiled. A fault here changes nothing.
2. A pipeline whose source and `hide` are unchanged is *kept*. Between two frames it switches to the new steps and
   sinks, each of which takes over the `memory` of the one that it replaces. A sink that is unchanged is not replaced.
3. All that is gone ends: the other pipelines, and the replaced steps and sinks, once their frames are through.
4. Only then do the new pipelines and sinks start, since a device or a file may pass from an old one to a new one.
   Meanwhile, the records for the new sinks have waited in their queues.
5. The models that are no longer used are unloaded.
"""

from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import TypeVar

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.deployment.checked import CheckedDeployment
from edgerun.engine.asynchronous import Engine
from edgerun.pipeline.chain import Chain, StepRunner
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.notifications import Reloading
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.sequencer import Sequencer
from edgerun.pipeline.sinks.worker import SinkWorker

T = TypeVar("T")
_NEEDING_A_RESTART = ("engine", "history", "monitor")


def check_reloadable(running: CheckedDeployment, wanted: CheckedDeployment) -> None:
    for key in _NEEDING_A_RESTART:
        if getattr(wanted.config, key) != getattr(running.config, key):
            raise (wanted.where / key).error("a change here needs a restart")


async def load_models(engine: Engine, checked: CheckedDeployment, running: Collection[DeployedModel] = ()) -> None:
    """Compile the models that are not running yet. If one fails, none of them stays loaded."""
    loaded = []
    try:
        for name, model in checked.models.items():
            if model not in running:
                with (checked.where / "models" / name).blamed():
                    network = await engine.load(checked.model_to_load(name), name=name)
                model.attach(network)
                loaded.append(model)
    except BaseException:
        with trio.CancelScope(shield=True):
            await unload_models(loaded)
        raise


async def unload_models(models: Collection[DeployedModel]) -> None:
    for model in models:
        await model.network.aclose()


async def switch_pipelines(
    pipelines: list[Pipeline], wanted: CheckedDeployment, start: Callable[[list[Pipeline]], Awaitable[None]]
) -> None:
    """Make the list hold the wanted pipelines. These are stages 2 to 4."""
    leaving = {pipeline.name: pipeline for pipeline in pipelines}
    kept = {new.name: leaving.pop(new.name) for new in wanted.pipelines if _is_kept(leaving.get(new.name), new)}
    switching = [(kept[new.name], new) for new in wanted.pipelines if new.name in kept and kept[new.name].takes_frames]

    # Nothing is awaited until every pipeline has switched, so no frame can come between these.
    for old, new in switching:
        _take_over_steps(new.chain, old.chain, old.frames_taken)
        _take_over_sinks(new.chain, old.chain)
    # An MQTT sink must know whether any pipeline still announces its device.
    reloading = Reloading([worker.sink for new in wanted.pipelines for worker in new.chain.sinks])
    for worker in (worker for old in pipelines for worker in old.chain.sinks):
        worker.sink.listen(reloading)
    for old, new in switching:
        old.switch_to(new)

    async with bare_nursery() as nursery:
        for old, _ in switching:
            nursery.start_soon(old.close_replaced)
        for old in leaving.values():
            old.stop()
            nursery.start_soon(old.has_ended.wait)

    # Both lists change in place. The `Deployment` shares the first with the monitor's routes.
    # The second becomes that of the running `CheckedDeployment`, which must name the pipelines that really run.
    pipelines[:] = wanted.pipelines[:] = [kept.get(new.name, new) for new in wanted.pipelines]
    for pipeline in kept.values():
        pipeline.sink_group.open_waiting()
    await start([pipeline for pipeline in pipelines if pipeline.name not in kept])


def _is_kept(old: Pipeline | None, new: Pipeline) -> bool:
    """Return whether the old pipeline stays, in place of starting the new one.

    A file that has finished stays finished unless its pipeline has changed. One that has failed starts again.
    """
    if old is None or old.failure or (old.config.source, old.config.hide) != (new.config.source, new.config.hide):
        return False
    return old.takes_frames or old.config == new.config


def _take_over_steps(new: Chain, old: Chain, next_frame: int) -> None:
    """A step replaces the one that had its type and name."""
    unclaimed = list(old.runners)
    for runner in new.runners:
        earlier = _pop_first(unclaimed, partial(_is_same_step, runner))
        if earlier is not None:
            runner.step.memory = earlier.step.memory
            runner.timing = earlier.timing
        if runner.order is not None:
            # The frames in flight must pass the earlier step before any reaches the memory that the two share.
            runner.order = (earlier and earlier.order) or Sequencer(next_frame)


def _take_over_sinks(new: Chain, old: Chain) -> None:
    """A sink that has changed replaces the one of its type that had its target, or else the next of its type."""
    unclaimed = list(old.sinks)
    for i, worker in enumerate(new.sinks):
        new.sinks[i] = _pop_first(unclaimed, partial(_is_unchanged, worker)) or worker
    changed = [worker for worker in new.sinks if worker not in old.sinks]
    with_new_targets = _pair_sinks(changed, unclaimed, _has_same_type_and_target)
    _pair_sinks(with_new_targets, unclaimed, _has_same_type)


def _pair_sinks(
    workers: list[SinkWorker], unclaimed: list[SinkWorker], fits: Callable[[SinkWorker, SinkWorker], bool]
) -> list[SinkWorker]:
    """Make each worker the successor of the first unclaimed one that fits. Return those for which none does."""
    unpaired = []
    for worker in workers:
        if (earlier := _pop_first(unclaimed, partial(fits, worker))) is None:
            unpaired.append(worker)
        else:
            worker.sink.memory = earlier.sink.memory
            earlier.sink.has_successor = True
            earlier.successor = worker
    return unpaired


def _is_same_step(new: StepRunner, old: StepRunner) -> bool:
    return type(new.step) is type(old.step) and new.step.name == old.step.name


def _is_unchanged(new: SinkWorker, old: SinkWorker) -> bool:
    return new.sink.identity == old.sink.identity


def _has_same_type(new: SinkWorker, old: SinkWorker) -> bool:
    return type(new.sink) is type(old.sink)


def _has_same_type_and_target(new: SinkWorker, old: SinkWorker) -> bool:
    return _has_same_type(new, old) and new.sink.target == old.sink.target


def _pop_first(candidates: list[T], fits: Callable[[T], bool]) -> T | None:
    return next((candidates.pop(i) for i, candidate in enumerate(candidates) if fits(candidate)), None)
