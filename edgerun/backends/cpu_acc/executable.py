"""A `Program` loaded into this process."""

import ctypes

import numpy as np

from edgerun.backends.base import Control, LayerTime
from edgerun.backends.cpu_acc.driver import CALL_BYTES, Job
from edgerun.backends.cpu_acc.program import ARENA, CONSTANTS, FIRST_BUFFER, Program, Schedule
from edgerun.backends.cpu_acc.runtime import Runtime, allocate
from edgerun.codegen.library import Library
from edgerun.graph import Array


class _Tables:
    """A schedule with real addresses in it."""

    def __init__(self, schedule: Schedule, functions: Array) -> None:
        self._operands = np.frombuffer(schedule.operands, np.int64).reshape(-1, 4).copy()
        listed = np.frombuffer(schedule.calls, np.int64).reshape(-1, 6)
        self.steps = listed[:, 0]
        records = self._operands.ctypes.data + listed[:, 1] * self._operands.strides[0]
        self._calls = np.column_stack([functions[self.steps], records, listed[:, 2:].astype(np.int32).view(np.int64)])
        bounds = self._calls.ctypes.data + np.frombuffer(schedule.bounds, np.int64) * CALL_BYTES
        self._header = np.array([len(bounds[1:]) // schedule.threads, schedule.threads, *bounds], np.int64)
        self.address: int = self._header.ctypes.data


class Executable:
    memory = None

    def __init__(self, program: Program, runtime: Runtime) -> None:
        self.notes, self.runtime, self.layers = program.notes, runtime, program.layers
        self._library = Library(program.code)
        self._constants = allocate(len(program.constants))
        self._constants[:] = program.constants
        functions = np.array([self._library.address(name) for name in program.kernels], np.int64)
        self.serial = _Tables(program.serial, functions)
        self._parallel = program.parallel and _Tables(program.parallel, functions)
        self.arena_bytes = max(schedule.arena_bytes for schedule in (program.serial, program.parallel) if schedule)

        self.blank_job = job = np.zeros(Job.BASES + FIRST_BUFFER + program.buffers, np.int64)
        job[Job.SERIAL], job[Job.BUFFERS] = self.serial.address, program.buffers
        job[Job.BASES + CONSTANTS] = self._constants.ctypes.data
        if program.parallel and self._parallel:
            runtime.hire(program.parallel.threads - 1)
            job[Job.PARALLEL], job[Job.MAILBOXES] = self._parallel.address, runtime.mailboxes
            job[Job.HELPERS] = program.parallel.threads - 1

    def new_context(self) -> "Context":
        return Context(self)


class Context:
    def __init__(self, executable: Executable) -> None:
        self._executable, self._run = executable, executable.runtime.run
        self._arena, self._job = allocate(executable.arena_bytes), executable.blank_job.copy()
        self._job[Job.BASES + ARENA] = self._arena.ctypes.data
        self._address = ctypes.c_void_p(self._job.ctypes.data)

    def run(self, buffers: tuple[Array, ...], control: Control | None = None) -> bool:
        return self._run(self._address, buffers, control)

    def rewind(self) -> None:
        self._job[Job.PHASE] = 0

    def profile(self, buffers: tuple[Array, ...]) -> list[LayerTime]:
        steps = self._executable.serial.steps
        nanoseconds = np.zeros(len(steps), np.int64)
        self._executable.runtime.profile(self._address, buffers, nanoseconds.ctypes.data)
        seconds = np.bincount(steps, nanoseconds, len(self._executable.layers)) / 1e9
        return [LayerTime(*layer, time) for layer, time in zip(self._executable.layers, seconds.tolist(), strict=True)]
