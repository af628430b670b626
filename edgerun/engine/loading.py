"""From a caller's path and keywords to a loaded network or task. Files are read off the event loop."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from edgerun.actors.concurrency import HelperThread
from edgerun.network.content import ModelLike
from edgerun.network.model_file import ModelFile, open_model
from edgerun.options import ModelOptions, from_keywords
from edgerun.scheduler.network import Network
from edgerun.scheduler.scheduler import Scheduler
from edgerun.scheduler.session import Session

if TYPE_CHECKING:
    from edgerun.tasks.feeder import Feeder
    from edgerun.tasks.sound_feeder import SoundFeeder


async def load_session(
    scheduler: Scheduler, model: ModelLike | ModelFile, name: str | None, options: Mapping[str, Any]
) -> Session:
    """A `ModelFile` was opened earlier, to be checked, and has its options with it."""
    scheduler.check_open()
    if not isinstance(model, ModelFile):
        checked = from_keywords(ModelOptions, options)
        async with HelperThread("load") as thread:
            model = await thread.call(partial(open_model, model, checked, options, may_stay_open=True))
    return await scheduler.load(model, name)


async def load_feeder(
    scheduler: Scheduler, model: ModelLike, name: str | None, options: Mapping[str, Any]
) -> "Feeder | SoundFeeder":
    from edgerun.tasks.feeder import Feeder  # A program that passes only tensors does without tasks.
    from edgerun.tasks.processing import Processing, describe
    from edgerun.tasks.sound import build_any_processing
    from edgerun.tasks.sound_feeder import SoundFeeder

    scheduler.check_open()
    async with HelperThread("load") as thread:
        processing = await thread.call(lambda: build_any_processing(describe(model, options, name)))
    network = Network(await scheduler.load(processing.network, name))
    return Feeder(network, processing) if isinstance(processing, Processing) else SoundFeeder(network, processing)
