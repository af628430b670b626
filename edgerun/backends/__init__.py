"""The backend registry. A backend is imported only when a model asks for it."""

import importlib
from collections.abc import Iterable
from pathlib import Path

from edgerun.backends.base import Backend, Buffer, Context, Control, Executable, LayerTime
from edgerun.cache import Cache
from edgerun.errors import ConfigError, suggest
from edgerun.options import ModelOptions

_PACKAGES = {"GpuAcc": "gpu_acc", "CpuAcc": "cpu_acc", "CpuRef": "cpu_ref", "LiteRt": "litert"}

BACKEND_NAMES = tuple(_PACKAGES)
COMPILERS = ("CpuAcc", "GpuAcc")  # Those that generate code, and so use the cache.


def check_backend_name(name: str, plugin_folder: str | None = None) -> None:
    if name not in _PACKAGES:
        from edgerun.backends.plugins import find_plugins  # Listing the installed packages takes a while.

        if name not in (plugins := find_plugins(plugin_folder)):
            raise ConfigError(f"unknown backend {name!r}. {suggest(name, [*_PACKAGES, *plugins])}")


def check_worker_names(names: Iterable[str], plugin_folders: Iterable[str | None]) -> None:
    """Refuse a key of `workers` that is neither a backend, nor a plug-in in one of these folders."""
    folders = list(plugin_folders)
    for name in names:
        folder = next((folder for folder in folders if folder and Path(folder, f"{name}.py").is_file()), None)
        check_backend_name(name, folder)


def open_backend(name: str, options: ModelOptions, cache: Cache) -> Backend:
    if name in _PACKAGES:
        return getattr(importlib.import_module(f"{__name__}.{_PACKAGES[name]}"), name)(options, cache)
    from edgerun.backends.plugins import Plugin, find_plugins

    return Plugin(name, find_plugins(options.backend_path)[name])


def default_backends() -> tuple[str, ...]:
    from edgerun.backends.gpu_acc.devices import has_real_gpu

    return ("GpuAcc", "CpuAcc", "CpuRef") if has_real_gpu() else ("CpuAcc", "CpuRef")


__all__ = [
    "BACKEND_NAMES",
    "COMPILERS",
    "Backend",
    "Buffer",
    "Context",
    "Control",
    "Executable",
    "LayerTime",
    "check_backend_name",
    "check_worker_names",
    "default_backends",
    "open_backend",
]
