"""Running a network in an engine, on sound."""

from collections.abc import Sequence

from edgerun.actors.request import Request, rank_of
from edgerun.graph import Array
from edgerun.options import Priority
from edgerun.scheduler.network import Network
from edgerun.sound.given_sound import to_samples
from edgerun.tasks.result import Result
from edgerun.tasks.sound import Hearing, SoundProcessing
from edgerun.vision.records import Record


class SoundFeeder:
    """Gives a network windows of sound, in order. It stands in for a `Feeder` in an engine's tasks."""

    def __init__(self, network: Network, processing: SoundProcessing) -> None:
        self.network = network
        self.processing = processing

    def session(self) -> "SoundFeeder":
        """Return a feeder with a fresh state of its own."""
        return SoundFeeder(self.network.session(), self.processing)

    def takes_long_to_open(self, given: object) -> bool:
        return True

    def open(self, given: object, color: object, copy: bool) -> Array:
        return to_samples(given, self.processing.config.rate)

    async def answer(self, samples: Array, priority: Priority, deadline: float) -> Result:
        """Return what is heard in a whole sound."""
        self.network.reset()
        hearing = Hearing(self.processing)
        return hearing.result(await self.hear(hearing, hearing.all_windows(samples), priority, deadline))

    async def hear(
        self, hearing: Hearing, windows: Sequence[Array], priority: Priority, deadline: float
    ) -> list[Record]:
        """Return the classes of each window in turn."""
        session = self.network._session
        heard = []
        for window in windows:
            session.check_open()
            request = Request(session.interface.accept(hearing.inputs(window)), rank_of(priority), deadline)
            heard += hearing.classes(await session.run(request))
        return heard
