"""One inference on its way through the stages."""

import itertools
import math
import time
from collections.abc import Sequence
from numbers import Real
from typing import get_args

import trio

from edgerun.errors import DeadlineExceeded, InputError, suggest
from edgerun.graph import Array
from edgerun.network.camera_state import CameraState
from edgerun.network.interface import Input
from edgerun.network.plan import Workspace
from edgerun.options import Priority

PRIORITIES: tuple[str, ...] = get_args(Priority)  # A request's rank is its index here, so 0 is the most urgent.
_numbers = itertools.count()


def rank_of(priority: str) -> int:
    if priority not in PRIORITIES:
        raise InputError(f"unknown priority {priority!r}. {suggest(str(priority), PRIORITIES)}")
    return PRIORITIES.index(priority)


def check_timeout(timeout: float | None) -> float:
    """Return the timeout in seconds, which is infinite for None."""
    if timeout is None:
        return math.inf
    if not (isinstance(timeout, float | int | Real) and timeout >= 0):
        raise InputError(f"timeout must be a number of seconds, not {timeout!r}")
    return float(timeout)


def late() -> DeadlineExceeded:
    return DeadlineExceeded("the request did not finish within its timeout")


class Request:
    """A request ends in two steps, which usually come together.

    It is *answered* when its caller may go on, with outputs or an error. It is *retired* when no worker will touch it
    again, and its memory can be reused. A timeout or a cancellation answers it at once, and it is retired later.
    """

    def __init__(self, inputs: tuple[Input, ...], rank: int, deadline: float = math.inf) -> None:
        self.inputs = inputs
        self.rank = rank
        self.deadline = deadline  # By trio's clock.
        self.number = next(_numbers)
        self.changes_state = False  # Whether later requests build on the state that it leaves.
        self.camera: CameraState | None = None  # For an incremental model, if this is one of a camera's frames.
        self.prefers_throughput = False  # Whether its result may wait to be reported together with a few more.

        self.workspace: Workspace | None = None  # From when a worker starts its first stage until it is retired.
        self.outputs: Sequence[Array] = ()
        self.error: BaseException | None = None
        self.answered = trio.Event()

        self.created = time.perf_counter()
        self.run_seconds = 0.0

    @property
    def order(self) -> tuple[float, int]:
        """The key that sorts requests of one priority: the earliest deadline first, and then the oldest."""
        return self.deadline, self.number

    @property
    def must_finish(self) -> bool:
        """Whether it runs to its end even if nobody waits for it: a change of state that has begun is not dropped."""
        return self.changes_state and self.workspace is not None

    @property
    def is_wanted(self) -> bool:
        return self.must_finish or not self.answered.is_set()
