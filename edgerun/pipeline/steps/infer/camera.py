"""The states that one step keeps of its camera, for a model with `incremental`."""

import statistics
from collections import deque

from edgerun.pipeline.frame import Frame
from edgerun.pipeline.steps.base import Savings
from edgerun.tasks.feeder import Feeder

_RECENT_FRAMES = 25  # Over which the share of the work is averaged.


class CameraFeeders:
    """A feeder with a state of its own for the whole frame, or one for each tile. It sees the frames in order."""

    def __init__(self, shared: Feeder) -> None:
        self._shared = shared
        self._feeders: list[Feeder] = []
        self._media_time = 0.0  # Of the latest frame.
        self._shares: deque[float] = deque(maxlen=_RECENT_FRAMES)

    def for_frame(self, frame: Frame, count: int) -> list[Feeder]:
        """Return a feeder for each of the frame's parts. After an outage, they start afresh."""
        if len(self._feeders) != count:
            self._feeders = [self._shared.session() for _ in range(count)]
        elif frame.media_time < self._media_time:  # The camera has connected again, or the file has looped.
            for feeder in self._feeders:
                feeder.forget()
        self._media_time = frame.media_time
        return self._feeders

    def note_frame_done(self) -> Savings:
        cameras = [camera for feeder in self._feeders for camera in feeder.cameras]
        self._shares.append(statistics.fmean([camera.share for camera in cameras] or [1]))
        return Savings(statistics.fmean(self._shares), sum(camera.size for camera in cameras))
