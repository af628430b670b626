"""CpuAcc's Arm code, compiled on this machine and run under qemu, driver and threads included.

Compiling under qemu would be ten times slower. Run as a program, this module is the emulated side.
"""

import ctypes
import math
import pickle
import platform
import subprocess
import sys
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from edgerun.backends import Control, cpu_acc
from edgerun.backends.cpu_acc.runtime.executable import Executable
from edgerun.backends.cpu_acc.runtime.loaded_driver import Runtime, driver_code
from edgerun.backends.cpu_acc.runtime.program import Program
from edgerun.cache import Cache
from edgerun.codegen.library import Library
from edgerun.codegen.targets import TARGETS, runnable_targets
from edgerun.vision.warp.arguments import ARGUMENTS, PLANE_INTEGERS
from edgerun.vision.warp.loading import warp_code

ARM_FOLDER = Path(__file__).parents[2] / ".qemu"
# qemu's CPU for each target. It has no more features than the target, so any other instruction is illegal there.
EMULATED_AS = {
    "cortex-a72": "cortex-a72",
    "cortex-a53": "cortex-a53",
    "cortex-a55": "cortex-a76",
    "cortex-a76": "cortex-a76",
    "cortex-a720": "max,sve=off,sme=off",
}


def targets_under_test():
    """The names of those that this machine can run, and on x86 Arm's too. Those need the `emulators` fixture."""
    return [target.name for target in runnable_targets()] + (list(EMULATED_AS) if _is_x86() else [])


def _is_x86():
    return platform.machine() == "x86_64"


def emulated_python(qemu, cpu):
    """The command for the aarch64 Python that `make .qemu/ready` unpacks."""
    root = ARM_FOLDER / "root"
    path = f"PYTHONPATH={ARM_FOLDER / 'packages'}:{ARM_FOLDER.parent}"
    return [qemu, "-cpu", cpu, "-L", root, "-E", path, root / "usr/bin/python3"]


class Guests:
    """An emulated Python for each CPU, started when it is first needed."""

    def __init__(self, arm_python):
        self._arm_python = arm_python
        self._processes = {}

    def install(self, monkeypatch):
        choose_target = cpu_acc.choose_target
        load_program_here = cpu_acc.CpuAcc._executable
        load_here = cpu_acc.CpuAcc.load

        def is_foreign(name):
            return _is_x86() and name in EMULATED_AS

        def load_program_anywhere(backend, program):
            name = backend._settings.target.name
            if not is_foreign(name):
                return load_program_here(backend, program)
            return _RemoteExecutable(self, EMULATED_AS[name], program, backend._threads)

        def load_unless_foreign(backend, digest):
            return None if is_foreign(backend._settings.target.name) else load_here(backend, digest)

        monkeypatch.setattr(cpu_acc, "choose_target", lambda n: TARGETS[n] if is_foreign(n) else choose_target(n))
        monkeypatch.setattr(cpu_acc.CpuAcc, "_executable", load_program_anywhere)
        monkeypatch.setattr(cpu_acc.CpuAcc, "load", load_unless_foreign)

    def load_warp(self, pixels, layout, target, cache):
        """Stands in for the function of that name. The planes and the model's input are copied to and fro."""
        code = bytes(warp_code(pixels, layout, target, cache))
        size = math.prod(layout[:3]) * layout.dtype.itemsize

        def warp(arguments, address):
            numbers = ARGUMENTS.unpack(arguments)
            planes = [ctypes.string_at(numbers[i], numbers[i + 2]) for i in range(0, PLANE_INTEGERS, 3)]
            ctypes.memmove(address, self.ask(EMULATED_AS[target.name], "_warp", code, numbers, planes, size), size)

        return warp

    def ask(self, cpu, *request):
        """Call a function of this module, given by name and with its arguments, on an emulated CPU."""
        if cpu not in self._processes or self._processes[cpu].poll() is not None:
            driver_code("aarch64", Cache(True))  # The guest finds it in the cache.
            command = [*self._arm_python(cpu), "-m", __name__]
            self._processes[cpu] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process = self._processes[cpu]
        pickle.dump(request, process.stdin)
        process.stdin.flush()
        try:
            return pickle.load(process.stdout)
        except EOFError:
            raise AssertionError(f"the emulated {cpu} ended with status {process.wait()}") from None

    def close(self):
        for process in self._processes.values():
            process.communicate()


class _RemoteExecutable:
    memory = None

    def __init__(self, guests, cpu, program, threads):
        self.notes = program.notes
        self.layers = program.layers
        self.ask = lambda *request: guests.ask(cpu, "_run", msgspec.msgpack.encode(program), threads, *request)

    def new_context(self):
        return _RemoteContext(self)


class _RemoteContext:
    def __init__(self, executable):
        self._executable = executable

    def run(self, buffers, control=None):
        """With a `control` that says to stop, the guest resumes until it is done. `stops` counts how often."""
        fields = None if control is None else {"stop": control.stop, "cores": control.cores}
        results, self.stops = self._executable.ask([bytearray(buffer.tobytes()) for buffer in buffers], fields)
        for buffer, result in zip(buffers, results, strict=True):
            if buffer.tobytes() != result:
                buffer[...] = np.frombuffer(result, buffer.dtype).reshape(buffer.shape)
        return True


def _run(program, threads, buffers, fields):
    context = Executable(msgspec.msgpack.decode(program, type=Program), _runtime(), threads).new_context()
    arrays = tuple(np.frombuffer(buffer, np.uint8) for buffer in buffers)
    stops = 0
    while not context.run(arrays, fields and Control(**fields)):
        stops += 1
    return buffers, stops


@cache
def _runtime():
    return Runtime.shared(Cache(True))


def _warp(code, numbers, planes, size):
    numbers = list(numbers)
    numbers[:PLANE_INTEGERS:3] = [np.frombuffer(plane, np.uint8).ctypes.data for plane in planes]
    result = np.zeros(size, np.uint8)
    Library(code).function("warp", None, ctypes.c_char_p, ctypes.c_void_p)(ARGUMENTS.pack(*numbers), result.ctypes.data)
    return result.tobytes()


def _serve():
    while sys.stdin.buffer.peek():
        name, *arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(globals()[name](*arguments), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
