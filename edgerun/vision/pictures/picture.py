"""A picture as a player shows it. It stays as it was decoded until somebody asks for RGB."""

import threading
from typing import Literal, NamedTuple

import numpy as np

from edgerun.graph import Array
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.pictures.pixels import SHORTEST_ROW_BYTES, Plane, Samples

# A file that says its pixels are further from square than this is taken to be mistaken. Real ones stay within 3.
MOST_PIXEL_ASPECT = 8
# Out of 255. What is at least this light could not be seen on white.
_NEARLY_WHITE = 224


class View(NamedTuple):
    """How a stored picture is shown: widened by the shape of its pixels, then mirrored, and then turned."""

    pixel_aspect: float = 1.0  # A pixel's width over its height.
    mirrored: bool = False  # From left to right.
    quarter_turns: int = 0  # Clockwise.

    def turned(self, quarter_turns: int) -> "View":
        return self._replace(quarter_turns=(self.quarter_turns + quarter_turns) % 4)


class Picture:
    """A picture as it is shown, which `width`, `height` and `rgb` describe. Subclasses hold the stored one."""

    def __init__(self, stored_width: int, stored_height: int, view: View) -> None:
        self._stored_width = stored_width
        self._view = view
        self._unturned_size = max(round(stored_width * view.pixel_aspect), 1), stored_height
        self.width, self.height = self._unturned_size[::-1] if view.quarter_turns % 2 else self._unturned_size
        self._rgb: Array | None = None
        self._converting = threading.Lock()  # Steps and sinks may ask for RGB from several threads at once.

    @property
    def to_stored(self) -> Affine:
        """The map from the shown picture to the stored one."""
        width, height = self._unturned_size
        undo_turns = (
            Affine(1, 0, 0, 0, 1, 0),
            Affine(0, 1, 0, -1, 0, height),
            Affine(-1, 0, width, 0, -1, height),
            Affine(0, -1, width, 1, 0, 0),
        )
        to_stored = undo_turns[self._view.quarter_turns]
        if self._view.mirrored:
            to_stored = to_stored.then(Affine(-1, 0, width, 0, 1, 0))
        if width != self._stored_width:
            to_stored = to_stored.then(Affine.scaling(self._stored_width / width, 1))
        return to_stored

    def rgb(self) -> Array:
        """Return the shown picture as read-only uint8 of shape [height, width, 3]. It is made once, on first use."""
        with self._converting:
            if self._rgb is None:
                self._rgb = np.ascontiguousarray(self._show(self._stored_rgb())).view()
                self._rgb.flags.writeable = False
            return self._rgb

    def ready_samples(self) -> Samples | None:
        """Return the stored picture's memory if the warp can read it without a conversion first."""
        raise NotImplementedError

    def samples(self) -> Samples:
        """Return the stored picture's memory, converted if need be."""
        raise NotImplementedError

    def reduced_samples(self, to_stored: Affine) -> tuple[Samples, Affine]:
        """Return memory that is fine enough for this map into the stored picture, and the map into that memory."""
        return self.samples(), to_stored

    def _stored_rgb(self) -> Array:
        raise NotImplementedError

    def _show(self, rgb: Array) -> Array:
        if self._unturned_size[0] != self._stored_width:
            from PIL import Image

            rgb = np.asarray(Image.fromarray(rgb).resize(self._unturned_size, Image.Resampling.BILINEAR))
        if self._view.mirrored:
            rgb = rgb[:, ::-1]
        return np.rot90(rgb, -self._view.quarter_turns)


class ArrayPicture(Picture):
    """A uint8 array of shape [height, width, 3], or [height, width, 1] for grey."""

    def __init__(self, array: Array, view: View, color: Literal["rgb", "bgr"] = "rgb") -> None:
        super().__init__(array.shape[1], array.shape[0], view)
        self._array = array
        self._color = color
        self._samples = array_samples(array, "gray" if array.shape[2] == 1 else f"{color}24")

    def ready_samples(self) -> Samples:
        return self._samples

    def samples(self) -> Samples:
        return self._samples

    def _stored_rgb(self) -> Array:
        rgb = self._array[..., ::-1] if self._color == "bgr" else self._array
        return np.broadcast_to(rgb, (*rgb.shape[:2], 3))


def array_samples(array: Array, format_name: str) -> Samples:
    """Describe an array of shape [height, width, channels]. It is copied only if it is not contiguous, or is tiny."""
    height, width, channels = array.shape
    memory = np.ascontiguousarray(array).ravel()
    if memory.size < SHORTEST_ROW_BYTES:
        memory = np.resize(memory, SHORTEST_ROW_BYTES)
    return Samples(format_name, width, height, (Plane(memory.ctypes.data, width * channels, memory.size),), memory)


def flatten(rgba: Array) -> Array:
    """Lay a picture with transparency on white, as viewers do, or on black if nothing in it would show on white."""
    colors = rgba[..., :3]
    alpha = rgba[..., 3:]
    if alpha.min() == 255:
        return np.ascontiguousarray(colors)
    visible = colors[alpha[..., 0] > 0]
    background = 0 if visible.size and visible.min() >= _NEARLY_WHITE else 255
    opacity = alpha.astype(np.uint16)
    return ((colors * opacity + background * (255 - opacity) + 127) // 255).astype(np.uint8)
