"""A source without pictures still gives frames, since those carry the records."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Source, SourceSession
from edgerun.vision.pictures.picture import ArrayPicture, View

_SECONDS_A_FRAME = 0.25
_BLANK_SHAPE = (90, 160, 1)


def blank_frames(packets: Iterable[Any], source: Source, session: SourceSession) -> Iterator[Frame]:
    """Pass the packets of one session's sound on to its subscribers, and yield a black frame now and then."""
    assert source.sound is not None
    picture = ArrayPicture(np.zeros(_BLANK_SHAPE, np.uint8), View())
    clock = session.clock
    clock.begin(_SECONDS_A_FRAME, source.config.timeout if source.live else math.inf, source.live)
    due = -math.inf
    for packet in packets:
        if session.abandoned.is_set():
            return
        if not packet.size:
            continue
        start = clock.place_video(packet).pts  # With no video, the sound sets the clock.
        if source.sound.is_wanted:
            source.sound.add(packet, start)
        if start >= due:
            due = (start // _SECONDS_A_FRAME + 1) * _SECONDS_A_FRAME
            moment = clock.place_frame(start)
            frame = Frame(picture, moment, clock.media_time(moment), sound_packets=source.sound.packets)
            frame.taken = source.recording and source.recording.start + frame.media_time
            yield frame
