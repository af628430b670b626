"""A compiled network, and the one way in which a request passes through it.

    workspace = plan.begin(inputs)
    for stage in plan.stages:
        workspace.run_stage(stage)
    outputs = workspace.results()
    plan.end(workspace)

`Plan.run` makes these calls on the caller's thread. The engine makes the same ones, each stage's on a worker.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray  # Looking these up in NumPy at each use would show in the smallest models.

from edgerun.backends import Buffer, Context, Control, LayerTime
from edgerun.backends.cpu_acc.runtime.incremental import IncrementalExecutable
from edgerun.graph import Array, DType, Graph, Shape, Tensor
from edgerun.network.camera_state import CameraState
from edgerun.network.interface import Input, as_array
from edgerun.network.stage import CompiledStage

if TYPE_CHECKING:  # A start from compiled code does without the operators.
    from edgerun.ops import Operator

_CACHE_LINE_BYTES = 64
_LEAST_ALIGNED_BYTES = 1 << 16  # Aligning an array takes a microsecond, which a smaller one does not win back.


class Plan:
    """A whole network as stages that run one after another. Any number of requests may be in it at once."""

    def __init__(self, graph: Graph[Operator], stages: Sequence[CompiledStage], memory_import: bool) -> None:
        self.graph = graph
        self.stages = tuple(stages)
        self.measured_seconds = 0.0  # For one request alone, if placement has timed it.
        self._memory_import = memory_import
        self._idle_workspaces: list[Workspace] = []
        self._output_types = [(_allocator(x), x.shape, x.dtype) for x in graph.outputs]
        ends = [(stage.graph.inputs, stage.graph.outputs) for stage in stages]
        self._is_one_stage = ends == [(graph.inputs, graph.outputs)]

    def run(self, inputs: tuple[Any, ...], camera: CameraState | None = None) -> Sequence[Array]:
        """Run a request from start to end on this thread."""
        is_direct = self._is_one_stage and camera is None
        for x in inputs:
            if type(x) is not ndarray:
                is_direct = False
        if is_direct:
            # The stage's buffers are simply the request's. A workspace would double the time of the smallest models.
            outputs: tuple[Array, ...] = ()
            for allocate, shape, dtype in self._output_types:
                outputs += (allocate(shape, dtype),)
            stage = self.stages[0]
            context = stage.take_context()
            context.run(inputs + outputs)
            stage.idle_contexts.append(context)
            return outputs
        workspace = self.begin(inputs, camera)
        for stage in self.stages:
            workspace.run_stage(stage)
        results = workspace.results()
        self.end(workspace)
        return results

    def begin(self, inputs: Sequence[Input], camera: CameraState | None = None) -> Workspace:
        """Return a workspace for one request. With `camera`, incremental stages compute only what has changed."""
        try:
            workspace = self._idle_workspaces.pop()
        except IndexError:
            workspace = Workspace(self.graph, self.stages, self.allocate, self._memory_import)
        workspace.fill(inputs, camera)
        return workspace

    def end(self, workspace: Workspace) -> None:
        """Take back a workspace that nothing runs on any more, whether or not its request was finished."""
        workspace.clear()
        self._idle_workspaces.append(workspace)

    def allocate(self, x: Tensor) -> Buffer:
        """Return memory for an input or a tensor between stages: a device's, if one that uses it can share it."""
        if self._memory_import and x.type.size:
            for stage in self.stages:
                memory = stage.executable.memory
                is_shared = memory is not None and memory.why_copies is None
                if memory is not None and is_shared and x in (*stage.graph.inputs, *stage.graph.outputs):
                    return memory.allocate(x.type)
        array = _allocator(x)(x.shape, x.dtype)
        array.fill(0)
        return Buffer(array)

    def profile(self, inputs: Sequence[Input], repeats: int) -> list[tuple[CompiledStage, LayerTime]]:
        """Return each layer's median time on one core."""
        workspace = self.begin(inputs)
        layers = []
        for stage in self.stages:
            context = stage.take_context()
            _warm_up, *runs = [context.profile(workspace.buffers(stage)) for _ in range(1 + repeats)]
            stage.idle_contexts.append(context)
            medians = np.median([[layer.seconds for layer in run] for run in runs], axis=0).tolist()
            layers += [(stage, layer._replace(seconds=time)) for layer, time in zip(runs[0], medians, strict=True)]
        self.end(workspace)
        return layers


class Workspace:
    """The tensors of one request. Whichever stage has the request owns them all, so none is copied or locked."""

    def __init__(
        self,
        graph: Graph[Operator],
        stages: Sequence[CompiledStage],
        allocate: Callable[[Tensor], Buffer],
        memory_import: bool,
    ) -> None:
        self._graph = graph
        self._memory_import = memory_import
        written = [x for stage in stages for x in stage.graph.outputs]
        outputs = set(graph.outputs)
        self._written_outputs = [x for x in written if x in outputs]
        self._between_stages: dict[Tensor, Input] = {x: allocate(x) for x in written if x not in outputs}
        self._values: dict[Tensor, Input] = {}
        self._camera: CameraState | None = None
        self._paused: tuple[CompiledStage, Context, tuple[Any, ...]] | None = None

    @property
    def is_paused(self) -> bool:
        """Whether a stage was stopped half way, and holds a context until it is resumed."""
        return self._paused is not None

    def fill(self, inputs: Sequence[Input], camera: CameraState | None) -> None:
        self._camera = camera
        self._values = self._between_stages | dict(zip(self._graph.inputs, inputs, strict=True))
        for x in self._written_outputs:  # The caller keeps these, so each request gets new ones.
            self._values[x] = _allocator(x)(x.shape, x.dtype)

    def run_stage(self, stage: CompiledStage, control: Control | None = None) -> bool:
        """Run a stage, or resume it. Return True when it is done, and False if `control` stopped it first."""
        _, context, buffers = self._paused or (stage, stage.take_context(), self.buffers(stage))
        self._paused = None
        if context.run(buffers, control):
            stage.idle_contexts.append(context)
            return True
        self._paused = stage, context, buffers
        return False

    def buffers(self, stage: CompiledStage) -> tuple[Any, ...]:
        """Return the stage's inputs and then its outputs, in the form that its device takes.

        For an incremental stage, what the camera keeps of it follows.
        """
        memory = stage.executable.memory
        must_copy = not self._memory_import and memory is None  # A device with memory of its own copies anyway.
        buffers: list[Any] = []
        for x in stage.graph.inputs + stage.graph.outputs:
            value = self._values[x]
            if must_copy and x in self._between_stages and x in stage.graph.inputs:
                value = as_array(value).copy()
            buffers.append(value._seen_from(memory) if isinstance(value, Buffer) else value)
        if self._camera is not None and isinstance(stage.executable, IncrementalExecutable):
            buffers.append(self._camera.of_stage(stage.executable))
        return tuple(buffers)

    def results(self) -> list[Array]:
        """Return the network's outputs. One that is also an input, a constant or another output is copied."""
        unclaimed = set(self._written_outputs)
        results = []
        for x in self._graph.outputs:
            array = x.data if x.data is not None else as_array(self._values[x])
            results.append(array if x in unclaimed else array.copy())
            unclaimed.discard(x)
        return results

    def clear(self) -> None:
        """Let go of the caller's arrays, and of the context of a stage that will not be resumed."""
        self._values = {}
        self._camera = None
        if self._paused is not None:
            stage, context, _ = self._paused
            self._paused = None
            context.rewind()
            stage.idle_contexts.append(context)


def _allocator(x: Tensor) -> Callable[[Shape, DType], Array]:
    """Return the function that gives uninitialised memory for a tensor of this size."""
    return _empty_on_a_cache_line if x.type.nbytes >= _LEAST_ALIGNED_BYTES else np.empty


def _empty_on_a_cache_line(shape: Shape, dtype: DType) -> Array:
    """NumPy aligns an array to 16 bytes, so that a wide vector would often be stored across two lines."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + _CACHE_LINE_BYTES, np.uint8)
    return ndarray(shape, dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % _CACHE_LINE_BYTES)
