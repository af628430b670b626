"""Looking for small objects in overlapping parts of a large picture, and merging what is found at the seams."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from edgerun.errors import InputError
from edgerun.graph import Array
from edgerun.options import Options
from edgerun.vision.geometry.box_pairs import areas, intersections, overlaps, touching_pairs
from edgerun.vision.records import Record

Box = tuple[float, float, float, float]

MOST_TILES = 1024
_SEAM_SHARE = 0.02  # Of a tile's side. A box that ends this near a seam may go on beyond it.
# Intersections over union, within the part of the picture that both tiles see.
_SAME_OBJECT = 0.45
_SAME_OBJECT_ACROSS_LABELS = 0.7
_SWALLOWED = 0.7  # The share of a cut box that must lie in a whole one for it to be a piece of that.


class Tiles(Options, frozen=True, kw_only=True):
    """The keys of `tiles`."""

    size: Annotated[int, Meta(ge=16, le=10**6)] | None = None
    overlap: Annotated[float, Meta(ge=0, le=10**6)] = 0.2

    def extent(self, input_size: tuple[int, int]) -> tuple[float, float]:
        """Return a tile's width and height in the picture. It has the proportions of the model's input."""
        scale = 1 if self.size is None else self.size / max(input_size)
        return input_size[0] * scale, input_size[1] * scale

    def shared(self, side: float) -> float:
        """Return how many pixels neighbouring tiles have in common. Under 1, `overlap` is a share of the side."""
        return self.overlap * side if self.overlap < 1 else self.overlap


def lay_tiles(tiles: Tiles, input_size: tuple[int, int], width: int, height: int) -> list[Box]:
    """Return the whole picture, for the large objects, and then the tiles that cover it."""
    tile_width, tile_height = tiles.extent(input_size)
    across = _count(width, tile_width, tiles.shared(tile_width))
    down = _count(height, tile_height, tiles.shared(tile_height))
    if across * down > MOST_TILES:
        raise InputError(f"{width} x {height} pixels make {across * down} tiles, past the limit of {MOST_TILES}")
    lefts = np.linspace(0, max(width - tile_width, 0), across).round().tolist()
    tops = np.linspace(0, max(height - tile_height, 0), down).round().tolist()
    parts = [(x, y, min(x + tile_width, width), min(y + tile_height, height)) for y in tops for x in lefts]
    return [(0, 0, width, height), *(parts if len(parts) > 1 else ())]


def _count(length: int, side: float, shared: float) -> int:
    return max(math.ceil((length - shared) / (side - shared)), 1)


def merge_tiles(tiles: Sequence[Box], found: Sequence[Sequence[Record]]) -> list[Record]:
    """Return one object for each that was seen in any of `lay_tiles`'s parts, best first."""
    objects = [one for of_tile in found for one in of_tile]
    if not objects:
        return []
    tile_of = np.arange(len(tiles)).repeat([len(of_tile) for of_tile in found])
    boxes = np.array([one["box"] for one in objects])
    seen = np.array(tiles, float)[tile_of]

    # A cut box, and the part of the picture that it was seen in, reach a little past the seam.
    slack = np.tile(seen[:, 2:] - seen[:, :2], 2) * _SEAM_SHARE * (-1, -1, 1, 1)
    is_cut_at = (seen != tiles[0]) & ((seen - boxes) / slack < 1)
    seen += slack
    reaching = np.where(is_cut_at, seen, boxes)
    is_cut = is_cut_at.any(axis=1)

    i, j = touching_pairs(reaching, reaching)
    labels = np.array([one["label"] for one in objects])
    is_alike = labels[i] == labels[j]
    common = intersections(seen[i], seen[j])
    agreement = overlaps(intersections(reaching[i], common), intersections(reaching[j], common))
    is_same = (i < j) & (agreement >= np.where(is_alike, _SAME_OBJECT, _SAME_OBJECT_ACROSS_LABELS))
    surest_first = np.flatnonzero(is_same)[(-agreement[is_same]).argsort()]
    groups = _group(i[surest_first], j[surest_first], tile_of)

    is_inside = areas(intersections(boxes[i], boxes[j])) >= _SWALLOWED * areas(boxes[i])
    pieces = set(i[is_cut[i] & ~is_cut[j] & is_alike & is_inside & (tile_of[i] != tile_of[j])].tolist())
    merged = [_merge(objects, group, is_cut, tile_of) for group in groups if not pieces.issuperset(group)]
    return sorted(merged, key=lambda one: -one["score"])


def _group(firsts: Array, seconds: Array, tile_of: Array) -> list[list[int]]:
    """Join these pairs in turn, but never two objects that one tile saw as two."""
    groups = [[i] for i in range(len(tile_of))]
    for i, j in zip(firsts.tolist(), seconds.tolist(), strict=True):
        if set(tile_of[groups[i]]).isdisjoint(tile_of[groups[j]]):
            joined = groups[i] + groups[j]
            for member in joined:
                groups[member] = joined
    return [group for i, group in enumerate(groups) if group[0] == i]


def _merge(objects: Sequence[Record], group: list[int], is_cut: Array, tile_of: Array) -> Record:
    """Take the best sighting that is whole, a tile's before the whole picture's. Failing that, join the pieces."""
    first = max(group, key=lambda i: (not is_cut[i], tile_of[i] > 0, objects[i]["score"]))
    best = objects[first]
    if is_cut[first]:
        boxes = np.array([objects[i]["box"] for i in group])
        best["box"] = [*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist()]
        if "outlines" in best:
            best["outlines"] = [polygon for i in group for polygon in objects[i]["outlines"]]
    return best
