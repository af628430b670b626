"""Running a task's network in an engine, on pictures or on parts of them."""

import copy
import math
from collections import defaultdict
from typing import Any

import trio

from edgerun.actors.limits import pictures_in_flight
from edgerun.actors.request import Request, late, rank_of
from edgerun.backends import Buffer
from edgerun.errors import DeadlineExceeded
from edgerun.graph import Shape
from edgerun.network.camera_state import CameraState
from edgerun.network.interface import Outputs
from edgerun.options import Priority
from edgerun.scheduler.network import Network
from edgerun.scheduler.session import Session
from edgerun.tasks.processing import Processing
from edgerun.tasks.result import Result
from edgerun.vision.decoders.base import Window
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.pictures.given_picture import Color, takes_long_to_open, to_picture
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Details
from edgerun.vision.warp.preprocess import Preprocessor


async def fill_input(
    preprocessor: Preprocessor, buffer: Buffer, picture: Picture, to_picture: Affine, repeat_edge: bool = False
) -> None:
    """Sample the picture into the buffer, on a thread unless that is quick. The first use of a format compiles."""
    if preprocessor.is_quick(picture):
        preprocessor.fill(buffer.array, picture, to_picture, repeat_edge)
    else:
        await trio.to_thread.run_sync(preprocessor.fill, buffer.array, picture, to_picture, repeat_edge)


class Feeder:
    """Gives a network its pictures.

    An input is filled only when its turn is near, so memory does not grow with the cameras or the crops.
    """

    def __init__(self, network: Network, processing: Processing) -> None:
        self.network = network
        self.processing = processing
        self._picture_size = (0, 0)  # The latest.
        self._sized: dict[tuple[Shape, ...], Feeder] = {}  # For other sizes of picture.
        self._spare_inputs: list[Buffer] = []
        self._room: defaultdict[Priority, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(pictures_in_flight()))

    @property
    def cameras(self) -> list[CameraState]:
        """What an incremental model keeps of this feeder's pictures, at each size that it has run."""
        states = (feeder.network._session.camera for feeder in (self, *self._sized.values()))
        return [state for state in states if state is not None and state.size]

    def session(self, is_camera: bool = True) -> "Feeder":
        """Return a feeder with a fresh state of its own, which shares this one's network and inputs.

        Without `is_camera`, its pictures are unrelated, as crops are, and each is computed whole.
        """
        session = self.network._session
        session.check_open()
        twin = copy.copy(self)
        twin.network = Network(Session(session.service, is_camera=is_camera))
        twin._sized = {}
        return twin

    async def for_size(self, width: float, height: float, deadline: float = math.inf) -> "Feeder":
        """Return the feeder for a picture, or a part of one, of this size. That may have to load the model for it."""
        if (shapes := self.processing.shapes_for(width, height)) is None:
            return self
        if shapes not in self._sized:
            session = self.network._session
            with trio.move_on_at(deadline) as waiting:
                service = await session.service.variants.get(shapes, lambda: self.processing.at_shapes(shapes).network)
            if waiting.cancelled_caught:
                raise late()
            network = Network(Session(service, is_camera=session.camera is not None))
            self._sized.setdefault(shapes, Feeder(network, self.processing.at_shapes(shapes)))
        return self._sized[shapes]

    def forget(self) -> None:
        """Have an incremental model compute the next picture whole."""
        for feeder in (self, *self._sized.values()):
            feeder.network.reset()

    def takes_long_to_open(self, given: object) -> bool:
        return takes_long_to_open(given)

    def open(self, given: Any, color: Color, copy: bool) -> Picture:
        return to_picture(given, color, copy)

    async def answer(self, picture: Picture, priority: Priority, deadline: float) -> Result:
        """Return what is found in a whole picture."""
        feeder = await self.for_size(picture.width, picture.height)
        window = feeder.processing.whole(picture, Details())
        outputs = await feeder.run(picture, window, priority, deadline)
        return Result(picture, self.processing.name, feeder.processing.decoder.decode(outputs, window), window.details)

    async def run(
        self,
        picture: Picture,
        window: Window,
        priority: Priority,
        deadline: float,
        repeat_edge: bool = False,
        can_wait: bool = False,
    ) -> Outputs:
        """Run the network on the part of the picture that the window shows.

        With `can_wait`, throughput matters more than when this result comes.
        """
        room = self._room[priority]
        try:
            room.acquire_nowait()
        except trio.WouldBlock:
            with trio.move_on_at(deadline) as waiting:
                await room.acquire()
            if waiting.cancelled_caught:
                raise DeadlineExceeded(f"{self.network.name} had no room for the picture before its deadline") from None
        try:
            buffer = self._spare_inputs.pop() if self._spare_inputs else self.network.input_buffer()
            repeat_edge |= self.processing.decoder.repeats_edge
            await fill_input(self.processing.preprocessor, buffer, picture, window.to_picture, repeat_edge)
            if window.covered is not None:
                self.processing.preprocessor.pad(buffer.array, window.covered)
            session = self.network._session
            session.check_open()
            if session.camera is not None and self._picture_size != (picture.width, picture.height):
                self._picture_size = picture.width, picture.height
                session.reset()
            # A request with state runs on after its caller has left, but then the buffer is not used again.
            request = Request((buffer,), rank_of(priority), deadline)
            request.prefers_throughput = can_wait and deadline == math.inf
            outputs = await session.run(request)
        finally:
            room.release()
        self._spare_inputs.append(buffer)  # Not after an error, when a worker may still be reading it.
        return outputs
