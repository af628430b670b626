"""What a pipeline tells its steps and sinks, through their `listen`. That is called on the event loop."""

from collections.abc import Sequence
from typing import NamedTuple

import trio

from edgerun.engine.threaded import ThreadedEngine
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sources.base import Source
from edgerun.vision.records import Record


class Started(NamedTuple):
    """The step or sink is now part of a running pipeline. This comes once, before any frame."""

    source: Source  # After a reload, this is not the object that the step or sink was checked against.
    second_stream: Source | None  # That of `record_uri`.
    engine: ThreadedEngine
    is_reload: bool
    nursery: trio.Nursery | None = None  # For work that frames do not wait for. The pipeline ends when that has.


class Delivering(NamedTuple):
    """A record is about to go to the sinks, and a sink may still add to it. This comes for every frame, in order."""

    item: Item
    is_chosen: bool  # Whether it passes this sink's `emit`.
    events: Sequence[Record] = ()  # Those of the record that pass its `only`.


class StateChanged(NamedTuple):
    """The pipeline has begun or ceased to give records."""

    is_watching: bool


class Reloading(NamedTuple):
    """A reload begins, after which this sink may be closed."""

    sinks: Sequence[object]  # Those of every pipeline after the reload.


Notification = Started | Delivering | StateChanged | Reloading
