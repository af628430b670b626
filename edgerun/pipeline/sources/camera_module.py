"""A Raspberry Pi's camera module, through the program `rpicam-vid`.

That comes with Raspberry Pi OS. picamera2 would need the system's own Python packages in the virtual environment.
"""

import os
import re
import select
import shutil
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterator
from typing import IO

import av
import numpy as np

from edgerun.config.syntax import CAMERA_MODULE
from edgerun.config.tls import check_tls_keys
from edgerun.config.where import Where
from edgerun.errors import InputError
from edgerun.graph import Array
from edgerun.integers import round_up
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Needs, Source, SourceConfig, SourceSession, source
from edgerun.vision.pictures.picture import View
from edgerun.vision.pictures.video_picture import VideoPicture

_PROGRAM = "rpicam-vid"
# It writes its buffers with their padding, which it does not report. Rows of a multiple of this many pixels have none
# on any Pi, by picamera2's `align_stream`.
_ROW_PIXELS = 128
_LEAST_WIDTH = 640
_LONGEST_SIDE = 9216
_USUAL_RATE = 30  # Frames a second.
_LEAST_RATE = 15  # A lower one would let exposures grow long enough to blur whoever moves.
# It asks libcamera for sYCC with this codec, at any size. These are FFmpeg's numbers for that matrix and range.
_BT601 = 5
_FULL_RANGE = 2
_OWN_OPTIONS = ("camera", "codec", "output", "timeout", "nopreview", "flush", "verbose")
_POLL_SECONDS = 0.2


@source(lambda uri: uri.startswith(CAMERA_MODULE))
class CameraModule(Source):
    """`picamera:0`. Its frames come through a pipe as YUV, with no encoding between."""

    live = True
    may_stall = True
    decoder = "none"

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        check_tls_keys(config.tls_verify, config.ca_file, False, where)
        self._number = config.uri.removeprefix(CAMERA_MODULE)
        if not re.fullmatch("[0-9]", self._number):
            raise InputError(f"write it as {CAMERA_MODULE}0, with a number from `rpicam-hello --list-cameras`")
        if shutil.which(_PROGRAM) is None:
            raise InputError(f"it needs the program {_PROGRAM}; on Raspberry Pi OS, run `apt install rpicam-apps-lite`")
        self._options = {name.replace("_", "-"): value for name, value in config.options.items()}
        for name, value in self._options.items():
            if name in _OWN_OPTIONS or not re.fullmatch("[a-z][a-z-]+", name):
                raise (where / "options").error(f"{name!r} is not among the options of {_PROGRAM} that can be set")
            step = {"width": _ROW_PIXELS, "height": 2}.get(name)
            if step and not (
                re.fullmatch("[1-9][0-9]{1,3}", value) and int(value) in range(0, _LONGEST_SIDE + 1, step)
            ):
                raise (where / "options" / name).error(f"give a multiple of {step}, up to {_LONGEST_SIDE}")
        self._start: float | None = None  # When its clock was at 0, by the monotonic clock.

    def check(self, needs: Needs) -> None:
        self._width = int(self._options.get("width", round_up(max(needs.pixels, _LEAST_WIDTH), _ROW_PIXELS)))
        self._height = int(self._options.get("height", self._width * 9 // 16))

    def frames(self, session: SourceSession) -> Generator[Frame, None, None]:
        view = View().turned(self.config.rotate // 90)
        first = None
        for planes in self._run(session):
            now = time.monotonic()
            first = first or now
            self._start = self._start or now
            picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
            picture.colorspace = _BT601
            picture.color_range = _FULL_RANGE
            yield Frame(VideoPicture(picture, view), now - self._start, now - first, arrival=now)

    def _command(self) -> list[str]:
        rate = max(self.config.max_fps or _USUAL_RATE, _LEAST_RATE)
        options = {"framerate": f"{rate:g}", **self._options, "width": self._width, "height": self._height}
        options |= {"camera": self._number, "codec": "yuv420", "timeout": 0, "verbose": 0, "output": "-"}
        return [_PROGRAM, "--nopreview", "--flush", *(f"--{name}={value}" for name, value in options.items())]

    def _run(self, session: SourceSession) -> Iterator[Array]:
        """Yield each frame's planes, until the program ends or the session is abandoned."""
        with tempfile.TemporaryFile() as errors:
            # In a session of its own, it does not get the terminal's Ctrl-C before the pipeline has stopped.
            process = subprocess.Popen(
                self._command(),
                0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
            with process:
                try:
                    assert process.stdout is not None
                    session.await_picture()
                    while (planes := self._read(process.stdout, session)) is not None:
                        yield planes
                finally:
                    process.kill()
            errors.seek(0)
            if not session.abandoned.is_set() and (said := errors.read().decode(errors="replace").strip()):
                raise InputError(f"cannot read {self.name}: {said.splitlines()[-1]}")

    def _read(self, pipe: IO[bytes], session: SourceSession) -> Array | None:
        planes = np.empty((self._height * 3 // 2, self._width), np.uint8)
        rest = planes.data.cast("B")
        while len(rest) and not session.abandoned.is_set():
            if select.select([pipe], [], [], _POLL_SECONDS)[0]:
                if not (count := os.readv(pipe.fileno(), [rest])):
                    return None
                rest = rest[count:]
        return None if len(rest) else planes
