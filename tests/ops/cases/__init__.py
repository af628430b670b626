"""The table of operator cases, which runs on every backend.

A case builds a small model from a seeded `Builder` and returns its outputs, so each seed tries other shapes and
attributes. Add a function to its family's module and decorate it with `case`. Whatever the seed, a case must run
in the same place, so give each form that a backend declines a function of its own.
"""

import importlib
import pkgutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.support.builder import Builder

COMPILERS = ("CpuAcc", "GpuAcc")
NO_KERNEL = "it has no kernel"


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable
    arguments: tuple
    oracle: Callable | None
    declined: dict[str, str]  # For each built-in backend that declines the case, part of the reason that it gives.
    folded: bool  # Its operators become constants at load, which leaves nothing for a backend to run.

    def build(self, seed):
        """The model's bytes, and arrays to run it on."""
        builder = Builder([zlib.crc32(self.name.encode()), seed])
        return builder.build(self.function(builder, *self.arguments)), builder.feed


CASES = []


def case(*dtypes, over=(None,), oracle=None, declined=None, declined_by=COMPILERS, folded=False):
    """Register `function(builder, [item of over], [dtype])` once for each combination.

    `oracle(model, feed)` gives the expected outputs where LiteRT's reference kernels cannot.

    `declined` is part of the reason with which the backends in `declined_by` leave the case to CpuRef. If they decline
    only some combinations, it is a function of the item and the dtype, which returns None for the others. Where
    the backends differ, that function may return the reasons by backend.
    """

    def register(function):
        for item in over:
            for dtype in dtypes or [None]:
                arguments = tuple(a for a in (item, dtype and np.dtype(dtype)) if a is not None)
                name = "-".join([function.__name__, *(str(getattr(a, "name", a)) for a in arguments)])
                reason = declined(*arguments) if callable(declined) else declined
                reasons = reason if isinstance(reason, dict) else dict.fromkeys(declined_by if reason else (), reason)
                CASES.append(Case(name, function, arguments, oracle, reasons, folded))
        return function

    return register


for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
