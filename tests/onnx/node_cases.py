"""ONNX's own node tests, for each operator that edgerun claims.

They give every input at run time, even shapes and axes. Where edgerun needs those at load, they are made constants.
"""

import warnings
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import edgerun
from edgerun.formats.onnx import control_flow
from edgerun.formats.onnx.call import TRANSLATORS
from edgerun.formats.onnx.reading import operator_name
from edgerun.formats.onnx.walk import translate  # noqa: F401 - registers the translators.
from tests.onnx.models import oracle

CLAIMED = sorted({*TRANSLATORS, *control_flow.TRANSLATORS})
NEEDS_CONSTANTS = ("run-time value", "depends on the input's values")
# ONNX Runtime does not give the answer that is stored with this case. edgerun gives ONNX Runtime's.
STORED_ANSWER_DIFFERS = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


@cache
def cases_by_operator():
    """The cases of one node. The others spell an operator out in simpler ones."""
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    found = defaultdict(list)
    for case in cases:
        if len(case.model.graph.node) == 1 and "_expanded" not in case.name:
            found[operator_name(case.model.graph.node[0])].append(case)
    return found


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _load(case, backend, with_constants):
    """Return the model, and the inputs that are left to give it."""
    inputs = [_array(value) for value in case.data_sets[0][0]]
    # First as it is, then with all inputs but the data as constants, and then with that too.
    for variable in dict.fromkeys([len(inputs), min(len(inputs), 1), 0][with_constants:]):
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        for info, value in zip(model.graph.input[variable:], inputs[variable:], strict=True):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), info.name))
        shapes = {info.name: np.shape(x) for info, x in zip(model.graph.input, inputs[:variable], strict=False)}
        try:
            if any(0 in shape for shape in shapes.values()):
                raise edgerun.ModelError("an input is empty, like a run-time value")
            options = {"backends": [backend, "CpuRef"], "input_shapes": shapes, "cache": False}
            return edgerun.load(model.SerializeToString(), **options), inputs[:variable]
        except edgerun.ModelError as error:
            if not variable or not any(words in str(error) for words in NEEDS_CONSTANTS):
                raise
    raise AssertionError


class Outcome(NamedTuple):
    refusal: str | None = None  # Why edgerun refuses the case.
    model: edgerun.Model | None = None  # Otherwise, the model that gave the expected answers.
    with_constants: bool = False

    def fall_backs(self, backend):
        """Return the backend's reason for each operator of the model that it declines."""
        reasons = [backend.why_unsupported(node) for node in self.model._plan.graph.nodes]
        return [reason for reason in reasons if reason is not None]

    def operators_on(self, backend_name):
        return [name for stage in self.model.plan if stage.backend == backend_name for name in stage.operators]


def run_case(case, backend, with_constants=False):
    """Check the case's answers, unless edgerun refuses it. With `with_constants`, only its first input varies."""
    if any(isinstance(value, list) or value is None for values in case.data_sets[0] for value in values):
        return Outcome("sequences and optionals")
    try:
        model, inputs = _load(case, backend, with_constants)
    except edgerun.ModelError as error:
        _, is_refusal, reason = str(error).rpartition("edgerun does not support this form: ")
        assert is_refusal or "cannot run:" in reason, f"{case.name}: {error}"
        return Outcome(reason.split(", such as")[0] if is_refusal else "an operator that edgerun lacks")
    results = model.run([np.asarray(x) for x in inputs])
    expected = case.data_sets[0][1]
    if case.name == STORED_ANSWER_DIFFERS:
        expected = oracle(case.model.SerializeToString(), {model.inputs[0].name: inputs[0]})
    for got, want in zip(results, map(_array, expected), strict=True):
        want = np.asarray(want)
        assert (got.shape, got.dtype) == (want.shape, want.dtype), case.name
        if want.dtype.kind == "f":
            # ONNX's own tolerance. As on TFLite's operators, an error may also be 1e-5 of the tensor's scale.
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, case.rtol, max(case.atol, 1e-5 * float(scale)), err_msg=case.name)
        else:
            np.testing.assert_array_equal(got, want, err_msg=case.name)
    return Outcome(model=model, with_constants=with_constants)


def easiest_form(case, outcome, backend):
    """Given the case's outcome on CpuRef, return that of the form in which it is tried on a compiling backend.

    Such a backend declines weights that arrive at run time, so if it declines anything, they become constants.
    """
    return run_case(case, "CpuRef", with_constants=True) if outcome.fall_backs(backend) else outcome
