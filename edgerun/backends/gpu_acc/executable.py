"""A built subgraph on its device: weights uploaded once, and an arena and a queue for each context."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pyopencl as cl

from edgerun.backends.base import CannotCompile, Control, LayerTime
from edgerun.backends.gpu_acc.device import Device, SharedBuffer
from edgerun.backends.gpu_acc.steps import Step
from edgerun.graph import Tensor
from edgerun.lowering.storage import Storage, pack_constants
from edgerun.passes.memory import Lifetime, plan_memory

_ALIGNMENT = 128
_SUBMISSION = 16  # Kernels. The device starts on these while the next are queued, and can be stopped after them.
_LARGEST_BUFFER = 1 << 31  # Kernels index with int.


class Executable:
    def __init__(
        self,
        device: Device,
        storage: Storage,
        steps: Sequence[Step],
        program: Any,
        names: Sequence[str],
        notes: Sequence[str] = (),
    ) -> None:
        self.memory, self.steps, self.program, self.names, self.notes = device, steps, program, names, notes
        self.ends, self.input_count = (*storage.inputs, *storage.outputs), len(storage.inputs)
        self.regions = [[storage.region(x) for x in step.kernel.operands] for step in steps]
        lifetimes: dict[Tensor, Lifetime] = {}
        for now, (step, regions) in enumerate(zip(steps, self.regions, strict=True)):
            for x, operand in zip((region.owner for region in regions), step.kernel.operands.values(), strict=True):
                if x.data is None and x not in self.ends:
                    first = lifetimes[x].first if x in lifetimes else now
                    lifetimes[x] = Lifetime(x.type.size * operand.dtype.itemsize, first, now)
        self.offsets, self.arena_bytes = plan_memory(lifetimes, _ALIGNMENT)
        blob, places = pack_constants((region.owner for regions in self.regions for region in regions), _ALIGNMENT)
        self.offsets |= places
        limit = min(device.handle.max_mem_alloc_size, _LARGEST_BUFFER)
        if max(self.arena_bytes, len(blob), *(x.type.nbytes for x in self.ends)) > limit:
            operators = {i for step in steps for i in step.layer.origin}
            raise CannotCompile(f"its stage needs a buffer larger than the device's limit of {limit} bytes", operators)
        with device.working():
            self.constants = cl.Buffer(
                device.context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=blob or b"\0"
            )

    def new_context(self) -> "Context":
        with self.memory.working():
            return Context(self)


class Context:
    def __init__(self, executable: Executable) -> None:
        self._executable, self._device = executable, executable.memory
        self._queue, self._arena = self._device.queue(), self._device.buffer(executable.arena_bytes)
        self._staging: dict[int, Any] = {}  # For the inputs and outputs that come as plain arrays.
        self._bound: list[Any] = [None] * len(executable.ends)
        self._users: list[list[tuple[Any, int]]] = [[] for _ in executable.ends]  # The arguments that each end is.
        self._launches = [self._prepare(i) for i in range(len(executable.steps))]
        self._next = 0

    def _prepare(self, index: int) -> tuple[Any, ...]:
        """A kernel of this context's own, with every argument set that never changes."""
        executable, handle = self._executable, self._device.handle
        step, kernel = executable.steps[index], cl.Kernel(executable.program, executable.names[index])
        for i, (region, operand) in enumerate(
            zip(executable.regions[index], step.kernel.operands.values(), strict=True)
        ):
            start = executable.offsets.get(region.owner, 0) // operand.dtype.itemsize
            kernel.set_arg(2 * i + 1, np.int32(start + region.geometry.offset))
            if region.owner in executable.offsets:
                kernel.set_arg(2 * i, self._arena if region.owner.data is None else executable.constants)
            else:
                self._users[executable.ends.index(region.owner)].append((kernel, 2 * i))
        limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, handle)
        return kernel, *step.sizes(limit, handle.max_work_item_sizes)

    def run(self, buffers: tuple[Any, ...], control: Control | None = None) -> bool:
        queue, total = self._queue, len(self._launches)
        with self._holding(buffers, queue):
            waiting = None
            while self._next < total:
                for launch in self._launches[self._next : self._next + _SUBMISSION]:
                    event = cl.enqueue_nd_range_kernel(queue, *launch)
                self._next += _SUBMISSION
                queue.flush()
                # A device cannot be interrupted, so under a scheduler it is never given more than two submissions.
                if control is not None and waiting is not None and self._next < total:
                    waiting.wait()
                    if control.stop:
                        return False
                waiting = event
            self._next = 0
        return True

    def rewind(self) -> None:
        self._next = 0

    def profile(self, buffers: tuple[Any, ...]) -> list[LayerTime]:
        queue = self._device.queue(timed=True)
        with self._holding(buffers, queue):
            events = [cl.enqueue_nd_range_kernel(queue, *launch) for launch in self._launches]
        return [
            LayerTime(step.layer.description, step.layer.origin, (event.profile.end - event.profile.start) / 1e9)
            for step, event in zip(self._executable.steps, events, strict=True)
        ]

    @contextmanager
    def _holding(self, buffers: tuple[Any, ...], queue: Any) -> Iterator[None]:
        """Give the device the inputs and outputs for the block, and have them back by the end of it."""
        device, inputs = self._device, self._executable.input_count
        shared = sorted({b for b in buffers if isinstance(b, SharedBuffer)}, key=id)  # One order, so no deadlock.
        arrays = [(i, b) for i, b in enumerate(buffers) if not isinstance(b, SharedBuffer) and b.nbytes]
        with device.working(), ExitStack() as locks:
            for buffer in shared:
                locks.enter_context(buffer.lock)
                buffer.unmap(queue)
            self._bind(buffers)
            events = [self._copy(queue, i, array, True) for i, array in arrays if i < inputs and not self._next]
            try:
                yield
                events += [self._copy(queue, i, array, False) for i, array in arrays if i >= inputs and not self._next]
            finally:
                events += [buffer.map(queue) for buffer in shared]
                queue.finish()
            for event in events:  # Which raises if anything before it failed.
                event.wait()
            device.imported_bytes += sum(buffer.array.nbytes for buffer in shared)

    def _bind(self, buffers: tuple[Any, ...]) -> None:
        for i, buffer in enumerate(buffers):
            if not isinstance(buffer, SharedBuffer) and i not in self._staging:
                self._staging[i] = self._device.buffer(buffer.nbytes)
            handle = buffer.handle if isinstance(buffer, SharedBuffer) else self._staging[i]
            if handle is not self._bound[i]:
                self._bound[i] = handle
                for kernel, argument in self._users[i]:
                    kernel.set_arg(argument, handle)

    def _copy(self, queue: Any, index: int, array: Any, to_device: bool) -> Any:
        self._device.copied_bytes += array.nbytes
        ends = (self._staging[index], array) if to_device else (array, self._staging[index])
        return cl.enqueue_copy(queue, *ends, is_blocking=False)
