"""How a command that runs a deployment ends on Ctrl-C or SIGTERM."""

import atexit
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

from edgerun.actors.concurrency import EventLoop
from edgerun.deployment.running import Deployment
from edgerun.pipeline.pipeline import STOP_SECONDS
from edgerun.pipeline.sources.sessions import is_still_reading

SIGNALS = (signal.SIGINT, signal.SIGTERM)
_EXIT_SECONDS = 10  # After a signal, for the threads and exit handlers that users' steps have left.
_LONGEST_STOP_SECONDS = 2 * STOP_SECONDS + _EXIT_SECONDS  # The steps' time, the sinks' time, and that.


@contextlib.contextmanager
def bounded_exit() -> Iterator[threading.Event]:
    """See that the process ends soon after the block. The event is for `stop_on_signal` to set."""
    status = 1
    signalled = threading.Event()
    atexit.register(lambda: _leave_hung_cameras(status))  # It runs after the handlers that users' steps register.
    try:
        yield signalled
        status = 0
    finally:
        if signalled.is_set():
            _exit_after(_EXIT_SECONDS, status)


def _exit_after(seconds: float, status: int) -> None:
    """End the process then, whatever it is waiting for."""
    timer = threading.Timer(seconds, os._exit, [status])
    timer.daemon = True
    timer.start()


def stop_on_signal(deployment: Deployment, signalled: threading.Event) -> None:
    loop = EventLoop()

    def handle(*_: object) -> None:
        for number in SIGNALS:  # So the second one needs nothing of this process, which may be stuck.
            signal.signal(number, signal.SIG_DFL)
        signalled.set()
        _exit_after(_LONGEST_STOP_SECONDS, 1)
        loop.call_soon(deployment.stop)

    for number in SIGNALS:
        signal.signal(number, handle)


def _leave_hung_cameras(status: int) -> None:
    """Exit now, since an orderly exit would wait for their timeouts and everything else is finished."""
    if is_still_reading():
        with contextlib.suppress(OSError, AttributeError, ValueError):
            sys.stdout.flush()
        os._exit(status)
