"""CpuRef gives the answers of LiteRT's reference kernels."""

import os

import pytest

import edgerun
from tests.ops.cases import CASES
from tests.support.oracle import assert_close, litert

SEEDS = int(os.environ.get("EDGERUN_TEST_SEEDS", "8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_matches_litert(case):
    for seed in range(SEEDS):
        model, feed = case.build(seed)
        want = case.oracle(model, feed) if case.oracle else litert(model)(feed)
        assert_close(edgerun.load(model, backends=["CpuRef"]).run(feed), want)
