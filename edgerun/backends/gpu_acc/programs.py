"""Building kernels, and caching the driver's binaries."""

import warnings
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from edgerun.backends.base import CannotCompile
from edgerun.backends.gpu_acc import pocl
from edgerun.backends.gpu_acc.device import Device
from edgerun.backends.gpu_acc.steps import Step
from edgerun.cache import Cache


class Builder:
    def __init__(self, device: Device, fast_math: bool, half_arithmetic: bool) -> None:
        handle = device.handle
        self._device, self._options = device, ["-cl-std=CL1.2"]
        if fast_math:  # Not -cl-fast-relaxed-math, which assumes that there are no infinities; pools start from one.
            self._options.append("-cl-unsafe-math-optimizations")
        elif handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        self._preamble = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" * half_arithmetic
        self.identity = repr((handle.name, handle.version, handle.driver_version, self._options, self._preamble))
        if handle.platform.name == pocl.PLATFORM:
            self._preamble += pocl.preamble()

    def build(self, steps: Sequence[Step], cache: Cache | None) -> tuple[Any, list[str]]:
        """A program, and the name of each step's kernel in it."""
        names: dict[str, str] = {}
        kernels = [names.setdefault(step.body, f"kernel{len(names)}") for step in steps]
        source = self._preamble + "\n".join(f"__kernel void {name}{body}" for body, name in names.items())
        try:
            return self._from_source(source) if cache is None else self._cached(source, cache), kernels
        except cl.Error as error:
            raise self._blame(steps, error) from None

    def _from_source(self, source: str) -> Any:
        return self._finish(cl._cl._Program(self._device.context, source))

    def _finish(self, program: Any) -> Any:
        """Built directly, since pyopencl's own `Program` would keep a second cache in the user's home."""
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return program.build(" ".join(self._options).encode(), [self._device.handle])

    def _cached(self, source: str, cache: Cache) -> Any:
        built = []

        def build() -> bytes:
            built.append(self._from_source(source))
            return bytes(built[0].get_info(cl.program_info.BINARIES)[0])

        recipe = (self.identity + source).encode()
        binary = cache.remember(recipe, build)
        if not built:
            try:
                return self._finish(cl._cl._Program(self._device.context, [self._device.handle], [bytes(binary)]))
            except cl.Error:  # The driver changed without changing its version.
                cache.remember(recipe, build, refresh=True)
        return built[0]

    def _blame(self, steps: Sequence[Step], error: Exception) -> CannotCompile:
        """Find the kernels that do not build by themselves; if all do, it is the whole that fails."""
        failures = {}
        for body in {step.body for step in steps}:
            try:
                self._from_source(f"{self._preamble}__kernel void alone{body}")
            except cl.Error as own:
                failures[body] = own
        culprits = [step for step in steps if step.body in failures] or steps
        lines = str(failures.get(culprits[0].body, error)).splitlines()
        reason = next((line for line in lines if "error" in line), lines[0]).strip()
        return CannotCompile(f"its kernel did not build: {reason}", {i for step in culprits for i in step.layer.origin})
