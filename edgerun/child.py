"""Calling functions in a child process. Compilers run there to use another core, or to leave this interpreter free."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable

from edgerun.errors import BackendError


class Child:
    """A Python process that starts with the first call. One thread uses it at a time, though any may `interrupt`."""

    def __init__(self, niceness: int = 0) -> None:
        self._niceness = niceness
        self._process: subprocess.Popen[bytes] | None = None
        self._interrupted = False
        self._lock = threading.Lock()

    def call(self, function: Callable[..., bytes], *arguments: object) -> bytes:
        """Return what the function returns there, or raise what it raises. If the process dies, raise `ChildLost`."""
        with self._lock:
            if self._interrupted:
                raise ChildLost("the compilation was interrupted")
            process = self._process = self._process or _spawn(self._niceness)
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise ChildLost(f"the compiler's process ended with status {self.close()}") from None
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
        """End the process, if there is one, and return its exit status."""
        with self._lock:
            process = self._process
            self._process = None
        if process is None:
            return None
        process.kill()  # Closing its input is not enough: a fork of this process may hold that open.
        process.communicate()
        return process.returncode


class ChildLost(BackendError):
    """The process could not start, or ended before it answered."""


def _spawn(niceness: int) -> subprocess.Popen[bytes]:
    try:
        # A session of its own keeps Ctrl-C for the parent, whose death closes its input and so ends it.
        return subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({niceness})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,
        )
    except OSError as error:
        raise ChildLost(f"the compiler's process cannot be started: {error.strerror}") from None


def serve(niceness: int) -> None:
    """The child's main loop: answer each call until the parent is gone."""
    os.nice(niceness)
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = function(*arguments)
            except Exception as error:
                result = error
            pickle.dump(result, sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)  # An orderly exit would complain that it cannot flush a closed pipe.
