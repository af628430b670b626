"""The folder of results: where each recording's output goes, and which outputs are up to date."""

import contextlib
import fcntl
import hashlib
import os
from pathlib import Path

import msgspec

from edgerun.batch.recordings import RecordingFile
from edgerun.batch.worker import RecordingJob
from edgerun.errors import BackendError, ConfigError
from edgerun.files import clear_stale_drafts, make_private_folder

FILE_NAME = ".edgerun-batch"
_LONGEST_NAME = 200  # Bytes, which leaves room for a hash and the suffixes within the 255 of most file systems.
_HASH_DIGITS = 8


class _Entry(msgspec.Struct):
    """One line of the manifest. A later line for the same output replaces it."""

    output: str  # A hash of its name within the folder.
    made_from: str  # A hash of the spec, the recording and the output as it was written.


class Manifest:
    """Notes which outputs are up to date. It holds a lock on the folder until it is closed."""

    def __init__(self, folder: Path, spec_digest: str) -> None:
        self._folder = folder.absolute()
        self._spec_digest = spec_digest
        try:
            make_private_folder(folder)
            self._file = (folder / FILE_NAME).open("a+b", buffering=0)
        except OSError as error:
            raise ConfigError(f"--out: cannot write in {folder}: {error.strerror}") from None
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise ConfigError(f"--out: another batch is writing to {folder}") from None
        except OSError:
            pass  # Some network file systems have no locks.
        self._entries: dict[str, _Entry] = {}
        with (folder / FILE_NAME).open("rb") as lines:
            for line in lines:
                with contextlib.suppress(msgspec.DecodeError):  # A line that a power cut has left short.
                    entry = msgspec.json.decode(line, type=_Entry)
                    self._entries[entry.output] = entry
        self.clear_drafts()

    def output_for(self, recording: RecordingFile) -> Path:
        """The name depends on the recording's path alone, so it is the same whatever else a run is given."""
        path = Path(recording.path)
        name = path.name if len(os.fsencode(path.name)) <= _LONGEST_NAME else _marked(path.name, path.name)
        return self._folder / _marked(path.parent.name, str(path.parent)) / f"{name}.jsonl"

    def is_done(self, job: RecordingJob) -> bool:
        entry = self._entries.get(self._key(job))
        return entry is not None and job.output.is_file() and entry.made_from == self._made_from(job)

    def digest(self, recording: RecordingFile, named_times: tuple[float, ...]) -> str:
        """Return a hash of all that a recording's rows in a history depend on."""
        return _hash(repr((self._spec_digest, recording.size, recording.modified, named_times)))

    def note_done(self, job: RecordingJob) -> None:
        try:
            self._file.write(b"\n" + msgspec.json.encode(_Entry(self._key(job), self._made_from(job))))
        except OSError as error:
            raise BackendError(f"cannot note {job.output} as done: {error.strerror}") from None

    def clear_drafts(self) -> None:
        for folder in self._folder.iterdir():
            clear_stale_drafts(folder)

    def close(self) -> None:
        self._file.close()

    def _key(self, job: RecordingJob) -> str:
        return _hash(str(job.output.relative_to(self._folder)))

    def _made_from(self, job: RecordingJob) -> str:
        status = job.output.stat()
        return _hash(
            repr((self._spec_digest, *job.recording, *(job.named_times or [None]), status.st_size, status.st_mtime_ns))
        )


def _hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def _marked(name: str, identity: str) -> str:
    """Return the name, cut short if need be, with enough of a hash to tell it from its namesakes."""
    short = os.fsencode(name.lstrip("."))[:_LONGEST_NAME].decode(errors="ignore")
    return f"{short}-{_hash(identity)[:_HASH_DIGITS]}"
