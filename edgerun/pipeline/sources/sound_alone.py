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


def blank_frames(sound: Any, packets: Iterable[Any], source: Source, session: SourceSession) -> Iterator[Frame]:
    """Pass the packets of the stream `sound` on to its subscribers, and yield a black frame now and then.

    The frames are encoded beside the sound, so that a clip is made as a camera's is.
    """
    from edgerun.media.encoder import PacketEncoder  # It loads Pillow, which a camera may do without.

    assert source.sound is not None and source.packets is not None
    picture = ArrayPicture(np.zeros(_BLANK_SHAPE, np.uint8), View())
    encoder = PacketEncoder(source.packets, picture, sound)
    source.has_packets = True
    clock = session.clock
    clock.begin(_SECONDS_A_FRAME, source.config.timeout if source.live else math.inf, source.live)
    due = -math.inf
    for packet in packets:
        if session.abandoned.is_set():
            return
        if packet.stream is not sound or not packet.size:
            continue
        times = clock.place_video(packet)  # With no video, the sound sets the clock.
        start = times.pts
        if source.packets.is_wanted and start >= due:
            encoder.add(picture, start)
        encoder.add_sound(packet, times)
        if source.sound.is_wanted:
            source.sound.add(packet, start)
        if start >= due:
            due = (start // _SECONDS_A_FRAME + 1) * _SECONDS_A_FRAME
            moment = clock.place_frame(start)
            frame = Frame(picture, moment, clock.media_time(moment), sound_packets=source.sound.packets)
            frame.taken = source.recording and source.recording.start + frame.media_time
            yield frame
