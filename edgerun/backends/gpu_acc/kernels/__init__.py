"""A kernel generator for each kind of layer, under the rules that keep it portable: see docs/gpu.md."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")  # Registers its kernels.
