"""What was found in a picture, as the dicts and lists that become JSON.

A user's step may have put anything under any key, so the functions that read a record take nothing for granted.
"""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import msgspec
import numpy as np

from edgerun.graph import Array
from edgerun.vision.geometry.shapes import Affine

Record = dict[str, Any]


class Mask(NamedTuple):
    """What a segmenter found, cell by cell."""

    classes: Array  # A class number for each cell, and 0 for those that are not reported.
    to_picture: Affine


class _WholeBox(NamedTuple):
    """An object's box before clipping and rounding."""

    owner: Record  # Held so that its `id` is not used again.
    reported: list[float]  # A copy of the box in the record.
    box: list[float]


@dataclass
class Details:
    """What is known of a picture and is not JSON. It travels beside the record."""

    masks: list[Mask] = field(default_factory=list)
    _whole_boxes: dict[int, _WholeBox] = field(default_factory=dict)  # By the `id` of an object's dict.
    _arrays: dict[int, tuple[Record, Array]] = field(default_factory=dict)  # By the `id` of a result's dict.
    # Each object's embedding, by the name of the step that made it and the `id` of the object's dict.
    vectors: dict[tuple[str, int], Array] = field(default_factory=dict)

    def note_array(self, result: Record, array: Array) -> None:
        """Keep the numbers behind a result: an embedding's vector, or the score of each character of a text."""
        self._arrays[id(result)] = result, array

    def array_of(self, result: Record | None) -> Array | None:
        return self._arrays[id(result)][1] if id(result) in self._arrays else None

    def note_whole_box(self, found: Record, box: list[float]) -> None:
        self._whole_boxes[id(found)] = _WholeBox(found, found["box"].copy(), box)

    def box_of(self, found: Record) -> list[float]:
        """Return the box to crop and track by.

        If a user's step made or moved the object, it is the one in the record.
        """
        whole = self._whole_boxes.get(id(found))
        return whole.box if whole is not None and whole.reported == list(found["box"]) else found["box"]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


def encode(value: Any) -> bytes:
    return msgspec.json.encode(value, enc_hook=_plain)


def plain_copy(value: Any) -> Any:
    """Return a copy that is made of JSON's types alone, and shares nothing with the original."""
    return msgspec.json.decode(encode(value))


def listed(owner: Any, key: str) -> list[Record]:
    """Return the dicts in the list under this key, such as a record's objects."""
    value = owner.get(key) if isinstance(owner, dict) else None
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list | tuple) else []


def results_of(owner: Record) -> Record:
    results = owner.get("results")
    return results if isinstance(results, dict) else {}


def attributes_of(found: Record) -> Record:
    attributes = found.get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def sighting_quality(found: Record, width: int, height: int) -> float:
    """Return how good a picture an object makes in a frame of this size: large, certain, and not cut by the edge."""
    left, top, right, bottom = found["box"]
    is_cut = left <= 0 or top <= 0 or right >= width or bottom >= height
    size = math.sqrt(max(min(right - left, width), 0) * max(min(bottom - top, height), 0))
    score = found.get("score")
    return size * ((isinstance(score, int | float) and score) or 1) * (0.5 if is_cut else 1)


def has_attributes(found: Record, patterns: Mapping[str, str]) -> bool:
    """Whether each named attribute fits its pattern, in which * is any text. Case and spaces do not count."""

    def plain(value: object) -> str:
        return str(value).replace(" ", "").casefold()

    attributes = attributes_of(found)
    return all(
        name in attributes and fnmatchcase(plain(attributes[name]), re.sub(r"[\[?]", r"[\g<0>]", plain(pattern)))
        for name, pattern in patterns.items()
    )


def best_label(result: Any) -> Any:
    """Return the top class of a classifier's or a segmenter's result, or the text that was read, or else None."""
    if isinstance(result, dict) and "text" in result:
        return result["text"]
    return next((one.get("label") for one in listed(result, "classes")), None)


def without(value: Any, keys: Collection[str]) -> Any:
    """Return a copy that lacks these keys, at any depth."""
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [without(item, keys) for item in value]
    return value
