"""What the sources that FFmpeg reads share: opening, choosing the stream, decoding and timing its frames."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream

from edgerun.errors import InputError
from edgerun.media.clock import Timeline, spread_bursts
from edgerun.media.copying import Copier
from edgerun.media.playback import Playback
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Session, Source
from edgerun.vision.pictures.picture import MOST_PIXEL_ASPECT, Picture, View
from edgerun.vision.pictures.video_picture import VideoPicture, differences_from_a_player, view_of

Packets = Generator[Any, None, None]  # Of `av.Packet`, which is generic in some versions of PyAV and not in others.

_NO_PICTURE = Picture(1, 1, View())
_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw these text files.
_STATE_THEIR_LENGTH = ("matroska", "mov")  # Of other containers, FFmpeg may only have guessed it.
_ONLY_DECODING_TIMES = ("asf", "avi")  # With B-frames, the presentation times that FFmpeg makes up are out of order.
_JPEG_STREAMS = ("mjpeg", "mpjpeg", "jpeg_pipe", "png_pipe")  # These say nothing of time, and FFmpeg makes up a rate.
_USUAL_RATE = 25  # Frames a second, where nothing says otherwise. It is FFmpeg's choice too.
_LONGEST_BROADCAST_STEP = 10.0  # Seconds. In MPEG-TS and its kin, FFmpeg's own tools take a larger jump for a splice.
_MOST_DAMAGE = 0.02  # The share of its packets that a file may lose, as cameras' do, and still count as whole.
_LENGTH_SLACK = 1.0  # Seconds by which a file may end early before it counts as cut short.
# Before version 19, PyAV fails on a title that is not UTF-8 unless it is given this keyword, which 19 refuses.
_TOLERATE_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(url: str, options: dict[str, str], **keywords: Any) -> InputContainer:
    return av.open(url, "r", options=options, **keywords, **_TOLERATE_ANY_TAGS)


class FFmpegSource(Source):
    """A subclass says how to open its container, and may say how to get packets from it."""

    is_opaque = False  # Whether an alpha channel is only padding.

    def open(self, session: Session) -> InputContainer:
        raise NotImplementedError

    def packets(self, container: InputContainer, session: Session) -> Packets:
        """Yield the packets of every stream. The generator is closed before the container is."""
        try:
            yield from container.demux()
        except av.InvalidDataError:
            if container.format.name != "mpjpeg" or self.live:  # A saved one ends in a boundary with no picture.
                raise

    def explain(self, error: av.FFmpegError | OSError) -> str:
        """Say what went wrong. The error's own text has the whole URL, and so may have a password."""
        return "it is no video, or is damaged" if isinstance(error, av.InvalidDataError) else str(error.strerror)

    def frames(self, session: Session) -> Generator[Frame, None, None]:
        with self._opened(session) as container:
            stream = self._choose_stream(container)
            self._report_stream(stream)
            if Flags.ts_discont in Flags(container.format.flags):
                self.longest_step = _LONGEST_BROADCAST_STEP
            interval = 1 / self._rate(container, stream)
            # A camera that really paused for longer than its timeout would have been opened again.
            timeline = Timeline(interval, self.config.timeout if self.live else math.inf)
            with closing(self._stamped_frames(container, stream, session)) as stamped:
                for frame, stamp in stamped if self.live else spread_bursts(stamped, interval):
                    frame.media_time = timeline.place(stamp)
                    yield frame
                    session.next_due = None if stamp is None else stamp + frame.until_next_due

    def blank_frames(self, session: Session) -> Generator[Frame, None, None]:
        with self._opened(session) as container, closing(self.packets(container, session)) as packets:
            stream = self._choose_stream(container)
            copier = Copier(self, container, stream)
            if not self.is_copied:
                raise InputError(f"{self.name} is not H.264 or H.265, so its packets cannot be copied")
            for packet in packets:
                copier.copy(packet)
                if packet.stream is stream or session.abandoned.is_set():
                    yield Frame(_NO_PICTURE)

    @contextmanager
    def _opened(self, session: Session) -> Iterator[InputContainer]:
        """Open the container, and turn FFmpeg's errors within the block into ours."""
        start = time.monotonic()
        is_open = False
        try:
            with self.open(session) as container:
                is_open = True
                session.await_picture()
                yield container
        except (av.FFmpegError, OSError) as error:
            # RTSP reports a timeout while opening as invalid data.
            opened_late = self.may_stall and not is_open and time.monotonic() - start >= self.config.timeout
            timed_out = opened_late or isinstance(error, av.ExitError | TimeoutError)
            reason = f"no data for {self.config.timeout:g} s" if timed_out else self.explain(error)
            raise InputError(f"cannot read {self.name}: {reason}") from None

    def _stamped_frames(
        self, container: InputContainer, stream: VideoStream, session: Session
    ) -> Generator[tuple[Frame, float | None], None, None]:
        """Yield each picture as it is to be shown, with its timestamp."""
        has_times = not _lacks_timestamps(container) and container.format.name not in _ONLY_DECODING_TIMES
        playback = Playback(self, stream, session, has_times)
        copier = Copier(self, container, stream)
        stated_aspect = _as_float(stream.sample_aspect_ratio)
        # The container may state another aspect than the codec does.
        is_overridden = stated_aspect not in (0, _as_float(stream.codec_context.sample_aspect_ratio))
        with closing(self._decode(container, stream, session, playback, copier)) as decoded:
            for count, frame in enumerate(decoded):
                if count == 0 or frame.key_frame:
                    for difference in differences_from_a_player(frame):
                        self.notices.warn(f"{self.name} {difference}")
                coded_aspect = _as_float(playback.decoder.context.sample_aspect_ratio)
                aspect = stated_aspect if is_overridden else coded_aspect or stated_aspect
                view = view_of(frame, self._believable(aspect)).turned(self.config.rotate // 90)
                stamp = self._timestamp(frame, container, stream)
                picture = VideoPicture(frame, view, self.is_opaque)
                yield Frame(picture, age=playback.age(frame), tape_times=copier.times_of(stamp)), stamp

    def _choose_stream(self, container: InputContainer) -> VideoStream:
        """Take the stream that a player would: never a cover picture if there is video, and the default if marked."""
        if not container.streams.video or container.format.name in _TEXT_FORMATS:
            raise InputError(f"{self.name} has no video in it")
        moving = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        streams = moving or list(container.streams.video)
        stream = next((stream for stream in streams if stream.disposition & Disposition.default), streams[0])
        if len(moving) > 1:
            self.notices.warn(f"{self.name} has {len(moving)} video streams, and only stream {stream.index} is read")
        if stream.codec_context is None:
            raise InputError(f"{self.name} is in a video format that FFmpeg cannot decode")
        return stream

    def _report_stream(self, stream: VideoStream) -> None:
        if any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items()):
            self.notices.warn(f"{self.name} has transparency in a separate layer, which is not read")
        if any(getattr(stream.codec_context, "coded_side_data", {}).get("frame_cropping", b"")):  # From PyAV 19 on.
            self.notices.warn(f"{self.name} is to be shown with its edges cropped, but is read whole")

    def _rate(self, container: InputContainer, stream: VideoStream) -> float:
        """Return the frames a second. Without a container, FFmpeg's average is made up, but the codec may know."""
        if not _lacks_timestamps(container) or "framerate" in self.config.options:
            return _as_float(stream.average_rate) or _as_float(stream.guessed_rate) or _USUAL_RATE
        if rate := _as_float(stream.codec_context.framerate):
            return rate
        if not self.live:
            advice = "if that is wrong, set options: {framerate: ...}"
            self.notices.warn(f"{self.name} does not state its frame rate, so {_USUAL_RATE} is assumed; {advice}")
        return _USUAL_RATE

    def _timestamp(self, frame: av.VideoFrame, container: InputContainer, stream: VideoStream) -> float | None:
        if container.format.name in _JPEG_STREAMS and self.live:
            return time.monotonic()
        if container.format.name in _ONLY_DECODING_TIMES:
            return None if frame.dts is None else frame.dts * _as_float(stream.time_base)
        return frame.time

    def _believable(self, pixel_aspect: float) -> float:
        if pixel_aspect and not 1 / MOST_PIXEL_ASPECT <= pixel_aspect <= MOST_PIXEL_ASPECT:
            self.notices.warn(f"{self.name} gives its pixels an aspect of {pixel_aspect:.3g}; they are read as square")
            return 1.0
        return pixel_aspect or 1.0

    def _decode(
        self, container: InputContainer, stream: VideoStream, session: Session, playback: Playback, copier: Copier
    ) -> Generator[av.VideoFrame, None, None]:
        reached = 0.0  # The latest time that any stream has come to.
        with closing(self.packets(container, session)) as packets:
            idle_since = time.monotonic()
            for packet in packets:
                if session.abandoned.is_set():
                    return
                if packet.pts is not None:
                    reached = max(reached, (packet.pts + (packet.duration or 0)) * _as_float(packet.time_base))
                copier.copy(packet)
                if packet.stream is stream:
                    yield from playback.frames(packet, waited=time.monotonic() - idle_since)
                    idle_since = time.monotonic()
        if playback.damaged_packets > max(_MOST_DAMAGE * playback.packets, 1):
            self.damage = f"{playback.damaged_packets} of the {playback.packets} packets of {self.name} are damaged"
        self._report_if_cut_short(container, reached)

    def _report_if_cut_short(self, container: InputContainer, reached: float) -> None:
        """FFmpeg takes the point at which a copy broke off for the end."""
        stated = (container.duration or 0) / av.time_base
        is_trusted = not self.live and container.format.name.startswith(_STATE_THEIR_LENGTH)
        if is_trusted and 0 < reached < stated - _LENGTH_SLACK:
            self.damage = f"{self.name} is cut short: it ends at {reached:.1f} s of {stated:.1f} s"
            self.notices.warn(self.damage)


def _lacks_timestamps(container: InputContainer) -> bool:
    return Flags.no_timestamps in Flags(container.format.flags) or container.format.name in _JPEG_STREAMS


def _as_float(ratio: Any) -> float:
    """Return 0 for a ratio that is not known, which is None or 0/1 depending on PyAV's version."""
    return float(ratio) if ratio else 0.0
