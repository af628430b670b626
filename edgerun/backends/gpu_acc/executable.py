"""A built subgraph on its device: weights uploaded once, and an arena and a queue for each context."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from edgerun.backends.base import CannotCompile, Control, LayerTime
from edgerun.backends.gpu_acc.device import OpenClDevice, SharedBuffer
from edgerun.backends.gpu_acc.steps import LayerSource
from edgerun.graph import DType, Tensor
from edgerun.lowering.storage import Region, Storage, pack_constants
from edgerun.passes.memory import Lifetime, plan_memory

_ALIGNMENT_BYTES = 128
_MAX_BUFFER_BYTES = 1 << 31  # Kernels index with int.
# The device starts on one submission while the next is queued, and a run can be stopped only between two.
_KERNELS_PER_SUBMISSION = 16


class _Binding(NamedTuple):
    """The memory behind one operand of a kernel."""

    region: Region
    dtype: DType  # In memory, where floats may be halved.


class Executable:
    """The program, the constants and the memory plan of a subgraph, which all its contexts share."""

    def __init__(
        self,
        device: OpenClDevice,
        storage: Storage,
        steps: Sequence[LayerSource],
        program: Any,
        kernel_names: Sequence[str],
        notes: Sequence[str] = (),
    ) -> None:
        self.memory = device
        self.steps = steps
        self.program = program
        self.kernel_names = kernel_names
        self.notes = notes
        self.inputs_and_outputs = (*storage.inputs, *storage.outputs)
        self.input_count = len(storage.inputs)
        self.bindings = [
            [_Binding(storage.region(x), operand.dtype) for x, operand in step.kernel.operands.items()]
            for step in steps
        ]

        arena_offsets, self.arena_bytes = plan_memory(self._temporaries(), _ALIGNMENT_BYTES)
        owners = (binding.region.owner for bindings in self.bindings for binding in bindings)
        constants, constant_offsets = pack_constants(owners, _ALIGNMENT_BYTES)
        self.offsets = arena_offsets | constant_offsets  # In bytes.
        self._check_buffer_sizes(len(constants))
        with device.working():
            flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
            self.constants = cl.Buffer(device.context, flags, hostbuf=constants or b"\0")

    def _temporaries(self) -> dict[Tensor, Lifetime]:
        """Return the size of each tensor in the arena, with the first and the last step that use it."""
        lifetimes: dict[Tensor, Lifetime] = {}
        for now, bindings in enumerate(self.bindings):
            for region, dtype in bindings:
                x = region.owner
                if x.data is None and x not in self.inputs_and_outputs:
                    first = lifetimes[x].first if x in lifetimes else now
                    lifetimes[x] = Lifetime(x.type.size * dtype.itemsize, first, now)
        return lifetimes

    def _check_buffer_sizes(self, constant_bytes: int) -> None:
        limit = min(self.memory.handle.max_mem_alloc_size, _MAX_BUFFER_BYTES)
        largest = max(self.arena_bytes, constant_bytes, *(x.type.nbytes for x in self.inputs_and_outputs))
        if largest > limit:
            operators = {operator for step in self.steps for operator in step.layer.origin}
            raise CannotCompile(f"its stage needs a buffer larger than the device's limit of {limit} bytes", operators)

    def new_context(self) -> "Context":
        with self.memory.working():
            return Context(self)


class _Launch(NamedTuple):
    """The arguments of `enqueue_nd_range_kernel`, after the queue."""

    kernel: Any
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None


class _Port:
    """One input or output of a context, and the kernel arguments that refer to it."""

    def __init__(self, device: OpenClDevice) -> None:
        self.arguments: list[tuple[Any, int]] = []  # Each is a kernel, and the number of one of its arguments.
        self._device = device
        self._staging: Any = None  # The device's copy, if the tensor comes as a plain array.
        self._bound: Any = None  # The buffer that the arguments are set to.

    def bind(self, buffer: Any) -> None:
        """Point the kernels at a shared buffer, or at the staging buffer for a plain array."""
        if isinstance(buffer, SharedBuffer):
            handle = buffer.handle
        else:
            if self._staging is None:
                self._staging = self._device.buffer(buffer.nbytes)
            handle = self._staging
        if handle is not self._bound:
            self._bound = handle
            for kernel, number in self.arguments:
                kernel.set_arg(number, handle)

    def upload(self, queue: Any, array: Any) -> Any:
        self._device.copied_bytes += array.nbytes
        return cl.enqueue_copy(queue, self._staging, array, is_blocking=False)

    def download(self, queue: Any, array: Any) -> Any:
        self._device.copied_bytes += array.nbytes
        return cl.enqueue_copy(queue, array, self._staging, is_blocking=False)


class Context:
    """A queue, an arena and a set of kernel objects, which serve one request at a time."""

    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self._device = executable.memory
        self._queue = self._device.queue()
        self._arena = self._device.buffer(executable.arena_bytes)
        self._ports = [_Port(self._device) for _ in executable.inputs_and_outputs]
        self._launches = [self._prepare_launch(number) for number in range(len(executable.steps))]
        self._next_launch = 0  # Above 0 only within a run, or after one that was stopped.

    def _prepare_launch(self, step_number: int) -> _Launch:
        """Create this context's own kernel object for a step, and set every argument that never changes."""
        executable = self._executable
        kernel = cl.Kernel(executable.program, executable.kernel_names[step_number])
        for operand_number, (region, dtype) in enumerate(executable.bindings[step_number]):
            buffer_argument = 2 * operand_number
            offset_argument = buffer_argument + 1
            owner = region.owner
            owner_offset = executable.offsets.get(owner, 0) // dtype.itemsize
            kernel.set_arg(offset_argument, np.int32(owner_offset + region.geometry.offset))
            if owner not in executable.offsets:
                port = self._ports[executable.inputs_and_outputs.index(owner)]
                port.arguments.append((kernel, buffer_argument))
            elif owner.data is None:
                kernel.set_arg(buffer_argument, self._arena)
            else:
                kernel.set_arg(buffer_argument, executable.constants)

        handle = self._device.handle
        max_items = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, handle)
        return _Launch(kernel, *executable.steps[step_number].sizes(max_items, handle.max_work_item_sizes))

    def run(self, buffers: tuple[Any, ...], control: Control | None = None) -> bool:
        """Run until done (True), or until `control` asks to stop (False: call again to resume)."""
        with self._lent_to_device(buffers, self._queue):
            previous_submission = None
            while self._next_launch < len(self._launches):
                submission = self._submit_next()
                has_more = self._next_launch < len(self._launches)
                # A device cannot be interrupted, so under a scheduler it is never given more than two submissions.
                if control is not None and previous_submission is not None and has_more:
                    previous_submission.wait()
                    if control.stop:
                        return False
                previous_submission = submission
            self._next_launch = 0
        return True

    def _submit_next(self) -> Any:
        """Send the next few kernels to the device, and return the event of the last."""
        start = self._next_launch
        for launch in self._launches[start : start + _KERNELS_PER_SUBMISSION]:
            event = cl.enqueue_nd_range_kernel(self._queue, *launch)
        self._next_launch += _KERNELS_PER_SUBMISSION
        self._queue.flush()
        return event

    def rewind(self) -> None:
        """Forget a run that was stopped, so that the next starts from the beginning."""
        self._next_launch = 0

    def profile(self, buffers: tuple[Any, ...]) -> list[LayerTime]:
        """Run every kernel once, and return the times that the device recorded."""
        queue = self._device.queue(timed=True)
        with self._lent_to_device(buffers, queue):
            events = [cl.enqueue_nd_range_kernel(queue, *launch) for launch in self._launches]
        times = []
        for step, event in zip(self._executable.steps, events, strict=True):
            nanoseconds = event.profile.end - event.profile.start
            times.append(LayerTime(step.layer.description, step.layer.origin, nanoseconds / 1e9))
        return times

    @contextmanager
    def _lent_to_device(self, buffers: tuple[Any, ...], queue: Any) -> Iterator[None]:
        """Give the device the inputs and outputs for the block, and wait to have them back at the end of it.

        Shared buffers are unmapped and mapped again. Plain arrays are copied: the inputs unless the block resumes a
        run, and the outputs unless it leaves one unfinished.
        """
        ports = list(zip(self._ports, buffers, strict=True))
        inputs = ports[: self._executable.input_count]
        outputs = ports[self._executable.input_count :]
        # Every context takes the locks in the same order, so that none can deadlock.
        shared = sorted({buffer for buffer in buffers if isinstance(buffer, SharedBuffer)}, key=id)
        with self._device.working(), ExitStack() as locks:
            for buffer in shared:
                locks.enter_context(buffer.lock)
                buffer.unmap(queue)
            for port, buffer in ports:
                port.bind(buffer)
            events = []
            if self._next_launch == 0:
                events += [port.upload(queue, buffer) for port, buffer in inputs if _needs_copy(buffer)]
            try:
                yield
                if self._next_launch == 0:
                    events += [port.download(queue, buffer) for port, buffer in outputs if _needs_copy(buffer)]
            finally:
                events += [buffer.map(queue) for buffer in shared]
                queue.finish()
            for event in events:  # Waiting raises an error if the command, or any before it, failed.
                event.wait()
            self._device.imported_bytes += sum(buffer.array.nbytes for buffer in shared)


def _needs_copy(buffer: Any) -> bool:
    return not isinstance(buffer, SharedBuffer) and buffer.nbytes > 0
