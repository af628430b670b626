"""`load_delegate`: the Arm NN delegate's option strings, and other vendors' delegates by way of the LiteRt backend."""

import ctypes
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgerun.backends import check_backend_name, default_backends
from edgerun.compat.armnn.settings import Settings
from edgerun.errors import ConfigError, suggest
from edgerun.options import SEVERITIES


def _one_of(choices: Mapping[str, Any]) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        if text.casefold() not in choices:
            raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
        return choices[text.casefold()]

    return read


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


_boolean = _one_of({"true": True, "false": False, "1": True, "0": False})

# Each key: how to read it, and the model option or the field of `Settings` that it sets.
_MODEL_KEYS: dict[str, tuple[Callable[[str], Any], str]] = {
    "backends": (_names, "backends"),
    "gpu-tuning-level": (int, "gpu_tuning_level"),
    "gpu-tuning-file": (str, "gpu_tuning_file"),
    "gpu-mlgo-tuning-file": (str, "gpu_mlgo_file"),
    "reduce-fp32-to-fp16": (_boolean, "fp16"),
    "reduce-fp32-to-bf16": (_boolean, "bf16"),
    "memory-import": (_boolean, "memory_import"),
    "enable-fast-math": (_boolean, "fast_math"),
    "number-of-threads": (int, "threads"),
    "cached-network-filepath": (str, "cached_network"),
    "dynamic-backends-path": (str, "backend_path"),
}
_OTHER_KEYS: dict[str, tuple[Callable[[str], Any], str]] = {
    "logging-severity": (_one_of(SEVERITIES), "severity"),
    "gpu-kernel-profiling-enabled": (_boolean, "profile_kernels"),
    "enable-internal-profiling": (_boolean, "profile"),
    "debug-data": (_boolean, "print_intermediates"),
    "save-cached-network": (_boolean, "save_cached_network"),
    "infer-output-shape": (_boolean, "infer_output_shape"),
    "allow-expanded-dims": (_boolean, "allow_expanded_dims"),
    "serialize-to-dot": (str, "dot_file"),
    "disable-tflite-runtime-fallback": (lambda text: not _boolean(text), "fallback"),
}
# Arm NN's keys for Arm Streamline. They have no effect unless the first is true, so programs pass them freely.
_EXTERNAL_PROFILING = "enable-external-profiling"
_STREAMLINE_KEYS: dict[str, Callable[[str], Any]] = {
    _EXTERNAL_PROFILING: _boolean,
    "timeline-profiling": _boolean,
    "file-only-external-profiling": _boolean,
    "outgoing-capture-file": str,
    "incoming-capture-file": str,
    "counter-capture-period": str,
    "profiling-file-format": str,
}
_IGNORED_KEYS = _STREAMLINE_KEYS | {"internal-profiling-detail": int}  # edgerun's profile has one level of detail.
KEYS = _MODEL_KEYS | _OTHER_KEYS | {key: (read, "") for key, read in _IGNORED_KEYS.items()}


@dataclass(frozen=True)
class ForeignDelegate:
    """Another vendor's library, which LiteRT will load."""

    library: str
    options: dict[str, str]


Delegate = Settings | ForeignDelegate


def load_delegate(library: str | os.PathLike[str], options: Mapping[str, object] | None = None) -> Delegate:
    """For `Interpreter(experimental_delegates=[...])`. A library named after Arm NN or edgerun is never opened."""
    strings = {str(key): str(value).strip() for key, value in (options or {}).items()}
    if not any(word in Path(library).name.casefold() for word in ("armnn", "edgerun")):
        ctypes.CDLL(os.fspath(library))  # Scripts try for an accelerator, and expect OSError if there is none.
        return ForeignDelegate(os.fspath(library), strings)
    try:
        return read_options(strings)
    except ConfigError as error:
        raise ValueError(f"Failed to load delegate from {library}\n{error}") from None


def read_options(options: Mapping[str, str]) -> Settings:
    model: dict[str, Any] = {}
    others: dict[str, Any] = {"fallback": True}
    for key, text in options.items():
        if key not in KEYS:
            raise ConfigError(f"unknown option {key!r}. {suggest(key, KEYS)}")
        read, name = KEYS[key]
        try:
            value = read(text)
        except ValueError as error:
            raise ConfigError(f"{key}: {error}") from None
        if key == _EXTERNAL_PROFILING and value:
            raise ConfigError(f"{key}: edgerun cannot connect to Arm Streamline; use enable-internal-profiling")
        if key not in _IGNORED_KEYS and value != "":  # Arm NN's way to say "no file".
            (model if key in _MODEL_KEYS else others)[name] = value
    severity = others.pop("severity", None)
    kernels = others.pop("profile_kernels", False)
    settings = Settings(model, **others | {"profile": others.get("profile", False) or kernels})
    checked = settings.options()
    for backend in checked.backends or ():
        check_backend_name(backend, checked.backend_path)
    if severity is not None:
        logging.getLogger("edgerun").setLevel(severity)
        logging.basicConfig()  # Which does nothing in a program that has set logging up.
    return settings


def combine(delegates: Sequence[Delegate]) -> Settings:
    """Delegates take operators in the order given, as in LiteRT."""
    ours = [delegate for delegate in delegates if isinstance(delegate, Settings)]
    foreign = [delegate for delegate in delegates if isinstance(delegate, ForeignDelegate)]
    if len(ours) > 1 or len(foreign) > 1 or len(ours) + len(foreign) < len(delegates):
        raise ValueError("expected at most one Arm NN delegate and one other, both from edgerun.compat.load_delegate")
    settings = ours[0] if ours else Settings(fallback=True)
    if not foreign:
        return settings
    listed = settings.model.get("backends") or default_backends()
    backends = ["LiteRt", *listed] if delegates[0] is foreign[0] else [*listed, "LiteRt"]
    added = {"backends": backends, "litert_delegate": foreign[0].library, "litert_delegate_options": foreign[0].options}
    return replace(settings, model=settings.model | added)
