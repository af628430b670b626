"""The ONNX part of docs/operators.md, from the results of ONNX's own node tests."""

import onnx

from tests.onnx.node_cases import CLAIMED, cases_by_operator, easiest_form, run_case

HEADING = "\n## ONNX\n"
INTRODUCTION = """
The [ONNX reader](onnx.md) translates these {count} operators into the ones above, so a backend takes one if it takes
what it becomes. The counts are of ONNX's own tests of a single node (`onnx.backend.test`, version {version}). Each
either gives the expected answer or is refused at load, for the reason shown. Where a test feeds a shape or an axis at
run time, it is made a constant first. One test of AveragePool, with dilations, counted padding and `ceil_mode`,
is compared with ONNX Runtime, which differs from its stored answer as edgerun does.

The CpuAcc and GpuAcc columns count the passing tests of which that backend leaves nothing to CpuRef, once any
weights are constants. Conversions from and to float16 and float64 are always left to CpuRef.

| Operator | Pass | CpuAcc | GpuAcc | Refused | Why |
| --- | ---: | ---: | ---: | ---: | --- |
"""


def row(name, backends):
    """Run the operator's cases on CpuRef, and ask the other backends which of them they take."""
    cases = cases_by_operator()[name]
    outcomes = [run_case(case, "CpuRef") for case in cases]
    reasons = sorted({outcome.refusal for outcome in outcomes if outcome.refusal})
    types = [reason.removesuffix(" tensors") for reason in reasons if reason.endswith(" tensors")]
    others = [reason for reason in reasons if not reason.endswith(" tensors")]
    why = "; ".join([f"{', '.join(types)} tensors"] * bool(types) + others)
    passes = [(case, outcome) for case, outcome in zip(cases, outcomes, strict=True) if not outcome.refusal]
    taken = [
        sum(not easiest_form(case, outcome, backend).fall_backs(backend) for case, outcome in passes)
        for backend in backends
    ]
    cells = [name, len(passes), *taken, len(outcomes) - len(passes), why if outcomes else "ONNX has no test of it"]
    return f"| {' | '.join(map(str, cells))} |\n"


def render(backends):
    rows = "".join(row(name, backends) for name in CLAIMED)
    return HEADING + INTRODUCTION.format(count=len(CLAIMED), version=onnx.__version__) + rows
