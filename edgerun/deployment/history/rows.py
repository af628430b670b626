"""The rows of the history, on their way to its file. Their fields are the tables' columns."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class TrackRow:
    camera: str
    track_id: int
    first_seen: float  # Unix seconds.
    last_seen: float
    label: str | None = None
    score: float | None = None  # Its best.
    zones: list[str] = field(default_factory=list)  # That it has been in...
    lines: list[str] = field(default_factory=list)  # ...and that it has crossed.
    clip: str | None = None
    recording: str | None = None  # The file that `edgerun batch` found it in.
    thumbnail: bytes | None = None
    id: int | None = None  # It has none until it has been written.


@dataclass(eq=False)
class EventRow:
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
    recording: str | None = None
    thumbnail: bytes | None = None  # Of the whole frame, for an event without a track.


@dataclass
class Rows:
    """What is to be written in one transaction."""

    tracks: dict[TrackRow, None] = field(default_factory=dict)  # New or changed ones, in order and each once.
    events: list[EventRow] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.tracks) + len(self.events)
