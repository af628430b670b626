"""Building kernels, and caching the driver's binaries."""

import warnings
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from edgerun.backends.base import CannotCompile
from edgerun.backends.gpu_acc import pocl
from edgerun.backends.gpu_acc.device import OpenClDevice
from edgerun.backends.gpu_acc.kernel import Traits
from edgerun.backends.gpu_acc.opencl_c import DOT_EXTENSION
from edgerun.backends.gpu_acc.probe import first_complaint, plain_program
from edgerun.backends.gpu_acc.steps import LayerSource
from edgerun.cache import Cache


class Builder:
    """Builds programs for one device, with one set of options."""

    def __init__(self, device: OpenClDevice, fast_math: bool, traits: Traits) -> None:
        handle = device.handle
        self._device = device
        self._options = ["-cl-std=CL1.2"]
        if fast_math:  # Not -cl-fast-relaxed-math, which assumes that there are no infinities; pools start from one.
            self._options.append("-cl-unsafe-math-optimizations")
        elif device.rounds_division:
            self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        self._preamble = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" if traits.half_arithmetic else ""
        # Everything but the source that a binary depends on.
        self.identity = repr((handle.name, handle.version, handle.driver_version, self._options, self._preamble))
        if traits.dots_bytes:
            self._preamble += f"#pragma OPENCL EXTENSION {DOT_EXTENSION} : enable\n"
        if handle.platform.name == pocl.PLATFORM:
            self._preamble += pocl.preamble()

    def build(self, steps: Sequence[LayerSource], cache: Cache | None) -> tuple[Any, list[str]]:
        """Build one program for all the steps, and return it with the name of each step's kernel in it."""
        distinct_bodies = dict.fromkeys(step.body for step in steps)
        names = {body: f"kernel{number}" for number, body in enumerate(distinct_bodies)}
        source = self._preamble + "\n".join(f"__kernel void {name}{body}" for body, name in names.items())
        try:
            program = self._from_source(source) if cache is None else self._through_cache(source, cache)
        except cl.Error as error:
            raise self._blame(steps, error) from None
        return program, [names[step.body] for step in steps]

    def _from_source(self, source: str) -> Any:
        return self._finish(plain_program(self._device.context, source))

    def _from_binary(self, binary: bytes) -> Any:
        return self._finish(plain_program(self._device.context, binary))

    def _finish(self, program: Any) -> Any:
        """Have the driver build a program, which it must do even for one that was created from a binary."""
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return program.build(" ".join(self._options).encode(), [self._device.handle])

    def _through_cache(self, source: str, cache: Cache) -> Any:
        """Load the program's binary from the cache, or else build the program and save its binary there."""
        newly_built = None

        def build_binary() -> bytes:
            nonlocal newly_built
            newly_built = self._from_source(source)
            return bytes(newly_built.get_info(cl.program_info.BINARIES)[0])

        key = (self.identity + source).encode()
        binary = cache.remember(key, build_binary)
        if newly_built is None:
            try:
                return self._from_binary(bytes(binary))
            except cl.Error:  # The driver changed without changing its version.
                cache.remember(key, build_binary, refresh=True)
        return newly_built

    def _blame(self, steps: Sequence[LayerSource], program_error: Exception) -> CannotCompile:
        """Return an error that names the operators whose kernels do not build alone, or all of them if each does."""
        kernel_errors = {}
        for body in {step.body for step in steps}:
            try:
                self._from_source(f"{self._preamble}__kernel void alone{body}")
            except cl.Error as error:
                kernel_errors[body] = error
        culprits = [step for step in steps if step.body in kernel_errors] or steps
        reason = first_complaint(kernel_errors.get(culprits[0].body, program_error))
        operators = {operator for step in culprits for operator in step.layer.origin}
        return CannotCompile(f"its kernel did not build: {reason}", operators)
