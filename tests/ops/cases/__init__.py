"""The table of operator cases, which runs on every backend.

A case builds a small model from a seeded `Builder` and returns its outputs, so each seed tries other shapes and
attributes. Add a function to its family's module and decorate it with `case`.
"""

import importlib
import pkgutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.support.builder import Builder


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable
    arguments: tuple
    oracle: Callable | None

    def build(self, seed):
        """The model's bytes, and arrays to run it on."""
        builder = Builder([zlib.crc32(self.name.encode()), seed])
        return builder.build(self.function(builder, *self.arguments)), builder.feed


CASES = []


def case(*dtypes, over=(None,), oracle=None):
    """Register `function(builder, [item of over], [dtype])` once for each combination.

    `oracle(model, feed)` gives the expected outputs where LiteRT's reference kernels cannot.
    """

    def register(function):
        for item in over:
            for dtype in dtypes or [None]:
                arguments = tuple(a for a in (item, dtype and np.dtype(dtype)) if a is not None)
                name = "-".join([function.__name__, *(str(getattr(a, "name", a)) for a in arguments)])
                CASES.append(Case(name, function, arguments, oracle))
        return function

    return register


for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
