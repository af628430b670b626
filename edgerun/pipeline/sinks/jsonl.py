"""A line of JSON for each record."""

import contextlib
import errno
import sys
import threading
import time
from io import FileIO
from pathlib import Path

from edgerun.config.output_paths import check_one_file
from edgerun.files import SYNC_SECONDS, create_private, is_replaced, sync
from edgerun.notices import log
from edgerun.options import FilePath
from edgerun.pipeline.notifications import Delivering, Notification, Started
from edgerun.pipeline.sinks.base import SINKS, RecordSink, RecordSinkConfig, SinkContext
from edgerun.storage.space import RECORDS, require_room
from edgerun.vision.records import Record

STANDARD_OUTPUT = "standard output"
_CHECK_SECONDS = 0.02  # A file's records come faster than this, and need not each be checked for.
_STANDARD_OUTPUT_LOCK = threading.Lock()  # Several pipelines may share it.


class JsonlConfig(RecordSinkConfig, frozen=True, kw_only=True, tag="jsonl"):
    """The keys of a `jsonl` sink."""

    path: FilePath


@SINKS.add(JsonlConfig)
class Jsonl(RecordSink):
    """Writes a file of records. It is unbuffered, so whatever ends the process, every finished line is in the file."""

    tick_seconds = SYNC_SECONDS

    def __init__(self, config: JsonlConfig, context: SinkContext) -> None:
        super().__init__(config)
        self.output = self.path = None if config.path == "-" else check_one_file(config.path, context.where / "path")
        self.target = str(self.path or STANDARD_OUTPUT)
        self._appends = context.live
        self._saw_frames = False
        self._lock = threading.Lock() if self.path else _STANDARD_OUTPUT_LOCK
        self._file: FileIO | None = None
        self._is_synced = True
        self._next_check = 0.0

    def listen(self, notification: Notification) -> None:
        if isinstance(notification, Started):
            self._appends |= notification.is_reload
        self._saw_frames |= isinstance(notification, Delivering)

    def write(self, record: Record) -> None:
        if self.path is not None and time.monotonic() >= self._next_check:
            self._check_file(self.path)
        file = self._file = self._file or self._open()
        self._is_synced = False
        line = memoryview(self.as_json(record) + b"\n")
        with self._lock:
            written = 0
            try:
                while written < len(line):
                    written += file.write(line[written:]) or 0
            except OSError:
                if written:
                    with contextlib.suppress(OSError):  # Leave no half line behind, if this is a file.
                        file.truncate(file.tell() - written)
                raise

    def tick(self) -> None:
        if self.path is not None and not self._is_synced:
            sync(self.path)
        self._is_synced = True

    def close(self) -> None:
        if self._file is None and self._saw_frames:  # `emit` chose nothing; an old file must not pass for the answer.
            self._file = self._open()
        if self._file is not None:
            self._file.close()
            self.tick()

    def _check_file(self, path: Path) -> None:
        """Stop before the disk is full, and start a new file if this one has been deleted or moved."""
        require_room(path, RECORDS)
        if self._file is not None and is_replaced(path, self._file.fileno()):
            log.warning("%s has been deleted or moved, so a new one is started", path)
            self._file.close()
            self._file = None
            self._appends = True
        self._next_check = time.monotonic() + _CHECK_SECONDS

    def _open(self) -> FileIO:
        if self.path is None:
            if sys.stdout is None:  # It was closed at the start, so its number may by now be another file's.
                raise BrokenPipeError(errno.EPIPE, "it is closed")
            return FileIO(sys.stdout.fileno(), "w", closefd=False)
        create_private(self.path)
        if not self._appends:
            return FileIO(self.path, "w")
        file = FileIO(self.path, "a")  # Each line goes to the end, even after logrotate has emptied the file.
        if self.path.is_file() and _ends_mid_line(self.path):  # As a power cut can leave it.
            file.write(b"\n")
        return file


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read(1) not in (b"", b"\n")
