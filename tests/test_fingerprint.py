"""The cache's fingerprint covers every source file that has a say in what is kept there."""

import inspect
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import edgerun
from edgerun import cache
from edgerun.codegen import jit
from tests.support.engine import branching
from tests.support.vision import write_echo_model

PACKAGE = Path(edgerun.__file__).parent
# These run while an entry is built, but only call the compiler or tell of this machine, which the entry's key covers.
BYSTANDERS = {"cache.py", "child.py", "cores.py", "files.py", "progress.py", "network/assignment.py"}


@pytest.fixture
def uncovered(monkeypatch, tmp_path):
    """A function that gives the files, outside the fingerprint, whose functions have run to build an entry."""
    ran = set()
    remember = cache.Cache.remember

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # A function, and not an import.
            ran.add(frame.f_code.co_filename)

    def watching(self, recipe, build, refresh=False):
        def watched():
            earlier = sys.getprofile()
            sys.setprofile(note)
            try:
                return build()
            finally:
                sys.setprofile(earlier)

        return remember(self, recipe, watched, refresh)

    def find():
        ours = {file for file in ran if Path(file).is_relative_to(PACKAGE)}
        assert len(ours) > 5, "nothing was compiled"
        return {os.path.relpath(file, PACKAGE) for file in ours - set(cache.compiler_files())} - BYSTANDERS

    monkeypatch.setattr(cache.Cache, "remember", watching)
    monkeypatch.setattr(jit, "available_cores", lambda: 1)  # So that all of it runs in this process.
    monkeypatch.setenv("EDGERUN_CACHE", str(tmp_path))
    return find


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_it_covers_a_backend(uncovered, backend, dtype):
    edgerun.load(branching(dtype), backends=[backend])
    assert uncovered() == set()


def test_it_covers_the_warp(uncovered, tmp_path):
    model = write_echo_model(tmp_path / "echo.tflite", (1, 4, 4, 3))
    edgerun.load_task(model, input={"range": [0, 1]}, output="raw")(np.zeros((8, 8, 3), np.uint8))
    assert uncovered() == set()


@pytest.mark.parametrize("pattern", cache._COMPILER_SOURCES)
def test_no_pattern_is_left_behind_by_a_file_that_moves(pattern):
    assert list(PACKAGE.glob(pattern))


def test_an_edit_changes_it(tmp_path, monkeypatch):
    source = tmp_path / "kernel.py"
    monkeypatch.setattr(cache, "compiler_files", lambda: [source])
    prints = set()
    for text in ("tile = 4", "tile = 8"):
        source.write_text(text)
        prints.add(cache.fingerprint.__wrapped__())
    assert len(prints) == 2
