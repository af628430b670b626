"""Generated code has no bounds checks, so here an access past either end of a buffer ends the process."""

import numpy as np
import pytest

import edgerun
from edgerun.backends.cpu_acc.runtime import executable
from edgerun.codegen.targets import runnable_targets
from tests.ops.cases import CASES
from tests.support.guards import guarded, guarded_copy
from tests.support.oracle import assert_close

TARGETS = [target.name for target in runnable_targets()]


@pytest.mark.parametrize("number", range(len(CASES)), ids=lambda number: CASES[number].name)
def test_no_access_strays(number, monkeypatch):
    """The cases take the targets in turn."""
    model, feed = CASES[number].build(77)
    ours = edgerun.load(model, backends=["CpuAcc", "CpuRef"], cpu_target=TARGETS[number % len(TARGETS)], cache=False)
    want, graph = ours.run(feed), ours._plan.graph
    for at_end in (False, True):
        monkeypatch.setattr(executable, "allocate", lambda size, at_end=at_end: guarded(size, at_end))
        values = dict(zip(graph.inputs, (*feed, *graph.state), strict=True))
        for part in ours._plan.stages:
            inputs = [guarded_copy(values[x], at_end) for x in part.graph.inputs]
            outputs = [guarded_copy(np.zeros(x.shape, x.dtype), at_end) for x in part.graph.outputs]
            part.executable.new_context().run((*inputs, *outputs))
            values.update(zip(part.graph.outputs, outputs, strict=True))
        assert_close([values.get(x, x.data) for x in graph.outputs[: len(want)]], want, relative=0)
