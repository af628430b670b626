"""The ONNX part of docs/operators.md, from the results of ONNX's own node tests."""

import onnx

from tests.onnx.node_cases import CLAIMED, cases_by_operator, refusal_of

HEADING = "\n## ONNX\n"
INTRODUCTION = """
The [ONNX reader](onnx.md) translates these {count} operators into the ones above, so a backend takes one if it takes
what it becomes. The counts are of ONNX's own tests of a single node (`onnx.backend.test`, version {version}). Each
either gives the expected answer or is refused at load, for the reason shown. Where a test feeds a shape or an axis at
run time, it is made a constant first. One test of AveragePool, with dilations, counted padding and `ceil_mode`,
is compared with ONNX Runtime, which differs from its stored answer as edgerun does.

| Operator | Pass | Refused | Why |
| --- | ---: | ---: | --- |
"""


def row(name):
    """Run the operator's cases on CpuRef."""
    refusals = [refusal_of(case, "CpuRef") for case in cases_by_operator()[name]]
    reasons = sorted(set(filter(None, refusals)))
    types = [reason.removesuffix(" tensors") for reason in reasons if reason.endswith(" tensors")]
    others = [reason for reason in reasons if not reason.endswith(" tensors")]
    why = "; ".join([f"{', '.join(types)} tensors"] * bool(types) + others)
    passes = refusals.count(None)
    return f"| {name} | {passes} | {len(refusals) - passes} | {why if refusals else 'ONNX has no test of it'} |\n"


def render():
    return HEADING + INTRODUCTION.format(count=len(CLAIMED), version=onnx.__version__) + "".join(map(row, CLAIMED))
