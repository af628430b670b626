"""What the sources that FFmpeg reads share: opening, choosing the stream, decoding and timing its frames."""

import math
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream

from edgerun.config.where import Where
from edgerun.errors import InputError, suggest
from edgerun.media.clock import spread_bursts
from edgerun.media.copying import PacketCopier, can_copy
from edgerun.media.decoding import decode_alone
from edgerun.media.options import option_names
from edgerun.media.packets import PacketBuffer
from edgerun.media.playback import Playback, PlaybackSettings
from edgerun.media.sound_feed import SoundFeed
from edgerun.notices import log
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Needs, Source, SourceConfig, SourceSession
from edgerun.pipeline.sources.sound_alone import blank_frames
from edgerun.vision.pictures.picture import MOST_PIXEL_ASPECT, View
from edgerun.vision.pictures.video_picture import VideoPicture, differences_from_a_player, view_of

Packets = Generator[Any, None, None]  # Of `av.Packet`, which is generic in some versions of PyAV and not in others.

_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw these text files.
_STATE_THEIR_LENGTH = ("matroska", "mov")  # Of other containers, FFmpeg may only have guessed it.
_ONLY_DECODING_TIMES = ("asf", "avi")  # With B-frames, the presentation times that FFmpeg makes up are out of order.
_JPEG_STREAMS = ("mjpeg", "mpjpeg", "jpeg_pipe", "png_pipe")  # These say nothing of time, and FFmpeg makes up a rate.
_USUAL_RATE = 25  # Frames a second, where nothing says otherwise. It is FFmpeg's choice too.
_LONGEST_BROADCAST_STEP = 10.0  # Seconds. In MPEG-TS and its kin, FFmpeg's own tools take a larger jump for a reset.
_LONGEST_PAUSE = 2.0  # Seconds between decoded key frames, however low `max_fps` is. More would look like a fault.
_MOST_DAMAGE = 0.02  # The share of its packets that a file may lose, as cameras' do, and still count as whole.
_LENGTH_SLACK = 1.0  # Seconds by which a file may end early before it counts as cut short.
# Before version 19, PyAV fails on a title that is not UTF-8 unless it is given this keyword, which 19 refuses.
_TOLERATE_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(url: str, options: dict[str, str], **keywords: Any) -> InputContainer:
    return av.open(url, "r", options=options, **keywords, **_TOLERATE_ANY_TAGS)


class FFmpegSource(Source):
    """A source that FFmpeg reads. A subclass says how to open its container, and may say how to get packets from it."""

    is_opaque = False  # Whether an alpha channel is only padding.

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        self.packets: PacketBuffer = PacketBuffer()
        self.sound: SoundFeed = SoundFeed()
        self._is_heard = False
        _report_unknown_options(config.options, where / "options")

    def check(self, needs: Needs) -> None:
        self._is_heard = needs.sound

    def open(self, session: SourceSession) -> InputContainer:
        raise NotImplementedError

    def demux(self, container: InputContainer, session: SourceSession) -> Packets:
        """Yield the packets of every stream. The generator is closed before the container is."""
        try:
            yield from container.demux()
        except av.InvalidDataError:
            if container.format.name != "mpjpeg" or self.live:  # A saved one ends in a boundary with no picture.
                raise

    def explain(self, error: av.FFmpegError | OSError) -> str:
        """Say what went wrong. The error's own text has the whole URL, and so may have a password."""
        return "it is no video, or is damaged" if isinstance(error, av.InvalidDataError) else str(error.strerror)

    def frames(self, session: SourceSession) -> Generator[Frame, None, None]:
        with self._opened(session) as container:
            if self._is_heard and (sound := _sound_stream(container)) and not _moving_streams(container):
                with closing(self.demux(container, session)) as packets:
                    yield from blank_frames(sound, packets, self, session)
                return
            stream = self._choose_stream(container)
            self._report_stream(stream)
            interval = self._start_clock(container, stream, session)
            with closing(self._stamped_frames(container, stream, session, interval)) as stamped:
                for frame, stamp in stamped if self.live else spread_bursts(stamped, interval):
                    frame.clock = session.clock.place_frame(stamp)
                    frame.media_time = session.clock.media_time(frame.clock)
                    frame.sound_packets = self.sound.packets
                    if self.recording is not None:
                        frame.taken = self.recording.start + frame.media_time
                    yield frame

    def copy_packets(self, session: SourceSession) -> Generator[None, None, None]:
        with self._opened(session) as container:
            stream = self._choose_stream(container)
            if not can_copy(stream):
                raise InputError(f"{self.name} is not H.264 or H.265, so its packets cannot be copied")
            interval = self._start_clock(container, stream, session)
            with closing(self._video_packets(container, stream, session, interval)) as packets:
                yield from (None for _ in packets)

    @contextmanager
    def _opened(self, session: SourceSession) -> Iterator[InputContainer]:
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

    def _start_clock(self, container: InputContainer, stream: VideoStream, session: SourceSession) -> float:
        """Begin the session on the source's clock, and return the usual seconds between its frames."""
        interval = 1 / self._rate(container, stream)
        longest_step = math.inf
        if self.live:  # A camera that really paused for longer than its timeout would have been opened again.
            longest_step = self.config.timeout
        elif Flags.ts_discont in Flags(container.format.flags):
            longest_step = _LONGEST_BROADCAST_STEP
        session.clock.begin(interval, longest_step, self.live)
        return interval

    def _video_packets(
        self, container: InputContainer, video: VideoStream, session: SourceSession, interval: float
    ) -> Packets:
        """Yield the video's packets, moved onto the clock. They and the sound are copied for `packets` on the way."""
        sound = _sound_stream(container)
        self.has_packets = can_copy(video)
        copier = None
        if self.has_packets:
            copier = PacketCopier(self.packets, video, sound, interval, partial(self._view_of_clips, video))
        by_arrival = self._is_timed_by_arrival(container)
        reached = 0.0  # The latest time that any stream has come to, by its own timestamps.
        with closing(self.demux(container, session)) as packets:
            for packet in packets:
                if session.abandoned.is_set():
                    return
                if packet.pts is not None and not self.live:
                    reached = max(reached, (packet.pts + (packet.duration or 0)) * _as_float(packet.time_base))
                if packet.stream is video:
                    if packet.size:  # An empty one tells the decoder that the stream has ended.
                        times = session.clock.place_video(packet, by_arrival)
                        if copier is not None:
                            copier.add_video(packet, times)
                    yield packet
                elif packet.stream is sound and packet.size:
                    self._pass_sound_on(packet, session, copier)
        self._report_if_cut_short(container, reached)

    def _pass_sound_on(self, packet: Any, session: SourceSession, copier: PacketCopier | None) -> None:
        times = session.clock.place_sound(packet)
        if copier is not None and self.packets.is_wanted:
            copier.add_sound(packet, times)
        if self.sound.is_wanted:
            self.sound.add(packet, times.pts if times else None)

    def _stamped_frames(
        self, container: InputContainer, stream: VideoStream, session: SourceSession, interval: float
    ) -> Generator[tuple[Frame, float | None], None, None]:
        """Yield each picture as it is to be shown, with its timestamp."""
        playback = Playback(stream, self._playback_settings(container))
        stated_aspect = _as_float(stream.sample_aspect_ratio)
        is_overridden = _overrides_aspect(stream)
        with closing(self._decode(container, stream, session, interval, playback)) as decoded:
            for count, frame in enumerate(decoded):
                if count == 0 or frame.key_frame:
                    for difference in differences_from_a_player(frame):
                        self.notices.warn(f"{self.name} {difference}")
                coded_aspect = _as_float(playback.decoder.context.sample_aspect_ratio)
                aspect = stated_aspect if is_overridden else coded_aspect or stated_aspect
                view = view_of(frame, self._believable(aspect)).turned(self.config.rotate // 90)
                shown = Frame(VideoPicture(frame, view, self.is_opaque))
                if self.live:
                    shown.arrival = time.monotonic() - playback.age(frame)
                yield shown, self._timestamp(frame, container, stream, session)

    def _playback_settings(self, container: InputContainer) -> PlaybackSettings:
        config = self.config
        return PlaybackSettings(
            config.decode,
            config.max_fps,
            min(_LONGEST_PAUSE, config.timeout / 2),
            config.hardware,
            config.options,
            self.live,
            has_times=not _lacks_timestamps(container) and container.format.name not in _ONLY_DECODING_TIMES,
        )

    def _view_of_clips(self, video: VideoStream, key_packet: Any) -> View:
        """Return what a clip's header must say for it to be shown as the frames are."""
        aspect = self._believable(_as_float(video.sample_aspect_ratio)) if _overrides_aspect(video) else 1.0
        frame = decode_alone(video, key_packet)
        return (View(aspect) if frame is None else view_of(frame, aspect)).turned(self.config.rotate // 90)

    def _choose_stream(self, container: InputContainer) -> VideoStream:
        """Take the stream that a player would: never a cover picture if there is video, and the default if marked."""
        if not container.streams.video or container.format.name in _TEXT_FORMATS:
            raise InputError(f"{self.name} has no video in it")
        moving = _moving_streams(container)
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

    def _timestamp(
        self, frame: av.VideoFrame, container: InputContainer, stream: VideoStream, session: SourceSession
    ) -> float | None:
        if self._is_timed_by_arrival(container):
            return session.clock.latest_pts
        if container.format.name in _ONLY_DECODING_TIMES:
            return None if frame.dts is None else frame.dts * _as_float(stream.time_base)
        return frame.time

    def _is_timed_by_arrival(self, container: InputContainer) -> bool:
        return self.live and container.format.name in _JPEG_STREAMS

    def _believable(self, pixel_aspect: float) -> float:
        if pixel_aspect and not 1 / MOST_PIXEL_ASPECT <= pixel_aspect <= MOST_PIXEL_ASPECT:
            self.notices.warn(f"{self.name} gives its pixels an aspect of {pixel_aspect:.3g}; they are read as square")
            return 1.0
        return pixel_aspect or 1.0

    def _decode(
        self,
        container: InputContainer,
        stream: VideoStream,
        session: SourceSession,
        interval: float,
        playback: Playback,
    ) -> Generator[av.VideoFrame, None, None]:
        with closing(self._video_packets(container, stream, session, interval)) as packets:
            idle_since = time.monotonic()
            for packet in packets:
                next_due = None if session.next_due == -math.inf else session.next_due
                frames = playback.frames(packet, time.monotonic() - idle_since, next_due)
                self._report_decoding(playback, session)
                yield from frames
                idle_since = time.monotonic()
        if not self.damage and playback.damaged_packets > max(_MOST_DAMAGE * playback.packets, 1):
            self.damage = f"{playback.damaged_packets} of the {playback.packets} packets of {self.name} are damaged"

    def _report_decoding(self, playback: Playback, session: SourceSession) -> None:
        decoder = playback.decoder
        self.decoder = decoder.name
        self.decoder_note = decoder.note
        if decoder.problem:
            self.notices.warn(f"{self.name} is decoded in software, or by the next decoder: {decoder.problem}")
        if playback.damaged_packets:
            session.notices.warn(f"{self.name} has damaged packets, which are skipped")
        if playback.is_catching_up:
            self.notices.warn(f"decoding cannot keep up with {self.name}, and skips to key frames")
            session.lost += playback.take_lost_frames()
            session.await_picture()

    def _report_if_cut_short(self, container: InputContainer, reached: float) -> None:
        """FFmpeg takes the point at which a copy broke off for the end."""
        stated = (container.duration or 0) / av.time_base
        is_trusted = not self.live and container.format.name.startswith(_STATE_THEIR_LENGTH)
        if is_trusted and 0 < reached < stated - _LENGTH_SLACK:
            self.damage = f"{self.name} is cut short: it ends at {reached:.1f} s of {stated:.1f} s"
            self.notices.warn(self.damage)


def _moving_streams(container: InputContainer) -> list[VideoStream]:
    return [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]


def _sound_stream(container: InputContainer) -> Any:
    return next((one for one in container.streams.audio if one.codec_context and one.codec_context.sample_rate), None)


def _report_unknown_options(options: Mapping[str, str], where: Where) -> None:
    """Warn of each option that FFmpeg would ignore in silence."""
    known = option_names("decoders") | option_names("demuxers and protocols") if options else frozenset()
    for name in options:
        if name not in known:
            hint = suggest(name, known).partition("Choose from")[0]  # There are hundreds.
            log.warning("%s: FFmpeg has no option %r for reading, and ignores it. %s", where / name, name, hint)


def _overrides_aspect(stream: VideoStream) -> bool:
    """Whether the container states another shape for the pixels than the codec does."""
    return _as_float(stream.sample_aspect_ratio) not in (0, _as_float(stream.codec_context.sample_aspect_ratio))


def _lacks_timestamps(container: InputContainer) -> bool:
    return Flags.no_timestamps in Flags(container.format.flags) or container.format.name in _JPEG_STREAMS


def _as_float(ratio: Any) -> float:
    """Return 0 for a ratio that is not known, which is None or 0/1 depending on PyAV's version."""
    return float(ratio) if ratio else 0.0
