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

from edgerun.backends.base import Control
from edgerun.backends.cpu_acc import driver
from edgerun.cache import Cache
from edgerun.codegen.library import Library
from edgerun.codegen.targets import runnable_targets
from edgerun.graph import Array

_HUGE_PAGE = 2 << 20
_RECIPE = f"driver {platform.machine()} {tuple.__basicsize__} {object.__basicsize__}".encode()


def allocate(size: int) -> Array:
    """Zeroed bytes on a page boundary; on huge pages if large, which spares the address cache thousands of entries."""
    huge = size >= _HUGE_PAGE // 4
    padded = -(-size // _HUGE_PAGE) * _HUGE_PAGE + _HUGE_PAGE if huge else max(size, 1)
    try:
        memory = mmap.mmap(-1, padded, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"cannot map {padded} bytes") from error
    array = np.frombuffer(memory, np.uint8)
    if not huge:
        return array[:size]
    with contextlib.suppress(OSError):  # The kernel may have been built without them.
        memory.madvise(mmap.MADV_HUGEPAGE)
    return array[-array.ctypes.data % _HUGE_PAGE :][:size]


class Runtime:
    """Lives for as long as any executable does, and its helpers with it."""

    _current: "Callable[[], Runtime | None]" = staticmethod(lambda: None)
    _lock = threading.Lock()

    def __init__(self, cache: Cache) -> None:
        self._code = bytes(cache.fetch(_RECIPE, driver.build, runnable_targets()[0]))
        self._library = library = Library(self._code)
        pointer, control = ctypes.c_void_p, ctypes.POINTER(Control)
        self.run = library.function("run", ctypes.c_bool, pointer, ctypes.py_object, control)
        self.profile = library.function("profile", None, pointer, ctypes.py_object, pointer)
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
                cache.remember(_RECIPE, lambda: runtime._code)
            return runtime

    @classmethod
    def forget(cls) -> None:
        """After a fork there are no helpers. Inherited models do their work alone, and new ones get new helpers."""
        cls._current, cls._lock = lambda: None, threading.Lock()

    def hire(self, count: int) -> None:
        """Make sure that there are this many helpers."""
        serve = self._library.function("serve", None, ctypes.c_void_p)
        with self._lock:
            for i in range(len(self._helpers), count):
                mailbox = self.mailboxes + i * driver.MAILBOX_BYTES
                self._helpers.append(threading.Thread(target=serve, args=[mailbox], name="edgerun helper", daemon=True))
                self._helpers[-1].start()


def _dismiss(library: Library, mailboxes: Array, helpers: list[threading.Thread], pid: int) -> None:
    dismiss = library.function("dismiss", None, ctypes.c_void_p)
    for i, helper in enumerate(helpers if os.getpid() == pid else ()):
        dismiss(mailboxes.ctypes.data + i * driver.MAILBOX_BYTES)
        helper.join()


os.register_at_fork(after_in_child=Runtime.forget)
