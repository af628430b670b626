"""Finding OpenCL devices, and saying why there are none."""

import glob
import os
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from edgerun.errors import BackendError, ConfigError, missing_extra

_DEVICE_NODES = ("/dev/mali*", "/dev/kgsl-3d*", "/dev/galcore", "/dev/nvidia[0-9]*", "/dev/dri/renderD*")
_FORKED = "OpenCL was started before this process forked, and its drivers do not survive that"
RUSTICL_HINT = "Mesa's driver hides its devices until RUSTICL_ENABLE names them, as in RUSTICL_ENABLE=panfrost"


@dataclass(frozen=True, eq=False)
class ListedDevice:
    """A device that a driver lists, whether or not it can be used."""

    handle: Any  # A pyopencl device.
    name: str
    is_gpu: bool
    pid: int  # Of the process that found it. Drivers do not survive a fork.

    @cached_property
    def problem(self) -> str | None:
        """Why it cannot be used. The first call tries a kernel on it."""
        from edgerun.backends.gpu_acc.probe import why_no_kernel_runs  # It needs pyopencl, which is an extra.

        if self.pid != os.getpid():
            return _FORKED
        return _stated_problem(self.handle) or why_no_kernel_runs(self.handle)

    @property
    def why_copies(self) -> str | None:
        """None if the CPU can use the device's buffers in place."""
        if not self.handle.host_unified_memory:
            return f"{self.name} has memory of its own"
        if self.handle.platform.name == "rusticl":  # Seen in Mesa 25.0, even where it reports unified memory.
            return "Mesa's Rusticl maps a copy of each buffer"
        return None


@cache
def find_devices() -> list[ListedDevice]:
    """List the devices of every driver. Raise `BackendError` if OpenCL itself is not there."""
    try:
        import pyopencl as cl
    except ModuleNotFoundError:
        raise BackendError(missing_extra("OpenCL", "gpu")) from None
    except ImportError as error:
        raise BackendError(f"pyopencl cannot be loaded: {error}") from None
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        raise BackendError("no OpenCL driver is installed (none is listed in /etc/OpenCL/vendors)") from None
    found = []
    for platform in platforms:
        try:
            handles = platform.get_devices()
        except cl.Error:  # A driver without its hardware.
            continue
        for handle in handles:
            is_gpu = bool(handle.type & cl.device_type.GPU)
            found.append(ListedDevice(handle, handle.name.strip(), is_gpu, os.getpid()))
    return found


def _stated_problem(device: Any) -> str | None:
    if not device.available:
        return "the driver reports it as unavailable"
    if not device.compiler_available:
        return "its driver has no compiler"
    if not device.endian_little:
        return "it is big-endian"
    if device.version.startswith(("OpenCL 1.0", "OpenCL 1.1")):
        return f"it offers only {device.version}"
    return None


def gpu_device_nodes() -> list[str]:
    """Return the files under /dev by which Linux offers a GPU."""
    return [path for pattern in _DEVICE_NODES for path in glob.glob(pattern)]


def has_real_gpu() -> bool:
    """Return whether a usable device is a GPU, rather than a CPU behind an OpenCL driver."""
    # Asking OpenCL takes a sixth of a second and tens of megabytes, so Linux is asked first.
    if not gpu_device_nodes():
        return False
    try:
        return any(device.is_gpu and device.problem is None for device in find_devices())
    except BackendError:
        return False


def choose_device(choice: int | str | None) -> ListedDevice:
    """Return the device with this index, or with this in its name.

    The default is the first usable GPU, or else the first usable device of any kind.
    """
    devices = find_devices()
    if not devices:
        raise BackendError(f"the OpenCL drivers offer no device ({RUSTICL_HINT})")
    if devices[0].pid != os.getpid():
        raise BackendError(_FORKED)
    candidates = sorted(devices, key=lambda device: not device.is_gpu) if choice is None else [_named(devices, choice)]
    for device in candidates:
        if device.problem is None:
            return device
    raise BackendError("; ".join(f"{device.name} cannot be used: {device.problem}" for device in candidates))


def _named(devices: list[ListedDevice], choice: int | str) -> ListedDevice:
    if isinstance(choice, int):
        matches = devices[choice : choice + 1]
    else:
        matches = [device for device in devices if choice.casefold() in device.name.casefold()]
    if not matches:
        listed = ", ".join(f"{index} ({device.name})" for index, device in enumerate(devices))
        raise ConfigError(f"gpu_device: there is no OpenCL device {choice!r}. Choose from: {listed}.")
    return matches[0]
