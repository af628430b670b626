"""A camera that is plugged into this machine."""

from contextlib import closing
from typing import Any

import av
from av.container import InputContainer
from av.container.core import Flags

from edgerun.config.tls import check_tls_keys
from edgerun.config.where import Where
from edgerun.pipeline.sources.base import SourceConfig, SourceSession, source
from edgerun.pipeline.sources.ffmpeg import FFmpegSource, Packets, open_container

_POLL_SECONDS = 0.004  # PyAV does not give out the device's descriptor, so there is nothing to wait on.


@source(lambda uri: uri.startswith(("/dev/video", "/dev/v4l/")))
class V4l2Camera(FFmpegSource):
    """A camera that Linux offers as a Video4Linux device."""

    live = True
    may_stall = True
    is_opaque = True

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        check_tls_keys(config.tls_verify, config.ca_file, False, where)

    def open(self, session: SourceSession) -> InputContainer:
        # Nothing can interrupt a blocking read from a device, which would then stay busy if it stalled.
        flags = f"{self.config.options.get('fflags', '')}+{Flags.non_block.value}"  # This one has no name as an option.
        options = self.config.options | {"fflags": flags}
        return open_container(self.config.uri, options, format="v4l2", timeout=(self.config.timeout, None))

    def demux(self, container: InputContainer, session: SourceSession) -> Packets:
        """Yield copies. A packet lies in the driver's memory, and a raw frame that is decoded from it does too.

        That memory is unmapped when the container closes, while frames are still on their way through the pipeline.
        """
        while not session.abandoned.is_set():
            try:
                copy = _copy_next_packet(container)
            except BlockingIOError:
                session.abandoned.wait(_POLL_SECONDS)
                continue
            if copy.size:  # A damaged frame comes as an empty packet, which would tell the decoder to end.
                yield copy


def _copy_next_packet(container: InputContainer) -> Any:
    packets: Any = container.demux()
    with closing(packets):
        packet = next(packets)
    copy = av.Packet(packet.size)
    if packet.size:
        copy.update(packet)
    copy.stream = packet.stream
    copy.time_base = packet.time_base
    copy.pts = packet.pts
    copy.dts = packet.dts
    copy.is_keyframe = packet.is_keyframe
    return copy
