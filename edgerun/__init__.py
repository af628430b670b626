"""An async inference engine for TFLite and ONNX models on small Linux boards."""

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
    from edgerun.deployment.running import Deployment, open_deployment
    from edgerun.deployment.status import DeploymentStatus
    from edgerun.deployment.threaded import ThreadedDeployment, start_deployment
    from edgerun.engine.asynchronous import Engine, open_engine
    from edgerun.engine.threaded import ThreadedEngine, ThreadedNetwork, ThreadedTask, start_engine
    from edgerun.model import Model, load
    from edgerun.network.interface import Outputs, TensorSpec
    from edgerun.network.stage import Stage
    from edgerun.scheduler.network import Network
    from edgerun.tasks.async_task import AsyncTask
    from edgerun.tasks.result import FoundClass, FoundObject, Result
    from edgerun.tasks.task import Task, load_task

# Imported on first use, so that a program which only calls `load` does not pay for trio, nor `--help` for NumPy.
_LAZY = {
    "backends": ("Buffer",),
    "engine.asynchronous": ("Engine", "open_engine"),
    "engine.threaded": ("ThreadedEngine", "ThreadedNetwork", "ThreadedTask", "start_engine"),
    "model": ("Model", "load"),
    "network.interface": ("Outputs", "TensorSpec"),
    "network.stage": ("Stage",),
    "deployment.running": ("Deployment", "open_deployment"),
    "deployment.status": ("DeploymentStatus",),
    "deployment.threaded": ("ThreadedDeployment", "start_deployment"),
    "scheduler.network": ("Network",),
    "tasks.async_task": ("AsyncTask",),
    "tasks.result": ("FoundClass", "FoundObject", "Result"),
    "tasks.task": ("Task", "load_task"),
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
    "AsyncTask",
    "BackendError",
    "Buffer",
    "ConfigError",
    "DeadlineExceeded",
    "Deployment",
    "DeploymentStatus",
    "EdgerunError",
    "Engine",
    "FoundClass",
    "FoundObject",
    "InputError",
    "Model",
    "ModelError",
    "Network",
    "Outputs",
    "Overloaded",
    "Result",
    "Stage",
    "Task",
    "TensorSpec",
    "ThreadedDeployment",
    "ThreadedEngine",
    "ThreadedNetwork",
    "ThreadedTask",
    "load",
    "load_task",
    "open_deployment",
    "open_engine",
    "start_deployment",
    "start_engine",
]
