"""A translator for each ONNX operator, in a module for each family. They are found by themselves."""

import importlib
import pkgutil

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
