"""How much work is in flight at each level. Every limit follows from what it takes to keep the workers busy."""

import threading

from edgerun.cores import available_cores
from edgerun.errors import Overloaded

_SPARE_REQUESTS = 4  # Beyond those for the cores, so that a GPU has work too.


def jobs_to_keep_busy(workers: int) -> int:
    """Return two for each worker, so that a worker which finishes one finds the next waiting."""
    return 2 * workers


def pictures_in_flight() -> int:
    """Return how many pictures one model takes at once at one priority. Each holds an input's memory."""
    return jobs_to_keep_busy(available_cores()) + _SPARE_REQUESTS


def frames_in_flight(are_dropped: bool) -> int:
    """Return how many frames one pipeline takes at once. A camera takes fewer, since they would grow old in queues."""
    return available_cores() if are_dropped else pictures_in_flight()


def recordings_in_flight() -> int:
    """Return one for each core, since each decodes on one, and one more for a file that is being opened or finished."""
    return available_cores() + 1


class Admission:
    """Bounds the unfinished work that other threads have submitted to an event loop."""

    def __init__(self, most: int, refusal: str) -> None:
        self._places = threading.Semaphore(most)
        self._refusal = refusal

    def enter(self, waits: bool = False) -> None:
        """Take a place. If there is none, wait for one or raise `Overloaded`."""
        if not self._places.acquire(blocking=waits):
            raise Overloaded(self._refusal)

    def leave(self) -> None:
        self._places.release()
