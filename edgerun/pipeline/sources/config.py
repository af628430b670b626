"""The keys of a `source`."""

from typing import Literal

from edgerun.options import Count, FilePath, Options, Positive

SUFFIXES = {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}  # Of images.


class SourceConfig(Options, frozen=True, kw_only=True):
    uri: FilePath
    loop: Count | bool = 1
    realtime: bool = False
    max_fps: Positive | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    timeout: Positive = 10
    reconnect: bool = True
    options: dict[str, str] = {}
