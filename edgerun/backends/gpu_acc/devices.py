"""Finding OpenCL devices, and saying why there are none."""

import glob
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

from edgerun.errors import BackendError, ConfigError, missing_extra

_DEVICE_NODES = ("/dev/mali*", "/dev/kgsl-3d*", "/dev/galcore", "/dev/nvidia[0-9]*", "/dev/dri/renderD*")
RUSTICL_HINT = "Mesa's driver hides its devices until RUSTICL_ENABLE names them, as in RUSTICL_ENABLE=panfrost"


@dataclass(frozen=True, eq=False)
class Found:
    handle: Any  # A pyopencl device.
    name: str
    is_gpu: bool
    problem: str | None  # Why it cannot be used.
    pid: int


@cache
def find_devices() -> list[Found]:
    """Raises `BackendError` if OpenCL itself is not there."""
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
        found += [
            Found(d, d.name.strip(), bool(d.type & cl.device_type.GPU), _problem(d), os.getpid()) for d in handles
        ]
    return found


def _problem(device: Any) -> str | None:
    if not device.available:
        return "the driver reports it as unavailable"
    if not device.compiler_available:
        return "its driver has no compiler"
    if not device.endian_little:
        return "it is big-endian"
    return f"it offers only {device.version}" if device.version.startswith(("OpenCL 1.0", "OpenCL 1.1")) else None


def gpu_device_nodes() -> list[str]:
    return [path for pattern in _DEVICE_NODES for path in glob.glob(pattern)]


def has_real_gpu() -> bool:
    """Asking OpenCL takes a sixth of a second and tens of megabytes, so the kernel is asked first."""
    try:
        return bool(gpu_device_nodes()) and any(d.is_gpu and d.problem is None for d in find_devices())
    except BackendError:
        return False


def choose_device(choice: int | str | None) -> Found:
    """By index or part of its name; by default the first GPU, or else the first device of any kind."""
    devices = find_devices()
    if not devices:
        raise BackendError(f"the OpenCL drivers offer no device ({RUSTICL_HINT})")
    if choice is None:
        device = min(devices, key=lambda d: (d.problem is not None, not d.is_gpu))
    else:
        named = [d for d in devices if str(choice).casefold() in d.name.casefold()]
        named = devices[choice : choice + 1] if isinstance(choice, int) else named
        if not named:
            listed = ", ".join(f"{i} ({d.name})" for i, d in enumerate(devices))
            raise ConfigError(f"gpu_device: there is no OpenCL device {choice!r}. Choose from: {listed}.")
        device = named[0]
    if device.problem is not None:
        raise BackendError(f"{device.name} cannot be used: {device.problem}")
    if device.pid != os.getpid():
        raise BackendError("OpenCL was started before this process forked, and its drivers do not survive that")
    return device
