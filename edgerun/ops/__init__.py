"""The operators. Each family has a module with its attributes, shape rules and NumPy reference kernels."""

import importlib
import pkgutil

from edgerun.ops.base import OPERATORS, Operator, ShapeError, Unknown, Unsupported, evaluate, infer_types

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")  # Registers its operators.

__all__ = ["OPERATORS", "Operator", "ShapeError", "Unknown", "Unsupported", "evaluate", "infer_types"]
