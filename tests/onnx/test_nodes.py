"""ONNX's own node tests. CpuRef runs them all, and the other backends a sample unless `--every` says otherwise."""

import pytest

from tests.onnx.node_cases import CLAIMED, cases_by_operator, easiest_form, run_case
from tests.onnx.node_table import row
from tests.ops.operator_table import PAGE, backends

USUAL_SAMPLE = {"CpuAcc": 12, "GpuAcc": 60}  # Every nth case.


def test_each_case_passes_or_is_refused_as_the_operator_table_says(subtests):
    page = PAGE.read_text()
    for name in CLAIMED:
        with subtests.test(name):
            assert row(name, backends()) in page, "run python -m tests.ops.operator_table"


@pytest.mark.parametrize("backend", USUAL_SAMPLE)
def test_compiled_code_runs_the_case_and_gives_the_expected_answers(backend, request, subtests):
    """Only the operators that the table counts as declined may fall back, so a missing device fails this test."""
    as_in_table = dict(zip(USUAL_SAMPLE, backends(), strict=True))[backend]
    cases = [case for name in CLAIMED for case in cases_by_operator()[name]]
    for case in cases[:: request.config.getoption("--every") or USUAL_SAMPLE[backend]]:
        with subtests.test(case.name):
            reference = run_case(case, "CpuRef")
            if reference.refusal:
                assert run_case(case, backend).refusal == reference.refusal
                continue
            reference = easiest_form(case, reference, as_in_table)
            compiled = run_case(case, backend, reference.with_constants)
            declined = len(reference.fall_backs(as_in_table))
            assert compiled.refusal is None
            assert len(compiled.operators_on("CpuRef")) == declined
            assert len(compiled.operators_on(backend)) == len(reference.operators_on("CpuRef")) - declined
