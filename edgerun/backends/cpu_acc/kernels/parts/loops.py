"""Loops that cover a length in pieces of a fixed size, and the index arithmetic that goes with them."""

from collections.abc import Iterator, Sequence

from edgerun.codegen.function import Function, State
from edgerun.codegen.values import Index


def block_at(function: Function, number: Index, total: int, size: int) -> Iterator[tuple[Index, int]]:
    """Yield the start and the length of one of the blocks of `size` that cover `total` items.

    Use it in a `for` statement. The length is always a constant, so if the last block is shorter than the others, the
    body is generated twice and a branch on `number` chooses between the copies.
    """
    whole_blocks, rest = divmod(total, size)
    if not whole_blocks:
        yield 0, total
    elif not rest:
        yield _block_start(number, whole_blocks, size), size
    else:
        with function.when(function.index(number) < whole_blocks):
            yield _block_start(number, whole_blocks, size), size
        with function.when(function.index(number) >= whole_blocks):
            yield whole_blocks * size, rest


def _block_start(number: Index, whole_blocks: int, size: int) -> Index:
    return number * size if whole_blocks > 1 else 0


def tile_start(start: Index, total: int, size: int) -> Index:
    """Move a tile back if it would stick out past `total`. It then overlaps its neighbour and needs no special code."""
    if isinstance(start, int):
        return min(start, total - size)
    if total == size:
        return 0
    if total % size == 0:
        return start
    return start.minimum(total - size)


def overlapping_tiles(function: Function, total: int, size: int, state: State | None = None) -> Iterator[Index]:
    """Loop over the starts of the tiles of `size` that cover `total` items, which must be at least one tile."""
    for start in function.range(0, total, size, state):
        yield tile_start(start, total, size)


def nested_loops(
    function: Function, extents: Sequence[int], outer_index: tuple[Index, ...] = ()
) -> Iterator[tuple[Index, ...]]:
    """Generate one loop inside another for each of `extents`, and yield `outer_index` followed by their counters."""
    if not extents:
        yield outer_index
        return
    for position in function.range(0, extents[0]):
        yield from nested_loops(function, extents[1:], (*outer_index, position))


def unravel(flat: Index, shape: Sequence[int]) -> tuple[Index, ...]:
    """Return the index along each axis of element number `flat`, in row-major order."""
    if not shape:
        return ()
    index: list[Index] = []
    for length in reversed(shape[1:]):
        flat, position = divmod(flat, length)
        index.append(position)
    index.append(flat if shape[0] > 1 else 0)
    return tuple(reversed(index))
