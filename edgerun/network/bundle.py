"""The `.edge` file: a model, the options that it was compiled with, and its code for one or more CPUs.

    8 bytes   `BUNDLE_MAGIC`
    uint32    the format's version, little-endian
    uint32    the CRC-32 of what follows
    ...       a `Bundle`, as a MessagePack map

The code is the cache's entries under the cache's keys, so a bundle is read as a cache that lies before the real one.
"""

import logging
import struct
import zlib
from collections.abc import Callable, Collection
from typing import Any

import msgspec

from edgerun.cache import Cache, Entries, fingerprint, key_of
from edgerun.codegen.targets import runnable_targets
from edgerun.errors import ConfigError, ModelError
from edgerun.graph.integer_layer import IntegerLayer
from edgerun.options import ModelOptions, from_keywords

log = logging.getLogger("edgerun")

BUNDLE_MAGIC = b"\x89EDGERUN"  # How a bundle starts. As in PNG, the first byte keeps it from passing for text.
FORMAT_VERSION = 2  # Version 1 had no `integer_layers`.
# The options that belong to the model. The others describe the machine that runs it.
STORED_OPTIONS = (
    "backends",
    "threads",
    "fast_math",
    "fp16",
    "bf16",
    "memory_import",
    "input_shapes",
    "subgraph",
    "force_unsupported",
    "parse_unsupported",
)
_HEADER = struct.Struct("<8sII")


class Bundle(msgspec.Struct, frozen=True):
    """A model with its options and its compiled code."""

    model: memoryview  # The model's file, whole.
    model_hash: bytes  # The SHA-256 of the model and its integer layers, which takes a small board a while.
    options: dict[str, Any]  # Those of `STORED_OPTIONS` that are not at their defaults.
    compiler: str  # The `fingerprint` of the edgerun that made the code.
    targets: list[str]
    entries: Entries
    integer_layers: list[IntegerLayer] = []  # Those of the model's layers that `edgerun quantize` has made int8.


def is_bundle(data: bytes) -> bool:
    return data.startswith(BUNDLE_MAGIC)


def encode_bundle(bundle: Bundle) -> bytes:
    body = msgspec.msgpack.encode(bundle)
    return _HEADER.pack(BUNDLE_MAGIC, FORMAT_VERSION, zlib.crc32(body)) + body


def decode_bundle(data: bytes) -> Bundle:
    damaged = ModelError("the bundle is truncated or damaged; copy or compile it again")
    if len(data) < _HEADER.size:
        raise damaged
    _, version, checksum = _HEADER.unpack_from(data)
    if not 1 <= version <= FORMAT_VERSION:
        problem = f"the bundle has format version {version}, and this edgerun reads up to version {FORMAT_VERSION}"
        raise ModelError(f"{problem}; upgrade edgerun, or compile the bundle again")
    body = memoryview(data)[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise damaged
    try:
        bundle = msgspec.msgpack.decode(body, type=Bundle)
        from_keywords(ModelOptions, bundle.options)
    except (msgspec.DecodeError, ConfigError):
        raise damaged from None
    return bundle


def options_to_store(options: ModelOptions) -> dict[str, Any]:
    defaults = ModelOptions()
    return {
        name: getattr(options, name) for name in STORED_OPTIONS if getattr(options, name) != getattr(defaults, name)
    }


def fill_options(options: ModelOptions, given: Collection[str], bundle: Bundle) -> ModelOptions:
    """Take from the bundle each option that was not `given` and is at its default, and its best CPU for this one."""
    stored = from_keywords(ModelOptions, bundle.options)
    chosen = {*given, *options_to_store(options)}
    changes = {name: getattr(stored, name) for name in STORED_OPTIONS if name not in chosen}
    runnable = [target.name for target in runnable_targets() if target.name in bundle.targets]
    if options.cpu_target is None and runnable and bundle.compiler == fingerprint():
        changes["cpu_target"] = runnable[-1]
    return msgspec.structs.replace(options, **changes)


class BundleCache(Cache):
    """Looks in a bundle first, and warns once if the model's code is not there."""

    def __init__(self, folder: str | bool, file: str | None, bundle: Bundle, name: str) -> None:
        super().__init__(folder, file)
        self._bundle = bundle
        self._name = name
        self._has_warned = False

    def fetch(
        self, recipe: bytes, build: Callable[..., bytes], *arguments: object, is_model: bool = False
    ) -> memoryview:
        if is_model and not self._has_warned and key_of(recipe) not in self._bundle.entries:
            self._has_warned = True
            log.warning("%s %s, so its model is compiled on this machine instead", self._name, self._why_not())
        return super().fetch(recipe, build, *arguments)

    def find(self, recipe: bytes) -> memoryview | None:
        entry = self._bundle.entries.get(key_of(recipe))
        return super().find(recipe) if entry is None else entry

    def _why_not(self) -> str:
        if self._bundle.compiler != fingerprint():
            return "has code from another version of edgerun"
        if not any(target.name in self._bundle.targets for target in runnable_targets()):
            return f"has code for {', '.join(self._bundle.targets)} and none for this CPU"
        return "has no code for these options"
