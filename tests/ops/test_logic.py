import pytest

from edgerun import ModelError
from edgerun.ops.logic import Equal, Less, LogicalAnd, Select, SelectV2
from tests.support.single import load_single, typed


@pytest.mark.parametrize(
    ("op", "inputs", "out", "message"),
    [
        (Less(), [typed(), typed()], typed(), "declared float32 but would be bool"),
        (Equal(), [typed("int8", scale=0.1), typed("int8")], typed("bool"), "needs exactly one scale"),
        (LogicalAnd(), [typed("bool"), typed("int32")], None, "must be bool"),
        (Select(), [typed("bool", [3]), typed(), typed()], None, "must be a scalar, or match"),
        (Select(), [typed("bool"), typed(), typed(shape=[3])], None, "must have the shape of"),
        (SelectV2(), [typed(), typed(), typed()], None, "must be bool"),
        (SelectV2(), [typed("bool", [2]), typed(), typed()], None, "do not broadcast"),
    ],
)
def test_refuses(op, inputs, out, message):
    with pytest.raises(ModelError, match=message):
        load_single(op, *inputs, out=out)
