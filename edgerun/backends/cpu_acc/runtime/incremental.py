"""An `IncrementalProgram` loaded into this process, beside the plain program of the same stage."""

from typing import Any

from edgerun.backends.base import Control, LayerTime
from edgerun.backends.cpu_acc.runtime.executable import Context, Executable
from edgerun.backends.cpu_acc.runtime.kept import Kept
from edgerun.backends.cpu_acc.runtime.program import StateLayout
from edgerun.graph.shades import Shades


class IncrementalExecutable:
    """A stage with two programs. A run may use the incremental one if its last buffer is a camera's `Kept`."""

    memory = None

    def __init__(self, plain: Executable, incremental: Executable, layout: StateLayout, shades: Shades | None) -> None:
        self._shades = shades
        self.plain = plain
        self.incremental = incremental
        self.layout = layout
        self.notes = [
            *plain.notes,
            f"it computes what has changed, and keeps {layout.size / 1e6:.1f} MB for each camera",
        ]

    def new_state(self) -> Kept:
        return Kept(self.layout, self._shades)

    def new_context(self) -> "IncrementalContext":
        return IncrementalContext(self)


class IncrementalContext:
    """The working memory of both programs. The pages of one that is never run take no memory."""

    def __init__(self, executable: IncrementalExecutable) -> None:
        self._plain = executable.plain.new_context()
        self._incremental = executable.incremental.new_context()
        self._running: Context | None = None  # The one that has a run to resume.

    def run(self, buffers: tuple[Any, ...], control: Control | None = None) -> bool:
        *tensors, kept = buffers
        if not isinstance(kept, Kept):
            return self._plain.run(buffers, control)
        if self._running is None:
            self._running = self._incremental if kept.takes_frame(tensors[0]) else self._plain
            if self._running is self._incremental:
                kept.begin()
        if self._running is self._plain:
            is_done = self._plain.run(tuple(tensors), control)
        else:
            is_done = self._run_incremental(tensors, kept, control)
        if is_done:
            self._running = None
        return is_done

    def _run_incremental(self, tensors: list[Any], kept: Kept, control: Control | None) -> bool:
        input_count = len(tensors) - len(kept.outputs)
        if not self._incremental.run((*tensors[:input_count], kept.memory), control):
            return False
        for output, result in zip(tensors[input_count:], kept.outputs, strict=True):
            output[...] = result
        kept.end()
        return True

    def rewind(self) -> None:
        self._running = None
        self._plain.rewind()
        self._incremental.rewind()

    def profile(self, buffers: tuple[Any, ...]) -> list[LayerTime]:
        return self._plain.profile(buffers)
