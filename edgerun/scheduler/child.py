"""Compiling in a child process, so that loading one model does not take the interpreter from those that run."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable

from edgerun.errors import BackendError

_NICENESS = 10


class Child:
    """Makes calls in a process that starts with the first one. Used from one thread, but for `interrupt`."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._interrupted = threading.Lock(), False

    def call(self, function: Callable[..., bytes], *arguments: object) -> bytes:
        with self._lock:
            if self._interrupted:
                raise BackendError("the compilation was interrupted")
            process = self._process = self._process or _spawn()
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise BackendError(f"the compiler's process ended with status {self.close()}") from None
        if isinstance(result, Exception):
            raise result
        return result

    def interrupt(self) -> None:
        """Make the call that is under way fail, and every later one."""
        with self._lock:
            self._interrupted = True
            if self._process is not None:
                self._process.kill()

    def close(self) -> int | None:
        """Returns the exit status of the process, if there is one."""
        with self._lock:
            process, self._process = self._process, None
        if process is None:
            return None
        process.kill()  # Closing its input is not enough: a fork of this process may hold that open.
        process.communicate()
        return process.returncode


def _spawn() -> subprocess.Popen[bytes]:
    try:
        # A session of its own keeps Ctrl-C for the parent, whose death closes its input and so ends it.
        return subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )
    except OSError as error:
        raise BackendError(f"the compiler's process cannot be started: {error.strerror}") from None


def serve() -> None:
    os.nice(_NICENESS)
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = function(*arguments)
            except Exception as error:
                result = error
            pickle.dump(result, sys.stdout.buffer)
            sys.stdout.buffer.flush()
