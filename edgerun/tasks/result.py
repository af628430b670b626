"""What a task found in one picture."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from edgerun.errors import ConfigError, InputError, missing_extra
from edgerun.graph import Array
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Details, Record, plain_copy

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[float, float, float, float]
Points = tuple[tuple[float, ...], ...]


@dataclass(frozen=True, slots=True)
class FoundObject:
    """One of a detector's findings."""

    label: str
    """Its class's name, or the class number as text if the model has no labels."""
    score: float
    """From 0 to 1."""
    box: Box
    """Left, top, right and bottom, in the picture's pixels."""
    keypoints: Points = ()
    """An (x, y) in pixels for each joint or facial feature, if the model gives any."""
    keypoint_scores: tuple[float, ...] = ()
    """A score for each keypoint, if the model gives them."""
    corners: Points = ()
    """The four corners of a turned box, in order around it. `box` is then the upright box around them."""
    outlines: tuple[Points, ...] = ()
    """The polygons around the parts of its mask, largest first, if the model gives masks."""


@dataclass(frozen=True, slots=True)
class FoundClass:
    """One of a classifier's best classes, or one that a segmenter found."""

    label: str
    """The class's name, or its number as text if the model has no labels."""
    score: float | None = None
    """A classifier's score."""
    area: float | None = None
    """For a segmenter, the share of the picture that the class covers."""
    box: Box | None = None
    """For a segmenter, the box around all that the class covers."""


class Result:
    """What a task found in one picture. What its kind of model does not give is empty."""

    objects: tuple[FoundObject, ...]
    """A detector's findings, best first."""
    classes: tuple[FoundClass, ...]
    """A classifier's classes, best first, or a segmenter's, largest first."""
    keypoints: Points
    """A landmark model's points: (x, y) or (x, y, z), in pixels."""
    text: str
    """What a line of text says."""
    vector: Array | None
    """An embedding, with a length of 1."""

    def __init__(self, picture: Picture | None, model_name: str, decoded: Record | None, details: Details) -> None:
        """A result for sound has no picture."""
        decoded = decoded or {}
        self.objects = tuple(_found_object(one) for one in decoded.get("objects", ()))
        self.classes = tuple(_found_class(one) for one in decoded.get("classes", ()))
        self.keypoints = _points(decoded.get("keypoints", ()))
        self.text = decoded.get("text", "")
        self.vector = details.array_of(decoded) if "dimensions" in decoded else None
        self._picture = picture
        self._masks = details.masks
        self._record: Record = {"width": picture.width, "height": picture.height} if picture else {}
        self._record["objects"] = decoded.get("objects", [])
        if decoded and "objects" not in decoded:
            self._record["results"] = {model_name: decoded}

    def __repr__(self) -> str:
        found = (
            f"{name}={value!r}"
            for name in ("objects", "classes", "keypoints", "text")
            if (value := getattr(self, name))
        )
        return f"Result({', '.join(found)})"

    def to_dict(self) -> dict[str, Any]:
        """Return `width`, `height`, `objects` and any `results`, as a deployment's record has them."""
        return plain_copy(self._record)

    def draw(self) -> "Image":
        """Return a Pillow image of the picture, with what was found drawn on it."""
        if self._picture is None:
            raise InputError("a result for sound has no picture to draw on")
        try:
            from edgerun.vision.drawing.annotation import draw
        except ImportError:
            raise ConfigError(missing_extra("drawing", "video")) from None
        return draw(self._picture, self._record, self._masks)


def _points(listed: Iterable[Iterable[float]]) -> Points:
    return tuple(map(tuple, listed))


def _found_object(one: Record) -> FoundObject:
    return FoundObject(
        label=one["label"],
        score=one["score"],
        box=tuple(one["box"]),
        keypoints=_points(one.get("keypoints", ())),
        keypoint_scores=tuple(one.get("keypoint_scores", ())),
        corners=_points(one.get("corners", ())),
        outlines=tuple(map(_points, one.get("outlines", ()))),
    )


def _found_class(one: Record) -> FoundClass:
    return FoundClass(one["label"], one.get("score"), one.get("area"), tuple(one["box"]) if "box" in one else None)
