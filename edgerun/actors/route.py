"""A chain of stage actors: one way through a network."""

import math
from collections.abc import Callable

import trio

from edgerun.actors.request import Request
from edgerun.actors.stage import Device, StageActor
from edgerun.network.plan import Chain
from edgerun.network.workspace import Workspace


def depth(device: Device) -> int:
    """How many jobs keep a device busy: two a worker, so that each finds its next one waiting."""
    return 2 * device.workers


class Route:
    def __init__(
        self,
        name: str,
        chain: Chain,
        devices: Callable[[str], Device],
        observe: Callable[[Request], None] | None = None,
    ) -> None:
        """`observe` sees each finished request, on a worker."""
        self.chain, self._observe = chain, observe
        self.outstanding = 0
        self._workspaces: list[Workspace] = []
        self.stages: list[StageActor] = []
        self._enter: Callable[[Request], None] = Request.retire
        for i, part in reversed(list(enumerate(chain.parts))):
            device = devices(part.stage.backend)
            # Slots bound the buffers between stages. With none to bound, the device sees and orders every request.
            label, slots = (f"{name} stage {i}", depth(device)) if len(chain.parts) > 1 else (name, math.inf)
            end = None if self.stages else self._end
            self.stages.insert(0, StageActor(name, label, part, device, slots, self._begin, end, self._enter))
            self._enter = self.stages[0].put

    async def run(self) -> None:
        """Until `close`."""
        async with trio.open_nursery() as nursery:
            for stage in self.stages:
                nursery.start_soon(stage.run)
        self.stages.clear()  # They refer back to this route, and their memory should not wait for the collector.
        self._enter = Request.retire

    def close(self) -> None:
        for stage in self.stages:
            stage.inbox.close()

    def put(self, request: Request) -> None:
        self.outstanding += 1
        request.on_retire.append(self._retire)
        if not self.stages:  # Everything was folded at load.
            request.workspace = self._begin(request)
            self._end(request)
        self._enter(request)

    def _begin(self, request: Request) -> Workspace:
        try:
            workspace = self._workspaces.pop()
        except IndexError:
            workspace = Workspace(self.chain)
        workspace.begin(request.inputs)
        return workspace

    def _end(self, request: Request) -> None:
        assert request.workspace is not None
        request.outputs = request.workspace.finish()
        if self._observe is not None:
            self._observe(request)

    def _retire(self, request: Request) -> None:
        self.outstanding -= 1
        if request.workspace is not None:
            request.workspace.clear()
            self._workspaces.append(request.workspace)
        request.workspace, request.inputs = None, ()
