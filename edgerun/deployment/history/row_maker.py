"""From one camera's records to the rows of its tracks and events."""

import math
import os
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgerun.deployment.history.rows import EventRow, RecordingRow, Rows, TrackRow
from edgerun.pipeline.frame import UNSEEN_SECONDS, Frame, Item, as_jpeg
from edgerun.storage.steady_clock import SteadyClock
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Record, attributes_of, listed, sighting_quality

_REFRESH_SECONDS = 60  # A track that goes on without news is written again this often.
_NEWS_SECONDS = 1  # And one whose attributes change, at most this often.
_SECONDS_BETWEEN_PLACES = 0.19  # Of a track, which the page draws over its clip.
_MOST_PLACES = 200
_PLAYED_SECONDS = 20  # From when a track is first in a clip. So long, its new places are written soon.
_BETTER = 1.25  # A thumbnail is replaced by one whose quality is this many times its own.
_SECONDS_BETWEEN_SCENES = 1  # Thumbnails of whole frames.
_THUMBNAIL_SIZE = (192, 192)
_THUMBNAIL_MARGIN = 0.15  # Of the box's longer side, on each side.
_EVENT_COLUMNS = ("type", "label", "zone", "line", "direction", "dwell", "track_id")
_LARGEST_INTEGER = 2**63 - 1  # Of SQLite.


class ThumbnailJob(NamedTuple):
    """A thumbnail that is still to be made, which takes too long for the event loop."""

    row: TrackRow | EventRow
    picture: Picture
    box: list[float]

    def take(self) -> None:
        from PIL import Image

        left, top, right, bottom = self.box
        margin = _THUMBNAIL_MARGIN * max(right - left, bottom - top)
        rows, columns = (
            slice(max(int(a - margin), 0), max(math.ceil(b + margin), 0)) for a, b in ((top, bottom), (left, right))
        )
        if (pixels := self.picture.rgb()[rows, columns]).size:
            self.row.thumbnail = as_jpeg(Image.fromarray(pixels), _THUMBNAIL_SIZE)


@dataclass
class _OpenTrack:
    """A track that has not ended."""

    row: TrackRow
    written: float = -math.inf
    quality: float = 0.0  # Of its thumbnail.
    has_news: bool = False  # Whether its attributes or its places have changed since it was written.
    place_seconds: float = _SECONDS_BETWEEN_PLACES

    def note_place(self, box: list[float], frame: Frame) -> None:
        """Add to the track's places. When there are too many, every second one goes."""
        places = self.row.places
        if not places or frame.clock - places[-1][0] >= self.place_seconds:
            sides = (side / length for side, length in zip(box, (frame.width, frame.height) * 2, strict=True))
            places.append([round(number, 3) if math.isfinite(number) else 0 for number in (frame.clock, *sides)])
            self.has_news |= self.row.clock is not None and frame.clock - self.row.clock < _PLAYED_SECONDS
        if len(places) > _MOST_PLACES:
            self.row.places = places[::2]
            self.place_seconds *= 2


class RowMaker:
    """Makes one camera's rows. Those of a recording are dated by when it was made, and any others by the clock."""

    def __init__(self, camera: str, recording: RecordingRow | None, clock: SteadyClock | None = None) -> None:
        self._clock = clock or SteadyClock()
        self._camera = camera
        self.recording = recording
        self._open: dict[int, _OpenTrack] = {}
        self._latest_scene = -math.inf

    def note(self, item: Item, rows: Rows, takes_thumbnails: bool) -> list[ThumbnailJob]:
        """Add to `rows` what is new or has changed, and return the thumbnails that are worth making."""
        frame = item.frame
        now = self._clock.now() - (time.monotonic() - frame.arrival)
        if self.recording is not None and frame.taken is not None:
            now = frame.taken
        clip = item.record.get("clip")
        clip = os.path.abspath(clip) if isinstance(clip, str) else None
        jobs = []
        for one in listed(item.record, "objects"):
            if isinstance(one.get("track_id"), int) and abs(one["track_id"]) <= _LARGEST_INTEGER:
                track = self._sight(one, now)
                attributes = track.row.attributes | attributes_of(one)
                attributes = {
                    name: it for name, it in attributes.items() if (name, one["track_id"]) not in item.withdrawn
                }
                if attributes != track.row.attributes:
                    track.row.attributes = attributes
                    track.has_news = True
                track.note_place(one["box"], frame)
                if clip and not track.row.clip:
                    track.row.clip, track.row.clock = clip, frame.clock
                if (
                    takes_thumbnails
                    and (quality := sighting_quality(one, frame.width, frame.height)) > _BETTER * track.quality
                ):
                    track.quality = quality
                    jobs.append(ThumbnailJob(track.row, item.frame.picture, one["box"]))
                if now - track.written >= (_NEWS_SECONDS if track.has_news else _REFRESH_SECONDS):
                    track.has_news = False
                    track.written = now
                    rows.tracks[track.row] = None
        for event in listed(item.record, "events"):
            rows.events.append(row := self._event(event, now, clip))
            row.clock = frame.clock if clip else None
            if row.track is not None:
                rows.tracks[row.track] = None
            elif takes_thumbnails and now - self._latest_scene >= _SECONDS_BETWEEN_SCENES:
                self._latest_scene = now
                jobs.append(ThumbnailJob(row, item.frame.picture, [0, 0, item.frame.width, item.frame.height]))
        for number, track in list(self._open.items()):
            if number in item.late_attributes:
                track.row.attributes = track.row.attributes | item.late_attributes[number]
                continue
            is_lost = now - track.row.last_seen > UNSEEN_SECONDS
            if is_lost if item.live_tracks is None else number not in item.live_tracks:
                rows.tracks[self._open.pop(number).row] = None
        return jobs

    def close(self, rows: Rows) -> None:
        rows.tracks.update(dict.fromkeys(track.row for track in self._open.values()))
        self._open.clear()

    def _sight(self, found: Record, now: float) -> _OpenTrack:
        number = found["track_id"]
        if number not in self._open:
            self._open[number] = _OpenTrack(TrackRow(self._camera, number, now, now, recording=self.recording))
        row = self._open[number].row
        row.last_seen = now
        row.label = _text(found.get("track_label", found.get("label")))
        if (score := _number(found.get("score"))) is not None:
            row.score = max(score, row.score or score)
        row.zones += [zone for zone in found.get("zones", ()) if zone not in row.zones]
        return self._open[number]

    def _event(self, event: Record, now: float, clip: str | None) -> EventRow:
        """A user's step may have put anything in an event."""
        number = event.get("track_id")
        track = self._open[number].row if isinstance(number, int) and number in self._open else None
        row = EventRow(
            self._camera, now, _text(event.get("type")) or "event", track, clip=clip, recording=self.recording
        )
        row.label = _text(event.get("label")) or (track.label if track else None)
        row.zone, row.line, row.direction = (_text(event.get(key)) for key in ("zone", "line", "direction"))
        row.dwell = _number(event.get("dwell"))
        row.fields = {key: value for key, value in event.items() if key not in _EVENT_COLUMNS}
        if track is None and number is not None:
            row.fields["track_id"] = number
        if track is not None:
            track.clip = track.clip or clip
            track.lines += [row.line] if row.line is not None and row.line not in track.lines else []
        return row


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) else None
