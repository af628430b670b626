"""Encoding pictures as H.264."""

import io
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image, ImageOps

from edgerun.integers import round_up
from edgerun.media.clock import PacketTimes
from edgerun.media.copying import PacketCopier
from edgerun.media.packets import PacketBuffer
from edgerun.vision.pictures.picture import Picture

_TICK = Fraction(1, 1000)  # Seconds.
_NOMINAL_RATE = 25  # Frames a second. Each frame has its own time, whatever this says.
_SETTINGS = {"tune": "zerolatency", "crf": "21", "forced-idr": "1"}
_SECONDS_BETWEEN_CLIP_KEYS = 1.0
_BT601 = 6  # FFmpeg's number for this colour matrix.


class Encoder:
    """Encodes pictures as a stream of a container. One of another shape than `size` is fitted into that, with bars."""

    def __init__(self, container: OutputContainer, size: tuple[int, int], preset: str, key_seconds: float) -> None:
        self.stream = container.add_stream("libx264", _NOMINAL_RATE, {"preset": preset, **_SETTINGS})
        self.stream.time_base = _TICK
        self._size = size
        self._key_ticks = key_seconds / _TICK
        self._last_tick = -1
        self._last_key = -self._key_ticks
        self._context = self.stream.codec_context
        self._context.width, self._context.height = (round_up(side, 2) for side in size)
        self._context.pix_fmt = "yuv420p"
        self._context.thread_count = 1
        self._context.time_base = _TICK
        self._context.colorspace = _BT601  # What the conversion from RGB uses.

    def encode(self, image: Image.Image, seconds: float) -> list[Any]:
        """Return the picture's packets. With these settings, none is held back."""
        if image.size != self._size:
            image = ImageOps.pad(image, self._size)
        picture = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
        picture = picture.reformat(self._context.width, self._context.height, "yuv420p", threads=1)
        picture.pts = self._last_tick = max(round(seconds / _TICK), self._last_tick + 1)
        picture.time_base = _TICK
        if self._last_tick - self._last_key >= self._key_ticks:
            picture.pict_type = av.video.frame.PictureType.I
            self._last_key = self._last_tick
        return self.stream.encode(picture)


class PacketEncoder:
    """Fills a buffer with packets made from pictures, for a source whose own packets cannot be copied."""

    def __init__(self, buffer: PacketBuffer, first: Picture, sound: Any = None) -> None:
        """`sound` is a stream whose packets are copied beside the pictures, or None."""
        holder = av.open(io.BytesIO(), "w", format="h264")
        self._encoder = Encoder(holder, (first.width, first.height), "superfast", _SECONDS_BETWEEN_CLIP_KEYS)
        holder.start_encoding()
        self._copier = PacketCopier(buffer, self._encoder.stream, sound, 1 / _NOMINAL_RATE)

    def add(self, picture: Picture, seconds: float) -> None:
        for packet in self._encoder.encode(Image.fromarray(picture.rgb()), seconds):
            self._copier.add_video(packet, PacketTimes(seconds, seconds))

    def add_sound(self, packet: Any, times: PacketTimes) -> None:
        self._copier.add_sound(packet, times)
