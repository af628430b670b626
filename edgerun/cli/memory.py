"""Giving memory back to the system."""

import ctypes
import gc


def release_unused_memory() -> None:
    """Reading a model leaves tens of megabytes free in the C library's heap, which other threads do not reuse."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(0)
