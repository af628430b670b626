"""docs/operators.md says what the code does."""

import re

from edgerun.ops import OPERATORS
from tests.onnx.node_table import HEADING
from tests.ops.operator_table import PAGE, render


def test_the_page_is_current():
    assert PAGE.read_text().partition(HEADING)[0] == render(), "run `python -m tests.ops.operator_table`"


def test_every_operator_is_on_the_page():
    assert set(OPERATORS) <= set(re.findall(r"\w+", PAGE.read_text()))
