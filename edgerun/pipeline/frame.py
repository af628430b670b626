"""A picture from a source, and what travels with it through a pipeline."""

import io
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from edgerun.graph import Array
from edgerun.vision.geometry.shapes import Point
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Details, Record

if TYPE_CHECKING:
    from PIL.Image import Image

# An id that comes from a user's step, and not from a tracker, ends once it has been unseen for this many seconds.
# That is ten times the default `max_age` of `track`.
UNSEEN_SECONDS = 10
_JPEG_QUALITY = 80


@dataclass(eq=False)
class Frame:
    """A picture and its times, which are in seconds. A user's code sees `rgb()`, `width` and `height`."""

    picture: Picture
    clock: float = 0.0  # On the source's clock, which runs on when a file loops or a camera connects again.
    media_time: float = 0.0  # Into this play of a file, or this connection to a camera.
    taken: float | None = None  # When a file's picture was taken, in Unix time.
    arrival: float = 0.0  # When it arrived, by the monotonic clock.
    path: str | None = None  # The file of an image.
    is_last: bool = False  # Whether a file ends with it.
    sound_packets: int = 0  # How many the source had decoded when it gave this frame.

    @property
    def width(self) -> int:
        return self.picture.width

    @property
    def height(self) -> int:
        return self.picture.height

    @property
    def arrival_time(self) -> float:
        """When it arrived, in Unix time."""
        return time.time() - (time.monotonic() - self.arrival)

    def rgb(self) -> Array:
        """Return the picture as a player shows it: read-only uint8 of shape [height, width, 3]."""
        return self.picture.rgb()


@dataclass(eq=False)
class Item:
    """A frame and its record, on their way through a pipeline."""

    frame: Frame
    record: Record
    # The record has these three as well, but a user's step may change it.
    number: int = 0
    dropped: int = 0  # The frames that were lost just before this one.
    events: list[Record] = field(default_factory=list)  # Those of edgerun's own steps.

    details: Details = field(default_factory=Details)
    found: set[str] = field(default_factory=set)  # The names of the steps that found something.
    unsearched: set[str | None] = field(default_factory=set)  # The detectors that were skipped...
    unwatched: set[str | None] = field(default_factory=set)  # ...and those of them that a tracker cannot call back.
    unwritten: set[str] = field(default_factory=set)  # The keys that the skipped steps would have written.
    withdrawn: set[tuple[str, int]] = field(default_factory=set)  # Attributes that no longer hold, with track ids.
    # By a track's id: the answers that came after it had left the picture. An empty entry means that more may come.
    late_attributes: dict[int, Record] = field(default_factory=dict)
    live_tracks: set[int] | None = None  # Every id that the tracker still holds, if it ran.
    moved_tracks: set[int] = field(default_factory=set)  # The ids in this frame whose objects have ever really moved.
    late: set[str] = field(default_factory=set)  # The steps that were skipped for their `timeout`...
    still: set[str] = field(default_factory=set)  # ...and those that were skipped because nothing has moved.
    earlier_objects: list[Record] = field(default_factory=list)  # Those given to a user's step, which may remove them.
    best: "Item | None" = None  # An earlier item that shows this one's alert better.
    is_delivered: bool = False  # Whether it has gone to the sinks, and so has had `hide` applied.
    # The corners of the zones and the ends of the lines, as fractions of the frame.
    zones: dict[str, Sequence[Point]] = field(default_factory=dict)
    lines: dict[str, Sequence[Point]] = field(default_factory=dict)

    def add_event(self, event: Record) -> None:
        self.events.append(event)
        self.record.setdefault("events", []).append(event.copy())

    def add_results(self, step: str, by_name: Record) -> None:
        """Add a step's results for its zones or lines, beside those of an earlier step of the same name."""
        earlier = self.record["results"].get(step, {})
        if isinstance(earlier, dict):
            self.record["results"][step] = earlier | by_name

    @property
    def illustration(self) -> "Item":
        """The item whose picture goes with this one's events."""
        return self.best if self.best is not None and self.best.is_delivered else self

    def draw(self) -> "Image":
        """Return the frame with the record drawn on it."""
        from edgerun.vision.drawing.annotation import draw  # It needs Pillow, which is an extra.

        return draw(self.frame.picture, self.record, self.details.masks, self.zones, self.lines)

    def jpeg(self, largest: tuple[int, int]) -> bytes:
        """Return what `draw` does, made to fit a size."""
        return as_jpeg(self.draw(), largest)


def as_jpeg(image: "Image", largest: tuple[int, int]) -> bytes:
    out = io.BytesIO()
    image.thumbnail(largest)
    image.save(out, "JPEG", quality=_JPEG_QUALITY)
    return out.getvalue()
