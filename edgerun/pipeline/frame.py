"""A picture from a source, and what travels with it through a pipeline."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import trio

from edgerun.errors import BackendError
from edgerun.graph import Array
from edgerun.vision.geometry.shapes import Point
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Mask, Record, plain_copy

if TYPE_CHECKING:
    from PIL.Image import Image

    from edgerun.media.packets import Tape

_JPEG_QUALITY = 80


class Reply:
    """The way back to a program that waits for the record of a picture that it pushed."""

    def __init__(self) -> None:
        self._outcome: Record | Exception | None = None
        self._is_settled = trio.Event()

    def give(self, record: Record) -> None:
        self._outcome = plain_copy(record)
        self._is_settled.set()

    def refuse(self, error: Exception) -> None:
        if not self._is_settled.is_set():
            self._outcome = error
            self._is_settled.set()

    async def wait(self) -> Record:
        await self._is_settled.wait()
        outcome = self._outcome
        self._outcome = None
        if isinstance(outcome, dict):
            return outcome
        raise BackendError(str(outcome)) from outcome


@dataclass(eq=False)
class Frame:
    """What a `python` step is given. Its public parts are `rgb()`, `width` and `height`."""

    picture: Picture
    media_time: float = 0.0  # Seconds into the stream.
    clock: float = 0.0  # Seconds that never run backwards, even when a file loops or a camera connects again.
    time: float = 0.0  # When it arrived, in Unix seconds.
    arrival: float = 0.0  # The same moment, by the monotonic clock.
    path: str | None = None  # The file of an image.
    is_last: bool = False  # Whether a file ends with it.
    age: float = 0.0  # Seconds for which it had waited in the network and the decoder, when it was decoded.
    until_next_due: float = 0.0  # Seconds after it at which `max_fps` wants a frame again.
    tape_times: Mapping["Tape", float] = field(default_factory=dict)  # Where it is on the tapes of the clip sinks.
    reply: Reply | None = None

    @property
    def width(self) -> int:
        return self.picture.width

    @property
    def height(self) -> int:
        return self.picture.height

    def rgb(self) -> Array:
        """Return the picture as a player shows it: read-only uint8 of shape [height, width, 3]."""
        return self.picture.rgb()


@dataclass(eq=False)
class Item:
    """A frame and its record, on their way through a pipeline."""

    frame: Frame
    record: Record
    # The record has these two as well, but a user's step may change it.
    number: int = 0
    dropped: int = 0  # The frames that were lost just before this one.
    found: set[str] = field(default_factory=set)  # The names of the steps that found something.
    unsearched: set[str | None] = field(default_factory=set)  # The detectors that `every` or `when` left out.
    unwritten: set[str] = field(default_factory=set)  # The keys that the steps left out would have written.
    live_tracks: set[int] | None = None  # Every id that the tracker still holds, if it ran.
    masks: list[Mask] = field(default_factory=list)
    # The corners of the zones and the ends of the lines, as fractions of the frame.
    zones: dict[str, Sequence[Point]] = field(default_factory=dict)
    lines: dict[str, Sequence[Point]] = field(default_factory=dict)

    def add_event(self, event: Record) -> None:
        self.record.setdefault("events", []).append(event)

    def add_results(self, step: str, by_name: Record) -> None:
        """Add a step's results for its zones or lines, beside those of an earlier step of the same name."""
        earlier = self.record["results"].get(step, {})
        if isinstance(earlier, dict):
            self.record["results"][step] = earlier | by_name

    def draw(self) -> "Image":
        """Return the frame with the record drawn on it."""
        from edgerun.vision.drawing.annotation import draw  # It needs Pillow, which is an extra.

        return draw(self.frame.picture, self.record, self.masks, self.zones, self.lines)

    def jpeg(self, largest: tuple[int, int]) -> bytes:
        """Return what `draw` does, made to fit a size."""
        return as_jpeg(self.draw(), largest)


def as_jpeg(image: "Image", largest: tuple[int, int]) -> bytes:
    out = io.BytesIO()
    image.thumbnail(largest)
    image.save(out, "JPEG", quality=_JPEG_QUALITY)
    return out.getvalue()
