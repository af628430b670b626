"""Decoding one stream: on the board's hardware if that works, and otherwise in software."""

import glob
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import av
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.video.stream import VideoStream

from edgerun.cores import available_cores
from edgerun.vision.pictures.picture import View
from edgerun.vision.pictures.video_picture import view_of

_MOST_THREADS = 4  # Each holds a frame back, and so adds that much delay.
_TRIAL_PACKETS = 50  # From a key frame. A decoder that has given no picture by then never will.
_FAILURES = (av.FFmpegError, OSError, ValueError, RuntimeError)


class _Hardware(NamedTuple):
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


def detached(*streams: Any) -> list[Any]:
    """Return copies of the streams' descriptions, each with a decoder of its own, that outlive their container."""
    holder = av.open(io.BytesIO(), "w", format="null")
    return [holder.add_stream_from_template(stream, opaque=True) for stream in streams]


def _second_decoder(stream: VideoStream) -> Any:
    [copy] = detached(stream)
    with copy.container:  # Until it is closed, it and its stream keep each other alive, and the decoder's frames too.
        return copy.codec_context


def decode_alone(stream: VideoStream, key_packet: Any) -> av.VideoFrame | None:
    """Decode one key frame in software, and leave the stream's own decoder as it is."""
    decoder = _second_decoder(stream)
    try:
        return next(iter([*decoder.decode(key_packet), *decoder.decode(None)]), None)
    except av.FFmpegError:
        return None


class Decoder:
    """`report` is told the name of each decoder that comes into use, and why the one before it was given up."""

    def __init__(
        self, stream: VideoStream, wanted: bool | str, options: dict[str, str], report: Callable[[str, str], None]
    ) -> None:
        self._stream = stream
        self._options = options
        self._report = report
        self._codec = stream.codec_context.codec.canonical_name
        self._candidates = _candidates(self._codec, wanted)
        self._trial: list[Any] | None = None  # The packets since the hardware was opened, until it gives a picture.
        self._wants_threads = False
        self._has_threads = False
        self.hardware: str | None = None
        self.context: Any = self._software(stream.codec_context, threads=1)  # The frames in flight use the other cores.
        report(self._codec, "")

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
            return self._decode_on_hardware(packet)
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
            self.context = self._software(_second_decoder(self._stream), threads)
            self._report(f"{self._codec}, {threads} threads", "")

    def _start_hardware(self, key_packet: Any) -> list[av.VideoFrame]:
        first = decode_alone(self._stream, key_packet)
        if first is not None and view_of(first) != View():
            self._candidates.clear()
            self._report(self._codec, "it is to be shown turned, which a hardware decoder would not pass on")
            return self.decode(key_packet)
        self.hardware = self._candidates.pop(0)
        self._trial = [key_packet]
        try:
            self.context = _open_hardware(self.hardware, self._codec, self._stream, first)
        except _FAILURES as error:
            return self._give_up(_reason(error))
        self._trial.clear()
        return self._decode_on_hardware(key_packet)

    def _decode_on_hardware(self, packet: Any) -> list[av.VideoFrame]:
        if self._trial is not None:
            self._trial.append(packet)
        try:
            frames = self.context.decode(packet)
        except _FAILURES as error:
            if self._trial is None and isinstance(error, av.InvalidDataError):
                raise  # It is the packet that is at fault.
            return self._give_up(_reason(error))
        if self._trial is not None and frames:
            self._trial = None
            self._candidates.clear()
            self._report(str(self.hardware), "")
        elif self._trial is not None and (len(self._trial) > _TRIAL_PACKETS or not packet.size):
            return self._give_up("it gave no picture")
        return frames

    def _give_up(self, reason: str) -> list[av.VideoFrame]:
        """Go on to the next decoder, and give it the packets that this one made nothing of."""
        self._report(self._codec, f"{self.hardware} failed: {reason}")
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
    context.open()
    return context


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)
