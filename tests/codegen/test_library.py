import ctypes
import gc

import numpy as np
import pytest

from edgerun import BackendError
from edgerun.codegen import jit
from edgerun.codegen.function import Function
from edgerun.codegen.library import Library
from edgerun.codegen.targets import TARGETS, choose_target
from edgerun.codegen.values import F32


def adding(numbers, target):
    f = Function(target, 1)
    values = f.arguments[0].cast(F32)
    values.store(values.load(len(numbers)) + f.constant(numbers, F32))
    return f


def test_functions_of_several_modules_find_their_constants_and_outlive_the_library(monkeypatch):
    monkeypatch.setattr(jit, "_BATCH_CHARACTERS", 0)
    target, tables = choose_target(), np.arange(3 * 64, dtype=np.float32).reshape(3, 64)
    library = Library(jit.compile_library([(f"f{i}", adding(t, target)) for i, t in enumerate(tables)], target))
    functions = [library.function(f"f{i}", None, ctypes.c_void_p) for i in range(3)]
    del library
    gc.collect()
    total = np.zeros(64, np.float32)
    for function in functions:
        function(total.ctypes.data)
    np.testing.assert_array_equal(total, tables.sum(0))


def test_code_that_needs_a_library_routine_is_refused():
    f = Function(target := TARGETS["nehalem"], 1)
    values = f.arguments[0].cast(F32)
    values.store(values.load().intrinsic("sin"))
    with pytest.raises(BackendError, match="would need sinf"):
        jit.compile_library([("f", f)], target)
