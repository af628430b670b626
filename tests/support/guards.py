"""Memory that ends the process if it is overrun."""

import ctypes
import mmap

import numpy as np


def guarded(size, at_end):
    """Bytes that touch an unreadable page: after their last one, or before their first."""
    pages = -(-size // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    for page in (0, pages + 1):
        address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = (pages + 1) * mmap.PAGESIZE - size if at_end else mmap.PAGESIZE
    return memory[start : start + size]


def guarded_copy(array, at_end):
    copy = guarded(array.nbytes, at_end).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
