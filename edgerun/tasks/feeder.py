"""Running a task's network in an engine, on pictures or on parts of them."""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence

import trio

from edgerun.backends import Buffer
from edgerun.cores import available_cores
from edgerun.errors import DeadlineExceeded
from edgerun.network.interface import Outputs
from edgerun.options import Priority
from edgerun.scheduler.network import Network
from edgerun.tasks.processing import Processing
from edgerun.vision.decoders.base import Window
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Record
from edgerun.vision.warp.preprocess import Preprocessor

_SPARE_REQUESTS = 4  # Beyond two for each core, so that a GPU has work too.


def requests_in_flight() -> int:
    """Return how many requests of one priority keep every worker busy."""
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

    def __init__(self, network: Network, processing: Processing) -> None:
        self.network = network
        self.processing = processing
        self._spare_inputs: list[Buffer] = []
        self._room: defaultdict[Priority, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(requests_in_flight()))

    def session(self) -> "Feeder":
        """Return a feeder with a fresh state of its own, which shares this one's network and inputs."""
        twin = copy.copy(self)
        twin.network = self.network.session()
        return twin

    async def find(
        self, picture: Picture, priority: Priority, crop: Affine | None = None, deadline: float = math.inf
    ) -> Record | None:
        """Return what the decoder makes of the picture, or of the part of it that `crop` maps the input to."""
        decoder = self.processing.decoder
        if crop is None:
            window = self.processing.whole(picture)
            return decoder.decode(await self._run(picture, window, priority, deadline), window)
        window = Window(crop, picture.width, picture.height)
        return decoder.decode_crop(await self._run(picture, window, priority, deadline, repeat_edge=True), window)

    async def find_in(
        self, picture: Picture, priority: Priority, tile: Sequence[float], deadline: float
    ) -> Record | None:
        """Return what the decoder makes of one box of the picture, as if that were a picture of its own."""
        left, top, right, bottom = tile
        centre = (left + right) / 2, (top + bottom) / 2
        to_picture = self.processing.preprocessor.fit(centre, (right - left, bottom - top))
        window = Window(to_picture, picture.width, picture.height)
        return self.processing.decoder.decode(await self._run(picture, window, priority, deadline), window)

    async def _run(
        self, picture: Picture, window: Window, priority: Priority, deadline: float, repeat_edge: bool = False
    ) -> Outputs:
        room = self._room[priority]
        with trio.move_on_at(deadline) as waiting:
            await room.acquire()
        if waiting.cancelled_caught:
            raise DeadlineExceeded(f"{self.network.name} had no room for the picture before its deadline")
        try:
            buffer = self._spare_inputs.pop() if self._spare_inputs else self.network.input_buffer()
            await fill_input(self.processing.preprocessor, buffer, picture, window.to_picture, repeat_edge)
            timeout = None if deadline == math.inf else max(deadline - trio.current_time(), 0)
            outputs = await self.network.infer(buffer, priority=priority, timeout=timeout)
        finally:
            room.release()
        self._spare_inputs.append(buffer)  # Not after an error, when a worker may still be reading it.
        return outputs
