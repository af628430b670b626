"""What a test has left running or open."""

import contextlib
import os
import threading


class Census:
    """Counts only what is new: an earlier test's idle threads and garbage may go at any moment."""

    def __init__(self):
        self._threads, self._descriptors = set(threading.enumerate()), _descriptors()

    def new_threads(self):
        return sorted(thread.name for thread in set(threading.enumerate()) - self._threads)

    def new_descriptors(self):
        return sorted(target for _, target in _descriptors() - self._descriptors)

    def new(self):
        return self.new_threads() + self.new_descriptors()


def _descriptors():
    found = set()
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # The listing's own.
            found.add((number, os.readlink(f"/proc/self/fd/{number}")))
    return found
