"""A folder with a subfolder of pictures for each name, as vectors."""

import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trio

from edgerun.errors import EdgerunError
from edgerun.graph import Array
from edgerun.notices import Notices
from edgerun.vision.identity import Population
from edgerun.vision.pictures.given_picture import to_picture
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.voting import unit_vector

_SECONDS_BETWEEN_CHECKS = 2.0
MOST_PICTURES = 10_000


class GalleryFile(NamedTuple):
    """One version of one picture."""

    path: Path
    size: int
    modified: int


def list_pictures(folder: Path) -> list[GalleryFile]:
    files = [path for path in sorted(folder.glob("*/*")) if not (path.name[0] == "." or path.parent.name[0] == ".")]
    states = [(path, path.stat()) for path in files if path.is_file()]
    return [GalleryFile(path, state.st_size, state.st_mtime_ns) for path, state in states]


class Gallery:
    """Follows the folder as it changes. Only new and changed pictures are run again."""

    def __init__(self, folder: Path, population: Population) -> None:
        self._population = population
        self.by_name: dict[str, Array] | None = None  # It is replaced at each change, and is None until it is read.
        self.is_refreshing = trio.Lock()
        self._folder = folder
        self._vectors: dict[GalleryFile, Array | None] = {}
        self._checked = -math.inf
        self._notices = Notices()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._checked >= _SECONDS_BETWEEN_CHECKS

    async def refresh(self, embed: Callable[[Picture], Awaitable[Array]]) -> None:
        async with self.is_refreshing:
            if not self.is_due:  # Another camera was quicker.
                return
            try:
                files = await trio.to_thread.run_sync(list_pictures, self._folder)
            except OSError as error:
                self._notices.warn(f"cannot read the gallery {self._folder}: {error.strerror}")
                files = list(self._vectors)
            if len(files) > MOST_PICTURES:
                self._notices.warn(f"only the first {MOST_PICTURES} pictures of {self._folder} are used")
                del files[MOST_PICTURES:]
            if self.by_name is None or files != list(self._vectors):
                known = self._vectors
                self._vectors = {one: known[one] if one in known else await self._read(one, embed) for one in files}
                by_name = self._grouped()
                for name in by_name.keys() - (self.by_name or {}):
                    self._population.add(by_name[name][-1])
                self.by_name = by_name
            self._checked = time.monotonic()

    async def _read(self, file: GalleryFile, embed: Callable[[Picture], Awaitable[Array]]) -> Array | None:
        try:
            picture = await trio.to_thread.run_sync(to_picture, file.path, "rgb")
            await trio.to_thread.run_sync(picture.samples)  # A large JPEG shows its damage only now.
        except EdgerunError as error:
            self._notices.warn(f"{error}; the gallery does without it")
            return None
        return await embed(picture)

    def _grouped(self) -> dict[str, Array]:
        """Return each name's vectors, followed by their mean."""
        groups = defaultdict(list)
        for file, vector in self._vectors.items():
            if vector is not None:
                groups[file.path.parent.name.encode(errors="replace").decode()].append(vector)
        return {name: np.stack([*vectors, unit_vector(np.sum(vectors, axis=0))]) for name, vectors in groups.items()}
