"""The further services of a model with open dimensions: one for each shape that it has met."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import trio

from edgerun.actors.concurrency import HelperThread
from edgerun.errors import BackendError, EdgerunError
from edgerun.graph import Shape
from edgerun.network.content import with_shapes
from edgerun.network.interface import MOST_SHAPES
from edgerun.network.model_file import ModelFile, parse

if TYPE_CHECKING:
    from edgerun.scheduler.service import Service

Shapes = tuple[Shape, ...]


class Variants:
    """Loads each shape once, off the event loop. They are closed with the service that they belong to."""

    def __init__(
        self, owner: "Service", start: Callable[[ModelFile, str], Awaitable["Service"]], nursery: trio.Nursery
    ) -> None:
        self._owner = owner
        self._start = start
        self._nursery = nursery
        self._services: OrderedDict[Shapes, Service] = OrderedDict()  # The latest used comes last.
        self._loads: dict[Shapes, _Load] = {}

    @property
    def services(self) -> Sequence["Service"]:
        return list(self._services.values())

    async def get(self, shapes: Shapes, open_file: Callable[[], ModelFile] | None = None) -> "Service":
        """Return the service for these shapes. Submit to it before the next checkpoint, after which it may be unloaded.

        A task gives `open_file`, which is called on a thread. Its few shapes are never unloaded.
        A caller that is cancelled leaves the load running, so that a short timeout cannot keep it from ever ending.
        """
        while shapes not in self._services:
            if shapes not in self._loads:
                self._loads[shapes] = _Load()
                self._nursery.start_soon(self._load, shapes, open_file)
            load = self._loads[shapes]
            await load.has_ended.wait()
            if load.error is not None:
                raise type(load.error)(*load.error.args)
        self._services.move_to_end(shapes)
        return self._services[shapes]

    async def _load(self, shapes: Shapes, open_file: Callable[[], ModelFile] | None) -> None:
        owner = self._owner
        load = self._loads[shapes]
        try:
            async with HelperThread("load") as thread:
                file = await thread.call(open_file or (lambda: parse(with_shapes(owner.model, shapes))))
            name = f"{owner.name} at " + " and ".join("x".join(map(str, shape)) for shape in shapes)
            service = await self._start(file.with_options(threads=owner.model.options.threads), name)
            if owner.refusal is not None:
                service.close()
                raise BackendError(owner.refusal)
            self._services[shapes] = service
            if open_file is None and len(self._services) > MOST_SHAPES:
                self._services.popitem(last=False)[1].close()
        except EdgerunError as error:
            load.error = error
        except Exception as error:  # It must fail these requests alone, and not the engine.
            load.error = BackendError(f"{owner.name} cannot be loaded for {shapes}: {error!r}")
        finally:
            del self._loads[shapes]
            load.has_ended.set()


@dataclass
class _Load:
    has_ended: trio.Event = field(default_factory=trio.Event)
    error: EdgerunError | None = None
