import numpy as np
import pytest

from edgerun import ModelError
from edgerun.ops.reduction import ArgMax, Cumsum, Mean, ReduceMax, ReduceProd, Sum
from tests.support.single import load_single, typed


@pytest.mark.parametrize(
    ("op", "inputs", "out", "message"),
    [
        (Mean(), [typed(), [2]], None, "axis 2 is out of range for 2 dimensions"),
        (Sum(), [typed(), typed("int32", [1])], None, "depends on the run-time value"),
        (ReduceMax(), [typed("int8", scale=0.1), 0], typed("int8", scale=0.2), "the same scale and zero point"),
        (ReduceProd(), [typed("int8", [10**6], 0.1), 0], None, "a quantised product of 1000000 values"),
        (ArgMax(), [typed(), [0, 1]], typed("int32"), "must hold one axis"),
        (ArgMax(), [typed(shape=[2, 0]), 1], typed("int32"), "is empty"),
        (ArgMax(np.dtype("float32")), [typed(), 1], None, "output_type must be int32 or int64"),
        (Cumsum(), [typed(shape=[]), 0], None, "axis 0 is out of range for 0 dimensions"),
    ],
)
def test_refuses(op, inputs, out, message):
    with pytest.raises(ModelError, match=message):
        load_single(op, *inputs, out=out)


def test_a_scalar_reduces_to_itself():
    assert load_single(Mean(), typed(shape=[]), 0).run(np.array(2.5, np.float32))[0] == 2.5
