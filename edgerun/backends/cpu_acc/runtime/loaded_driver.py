"""The driver's machine code, and the helper threads that every model in the process shares."""

import contextlib
import ctypes
import mmap
import os
import platform
import threading
import weakref
from collections.abc import Callable

import numpy as np

from edgerun.backends.cpu_acc.runtime import driver
from edgerun.cache import Cache
from edgerun.codegen.library import Library
from edgerun.codegen.targets import Target, baseline_target
from edgerun.cores import pin_thread, topology
from edgerun.graph import Array
from edgerun.integers import ceil_div

_HUGE_PAGE_BYTES = 2 << 20


def driver_recipe(machine: str) -> bytes:
    return f"driver {machine}".encode()


def driver_code(machine: str, cache: Cache) -> bytes:
    """Return the driver's library, which runs on every CPU of that kind of machine."""
    return bytes(cache.fetch(driver_recipe(machine), _compile, baseline_target(machine)))


def _compile(target: Target) -> bytes:
    from edgerun.backends.cpu_acc.runtime.driver_code import compile_driver  # A warm start has no use for LLVM.

    return compile_driver(target)


def allocate(size: int, may_use_huge_pages: bool = True) -> Array:
    """Return zeroed bytes on a page boundary. Large ones get huge pages, which spares the TLB thousands of entries."""
    huge = may_use_huge_pages and size >= _HUGE_PAGE_BYTES // 4
    # One more page leaves room to start on a huge page's boundary.
    padded = (ceil_div(size, _HUGE_PAGE_BYTES) + 1) * _HUGE_PAGE_BYTES if huge else max(size, 1)
    try:
        memory = mmap.mmap(-1, padded, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"cannot map {padded} bytes") from error
    array = np.frombuffer(memory, np.uint8)
    if not huge:
        return array[:size]
    with contextlib.suppress(OSError):  # The kernel may have been built without them.
        memory.madvise(mmap.MADV_HUGEPAGE)
    start = -array.ctypes.data % _HUGE_PAGE_BYTES
    return array[start : start + size]


class Runtime:
    """The loaded driver and its helper threads. It lives for as long as any executable does."""

    _current: "Callable[[], Runtime | None]" = staticmethod(lambda: None)  # A weak reference.
    _lock = threading.Lock()

    def __init__(self, cache: Cache) -> None:
        self._code = driver_code(platform.machine(), cache)
        self._library = library = Library(self._code)
        self.run = library.function("run", ctypes.c_bool)  # ctypes is quicker when it has no types to check.
        self.profile = library.function("profile", None, ctypes.c_void_p, ctypes.c_void_p)
        self._mailboxes = allocate(driver.MAX_THREADS * driver.MAILBOX_BYTES)
        self.mailboxes: int = self._mailboxes.ctypes.data
        self._helpers: list[threading.Thread] = []
        # At exit the helpers are left asleep: a daemon thread may still be in the middle of a request.
        weakref.finalize(self, _dismiss, library, self._mailboxes, self._helpers, os.getpid()).atexit = False

    @classmethod
    def shared(cls, cache: Cache) -> "Runtime":
        with cls._lock:
            runtime = cls._current() or cls(cache)
            cls._current = weakref.ref(runtime)
            if cache.file is not None:  # It must be enough for another process, in which no runtime is alive.
                cache.remember(driver_recipe(platform.machine()), lambda: runtime._code)
            return runtime

    @classmethod
    def forget(cls) -> None:
        """After a fork there are no helpers. Inherited models do their work alone, and new ones get new helpers."""
        cls._current = lambda: None
        cls._lock = threading.Lock()

    def hire(self, count: int) -> None:
        """Make sure that there are this many helpers. They take the big cores that a request's own thread leaves."""
        serve = self._library.function("serve", None, ctypes.c_void_p)
        with self._lock:
            for i in range(len(self._helpers), count):
                mailbox = self._mailboxes[i * driver.MAILBOX_BYTES :]
                arguments = (serve, mailbox, topology().cores_for(1 + i))
                self._helpers.append(threading.Thread(target=_help, args=arguments, name="edgerun helper", daemon=True))
                self._helpers[-1].start()


def _help(serve: Callable[[int], None], mailbox: Array, cores: frozenset[int] | None) -> None:
    """Serve a mailbox. The thread holds the array, since it still reads it after Python has freed the rest at exit."""
    pin_thread(cores)
    serve(mailbox.ctypes.data)


def _dismiss(library: Library, mailboxes: Array, helpers: list[threading.Thread], pid: int) -> None:
    if os.getpid() != pid:  # A forked child has no threads to dismiss.
        return
    dismiss = library.function("dismiss", None, ctypes.c_void_p)
    for i, helper in enumerate(helpers):
        dismiss(mailboxes.ctypes.data + i * driver.MAILBOX_BYTES)
        helper.join()


os.register_at_fork(after_in_child=Runtime.forget)
