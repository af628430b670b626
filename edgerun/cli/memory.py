"""Keeping a long run's memory small."""

import ctypes
import gc
import mmap

_USUAL_PAGE_BYTES = 4096
_PR_SET_THP_DISABLE = 41  # From prctl(2).


def avoid_giant_pages() -> None:
    """With 16 KiB pages, as on a Pi 5, a huge page has 32 MiB. The kernel gives one out for a few small buffers."""
    if mmap.PAGESIZE > _USUAL_PAGE_BYTES:
        ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def release_unused_memory() -> None:
    """Reading a model leaves tens of megabytes free in the C library's heap, which other threads do not reuse."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(0)
