"""An image, or a folder of them, as frames."""

import os
import re
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from edgerun.config.address import Address
from edgerun.config.tls import check_tls_keys
from edgerun.config.where import Where
from edgerun.errors import InputError
from edgerun.media.start_times import describe_recording
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Source, SourceConfig, SourceSession, source
from edgerun.vision.pictures.stills import read_pages

_SUFFIXES = {
    *(".apng", ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".qoi", ".tga", ".tif", ".tiff", ".webp"),
}
# What labelling tools and file managers leave beside pictures. Nobody expects a record for these.
_NOT_PICTURES = {
    ".aae",
    ".csv",
    ".db",
    ".ini",
    ".json",
    ".jsonl",
    ".md",
    ".py",
    ".txt",
    ".xml",
    ".xmp",
    ".yaml",
    ".yml",
}
_MOST_NAMED = 5  # Of the files that a folder leaves out.


def _natural_order(path: Path) -> list[int | str]:
    """Sort 2.png before 10.png."""
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if i % 2 else part.casefold() for i, part in enumerate(parts)]


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:  # It has been deleted since it was opened.
        return time.time()


def _is_images(uri: str) -> bool:
    """A GIF by itself is left to be read as video."""
    return Address.parse(uri) is None and (os.path.isdir(uri) or Path(uri).suffix.lower() in _SUFFIXES - {".gif"})


@source(_is_images)
class Images(Source):
    """Still pictures. Each counts as taken when its file was last written."""

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        check_tls_keys(config.tls_verify, config.ca_file, False, where)
        if config.options:
            raise (where / "options").error("FFmpeg does not read images, so these would have no effect")
        path = Path(config.uri)
        self.reads = self._list(path) if os.path.isdir(path) else [path]
        self._require_one_readable()
        self.recording = describe_recording(config.uri, {}, 0, len(self.reads))

    def frames(self, session: SourceSession) -> Generator[Frame, None, None]:
        interval = 1 / (self.config.max_fps or 1)
        media_time = 0.0
        for path in self.reads:
            shown_path = str(path).encode(errors="replace").decode()
            try:
                for page in read_pages(path, self.notices, self.config.rotate // 90):
                    clock = session.clock.place_still(page.seconds or interval)
                    yield Frame(page.picture, clock, media_time, _modified(path), path=shown_path)
                    media_time += page.seconds or interval
            except InputError as error:
                self.notices.warn(f"{error}; skipping it")
                session.clock.place_still(interval)
                media_time += interval

    def _list(self, folder: Path) -> list[Path]:
        try:
            visible = sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=_natural_order)
        except OSError as error:
            raise InputError(f"cannot read {folder}: {error.strerror}") from None
        images = [path for path in visible if path.suffix.lower() in _SUFFIXES]
        if not images:
            raise InputError(f"{folder} holds no images ({', '.join(sorted(_SUFFIXES))})")
        if others := [path.name for path in visible if path.suffix.lower() not in _SUFFIXES | _NOT_PICTURES]:
            named = ", ".join(others[:_MOST_NAMED]) + (", ..." if len(others) > _MOST_NAMED else "")
            reason = "subfolders, videos and other formats are not read"
            self.notices.warn(f"{folder}: skipping {len(others)} of its entries ({named}); {reason}")
        return images

    def _require_one_readable(self) -> None:
        for path in self.reads:
            try:
                with closing(read_pages(path, self.notices)) as pages:
                    next(pages)
                return
            except InputError as error:
                problem = error
        raise problem
