"""Finding out whether an OpenCL driver works, which what it reports of itself does not tell."""

import warnings
from typing import Any

import numpy as np
import pyopencl as cl

_SOURCE = "__kernel void probe(__global float *x) { x[get_global_id(0)] = sqrt(x[get_global_id(0)]); }"
_ROOTS = np.arange(1, 5, dtype=np.float32)


def plain_program(context: Any, source_or_binary: str | bytes) -> Any:
    """Create an OpenCL program, not yet built, without pyopencl's wrapper around it.

    This is the only use of a private part of pyopencl, which has no public way to build a program exactly as given.
    `pyopencl.Program` keeps a second cache of binaries, which no documented argument turns off. It also adds build
    options of its own and from the environment, which our cache's key would not cover, and on most drivers it leaves a
    file behind for every build that fails.
    """
    program_class = cl._cl._Program
    if isinstance(source_or_binary, str):
        return program_class(context, source_or_binary)
    return program_class(context, context.devices, [source_or_binary])


def first_complaint(error: Exception) -> str:
    """Return the line of a failed build's log that says the most."""
    log = str(error).splitlines()
    return next((line for line in log if "error" in line), log[0]).strip()


def why_no_kernel_runs(handle: Any) -> str | None:
    """Build and run the smallest of kernels on the device. Return None if it gives the right answer."""
    values = _ROOTS**2
    try:
        context = cl.Context([handle])
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program = plain_program(context, _SOURCE).build(b"-cl-std=CL1.2", [handle])
        queue = cl.CommandQueue(context)
        buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
        kernel = cl.Kernel(program, "probe")
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(queue, kernel, values.shape, None)
        cl.enqueue_copy(queue, values, buffer)
    except cl.Error as error:
        return f"its driver cannot build or run even a one-line kernel ({first_complaint(error)})"
    return None if np.allclose(values, _ROOTS) else "its driver gives the wrong answer for a one-line kernel"
