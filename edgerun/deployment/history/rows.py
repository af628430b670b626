"""The rows of the history, on their way to its file. Their fields are the tables' columns."""

import hashlib
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from edgerun.media.start_times import Recording

_HASHED_BYTES = 1 << 16  # At a recording's start. They tell it from any other, and stay the same while it grows.
Totals = Counter[tuple[str, str, str, str | None]]  # Crossings by camera, line, direction and label.


@dataclass(eq=False)
class RecordingRow:
    """A file that a camera's steps have been run on. Writing it removes the rows of any earlier run on that file."""

    camera: str
    path: str
    content: str  # A hash.
    start: float  # Unix seconds.
    made_from: str | None = None  # For `edgerun batch`, a hash of all that its rows depend on.
    id: int | None = None  # It has none until it has been written.

    @classmethod
    def of(cls, camera: str, recording: Recording, made_from: str | None = None) -> "RecordingRow":
        """This reads the file. A folder of images is told by the names in it."""
        try:
            if recording.identity is not None:
                content = recording.identity
            elif os.path.isdir(recording.path):
                content = os.fsencode(min(os.listdir(recording.path), default=""))
            else:
                with open(recording.path, "rb") as file:
                    content = file.read(_HASHED_BYTES)
        except OSError:  # Its pipeline will say so.
            content = b""
        return cls(camera, shown(recording.path), hashlib.sha256(content).hexdigest()[:32], recording.start, made_from)


def shown(path: str) -> str:
    """Return the path as text that can be written anywhere, which a file's name need not be."""
    return path.encode(errors="backslashreplace").decode()


@dataclass(eq=False)
class TrackRow:
    """One track, from its first sighting to its last."""

    camera: str
    track_id: int
    first_seen: float  # Unix seconds.
    last_seen: float
    label: str | None = None
    score: float | None = None  # Its best.
    zones: list[str] = field(default_factory=list)  # That it has been in...
    lines: list[str] = field(default_factory=list)  # ...and that it has crossed.
    clip: str | None = None
    recording: RecordingRow | None = None  # The file that it was found in.
    attributes: dict[str, Any] = field(default_factory=dict)
    clock: float | None = None  # When it is first in its clip, in seconds on its source's clock.
    places: list[list[float]] = field(default_factory=list)  # Each a time on that clock, and a box in fractions.
    thumbnail: bytes | None = None
    id: int | None = None  # It has none until it has been written.


@dataclass(eq=False)
class EventRow:
    """One event."""

    camera: str
    time: float
    type: str
    track: TrackRow | None = None
    label: str | None = None
    zone: str | None = None
    line: str | None = None
    direction: str | None = None
    dwell: float | None = None
    clip: str | None = None
    recording: RecordingRow | None = None
    clock: float | None = None  # If it has a clip: its time on its source's clock.
    fields: dict[str, Any] = field(default_factory=dict)  # Whatever else the event carries.
    thumbnail: bytes | None = None  # Of the whole frame, for an event without a track.
    id: int | None = None  # It has none until it has been written.


@dataclass
class Rows:
    """What is to be written in one transaction."""

    tracks: dict[TrackRow, None] = field(default_factory=dict)  # New or changed ones, in order and each once.
    events: list[EventRow] = field(default_factory=list)
    recordings: list[RecordingRow] = field(default_factory=list)
    thumbnails: list[EventRow] = field(default_factory=list)  # Events that may have been written without theirs.
    crossings: Totals = field(default_factory=Counter)  # Of events that were dropped. They still go into the totals.

    def __len__(self) -> int:
        return len(self.tracks) + len(self.events) + len(self.recordings)

    def followed_by(self, later: "Rows") -> "Rows":
        """Return the rows of both."""
        return Rows(
            self.tracks | later.tracks,
            self.events + later.events,
            self.recordings + later.recordings,
            self.thumbnails + later.thumbnails,
            self.crossings + later.crossings,
        )

    def drop_oldest(self, most: int) -> int:
        """Keep only the latest so many of the cameras' tracks, and as many of their events. Return how many are lost.

        The rows of recordings all stay, since a file waits for them to be written.
        """
        tracks = [track for track in self.tracks if track.recording is None][:-most]
        events = set([event for event in self.events if event.recording is None][:-most])
        for track in tracks:
            del self.tracks[track]
        for event in events:
            if event.line is not None and event.direction is not None:
                self.crossings[event.camera, event.line, event.direction, event.label] += 1
        self.events = [event for event in self.events if event not in events]
        self.thumbnails = [event for event in self.thumbnails if event not in events]
        return len(events) + sum(track.id is None for track in tracks)  # A track with an id has only lost an update.
