"""What an incremental task keeps of one camera's frames."""

from edgerun.backends.cpu_acc.runtime.incremental import IncrementalExecutable
from edgerun.backends.cpu_acc.runtime.kept import Kept


class CameraState:
    """The kept layers of each stage, for one camera. One request at a time may use it, and any thread may read it.

    It takes its memory at the first frame.
    """

    def __init__(self) -> None:
        self._stages: dict[IncrementalExecutable, Kept] = {}

    def of_stage(self, executable: IncrementalExecutable) -> Kept:
        if executable not in self._stages:
            self._stages = self._stages | {executable: executable.new_state()}  # A new dict, for readers' sake.
        return self._stages[executable]

    def forget(self) -> None:
        """Have the next frame computed whole."""
        for kept in self._stages.values():
            kept.forget()

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(kept.memory.nbytes for kept in self._stages.values())

    @property
    def share(self) -> float:
        """The share of a plain run's arithmetic that the latest frame took."""
        stages = self._stages
        total = sum(executable.layout.cycles for executable in stages)
        return sum(executable.layout.cycles * kept.share for executable, kept in stages.items()) / total if total else 1
