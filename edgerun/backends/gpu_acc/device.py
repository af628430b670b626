"""An open OpenCL device, and the memory that it shares with the CPU."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyopencl as cl

from edgerun.backends.base import Buffer
from edgerun.backends.gpu_acc.devices import Found
from edgerun.errors import BackendError, DeviceLost
from edgerun.graph import TensorType


class Device:
    def __init__(self, found: Found) -> None:
        self.found, self.handle = found, found.handle
        try:
            self.context = cl.Context([self.handle])
        except cl.Error as error:
            raise BackendError(f"{found.name} cannot be opened: {error}") from None
        self.extensions = frozenset(self.handle.extensions.split())
        self.has_long = self.handle.profile == "FULL_PROFILE" or "cles_khr_int64" in self.extensions
        self.why_copies = None if self.handle.host_unified_memory else f"{found.name} has memory of its own"
        self.copied_bytes = self.imported_bytes = 0  # Of the inputs and outputs of every run so far.

    @contextmanager
    def working(self) -> Iterator[None]:
        if os.getpid() != self.found.pid:
            raise BackendError("this model's GPU belongs to the parent process; after a fork, load it for the CPU")
        try:
            yield
        except cl.Error as error:
            raise DeviceLost("GpuAcc", str(error)) from error

    def queue(self, timed: bool = False) -> Any:
        return cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE * timed)

    def buffer(self, size: int, flags: int = 0) -> Any:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE | flags, max(size, 1))

    def allocate(self, found: TensorType) -> "SharedBuffer":
        with self.working():
            return SharedBuffer(self, found)


open_device = cache(Device)


class SharedBuffer(Buffer):
    """Allocated by the driver, since Mali's copies memory that it is lent. Mapped for the CPU except during a run."""

    def __init__(self, device: Device, found: TensorType) -> None:
        self.handle, self._type = device.buffer(found.nbytes, cl.mem_flags.ALLOC_HOST_PTR), found
        self.lock = threading.Lock()  # Held from `unmap` until it is mapped again.
        self.map(device.queue()).wait()
        super().__init__(self.array, device)

    def map(self, queue: Any) -> Any:
        """`array` may be used once the event that this returns is complete."""
        flags, shape, dtype = cl.map_flags.READ | cl.map_flags.WRITE, self._type.shape, self._type.dtype
        flat, event = cl.enqueue_map_buffer(queue, self.handle, flags, 0, self._type.size, dtype, is_blocking=False)
        self._mapping, self.array = flat.base, flat.reshape(shape)
        return event

    def unmap(self, queue: Any) -> None:
        self._mapping.release(queue)
