"""ONNX's own node tests. CpuRef runs them all, and the other backends a sample unless `--every` says otherwise."""

import pytest

from tests.onnx.node_cases import CLAIMED, cases_by_operator, refusal_of
from tests.onnx.node_table import row
from tests.ops.operator_table import PAGE

USUAL_SAMPLE = {"CpuAcc": 12, "GpuAcc": 60}  # Every nth case.


def test_each_case_passes_or_is_refused_as_the_operator_table_says(subtests):
    page = PAGE.read_text()
    for name in CLAIMED:
        with subtests.test(name):
            assert row(name) in page, "run python -m tests.ops.operator_table"


@pytest.mark.parametrize("backend", USUAL_SAMPLE)
def test_compiled_code_gives_the_expected_answers(backend, request, subtests):
    cases = [case for name in CLAIMED for case in cases_by_operator()[name]]
    for case in cases[:: request.config.getoption("--every") or USUAL_SAMPLE[backend]]:
        with subtests.test(case.name):
            assert refusal_of(case, backend) == refusal_of(case, "CpuRef")
