"""Laying out buffers in one arena, knowing only their sizes and lifetimes."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

from edgerun.integers import round_up

Key = TypeVar("Key", bound=Hashable)


class Lifetime(NamedTuple):
    """A buffer's size, and the steps between which it is in use."""

    size: int
    first: int  # The first and last moments, both included, at which it is in use.
    last: int


class _Block(NamedTuple):
    """The addresses that a buffer has been given, and the last moment at which it needs them."""

    start: int
    end: int
    last: int


def plan_memory(buffers: Mapping[Key, Lifetime], alignment: int) -> tuple[dict[Key, int], int]:
    """Return an offset for each buffer, and the arena's size. Buffers that are in use together never overlap.

    Each takes the lowest gap that fits, so a network keeps reusing the same few addresses, which stay in cache.
    """
    offsets: dict[Key, int] = {}
    live: list[_Block] = []
    total = 0
    # Of buffers that start together, the one that lives longest is placed first.
    for key in sorted(buffers, key=lambda key: (buffers[key].first, -buffers[key].last)):
        lifetime = buffers[key]
        size = round_up(lifetime.size, alignment)
        live = sorted(block for block in live if block.last >= lifetime.first)
        offset = 0
        for block in live:
            if block.start - offset >= size:
                break
            offset = block.end
        offsets[key] = offset
        live.append(_Block(offset, offset + size, lifetime.last))
        total = max(total, offset + size)
    return offsets, total
