"""Compiling in a child process, so that loading one model does not take the interpreter from those that run."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable

from edgerun.errors import BackendError

_NICENESS = 10


class Child:
    """Makes calls in a process that starts with the first one. Used from one thread."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., bytes], *arguments: object) -> bytes:
        if self._process is None:
            # A session of its own keeps Ctrl-C for the parent, whose death closes its input and so ends it.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            result = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise BackendError(f"the compiler's process ended with status {self.close()}") from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> int | None:
        """Returns the exit status of the process, if there is one."""
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()  # Closing its input is not enough: a fork of this process may hold that open.
        process.communicate()
        return process.returncode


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
