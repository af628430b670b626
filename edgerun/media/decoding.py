"""Decoding one stream: on the board's hardware if that works, and otherwise in software."""

import contextlib
import glob
import io
from typing import Any, NamedTuple

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.video.stream import VideoStream

from edgerun.cores import available_cores
from edgerun.graph import Array
from edgerun.media.parameter_sets import CODECS, ParameterSets
from edgerun.vision.pictures.picture import View
from edgerun.vision.pictures.video_picture import view_of

_MOST_THREADS = 4  # Each holds a frame back, and so adds that much delay.
_TRIAL_PACKETS = 50  # From a key frame. A decoder that has given no picture by then never will.
_FAILURES = (av.FFmpegError, OSError, ValueError, RuntimeError)


class _Hardware(NamedTuple):
    """A kind of hardware decoder."""

    name: str  # A decoder of FFmpeg's, or a kind of device that speeds up its usual one.
    devices: str  # The files through which the kernel offers it.


_HARDWARE = (
    _Hardware("{codec}_rkmpp", "/dev/mpp_service"),  # Rockchip's boards.
    _Hardware("{codec}_v4l2m2m", "/dev/video*"),  # The Raspberry Pi up to 4, Amlogic and others.
    _Hardware("vaapi", "/dev/dri/renderD*"),  # Intel and AMD.
)


def hardware_on_offer(codec: str) -> list[str]:
    """Return the hardware decoders that both this FFmpeg and this machine have, best first."""
    built_in = {*av.codecs_available, *hwdevices_available()}
    named = ((hardware.name.format(codec=codec), hardware.devices) for hardware in _HARDWARE)
    return [name for name, devices in named if name in built_in and glob.glob(devices)]


def detached(stream: Any) -> Any:
    """Return a copy of the stream's description, with a decoder of its own, that outlives the stream's container."""
    return av.open(io.BytesIO(), "w", format="null").add_stream_from_template(stream, opaque=True)


def second_decoder(stream: Any) -> Any:
    copy = detached(stream)
    with copy.container:  # Until it is closed, it and its stream keep each other alive, and the decoder's frames too.
        return copy.codec_context


def new_header_in(packet: Any) -> bytes:
    """Return the parameter sets that MP4 and FLV send beside a packet when they change, or else nothing."""
    return bytes(packet.get_sidedata("new_extradata")) if packet.has_sidedata("new_extradata") else b""


def decode_alone(stream: VideoStream, key_packet: Any) -> av.VideoFrame | None:
    """Decode one key frame in software, and leave the stream's own decoder as it is."""
    decoder = second_decoder(stream)
    try:
        return next(iter([*decoder.decode(key_packet), *decoder.decode(None)]), None)
    except av.FFmpegError:
        return None


class VideoDecoder:
    """Decodes one session of a stream, and goes on to the next decoder whenever one in hardware fails."""

    def __init__(self, stream: VideoStream, wanted: bool | str, options: dict[str, str]) -> None:
        self._stream = stream
        self._options = options
        self._codec = stream.codec_context.codec.canonical_name
        self._candidates = _candidates(self._codec, wanted)
        self._is_named = wanted not in (True, False, "auto")
        self._trial: list[Any] | None = None  # The packets since the hardware was opened, until it gives a picture.
        self._sets = ParameterSets(self._codec, stream.codec_context.extradata) if self._codec in CODECS else None
        self._wants_threads = False
        self._has_threads = False
        self.hardware: str | None = None
        self.context: Any = self._software(stream.codec_context, threads=1)  # The frames in flight use the other cores.
        self.name = self._codec  # Of the decoder in use.
        self.note = ""  # Why that is not hardware.
        self.problem = ""  # The same, if the user should be warned of it.
        if wanted is not False and not self._candidates:
            self.note = f"this machine and its FFmpeg have no hardware decoder for {self._codec}"

    @property
    def is_software(self) -> bool:
        return self.hardware is None and not self._candidates

    def use_more_cores(self) -> None:
        """Decode several frames at once, from the next key frame on."""
        self._wants_threads = True

    def decode(self, packet: Any, is_wanted: bool = True) -> list[av.VideoFrame]:
        """Return the frames that are ready. One that is not wanted is decoded only if others refer to it."""
        if self._candidates and self.hardware is None:
            return self._start_hardware(packet) if packet.is_keyframe else []
        if self.hardware is not None:
            return self._restart_hardware(packet) if self._starts_sequence(packet) else self._decode_on_hardware(packet)
        if packet.is_keyframe and self._wants_threads and not self._has_threads:
            self._start_threads()
        if "skip_frame" not in self._options:
            self.context.skip_frame = "DEFAULT" if is_wanted else "NONREF"
        return self.context.decode(packet)

    def decode_key_frame(self, packet: Any) -> list[av.VideoFrame]:
        """Decode a key frame whose followers will be skipped, without waiting for them to push it out."""
        frames = self.decode(packet)
        if self.is_software:
            frames += self.context.decode(None)
            self.context.flush_buffers()
            for frame in frames:
                frame.time_base = packet.time_base
        return frames

    def start_afresh(self) -> None:
        """Forget the frames that are held back, since the packets that follow them have been skipped."""
        if self.is_software and self.context.is_open:
            self.context.flush_buffers()

    def _software(self, context: Any, threads: int) -> Any:
        context.thread_count = threads
        context.thread_type = "AUTO"
        context.options = dict(self._options)
        return context

    def _start_threads(self) -> None:
        self._has_threads = True
        if (threads := min(available_cores(), _MOST_THREADS)) > 1:
            self.context = self._software(second_decoder(self._stream), threads)
            self.name = f"{self._codec}, {threads} threads"

    def _start_hardware(self, key_packet: Any) -> list[av.VideoFrame]:
        first = decode_alone(self._stream, key_packet)
        if first is not None and view_of(first) != View():
            self._candidates.clear()
            self.note = self.problem = "it is to be shown turned, which a hardware decoder would not pass on"
            return self.decode(key_packet)
        self.hardware = self._candidates.pop(0)
        self._trial = [key_packet]
        self._starts_sequence(key_packet)
        try:
            self.context = _open_hardware(self.hardware, self._codec, self._stream, first)
        except _FAILURES as error:
            # A board may have a camera's or a scaler's device and no decoder, as a Pi 5 does. That is no fault.
            return self._give_up(_reason(error), is_a_fault=self._is_named)
        self._trial.clear()
        return self._decode_on_hardware(key_packet)

    def _starts_sequence(self, packet: Any) -> bool:
        """Whether this packet brings a new sequence parameter set, and so perhaps a new size."""
        if self._sets is None or not packet.is_keyframe:
            return False
        earlier = self._sets.sequence_set
        self._sets.take(bytes(packet), True, new_header_in(packet))
        return self._sets.sequence_set != earlier

    def _restart_hardware(self, key_packet: Any) -> list[av.VideoFrame]:
        """Drain the decoder and open it again, since drivers often hang on a change of size."""
        last_frames = []
        with contextlib.suppress(*_FAILURES):
            last_frames = [_in_own_memory(frame, key_packet.time_base) for frame in self.context.decode(None)]
        self._candidates.insert(0, str(self.hardware))
        self.hardware = None
        self.context = self._stream.codec_context
        return last_frames + self._start_hardware(key_packet)

    def _decode_on_hardware(self, packet: Any) -> list[av.VideoFrame]:
        if self._trial is not None:
            self._trial.append(packet)
        try:
            frames = [_in_own_memory(frame, self._stream.time_base) for frame in self.context.decode(packet)]
        except _FAILURES as error:
            if self._trial is None and isinstance(error, av.InvalidDataError):
                raise  # It is the packet that is at fault.
            return self._give_up(_reason(error))
        if self._trial is not None and frames:
            self._trial = None
            self._candidates.clear()
            self.name = str(self.hardware)
        elif self._trial is not None and (len(self._trial) > _TRIAL_PACKETS or not packet.size):
            return self._give_up("it gave no picture")
        return frames

    def _give_up(self, reason: str, is_a_fault: bool = True) -> list[av.VideoFrame]:
        """Go on to the next decoder, and give it the packets that this one made nothing of."""
        self.name = self._codec
        self.note = f"{self.hardware} failed: {reason}"
        if is_a_fault:
            self.problem = self.note
        packets = self._trial or []
        self.hardware = self._trial = None
        self.context = self._stream.codec_context
        return [frame for packet in packets for frame in self.decode(packet)]


def _candidates(codec: str, wanted: bool | str) -> list[str]:
    if wanted is False:
        return []
    return hardware_on_offer(codec) if wanted in (True, "auto") else [str(wanted)]


def _open_hardware(name: str, codec: str, stream: VideoStream, first: av.VideoFrame | None) -> Any:
    context: Any
    if name in hwdevices_available():
        context = av.CodecContext.create(codec, "r", HWAccel(name, allow_software_fallback=False))
    elif name in av.codecs_available:
        context = av.CodecContext.create(name, "r")
    else:
        raise ValueError("this FFmpeg has no decoder of that name")
    if context.codec.id != stream.codec_context.codec.id:
        raise ValueError(f"the stream is {codec}")
    sized = first or stream.codec_context
    context.width, context.height = sized.width, sized.height
    context.extradata = stream.codec_context.extradata
    context.options = {"pkt_timebase": str(stream.time_base)}  # Without it, V4L2 loses every timestamp.
    context.open()
    return context


def _in_own_memory(frame: av.VideoFrame, time_base: Any) -> av.VideoFrame:
    """Copy a frame out of the driver's memory.

    A driver has few buffers, and waits for all of them on a change of size.
    """
    copy = av.VideoFrame(frame.width, frame.height, frame.format.name)
    for source, target in zip(frame.planes, copy.planes, strict=True):
        row_bytes = min(source.line_size, target.line_size)
        _rows(target)[:, :row_bytes] = _rows(source)[:, :row_bytes]
    for name in ("pts", "dts", "key_frame", "colorspace", "color_range", "color_trc", "color_primaries"):
        setattr(copy, name, getattr(frame, name))
    copy.time_base = time_base
    return copy


def _rows(plane: Any) -> Array:
    return np.frombuffer(plane, np.uint8, plane.height * plane.line_size).reshape(plane.height, plane.line_size)


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)
