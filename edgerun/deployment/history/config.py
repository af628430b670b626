"""The keys of `history`."""

from edgerun.options import FilePath, Options
from edgerun.storage.retention import Keep


class HistoryConfig(Options, frozen=True, kw_only=True):
    """The keys of `history`."""

    path: FilePath
    keep: Keep | None = None
    thumbnails: bool = True
