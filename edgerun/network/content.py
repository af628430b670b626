"""Reading a model's file or bundle, short of parsing it."""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from edgerun.cache import Cache
from edgerun.errors import ModelError
from edgerun.formats import format_of
from edgerun.graph import Shape
from edgerun.graph.integer_layer import IntegerLayer
from edgerun.network import archives
from edgerun.network.bundle import Bundle, BundleCache, decode_bundle, fill_options, is_bundle
from edgerun.network.catalogue import CATALOGUE, entry_for
from edgerun.network.fetching import MAX_FILE_BYTES, fetch, shown
from edgerun.options import ModelOptions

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


def with_shapes(content: Content, shapes: Sequence[Shape]) -> Content:
    """Return the same model, to be loaded for inputs of these shapes."""
    options = msgspec.structs.replace(content.options, input_shapes=tuple(shapes), cached_network=None)
    return Content(content.name, options, content.data, content.data_hash, content.bundle, content.integer_layers)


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
    name = shown(os.fspath(model)) if isinstance(model, str | os.PathLike) else "model"
    with blaming(name):
        data, bundle = unpack(_read_source(model, options.sha256))
    if bundle is None:
        return Content(name, options, data, hashlib.sha256(data).digest(), None, ())
    return Content(name, fill_options(options, given, bundle), data, bundle.model_hash, bundle, bundle.integer_layers)


def _read_source(model: ModelLike, sha256: str | None) -> bytes:
    """Read a model, with whatever it keeps in other files. Download it first if it has a name or an address."""
    if not isinstance(model, str | os.PathLike):
        return _checked(bytes(model), sha256)
    if (entry := entry_for(model)) is not None:
        model, sha256 = entry.address, entry.sha256
    is_fetched = isinstance(model, str) and "://" in model
    path, member = (fetch(str(model), sha256), None) if is_fetched else archives.split_path(Path(model))
    data = _checked(read_file(path), sha256)
    if path.suffix == archives.SUFFIX:
        data = archives.model_in(data, member)
    if is_fetched and is_bundle(data):
        raise ModelError("a bundle holds machine code, so it is not taken from an address; download it yourself")
    return format_of(data).complete(data, path.parent)


def _checked(data: bytes, sha256: str | None) -> bytes:
    if sha256 is not None and (found := hashlib.sha256(data).hexdigest()) != sha256.lower():
        raise ModelError(f"the file's SHA-256 is {found}, and not {sha256}")
    return data


def read_file(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise ModelError("this is a folder or a device, not a file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModelError(f"the file is past the limit of {MAX_FILE_BYTES >> 30} GiB")
        return path.read_bytes()
    except OSError as error:
        is_name = isinstance(error, FileNotFoundError) and not path.suffix
        advice = f"; the models with a name are {', '.join(CATALOGUE)}" if is_name else ""
        raise ModelError(f"cannot read the file: {error.strerror}{advice}") from None
    except ValueError as error:  # No file can have such a name.
        raise ModelError(f"cannot read the file: {error}") from None


def unpack(file: bytes) -> tuple[bytes, Bundle | None]:
    """Return the model in a file's bytes, and the bundle around it if there is one."""
    if not is_bundle(file):
        return file, None
    bundle = decode_bundle(file)
    return bytes(bundle.model), bundle
