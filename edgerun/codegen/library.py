"""Linked machine code, in this process. Loading it needs no LLVM, which spares a warm start half its memory."""

import ctypes
import mmap
import os
from typing import Any

import msgspec

from edgerun.errors import BackendError

LIBC_PREFIX = "libc."  # A symbol so named is a slot for the address of that C function.


class Image(msgspec.Struct, frozen=True):
    """Code and its constants, which work at any page boundary."""

    content: bytes
    symbols: dict[str, int]  # Offsets into the content.


class Library:
    """An encoded `Image`, mapped for as long as this object or any of its functions lives."""

    def __init__(self, encoded: bytes | memoryview) -> None:
        image = msgspec.msgpack.decode(encoded, type=Image)
        self._symbols = image.symbols
        self._memory = mmap.mmap(-1, len(image.content) or 1, flags=mmap.MAP_PRIVATE)
        self._memory.write(image.content)
        self._base = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))

        libc = ctypes.CDLL(None, use_errno=True)
        for name in image.symbols:
            if name.startswith(LIBC_PREFIX):
                function = getattr(libc, name.removeprefix(LIBC_PREFIX))
                slot = ctypes.c_void_p.from_address(self.address(name))
                slot.value = ctypes.cast(function, ctypes.c_void_p).value

        # On Arm, Linux brings the instruction cache up to date when it first makes a page executable.
        size = ctypes.c_size_t(len(self._memory))
        if libc.mprotect(ctypes.c_void_p(self._base), size, mmap.PROT_READ | mmap.PROT_EXEC):
            raise BackendError(f"this process may not run generated code: {os.strerror(ctypes.get_errno())}")

    def address(self, name: str) -> int:
        return self._base + self._symbols[name]

    def function(self, name: str, result: Any, *arguments: Any) -> Any:
        """Return a function that Python can call, with the GIL released. The types are those of `ctypes`."""
        function = ctypes.CFUNCTYPE(result, *arguments)(self.address(name))
        function.library = self  # type: ignore[attr-defined]
        return function
