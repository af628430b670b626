"""Running a user's function or class for one pipeline."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import trio

from edgerun.actors.concurrency import HelperThread
from edgerun.config.where import Where
from edgerun.errors import ConfigError
from edgerun.own_code import ArgumentsMisfit, Instance, OwnCode

T = TypeVar("T")
_HUNG_SECONDS = 0.2


def check_own_code(call: str, args: Mapping[str, Any], parameters: Sequence[str], where: Where) -> OwnCode:
    try:
        return OwnCode(call, args, parameters)
    except ConfigError as error:
        raise (where / ("args" if isinstance(error, ArgumentsMisfit) else "call")).error(
            str(error)
        ) from error.__cause__


class OwnThread:
    """Makes, calls and closes a user's object, all on one thread.

    If that hangs, it holds no thread that others need.
    """

    def __init__(self) -> None:
        self._thread: HelperThread | None = None
        self._instance: Instance | None = None
        self._made_from: object = None

    async def call(self, code: OwnCode, engine: object, work: Callable[[Instance], T]) -> T:
        """Give `work` the object. It is made at the first call, and made again if a reload has changed `code`."""

        def on_thread() -> T:
            if self._made_from != code.identity:
                self._close_instance()
            self._instance = self._instance or code.make(engine)
            self._made_from = code.identity
            return work(self._instance)

        self._thread = self._thread or HelperThread(f"python {code.name}", exit_timeout=0)
        return await self._thread.call(on_thread)

    async def aclose(self) -> None:
        """Close the object. If a call that was given up on still holds its thread, wait only briefly for that."""
        if (thread := self._thread) is not None:
            self._thread = None
            async with thread:
                with trio.move_on_after(_HUNG_SECONDS if thread.is_busy else math.inf):
                    await thread.call(self._close_instance)

    def _close_instance(self) -> None:
        if (instance := self._instance) is not None:
            self._instance = None
            instance.close()
