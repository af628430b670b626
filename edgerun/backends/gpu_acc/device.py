"""An open OpenCL device, and the memory that it shares with the CPU."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyopencl as cl

from edgerun.backends.base import Buffer
from edgerun.backends.gpu_acc.devices import ListedDevice
from edgerun.errors import BackendError, DeviceLost
from edgerun.graph import TensorType


class OpenClDevice:
    """An OpenCL context for one device, which every model on that device shares."""

    def __init__(self, found: ListedDevice) -> None:
        self.found = found
        self.handle = found.handle
        try:
            self.context = cl.Context([self.handle])
        except cl.Error as error:
            raise BackendError(f"{found.name} cannot be opened: {error}") from None
        self.extensions = frozenset(self.handle.extensions.split())
        self.has_long = self.handle.profile == "FULL_PROFILE" or "cles_khr_int64" in self.extensions
        self.rounds_division = bool(self.handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
        self.why_copies = found.why_copies
        # The bytes of inputs and outputs, over every run so far, that were copied and that were used in place.
        self.copied_bytes = 0
        self.imported_bytes = 0

    @contextmanager
    def working(self) -> Iterator[None]:
        """Guard a block that uses the device: refuse it after a fork, and turn a driver's error into `DeviceLost`."""
        if os.getpid() != self.found.pid:
            raise BackendError("this model's GPU belongs to the parent process; after a fork, load it for the CPU")
        try:
            yield
        except cl.Error as error:
            raise DeviceLost("GpuAcc", str(error)) from error

    def queue(self, timed: bool = False) -> Any:
        """Create a command queue. The events of a `timed` one record when their commands ran."""
        properties = cl.command_queue_properties.PROFILING_ENABLE if timed else 0
        return cl.CommandQueue(self.context, properties=properties)

    def buffer(self, size: int, flags: int = 0) -> Any:
        """Allocate `size` bytes on the device, or one byte, since OpenCL has no empty buffers."""
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE | flags, max(size, 1))

    def allocate(self, found: TensorType) -> "SharedBuffer":
        """Allocate a tensor that both the CPU and the device can use without a copy."""
        with self.working():
            return SharedBuffer(self, found)


open_device = cache(OpenClDevice)  # Opens each device once.


class SharedBuffer(Buffer):
    """A tensor that is mapped for the CPU, except while the device runs on it.

    The driver allocates it, because Mali's driver copies any memory that it is lent.
    """

    def __init__(self, device: OpenClDevice, tensor_type: TensorType) -> None:
        self.handle = device.buffer(tensor_type.nbytes, cl.mem_flags.ALLOC_HOST_PTR)
        self.lock = threading.Lock()  # Held from `unmap` until it is mapped again.
        self._type = tensor_type
        self.map(device.queue()).wait()
        super().__init__(self.array, device)

    def map(self, queue: Any) -> Any:
        """Hand the memory to the CPU. `array` may be used once the event that this returns is complete."""
        flags = cl.map_flags.READ | cl.map_flags.WRITE
        flat, event = cl.enqueue_map_buffer(
            queue, self.handle, flags, 0, self._type.size, self._type.dtype, is_blocking=False
        )
        self._mapping = flat.base
        self.array = flat.reshape(self._type.shape)
        return event

    def unmap(self, queue: Any) -> None:
        """Hand the memory to the device. `array` must not be used until it is mapped again."""
        self._mapping.release(queue)
