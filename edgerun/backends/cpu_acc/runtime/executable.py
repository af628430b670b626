"""A `Program` loaded into this process."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from edgerun.backends.base import Control, LayerTime
from edgerun.backends.cpu_acc.runtime.constants import Constants
from edgerun.backends.cpu_acc.runtime.driver import JobField
from edgerun.backends.cpu_acc.runtime.loaded_driver import Runtime, allocate
from edgerun.backends.cpu_acc.runtime.program import ARENA, CONSTANTS, FIRST_BUFFER, Program, Schedule
from edgerun.backends.cpu_acc.runtime.tables import schedule_tables
from edgerun.codegen.library import Library
from edgerun.cores import staying_on, topology
from edgerun.graph import Array

_FIRST_BUFFER_FIELD = int(JobField.BASES + FIRST_BUFFER)
# A small model runs in less time than `array.ctypes.data` takes. These two find the same address in a fifth of it.
_view_of: Callable[[Any], Any] = (ctypes.c_char * 0).from_buffer
_address_of = ctypes.addressof


class _LoadedSchedule:
    """A schedule's tables with real addresses in them, as the driver reads them."""

    def __init__(self, schedule: Schedule, kernel_addresses: list[int]) -> None:
        self.threads = schedule.threads
        self.arena_bytes = schedule.arena_bytes
        self.step_of_each_call = np.frombuffer(schedule.calls, np.int64).reshape(-1, 6)[:, 0]
        self._tables = schedule_tables(schedule, kernel_addresses)
        self.address: int = self._tables.words.ctypes.data
        self._tables.words[self._tables.own_addresses] += self.address


class Executable:
    memory = None

    def __init__(self, program: Program, runtime: Runtime, threads: int) -> None:
        self.notes = program.notes
        self.layers = program.layers
        self.runtime = runtime
        self._library = Library(program.code)
        self._constants = Constants(program)

        kernel_addresses = [self._library.address(name) for name in program.kernels]
        self.serial = _LoadedSchedule(self._constants.relocated(program.schedules[1]), kernel_addresses)
        self.arena_bytes = self.serial.arena_bytes
        self.blank_job = [0] * (_FIRST_BUFFER_FIELD + program.buffers)
        self.blank_job[JobField.SERIAL] = self.serial.address
        self.blank_job[JobField.BASES + CONSTANTS] = self._constants.address

        self._team_cores: frozenset[int] | None = None  # Where a thread must stay while helpers wait for it.
        if program.schedules[threads].threads > 1:
            self._team_cores = topology().cores_for(0)
            self._parallel = _LoadedSchedule(self._constants.relocated(program.schedules[threads]), kernel_addresses)
            self.arena_bytes = max(self.arena_bytes, self._parallel.arena_bytes)
            helpers = self._parallel.threads - 1
            runtime.hire(helpers)
            self.blank_job[JobField.PARALLEL] = self._parallel.address
            self.blank_job[JobField.MAILBOXES] = runtime.mailboxes
            self.blank_job[JobField.HELPERS] = helpers

    def new_context(self) -> "Context":
        return Context(self) if self._team_cores is None else _BigCoreContext(self, self._team_cores)


class Context:
    """An arena, and the job record that tells the driver where everything is."""

    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self._run = executable.runtime.run
        self._arena = allocate(executable.arena_bytes)
        self._job = (ctypes.c_int64 * len(executable.blank_job))(*executable.blank_job)
        self._job[JobField.BASES + ARENA] = self._arena.ctypes.data

    def run(self, buffers: tuple[Array, ...], control: Control | None = None) -> bool:
        job = self._job
        field = _FIRST_BUFFER_FIELD
        for array in buffers:
            try:
                job[field] = _address_of(_view_of(array))
            except (TypeError, ValueError):  # It is read-only, or of a type that has no buffer format.
                job[field] = array.ctypes.data
            field += 1
        return self._run(job, None if control is None else ctypes.byref(control))

    def rewind(self) -> None:
        self._job[JobField.PHASE] = 0

    def profile(self, buffers: tuple[Array, ...]) -> list[LayerTime]:
        executable = self._executable
        self._job[_FIRST_BUFFER_FIELD:] = [array.ctypes.data for array in buffers]
        steps = executable.serial.step_of_each_call
        nanoseconds = np.zeros(len(steps), np.int64)
        executable.runtime.profile(self._job, nanoseconds.ctypes.data)
        seconds = np.bincount(steps, nanoseconds, len(executable.layers)) / 1e9
        return [LayerTime(*layer, time) for layer, time in zip(executable.layers, seconds.tolist(), strict=True)]


class _BigCoreContext(Context):
    """For a big.LITTLE board, where a caller on a little core would hold up its helpers in every phase."""

    def __init__(self, executable: Executable, cores: frozenset[int]) -> None:
        super().__init__(executable)
        self._cores = cores

    def run(self, buffers: tuple[Array, ...], control: Control | None = None) -> bool:
        if control is not None:  # The engine has placed its workers already.
            return super().run(buffers, control)
        with staying_on(self._cores):
            return super().run(buffers)
