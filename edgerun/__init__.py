"""An async inference engine for TFLite models on small Linux boards."""

import importlib
from typing import TYPE_CHECKING, Any

from edgerun.errors import (
    BackendError,
    ConfigError,
    DeadlineExceeded,
    EdgerunError,
    InputError,
    ModelError,
    Overloaded,
)

if TYPE_CHECKING:
    from edgerun.backends import Buffer
    from edgerun.model import Model, load
    from edgerun.network.interface import Outputs, TensorSpec
    from edgerun.network.plan import Stage
    from edgerun.pipeline.deployment import Deployment, open_deployment
    from edgerun.scheduler.blocking import ThreadedEngine, ThreadedNetwork, start_engine
    from edgerun.scheduler.engine import Engine, open_engine
    from edgerun.scheduler.network import Network

# Imported on first use, so that a program which only calls `load` does not pay for trio, nor `--help` for NumPy.
_LAZY = {
    "backends": ("Buffer",),
    "model": ("Model", "load"),
    "network.interface": ("Outputs", "TensorSpec"),
    "network.plan": ("Stage",),
    "pipeline.deployment": ("Deployment", "open_deployment"),
    "scheduler.blocking": ("ThreadedEngine", "ThreadedNetwork", "start_engine"),
    "scheduler.engine": ("Engine", "open_engine"),
    "scheduler.network": ("Network",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "BackendError",
    "Buffer",
    "ConfigError",
    "DeadlineExceeded",
    "Deployment",
    "EdgerunError",
    "Engine",
    "InputError",
    "Model",
    "ModelError",
    "Network",
    "Outputs",
    "Overloaded",
    "Stage",
    "TensorSpec",
    "ThreadedEngine",
    "ThreadedNetwork",
    "load",
    "open_deployment",
    "open_engine",
    "start_engine",
]
