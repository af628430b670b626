"""Long sums of float16, which are moved into float32 before they grow so large that their terms round away."""

from collections.abc import Hashable, Sequence

from edgerun.codegen.function import Function, State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import F16, F32


class WideTotals:
    """A float32 total on the stack for each of the float16 accumulators that `keys` name in `sums`."""

    def __init__(self, sums: State, keys: Sequence[Hashable]) -> None:
        self._sums = sums
        function = Function.of(sums[keys[0]])
        self._lanes = sums[keys[0]].lanes
        memory = function.allocate(F32, len(keys) * self._lanes)
        self._totals: dict[Hashable, Pointer] = {key: memory + i * self._lanes for i, key in enumerate(keys)}
        for total in self._totals.values():
            total.store(function.constant(0, F32, self._lanes))

    def absorb(self) -> None:
        """Add the accumulators to the totals, and start them from zero again."""
        for key, total in self._totals.items():
            total.store(total.load(self._lanes) + self._sums[key].astype(F32))
            self._sums[key] = self._sums[key].like(0)

    def narrowed(self) -> State:
        """Return the totals as float16. The accumulators must have been absorbed."""
        return {key: total.load(self._lanes).astype(F16) for key, total in self._totals.items()}
