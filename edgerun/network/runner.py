"""Running a chain of stages on the calling thread."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgerun.backends import LayerTime
from edgerun.graph import Array
from edgerun.network.plan import Chain, Part
from edgerun.network.workspace import Workspace


class Runner:
    """A context for each stage, and the buffers between them. One thread uses it at a time."""

    def __init__(self, chain: Chain) -> None:
        graph, parts = chain.graph, chain.parts
        self.contexts = [(part, part.executable.new_context()) for part in parts]
        self.workspace = Workspace(chain)
        self._output_types = [(x.shape, x.dtype) for x in graph.outputs]
        # Small models run in microseconds, so the usual single stage skips the workspace's bookkeeping.
        whole = len(parts) == 1 and (parts[0].graph.inputs, parts[0].graph.outputs) == (graph.inputs, graph.outputs)
        self._only_context = self.contexts[0][1] if whole else None

    def run(self, inputs: tuple[Any, ...]) -> Sequence[Array]:
        if self._only_context is not None:
            for x in inputs:
                if type(x) is not np.ndarray:
                    break
            else:
                outputs: tuple[Array, ...] = ()
                for shape, dtype in self._output_types:
                    outputs += (np.empty(shape, dtype),)
                self._only_context.run(inputs + outputs)
                return outputs
        self.workspace.begin(inputs)
        for part, context in self.contexts:
            context.run(self.workspace.buffers(part))
        results = self.workspace.finish()
        self.workspace.clear()
        return results

    def profile(self, inputs: tuple[Any, ...], repeats: int) -> list[tuple[Part, LayerTime]]:
        """Each layer's median time on one core."""
        self.workspace.begin(inputs)
        found = []
        for part, context in self.contexts:
            runs = [context.profile(self.workspace.buffers(part)) for _ in range(repeats + 1)][1:]
            medians = np.median([[layer.seconds for layer in run] for run in runs], axis=0).tolist()
            found += [(part, layer._replace(seconds=time)) for layer, time in zip(runs[0], medians, strict=True)]
        return found
