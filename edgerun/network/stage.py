"""A stage: a stretch of a network that one backend runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgerun.backends import Context, Executable
from edgerun.graph import Graph

if TYPE_CHECKING:  # A start from compiled code does without the operators.
    from edgerun.ops import Operator


@dataclass(frozen=True, slots=True)
class Stage:
    """A stretch of the network on one backend, as `plan` lists it."""

    backend: str
    """The backend's name."""
    operators: tuple[str, ...]
    """The operators' type names in the file. Those that were folded at load are in no stage."""
    replica: int = 0
    """Which copy of the network it belongs to, where the placement makes several."""
    notes: tuple[str, ...] = ()
    """How its inputs arrive, why operators fell back to it, and where precision was traded for speed."""


class CompiledStage:
    """A stage's code, and the contexts (working memory) that are not in use. Any thread may use it."""

    def __init__(self, description: Stage, graph: Graph[Operator], executable: Executable) -> None:
        self.description = description
        self.backend = description.backend
        self.graph = graph
        self.executable = executable
        self.idle_contexts: list[Context] = []

    def take_context(self) -> Context:
        """Put it back in `idle_contexts` after use. One whose run raised is in an unknown state, and is dropped."""
        try:
            return self.idle_contexts.pop()  # The latest used, whose memory may still be in the CPU's cache.
        except IndexError:
            return self.executable.new_context()
