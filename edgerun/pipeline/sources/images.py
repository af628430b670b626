"""An image, or a folder of them, as frames."""

import logging
import re
from collections.abc import Generator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edgerun.errors import InputError
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.config import SUFFIXES, SourceConfig

log = logging.getLogger("edgerun")


def _natural(path: Path) -> list[int | str]:
    """So that 2.png comes before 10.png."""
    return [int(part) if i % 2 else part.casefold() for i, part in enumerate(re.split(r"([0-9]+)", path.name))]


class Images:
    live = polled = False
    length: int | None
    files: list[Path]

    def __init__(self, config: SourceConfig) -> None:
        self.name, path = config.uri, Path(config.uri)
        try:
            listed = list(path.iterdir()) if path.is_dir() else [path]
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        images = (p for p in listed if p.suffix.lower() in SUFFIXES and (p == path or not p.name.startswith(".")))
        self.files, self._interval = sorted(images, key=_natural), 1 / (config.max_fps or 1)
        self.length = len(self.files)
        if not self.files:
            raise InputError(f"{path} holds no images ({', '.join(sorted(SUFFIXES))})")
        for file in self.files:  # One that can be read is enough.
            try:
                _read(file)
                return
            except InputError as error:
                problem = error
        raise problem

    def frames(self) -> Generator[Frame, None, None]:
        for i, path in enumerate(self.files):
            try:
                yield Frame(
                    _read(path), media_time=i * self._interval, path=str(path).encode(errors="replace").decode()
                )
            except InputError as error:
                log.warning("%s; skipping it", error)


def _read(path: Path) -> av.VideoFrame:
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):  # 16 bits, which `convert` would clip rather than scale.
                image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
            elif image.mode == "F" and (levels := np.nan_to_num(np.asarray(image))).max() <= 1:  # White is 1, not 255.
                image = Image.fromarray((levels.clip(0) * 255).round().astype(np.uint8))
            return av.VideoFrame.from_ndarray(np.asarray(image.convert("RGB")), "rgb24")
    except UnidentifiedImageError:
        raise InputError(f"cannot read the image {path}: it is no image, or is damaged") from None
    except Exception as error:  # Pillow's parsers raise nearly anything on a damaged file.
        raise InputError(f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}") from None
