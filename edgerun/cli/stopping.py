"""How a command that runs a deployment ends on Ctrl-C or SIGTERM."""

import atexit
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

import trio

from edgerun.pipeline.deployment import Deployment
from edgerun.pipeline.sources.reader import is_still_reading

SIGNALS = (signal.SIGINT, signal.SIGTERM)
_EXIT_SECONDS = 10  # After a signal, for the threads and exit handlers that users' steps have left.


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
            last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [status])
            last_resort.daemon = True
            last_resort.start()


def stop_on_signal(deployment: Deployment, signalled: threading.Event) -> None:
    token = trio.lowlevel.current_trio_token()

    def handle(*_: object) -> None:
        for number in SIGNALS:  # So the second one needs nothing of this process, which may be stuck.
            signal.signal(number, signal.SIG_DFL)
        signalled.set()
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(deployment.stop)

    for number in SIGNALS:
        signal.signal(number, handle)


def _leave_hung_cameras(status: int) -> None:
    """Exit now, since an orderly exit would wait for their timeouts and everything else is finished."""
    if is_still_reading():
        with contextlib.suppress(OSError, AttributeError, ValueError):
            sys.stdout.flush()
        os._exit(status)
