"""Taking a running deployment from one blueprint to the next, by changing only what differs."""

from collections.abc import Callable, Collection

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.deployment.checked import CheckedDeployment
from edgerun.engine.asynchronous import Engine
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.pipeline import Pipeline
from edgerun.tasks.feeder import Feeder

_NEEDING_A_RESTART = ("engine", "history", "monitor")


def check_reloadable(running: CheckedDeployment, wanted: CheckedDeployment) -> None:
    for key in _NEEDING_A_RESTART:
        if getattr(wanted.config, key) != getattr(running.config, key):
            raise (wanted.where / key).error("a change here needs a restart")


async def load_models(engine: Engine, blueprint: CheckedDeployment, running: Collection[DeployedModel] = ()) -> None:
    """Compile the models that are not running yet. If one fails, none of them stays loaded."""
    loaded = []
    try:
        for name, model in blueprint.models.items():
            if model not in running:
                with (blueprint.where / "models" / name).blamed():
                    network = await engine.load(blueprint.model_to_load(name), name=name)
                model.feeder = Feeder(network, model.processing)
                loaded.append(model)
    except BaseException:
        with trio.CancelScope(shield=True):
            await unload_models(loaded)
        raise


async def unload_models(models: Collection[DeployedModel]) -> None:
    for model in models:
        await model.feeder.network.aclose()


async def switch_pipelines(
    pipelines: list[Pipeline], wanted: CheckedDeployment, start: Callable[[Pipeline], None]
) -> None:
    """Make the list hold the blueprint's pipelines. One whose source is unchanged goes on, and keeps its memory."""
    running = {pipeline.name: pipeline for pipeline in pipelines}
    kept = {new.name: running.pop(new.name) for new in wanted.pipelines if _goes_on(running.get(new.name), new)}

    successors = [outlet.sink for new in wanted.pipelines for outlet in new.outlets]
    for outlet in (outlet for old in pipelines for outlet in old.outlets):
        outlet.sink.foresee(successors)

    # All that is to end ends first, since a device or a file may pass from one pipeline to another.
    async with bare_nursery() as nursery:
        for new in wanted.pipelines:
            if new.name in kept:
                nursery.start_soon(kept[new.name].switch_to, new)
        for leaving in running.values():
            leaving.stop()
            nursery.start_soon(leaving.has_ended.wait)

    pipelines[:] = wanted.pipelines[:] = [kept.get(new.name, new) for new in wanted.pipelines]
    for pipeline in pipelines:
        if pipeline.name in kept:
            pipeline.open_outlets()
        else:
            start(pipeline)


def _goes_on(old: Pipeline | None, new: Pipeline) -> bool:
    """A file that has finished stays finished unless its pipeline has changed. One that has failed starts again."""
    if old is None or old.failure or old.config.source != new.config.source:
        return False
    return old.takes_frames or old.config == new.config
