"""A microphone that is plugged into this machine."""

from av.container import InputContainer

from edgerun.config.syntax import MICROPHONE
from edgerun.config.tls import check_tls_keys
from edgerun.config.where import Where
from edgerun.errors import InputError
from edgerun.pipeline.sources.base import Needs, SourceConfig, SourceSession, source
from edgerun.pipeline.sources.ffmpeg import FFmpegSource, open_container


@source(lambda uri: uri.startswith(MICROPHONE))
class Microphone(FFmpegSource):
    """A device of ALSA, such as `alsa:default` or `alsa:plughw:1`."""

    live = True
    may_stall = True

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        check_tls_keys(config.tls_verify, config.ca_file, False, where)

    def check(self, needs: Needs) -> None:
        super().check(needs)
        if not needs.sound:
            raise InputError("a microphone gives sound alone, so the pipeline needs a `listen` step")

    def open(self, session: SourceSession) -> InputContainer:
        device = self.config.uri.removeprefix(MICROPHONE)
        return open_container(device, self.config.options, format="alsa", timeout=(self.config.timeout, None))
