"""The table of operator cases on every compiling backend: within a step of CpuRef, or 1e-5 of the scale."""

import os

import pytest

import edgerun
from edgerun.codegen.targets import runnable_targets
from tests.ops.cases import CASES
from tests.support.oracle import assert_close

SEEDS = int(os.environ.get("EDGERUN_TEST_SEEDS", "1"))


def pytest_generate_tests(metafunc):
    option = metafunc.config.option
    configurations = [("CpuAcc", target.name) for target in runnable_targets()] + [("GpuAcc", None)]
    if option.backend or option.cpu_target:
        configurations = [(option.backend or "CpuAcc", option.cpu_target)]
    metafunc.parametrize(
        ("case", "backend", "target"),
        [
            pytest.param(case, backend, target, id=f"{case.name}-{target or backend}")
            for backend, target in configurations
            for case in CASES[:: option.every]
        ],
    )


def test_matches_the_reference(case, backend, target, caplog, pytestconfig):
    options = {"cpu_target": target, "backend_path": pytestconfig.option.backend_path, "cache": False}
    first = sum(map(ord, target or backend))  # Each configuration tries other shapes.
    for seed in range(first, first + SEEDS):
        model, feed = case.build(seed)
        ours = edgerun.load(model, backends=[backend, "CpuRef"], **options)
        assert_close(ours.run(feed), edgerun.load(model, backends=["CpuRef"]).run(feed), steps=1)
    assert not caplog.records, "the backend was missing, or fell back after it had taken an operator"
