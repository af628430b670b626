"""An async inference engine for TFLite models on small Linux boards."""

from edgerun.errors import (
    BackendError,
    ConfigError,
    DeadlineExceeded,
    EdgerunError,
    InputError,
    ModelError,
    Overloaded,
)
from edgerun.model import Model, load
from edgerun.network.interface import Outputs, TensorSpec
from edgerun.network.plan import Stage

__all__ = [
    "BackendError",
    "ConfigError",
    "DeadlineExceeded",
    "EdgerunError",
    "InputError",
    "Model",
    "ModelError",
    "Outputs",
    "Overloaded",
    "Stage",
    "TensorSpec",
    "load",
]
