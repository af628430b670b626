"""MediaPipe's `.task` files, which are zip archives of TFLite models."""

import zipfile
import zlib
from io import BytesIO
from pathlib import Path, PurePosixPath

from edgerun.errors import ModelError, suggest

SUFFIX = ".task"
_MAX_MEMBER_BYTES = 1 << 30
_MAX_NESTING = 2  # The gesture recogniser has two such archives inside its own.


def split_path(path: Path) -> tuple[Path, str | None]:
    """Cut a path such as `faces.task/face_detector.tflite` into the archive's and the member's. Leave any other."""
    archive = next((one for one in path.parents if one.suffix == SUFFIX and one.is_file()), None)
    return (path, None) if archive is None else (archive, path.relative_to(archive).as_posix())


def model_in(archive: bytes, member: str | None) -> bytes:
    """Return the named model. With no name, return the only one, or else the one that looks at the whole picture."""
    try:
        models = _models(archive, _MAX_NESTING)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
        raise ModelError(f"this is not a whole zip archive, as a {SUFFIX} file is: {error}") from None
    if member is not None and member not in models:
        raise ModelError(f"the archive has no model {member!r}. {suggest(member, models)}")
    detectors = [name for name in models if PurePosixPath(name).stem.endswith("_detector") and "landmarks" not in name]
    choices = [member] if member else detectors or list(models)
    if len(choices) != 1:
        raise ModelError(
            f"add the name of one of its models to the archive's path: {', '.join(models) or 'it has none'}"
        )
    return models[choices[0]]


def _models(archive: bytes, depth: int) -> dict[str, bytes]:
    models = {}
    with zipfile.ZipFile(BytesIO(archive)) as members:
        if sum(member.file_size for member in members.infolist()) > _MAX_MEMBER_BYTES:
            raise ModelError(f"its contents are past the limit of {_MAX_MEMBER_BYTES >> 30} GiB")
        for name in members.namelist():
            if name.endswith(".tflite"):
                models[name] = members.read(name)
            elif name.endswith(SUFFIX) and depth > 1:
                models |= {f"{name}/{inner}": data for inner, data in _models(members.read(name), depth - 1).items()}
    return models
