"""Laying out buffers in one arena, knowing only their sizes and lifetimes."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)


class Lifetime(NamedTuple):
    size: int
    first: int  # The first and last moments, both included, at which it is in use.
    last: int


def plan_memory(buffers: Mapping[Key, Lifetime], alignment: int) -> tuple[dict[Key, int], int]:
    """An offset for each buffer, and the arena's size. Buffers that are in use together never overlap.

    Each takes the lowest gap that fits, so a network keeps reusing the same few addresses, which stay in cache.
    """
    offsets: dict[Key, int] = {}
    live: list[tuple[int, int, int]] = []  # Start, end and last moment.
    total = 0
    for key, (size, first, last) in sorted(buffers.items(), key=lambda item: (item[1].first, -item[1].last)):
        size = -(-size // alignment) * alignment
        live = sorted(block for block in live if block[2] >= first)
        offset = 0
        for start, end, _ in live:
            if start - offset >= size:
                break
            offset = end
        offsets[key] = offset
        live.append((offset, offset + size, last))
        total = max(total, offset + size)
    return offsets, total
