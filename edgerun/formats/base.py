"""What a model format is. A format imports its parser only to parse, since a start from compiled code needs none."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edgerun.errors import ConfigError
from edgerun.graph import Graph, Module, Shape

if TYPE_CHECKING:
    from edgerun.formats.metadata import Metadata
    from edgerun.ops import Operator


class OpenDimensions(ConfigError):
    """The file leaves lengths open, and nothing says what they should be."""


class Parsed(NamedTuple):
    """A model's file that has been read and checked."""

    module: Module[Operator]  # What the file declares.
    # Takes a subgraph's index and the shapes that the user gave, by the position of the input.
    build_graph: Callable[[int, Mapping[int, Shape]], Graph[Operator]]


class Format:
    """Recognises, reads and describes the files of one format."""

    name: str
    suffix: str
    runs_in_litert = False
    sizes_open_axes = False  # Whether a file gives a true size even for an axis that it calls dynamic.

    def recognizes(self, data: bytes) -> bool:
        raise NotImplementedError

    def complete(self, data: bytes, folder: Path) -> bytes:
        """Return the model together with whatever it keeps in other files of its folder."""
        return data

    def parse(self, data: bytes, keeps_unsupported: bool = False) -> Parsed:
        """With `keeps_unsupported`, an operator that edgerun lacks stays in the graph for another backend to run."""
        raise NotImplementedError

    def metadata(self, module: Module[Operator], data: bytes) -> Metadata:
        raise NotImplementedError
