"""A picture from a source, kept in the decoder's format until somebody asks for RGB."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from edgerun.graph import Array
from edgerun.pipeline.geometry import Affine
from edgerun.pipeline.pixels import known_colorspace

if TYPE_CHECKING:
    from av import VideoFrame

Record = dict[str, Any]


@dataclass(eq=False)
class Frame:
    """What a `python` step is given. Its public parts are `rgb()`, `width` and `height`."""

    picture: "VideoFrame"
    quarter_turns: int = 0  # Clockwise, to make it upright.
    media_time: float = 0.0
    clock: float = 0.0  # Seconds that never run backwards, whatever the stream's timestamps do.
    time: float = 0.0  # When it arrived, in Unix seconds...
    arrival: float = 0.0  # ...and by the monotonic clock.
    path: str | None = None
    _rgb: Array | None = field(default=None, repr=False)
    _converting: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @property
    def width(self) -> int:
        return self.picture.height if self.quarter_turns % 2 else self.picture.width

    @property
    def height(self) -> int:
        return self.picture.width if self.quarter_turns % 2 else self.picture.height

    @property
    def to_picture(self) -> Affine:
        """From the upright frame to the picture as it is stored."""
        w, h = self.picture.width, self.picture.height
        maps = (1, 0, 0, 0, 1, 0), (0, 1, 0, -1, 0, h), (-1, 0, w, 0, -1, h), (0, -1, w, 1, 0, 0)
        return Affine(*maps[self.quarter_turns])

    def rgb(self) -> Array:
        """The upright picture as read-only uint8 [height, width, 3]. Made once, on first use."""
        with self._converting:  # Steps and sinks may ask from several threads at once.
            if self._rgb is None:
                from av.video.reformatter import VideoReformatter

                # Not the picture's own reformatter, whose tables would live as long as the frame.
                converted = VideoReformatter().reformat(
                    self.picture,
                    format="rgb24",
                    src_colorspace=known_colorspace(self.picture.colorspace),
                    src_color_range=self.picture.color_range,
                    threads=1,
                )
                self._rgb = np.ascontiguousarray(np.rot90(converted.to_ndarray(), -self.quarter_turns)).view()
                self._rgb.flags.writeable = False
            return self._rgb


class Detection(dict[str, Any]):
    """An object of a record, which also remembers its box before clipping and rounding."""

    unclipped: list[float]
    clipped: list[float]


def box_of(found: Record) -> list[float]:
    """The box to crop and track by. Where a user's step made or moved the object, that is the one in the record."""
    return found.unclipped if isinstance(found, Detection) and found.clipped == list(found["box"]) else found["box"]


@dataclass(eq=False)
class Item:
    """A frame and its record, on their way through a pipeline."""

    frame: Frame
    record: Record
    found: set[str] = field(default_factory=set)  # The names of the steps that found something.
    unsearched: set[str | None] = field(default_factory=set)  # The detectors that `every` or `when` left out.
    unwritten: set[str] = field(default_factory=set)  # The keys that the steps left out would have written.
    live_tracks: set[int] | None = None  # Every id that the tracker still holds, if it ran.
    masks: list[tuple[Array, Affine]] = field(default_factory=list)  # Class numbers, with their map to the frame.
    outlines: dict[str, Array] = field(default_factory=dict)  # Of zones, in fractions of the frame.
