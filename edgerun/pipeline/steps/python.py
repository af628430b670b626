"""A step of the user's own."""

from collections.abc import Set
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NotRequired, TypedDict

import msgspec

from edgerun.errors import BackendError
from edgerun.options import FilePath
from edgerun.own_code import Instance, message_of
from edgerun.pipeline.frame import Item
from edgerun.pipeline.notifications import Notification, Started
from edgerun.pipeline.own_thread import OwnThread, check_own_code
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.vision.records import encode, listed, plain_copy


class PythonConfig(StepConfig, frozen=True, kw_only=True, tag="python"):
    """The keys of a `python` step."""

    call: FilePath
    args: dict[str, Any] = {}


class _Object(TypedDict):
    """What later steps and the sinks rely on in an object."""

    box: tuple[float, float, float, float]
    model: NotRequired[str]
    label: NotRequired[str | int]
    score: NotRequired[float]
    track_id: NotRequired[int]
    zones: NotRequired[list[str]]
    results: NotRequired[dict[str, Any]]


class _Record(TypedDict):
    """What they rely on in a record."""

    objects: list[_Object]
    results: dict[str, Any]


@dataclass
class _Memory:
    """The user's object, and the `model` of each object that it has added."""

    thread: OwnThread = field(default_factory=OwnThread)
    models: set[str | None] = field(default_factory=set)


@STEPS.add(PythonConfig)
class PythonStep(Step):
    """Calls the user's code, which changes the record in place. What it returns, unless None, goes into `results`."""

    ordered = True  # It may well have memory.
    makes_objects = True
    makes_events = True
    runs_user_code = True
    memory: _Memory

    def __init__(self, config: PythonConfig, context: StepContext) -> None:
        super().__init__(config, context, config.call.rpartition(":")[2])
        context.require_unused(self.name)
        self._code = check_own_code(config.call, config.args, ["frame", "record"], context.where)
        self.reads = self._code.reads
        self.memory = _Memory()
        self._deployed = set(context.models)

    def listen(self, notification: Notification) -> None:
        if isinstance(notification, Started):
            self._engine = notification.engine
            self.models = self.memory.models

    async def process(self, item: Item) -> bool:
        before = _models(item)
        found = await self.memory.thread.call(self._code, self._engine, partial(self._call, item))
        self.memory.models |= _models(item) - before - self._deployed
        return found

    async def end_file(self, item: Item) -> None:
        if self._code.hears_of_tracks:
            await self.memory.thread.call(self._code, self._engine, partial(self._end_tracks, item))

    async def close(self) -> None:
        await self.memory.thread.aclose()

    def _call(self, item: Item, instance: Instance) -> bool:
        instance.note_tracks(item.live_tracks, item.record)
        return self._check_record(item, instance(item.frame, item.record))

    def _end_tracks(self, item: Item, instance: Instance) -> None:
        instance.note_tracks(set(), item.record)
        self._check_record(item, None)

    def _check_record(self, item: Item, result: Any) -> bool:
        """Check what the user's code has left, add its result, and return whether that is true."""
        try:
            msgspec.json.decode(encode(item.record), type=_Record)
            if result is not None:
                result = item.record["results"][self.name] = plain_copy(result)
        except msgspec.ValidationError as error:
            raise BackendError(f"it left a record of the wrong form: {error}") from None
        except BaseException as error:  # Encoding calls the methods of whatever is in the record.
            raise BackendError(f"it left a record that cannot be written as JSON: {message_of(error)}") from None
        return bool(result)


def _models(item: Item) -> Set[str | None]:
    return {one.get("model") for one in listed(item.record, "objects")}
