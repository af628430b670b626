"""The `dump_dir` option: a file for each request, with its inputs and outputs."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from edgerun.actors.request import Request
from edgerun.errors import ConfigError
from edgerun.files import replacing
from edgerun.network.interface import as_array
from edgerun.notices import Notices

_notices = Notices()


def make_dump_folder(folder: str) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"dump_dir: cannot make {folder}: {error.strerror}") from None


def dump(request: Request, model_name: str, folder: str) -> None:
    path = Path(folder, f"{quote(model_name, safe='')}-{request.number:08}.npz")
    arrays: dict[str, Any] = {f"input_{i}": as_array(x) for i, x in enumerate(request.inputs)}
    arrays |= {f"output_{i}": x for i, x in enumerate(request.outputs)}
    try:
        with replacing(path) as file:
            np.savez(file, **arrays)
    except OSError as error:
        problem = f"dump_dir: cannot write {path}: {error.strerror}; requests that cannot be dumped go on"
        _notices.warn(problem, kind=f"{path.parent} {error.errno}")
