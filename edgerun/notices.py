"""Warnings about something that recurs, such as a fault in every frame, each logged once."""

import logging
import threading

log = logging.getLogger("edgerun")


class Notices:
    """Remembers which warnings it has given. Any thread may use it."""

    def __init__(self) -> None:
        self._given: set[str] = set()
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        """Whether there has been a warning since the last `forget`."""
        return bool(self._given)

    def warn(self, message: str, kind: str | None = None) -> None:
        """Log the message, unless it or another of the same `kind` has been logged before."""
        with self._lock:
            if (kind or message) in self._given:
                return
            self._given.add(kind or message)
        log.warning("%s", message)

    def forget(self) -> None:
        """Start afresh, as when an outage has ended, so that the next one is reported too."""
        with self._lock:
            self._given.clear()


class Outage:
    """The state of something that fails and comes back. Each reason is logged once, and so is the return."""

    def __init__(self) -> None:
        self.problem = ""  # Why it is not working, or nothing while it is.
        self._notices = Notices()

    def begin(self, problem: str, message: str, kind: str | None = None) -> None:
        """`message` is for the log, and `kind` is as for `Notices.warn`."""
        self.problem = problem
        self._notices.warn(message, kind)

    def end(self, message: str) -> None:
        if self.problem:
            self.problem = ""
            self._notices.forget()
            log.warning("%s", message)
