"""A network camera, or a file on a web server."""

import errno
import hashlib
import ssl
from pathlib import Path

import av
from av.container import InputContainer

from edgerun.config.address import Address
from edgerun.config.tls import check_tls_keys, unverified_warning
from edgerun.config.where import Where
from edgerun.errors import InputError, suggest
from edgerun.media.start_times import Recording, describe_download
from edgerun.pipeline.sources.base import SourceConfig, SourceSession, source
from edgerun.pipeline.sources.ffmpeg import FFmpegSource, open_container

_SCHEMES = ("http", "https", "rtmp", "rtsp", "rtsps", "tcp", "udp")
_ENCRYPTED = ("https", "rtsps")
_SOCKET_MARGIN_SECONDS = 0.5  # A socket times out this long after the reader has reported the silence.
# RTSP describes its streams, so there is little to find out. FFmpeg would wait 5 s for a track that is silent.
_PROBE_MICROSECONDS = 300_000
_LONGEST_SOCKET_TIMEOUT = 2**31 - 1  # Microseconds. FFmpeg keeps it in an int.
_UNTRUSTED = (
    "its TLS certificate is not trusted or is for another host, or the connection broke. If the camera signs its own "
    "certificate, save that as a PEM file and give it as `ca_file`; or set `tls_verify: false` to trust any server"
)
_ADVICE = (
    (
        av.HTTPNotFoundError,
        "the camera has no stream at this path (404); check the end of the URL, or that it is publishing",
    ),
    (av.HTTPUnauthorizedError, "the camera refuses the user name or the password (401); check those in the URL"),
    (av.HTTPForbiddenError, "the camera does not let this user see this stream (403); check the user's rights"),
)


@source(lambda uri: Address.parse(uri) is not None)
class NetworkStream(FFmpegSource):
    """Whatever a URL gives. It counts as a camera, unless it turns out to be a file on a web server."""

    live = True
    may_stall = True

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        address = Address.parse(config.uri)
        assert address is not None
        if address.scheme not in _SCHEMES:
            raise InputError(f"unknown kind of URL {address.scheme!r}. {suggest(address.scheme, _SCHEMES)}")
        if not address.hostname:
            raise InputError(f"it names no host; write it as {address.scheme}://user:password@host/path")
        check_tls_keys(config.tls_verify, config.ca_file, address.scheme in _ENCRYPTED, where)
        self.name = str(address)
        self.reads = [Path(config.ca_file)] if config.ca_file else []
        self._address = address
        self._is_verified = _wants_verification(config)

    def open(self, session: SourceSession) -> InputContainer:
        # PyAV's own timeout takes the GIL for every network packet, so one busy thread would starve the camera.
        # It bounds only the opening. After that, the socket has a timeout, and the reader watches the clock.
        read_timeout = self.config.timeout if session.must_be_interruptible else None
        container = open_container(self._address.reveal(), self._options(), timeout=(self.config.timeout, read_timeout))
        if self._address.scheme in _ENCRYPTED and not self._is_verified:
            self.notices.warn(unverified_warning(self.name))
        if self._address.scheme in _ENCRYPTED and self._is_verified and container.format.name == "hls":
            self.notices.warn(
                f"{self.name} is an HLS playlist, and `tls_verify` and `ca_file` do not reach its segments"
            )
        if self._address.scheme.startswith("http"):
            has_size = (container.size or 0) > 0
            self.polled = has_size and container.format.name.endswith(("image2", "_pipe"))
            self.live = self.polled or not (has_size and container.duration)  # Otherwise it is a file.
            if not self.live and self.recording is None:
                self.recording = self._describe(container)
        return container

    def _describe(self, container: InputContainer) -> Recording:
        """Describe a file. It is the same as an earlier one if its URL, size, length and metadata are."""
        facts = self._address.rest, container.size, container.duration, sorted(container.metadata.items())
        frames = max((stream.frames for stream in container.streams.video), default=0) or None
        return describe_download(self.name, container.metadata, frames, hashlib.sha256(ascii(facts).encode()).digest())

    def explain(self, error: av.FFmpegError | OSError) -> str:
        if self._address.scheme in _ENCRYPTED and self._is_verified and error.errno == errno.EIO:
            return _UNTRUSTED  # FFmpeg says no more than that it failed.
        if self._address.scheme == "https" and ".m3u8" in self.name and isinstance(error, av.InvalidDataError):
            return "it is damaged, or FFmpeg does not trust the server of its segments, which no key here can change"
        return next((advice for kind, advice in _ADVICE if isinstance(error, kind)), super().explain(error))

    def _options(self) -> dict[str, str]:
        scheme = self._address.scheme
        microseconds = min(round((self.config.timeout + _SOCKET_MARGIN_SECONDS) * 1e6), _LONGEST_SOCKET_TIMEOUT)
        options = {"timeout" if scheme in ("rtsp", "rtsps", "udp") else "rw_timeout": str(microseconds)}
        if scheme.startswith("rtsp"):
            options["rtsp_transport"] = "tcp"  # UDP loses packets under load, and each loss smears the picture.
            options["analyzeduration"] = str(_PROBE_MICROSECONDS)
        options["tls_verify"] = str(int(self._is_verified))  # FFmpeg's own default differs between its versions.
        # PyAV's wheels look for the system's certificates where the machine that built them had its own.
        if self._is_verified and (ca_file := self.config.ca_file or ssl.get_default_verify_paths().cafile):
            options["ca_file"] = ca_file
        return options | self.config.options


def _wants_verification(config: SourceConfig) -> bool:
    """Whether a certificate is to be verified, which it is unless a key or an FFmpeg option says otherwise."""
    for name in ("verify", "tls_verify"):
        if name in config.options:
            return config.options[name].lower() in ("1", "true", "yes", "on")
    return config.tls_verify is not False
