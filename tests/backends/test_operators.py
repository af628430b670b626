"""The table of operator cases on every compiling backend: within a step of CpuRef, or 1e-5 of the scale."""

import os

import pytest

import edgerun
from edgerun.codegen.targets import runnable_targets
from tests.ops.cases import CASES
from tests.support.oracle import assert_close

SEEDS = int(os.environ.get("EDGERUN_TEST_SEEDS", "2"))
CONFIGURATIONS = {
    target.name: {"backends": ["CpuAcc", "CpuRef"], "cpu_target": target.name} for target in runnable_targets()
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_matches_the_reference(case, name):
    first = list(CONFIGURATIONS).index(name) * SEEDS  # Each configuration tries other shapes.
    for seed in range(first, first + SEEDS):
        model, feed = case.build(seed)
        want = edgerun.load(model, backends=["CpuRef"]).run(feed)
        assert_close(edgerun.load(model, cache=False, **CONFIGURATIONS[name]).run(feed), want, steps=1)
