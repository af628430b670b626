"""A line of JSON for each record."""

import contextlib
import errno
import sys
import threading
from io import FileIO
from pathlib import Path

from edgerun.config.output_paths import check_one_file
from edgerun.files import SYNC_SECONDS, sync
from edgerun.options import FilePath
from edgerun.pipeline.sinks.base import SINKS, RecordSink, SinkConfig, SinkContext
from edgerun.vision.records import Record

STANDARD_OUTPUT = "standard output"
_STANDARD_OUTPUT_LOCK = threading.Lock()  # Several pipelines may share it.


class JsonlConfig(SinkConfig, frozen=True, kw_only=True, tag="jsonl"):
    path: FilePath


@SINKS.add(JsonlConfig)
class Jsonl(RecordSink):
    """Unbuffered, so whatever ends the process, every finished line is in the file."""

    tick_seconds = SYNC_SECONDS

    def __init__(self, config: JsonlConfig, context: SinkContext) -> None:
        super().__init__(config)
        self.path = None if config.path == "-" else check_one_file(config.path, context.where / "path")
        self.target = str(self.path or STANDARD_OUTPUT)
        self.keeps_earlier_output = context.live
        self._lock = threading.Lock() if self.path else _STANDARD_OUTPUT_LOCK
        self._file: FileIO | None = None
        self._is_synced = True

    def write(self, record: Record) -> None:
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
        if self._file is None and self.saw_frames:  # `emit` chose nothing; an old file must not pass for the answer.
            self._file = self._open()
        if self._file is not None:
            self._file.close()
            self.tick()

    def _open(self) -> FileIO:
        if self.path is None:
            if sys.stdout is None:  # It was closed at the start, so its number may by now be another file's.
                raise OSError(errno.EBADF, "it is closed")
            return FileIO(sys.stdout.fileno(), "w", closefd=False)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.keeps_earlier_output:
            return FileIO(self.path, "w")
        file = FileIO(self.path, "a")  # Each line goes to the end, even after logrotate has emptied the file.
        if self.path.is_file() and _ends_mid_line(self.path):  # As a power cut can leave it.
            file.write(b"\n")
        return file


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read(1) not in (b"", b"\n")
