"""One inference on its way through the stages."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from numbers import Real
from typing import get_args

import trio

from edgerun.errors import DeadlineExceeded, InputError, suggest
from edgerun.graph import Array
from edgerun.network.interface import Input
from edgerun.network.workspace import Workspace
from edgerun.options import Priority

PRIORITIES: tuple[str, ...] = get_args(Priority)  # A request's rank is its index here.
_numbers = itertools.count()


def rank_of(priority: str) -> int:
    if priority not in PRIORITIES:
        raise InputError(f"unknown priority {priority!r}. {suggest(str(priority), PRIORITIES)}")
    return PRIORITIES.index(priority)


def check_timeout(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not (isinstance(timeout, float | int | Real) and timeout >= 0):
        raise InputError(f"timeout must be a number of seconds, not {timeout!r}")
    return float(timeout)


class Request:
    """It is *answered* when the caller may go on, and *retired*, perhaps later, when no worker touches it any more."""

    def __init__(self, inputs: tuple[Input, ...], rank: int, deadline: float = math.inf) -> None:
        self.inputs, self.rank, self.deadline = inputs, rank, deadline
        self.number = next(_numbers)
        self.answered = trio.Event()
        self.outputs: Sequence[Array] = ()
        self.error: BaseException | None = None
        self.failure: BaseException | None = None  # Why it has no outputs. A caller who left early has its own `error`.
        self.on_retire: list[Callable[[Request], None]] = []
        self.must_finish = False  # Once started, since it changes state that later requests build on.
        self.patient = False  # Its caller wants throughput, so its result may wait for a few more.

        # Set by whichever inbox or stage holds it.
        self.withdraw: Callable[[], None] | None = None
        self.release_slot: Callable[[], None] | None = None
        self.workspace: Workspace | None = None
        self.created, self.run_seconds = time.perf_counter(), 0.0

    @property
    def order(self) -> tuple[float, int]:
        """Within a priority: the earliest deadline first, and then the oldest."""
        return self.deadline, self.number

    async def wait(self) -> None:
        """Until it is answered, which at the deadline it is."""
        if self.deadline == math.inf:
            await self.answered.wait()
            return
        with trio.move_on_at(self.deadline):
            await self.answered.wait()
        self.abandon()

    @trio.lowlevel.enable_ki_protection
    def abandon(self, error: BaseException | None = None) -> None:
        """Answer now, unless that is done, with `error` or as late.

        Queued work is dropped, and running work stops between operators.
        """
        if not self.answered.is_set():
            self.error = error or late()
            self.answered.set()
            if self.withdraw is not None and not (self.must_finish and self.workspace is not None):
                self.withdraw()

    def retire(self, failure: BaseException | None = None) -> None:
        self.failure, self.withdraw = failure, None
        if self.release_slot is not None:
            self.release_slot()
            self.release_slot = None
        if not self.answered.is_set():
            self.error = failure or (late() if trio.current_time() > self.deadline else None)
            self.answered.set()
        while self.on_retire:
            self.on_retire.pop()(self)


def late() -> DeadlineExceeded:
    return DeadlineExceeded("the request did not finish within its timeout")
