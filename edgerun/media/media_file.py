"""A video file that plays up to its last second, whatever ends its writing."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

import av

from edgerun.files import SYNC_SECONDS, create_private, sync

# Each container is written in fragments, so what is there plays even if the process is killed.
_FRAGMENTED = {"movflags": "empty_moov+delay_moov+default_base_moof", "frag_duration": "500000"}
_OPTIONS = {".mp4": _FRAGMENTED, ".mov": _FRAGMENTED, ".mkv": {"cluster_time_limit": "1000"}, ".ts": {}}
# Where a clip says when it starts, in seconds on its source's clock.
START_TAG = "description"
START_WORDS = "clock "
_LONGEST_WAIT_FOR_SOUND = "500000"  # Microseconds. The video is otherwise held back for a silent track.


class MediaFile:
    """A video file that is being written. If the disk fills, it is cut back to its last whole fragment."""

    def __init__(self, path: Path, mark: str) -> None:
        """`mark` goes into the file's metadata, to say who wrote it."""
        self.path = path
        self.size = 0  # Bytes, in whole fragments.
        self._has_failed = False
        self._synced = time.monotonic()
        create_private(path)
        self._created = path.stat()
        options = {
            "flush_packets": "1",
            "max_interleave_delta": _LONGEST_WAIT_FOR_SOUND,
            **_OPTIONS[path.suffix.lower()],
        }
        self.container = av.open(str(path.absolute()), "w", container_options=options)
        self.container.metadata["service_provider" if path.suffix.lower() == ".ts" else "comment"] = mark

    @property
    def is_replaced(self) -> bool:
        """Whether it has been deleted or moved, so that its path leads to another file or to none."""
        try:
            return not os.path.samestat(self.path.stat(), self._created)
        except (FileNotFoundError, NotADirectoryError):
            return True

    def add(self, packets: list[Any]) -> None:
        for packet in packets:
            try:
                self.container.mux(packet)
            except OSError:
                self._has_failed = True
                raise
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # Somebody may have moved it away.
                self.size = self.path.stat().st_size
        if time.monotonic() - self._synced > SYNC_SECONDS:
            sync(self.path)
            self._synced = time.monotonic()

    def close(self) -> None:
        try:
            self.container.close()
        except OSError:
            self._has_failed = True
            raise
        finally:
            if self._has_failed and self.path.is_file() and not self.is_replaced:
                self._keep_what_plays()
            sync(self.path)

    def _keep_what_plays(self) -> None:
        os.truncate(self.path, self.size)
        with contextlib.suppress(av.FFmpegError), av.open(str(self.path.absolute())) as container:
            if any(packet.size for packet in container.demux()):
                return
        self.path.unlink()
