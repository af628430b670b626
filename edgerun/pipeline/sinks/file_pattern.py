"""A path with {time} or {frame} in its name, which stands for a series of files."""

import os
import re
import time
from pathlib import Path

from edgerun.config.output_paths import check_writable
from edgerun.config.where import Where
from edgerun.pipeline.frame import Item

_FIELDS = {"frame": r"\d{6,}", "time": r"\d{8}T\d{6}\.\d{3}Z"}  # With what each turns into.
_LONGEST_FIELD = 20  # Characters, as in 20261225T120000.520Z.
_FIELD = re.compile(r"\{([^{}]*)\}")


class FilePattern:
    """Names a series of files, and tells their names from others."""

    def __init__(self, text: str, where: Where, is_live: bool, has_parts: bool = False) -> None:
        """With `has_parts`, a name may also have -2, -3 and so on before its suffix."""
        self.path = check_writable(text, where)
        if set(_FIELD.findall(str(self.path.parent))) & set(_FIELDS):
            raise where.error("{frame} and {time} go in the name of the file, not of its folder")
        self.fields = _FIELD.findall(self.path.name)
        for field in self.fields:
            if field not in _FIELDS:
                raise where.unknown("field", field, _FIELDS)
        if is_live and self.fields and "time" not in self.fields:
            raise where.error("{frame} starts from 0 in each run, which would overwrite a camera's files; add {time}")
        check_writable(str(self.path.with_name(_FIELD.sub("0" * _LONGEST_FIELD, self.path.name))), where)
        stem = "".join(
            _FIELDS[part] if i % 2 else re.escape(part) for i, part in enumerate(_FIELD.split(self.path.stem))
        )
        self.names = re.compile(stem + (r"(-\d{1,3})?" if has_parts else "") + re.escape(self.path.suffix))
        self._milliseconds = 0

    def covers(self, file: Path) -> bool:
        """Whether it could stand for this file."""
        return bool(self.names.fullmatch(file.name)) and os.path.realpath(file.parent) == os.path.realpath(
            self.path.parent
        )

    def path_for(self, item: Item) -> Path:
        # Several frames can arrive within a millisecond, and each needs a name of its own.
        now = round(item.frame.arrival_time * 1000)
        self._milliseconds = self._milliseconds + 1 if 0 <= self._milliseconds - now < 1000 else now
        seconds, milliseconds = divmod(self._milliseconds, 1000)
        moment = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(seconds))}.{milliseconds:03}Z"
        values = {"frame": f"{item.number:06}", "time": moment}
        return self.path.with_name(_FIELD.sub(lambda match: values[match[1]], self.path.name))
