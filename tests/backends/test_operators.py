"""The table of operator cases on every compiling backend: within a step of CpuRef, or 1e-5 of the scale.

Each test asserts where its case ran, since a case that falls back would only compare CpuRef with itself.
"""

import os

import pytest

import edgerun
from edgerun.codegen.targets import runnable_targets
from tests.ops.cases import CASES, COMPILERS
from tests.support.arm import targets_under_test
from tests.support.oracle import assert_close

SEEDS = int(os.environ.get("EDGERUN_TEST_SEEDS", "1"))
# Unless `--every 1` is given, the other targets take turns at the cases. So does GpuAcc, since PoCL is slow to build
# kernels; `make test-oclgrind` gives it all of them.
SHARED_BY = 4
# Reasons that depend on the device or on a case's random shape.
SOMETIMES_DECLINED = (
    "the device has no 64-bit integers",
    "this CPU has no instructions for float16",
    "(CUMSUM) is not on GpuAcc: it has no kernel",
)


def pytest_generate_tests(metafunc):
    """Give each case that leaves work for a backend to one of the two tests that take a backend."""
    if "backend" not in metafunc.fixturenames:
        return
    option = metafunc.config.option
    configurations = [("CpuAcc", name) for name in targets_under_test()] + [("GpuAcc", None)]
    in_full = {runnable_targets()[-1].name, "cortex-a76"}
    if option.backend or option.cpu_target:
        configurations = [(option.backend or "CpuAcc", option.cpu_target)]
        in_full.add(option.cpu_target)

    def cases(number, target):
        every = option.every or (1 if target in in_full else SHARED_BY)
        return CASES[number % every :: every]

    wants_declined = metafunc.function is test_is_declined
    metafunc.parametrize(
        ("case", "backend", "target"),
        [
            pytest.param(case, backend, target, id=f"{case.name}-{target or backend}")
            for number, (backend, target) in enumerate(configurations)
            for case in cases(number, target)
            if not case.folded and (backend in case.declined) == wants_declined
        ],
    )


@pytest.fixture
def loads(case, backend, target, pytestconfig, emulators):
    """For each seed: the model's bytes, its inputs, and the model loaded with CpuRef to fall back on."""
    options = {"cpu_target": target, "backend_path": pytestconfig.option.backend_path, "cache": False}
    first = sum(map(ord, target or backend))  # Each configuration tries other shapes.
    built = (case.build(seed) for seed in range(first, first + SEEDS))
    return ((data, feed, edgerun.load(data, backends=[backend, "CpuRef"], **options)) for data, feed in built)


def backends_used(model):
    return {stage.backend for stage in model.plan if stage.operators}


def notes(model):
    return "\n".join(note for stage in model.plan for note in stage.notes)


def test_matches_the_reference(backend, loads, caplog):
    compared = 0
    for data, feed, model in loads:
        if backend in COMPILERS and not any(reason in notes(model) for reason in SOMETIMES_DECLINED):
            assert backends_used(model) == {backend}, notes(model) or "every operator was folded at load"
        if backend in backends_used(model):
            assert_close(model.run(feed), edgerun.load(data, backends=["CpuRef"]).run(feed), steps=1)
            compared += 1
    assert not caplog.records, "the backend was missing, or fell back after it had taken an operator"
    if not compared:
        pytest.skip(notes(model))


def test_is_declined(case, backend, loads, caplog):
    for _, _, model in loads:
        assert backends_used(model) == {"CpuRef"}, "the backend takes this case, which should no longer say `declined`"
        assert case.declined[backend] in notes(model)
    assert not caplog.records, "the backend was missing"


@pytest.mark.parametrize("case", [case for case in CASES if case.folded], ids=lambda case: case.name)
def test_is_folded_at_load(case):
    for seed in range(SEEDS):
        data, _ = case.build(seed)
        assert not backends_used(edgerun.load(data, backends=["CpuRef"]))
