"""Reading a model's file or bundle, short of parsing it."""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edgerun.cache import Cache
from edgerun.errors import ModelError
from edgerun.formats import format_of
from edgerun.graph.integer_layer import IntegerLayer
from edgerun.network.bundle import Bundle, BundleCache, decode_bundle, fill_options, is_bundle
from edgerun.options import ModelOptions

MAX_FILE_BYTES = 1 << 31
ModelLike = str | os.PathLike[str] | bytes | bytearray | memoryview


@dataclass(frozen=True)
class Content:
    """A model's bytes, and the options to load them with."""

    name: str  # The path, for messages.
    options: ModelOptions
    data: bytes  # The model's file.
    data_hash: bytes  # Of the file and the integer layers.
    bundle: Bundle | None  # That it came out of.
    integer_layers: Sequence[IntegerLayer]

    def open_cache(self) -> Cache:
        """Return the places where this model's compiled code is looked for and kept."""
        if self.bundle is None:
            return Cache(self.options.cache, self.options.cached_network)
        return BundleCache(self.options.cache, self.options.cached_network, self.bundle, self.name)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put the model's name in front of what is wrong with it."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{name}: {error}") from None
    except MemoryError:
        raise ModelError(f"{name}: there is not enough memory to load it") from None


def read_content(model: ModelLike, options: ModelOptions, given: Collection[str] = ()) -> Content:
    """`given` names the options that the user set, which a bundle's own do not replace."""
    if not isinstance(model, str | os.PathLike | bytes | bytearray | memoryview):
        raise ModelError(f"a model is a path or the file's bytes, not a {type(model).__name__}")
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else "model"
    with blaming(name):
        data, bundle = unpack(_read_whole(Path(model)) if isinstance(model, str | os.PathLike) else bytes(model))
    if bundle is None:
        return Content(name, options, data, hashlib.sha256(data).digest(), None, ())
    return Content(name, fill_options(options, given, bundle), data, bundle.model_hash, bundle, bundle.integer_layers)


def _read_whole(path: Path) -> bytes:
    """Read a model, with whatever it keeps in other files."""
    data = read_file(path)
    return format_of(data).complete(data, path.parent)


def read_file(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise ModelError("this is a folder or a device, not a file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModelError(f"the file is past the limit of {MAX_FILE_BYTES >> 30} GiB")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the file: {error.strerror}") from None
    except ValueError as error:  # No file can have such a name.
        raise ModelError(f"cannot read the file: {error}") from None


def unpack(file: bytes) -> tuple[bytes, Bundle | None]:
    """Return the model in a file's bytes, and the bundle around it if there is one."""
    if not is_bundle(file):
        return file, None
    bundle = decode_bundle(file)
    return bytes(bundle.model), bundle
