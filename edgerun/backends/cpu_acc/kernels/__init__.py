"""A kernel generator for each kind of layer, written once for every vector width."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")  # Registers its kernels.
