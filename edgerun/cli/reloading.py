"""Reading the deployment file again on SIGHUP."""

import gc
import logging
import os
import signal
from pathlib import Path

import trio

from edgerun.deployment.running import Deployment
from edgerun.errors import EdgerunError

log = logging.getLogger("edgerun")

_STANDARD_ERROR = 2


class ReloadSignals:
    """Turns SIGHUP into a reload. One that comes while the models load is kept for later."""

    def __init__(self) -> None:
        self._came_early = False
        was_ignored = signal.signal(signal.SIGHUP, self._note) is signal.SIG_IGN  # As under nohup.
        self._ends_with_terminal = os.isatty(_STANDARD_ERROR) and not was_ignored

    def _note(self, *_: object) -> None:
        self._came_early = True

    async def reload(self, deployment: Deployment, file: Path) -> None:
        """Apply the file after each signal, for ever."""
        with trio.open_signal_receiver(signal.SIGHUP) as signals:
            if self._came_early:
                await self._answer(deployment, file)
            async for _ in signals:
                await self._answer(deployment, file)

    async def _answer(self, deployment: Deployment, file: Path) -> None:
        if self._ends_with_terminal and not os.isatty(_STANDARD_ERROR):  # The signal has its older meaning.
            deployment.stop()
            return
        gc.unfreeze()  # What was loaded at the start may now be replaced.
        try:
            await deployment.apply(file)
        except EdgerunError as error:
            log.error("%s; nothing has changed", error)
        else:
            log.warning("%s has been applied", file)
