"""A picture with parts of it painted over."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array
from edgerun.vision.geometry.shapes import Point
from edgerun.vision.pictures.picture import Picture, View, array_samples
from edgerun.vision.pictures.pixels import Samples

_GREY = (128, 128, 128)  # A plain colour cannot be undone, as a blur can.


class CoveredPicture(Picture):
    """Another picture, with these polygons in grey. They are painted when its pixels are first asked for."""

    def __init__(self, picture: Picture, polygons: Sequence[Sequence[Point]]) -> None:
        super().__init__(picture.width, picture.height, View())
        self._picture = picture
        self._polygons = polygons

    def ready_samples(self) -> None:
        return None

    def samples(self) -> Samples:
        return array_samples(self.rgb(), "rgb24")

    def _stored_rgb(self) -> Array:
        from PIL import Image, ImageDraw  # It is an extra.

        image = Image.fromarray(self._picture.rgb())
        pen = ImageDraw.Draw(image)
        for polygon in self._polygons:
            pen.polygon(list(polygon), _GREY)
        return np.asarray(image)
