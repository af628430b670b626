"""Running a network in an engine on parts of pictures."""

import copy
from collections import defaultdict

import trio

from edgerun.backends import Buffer
from edgerun.cores import available_cores
from edgerun.network.interface import Outputs
from edgerun.options import Priority
from edgerun.scheduler.network import Network
from edgerun.tasks.geometry import Affine
from edgerun.tasks.picture import Picture
from edgerun.tasks.preprocess import Preprocessor

_SPARE_REQUESTS = 4  # Beyond two for each core, so that a GPU has work too.


def requests_in_flight() -> int:
    """How many requests of one priority keep every worker busy."""
    return 2 * available_cores() + _SPARE_REQUESTS


async def fill_input(
    preprocessor: Preprocessor, buffer: Buffer, picture: Picture, to_picture: Affine, repeat_edge: bool = False
) -> None:
    """Sample the picture into the buffer, on a thread unless that is quick. The first use of a format compiles."""
    if preprocessor.is_quick(picture):
        preprocessor.fill(buffer.array, picture, to_picture, repeat_edge)
    else:
        await trio.to_thread.run_sync(preprocessor.fill, buffer.array, picture, to_picture, repeat_edge)


class Feeder:
    """An input is filled only when its turn is near, so memory does not grow with the cameras or the crops."""

    def __init__(self, network: Network, preprocessor: Preprocessor) -> None:
        self._network = network
        self._preprocessor = preprocessor
        self._spare_inputs: list[Buffer] = []
        self._room: defaultdict[Priority, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(requests_in_flight()))

    def session(self) -> "Feeder":
        """Return a feeder with a fresh state of its own, which shares this one's network and inputs."""
        twin = copy.copy(self)
        twin._network = self._network.session()
        return twin

    async def infer(self, picture: Picture, to_picture: Affine, priority: Priority, repeat_edge: bool) -> Outputs:
        """Run the network on the part of the picture that `to_picture` maps its input to."""
        async with self._room[priority]:
            buffer = self._spare_inputs.pop() if self._spare_inputs else self._network.input_buffer()
            await fill_input(self._preprocessor, buffer, picture, to_picture, repeat_edge)
            outputs = await self._network.infer(buffer, priority=priority)
        self._spare_inputs.append(buffer)  # Not after an error, when a worker may still be reading it.
        return outputs
