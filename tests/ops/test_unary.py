import numpy as np
import pytest

from edgerun import InputError, ModelError
from edgerun.ops.unary import Exp, Log, Rsqrt, Sin, Sqrt
from tests.support.single import load_single, typed


@pytest.mark.parametrize(
    ("op", "inputs", "out", "message"),
    [
        (Sin(), [typed("int32")], None, r"SIN \(int32 input\)"),
        (Exp(), [typed("int8")], None, "needs exactly one scale"),
        (Log(), [typed("int16", scale=0.1, zero_point=3)], None, "must have zero point 0"),
    ],
)
def test_refuses(op, inputs, out, message):
    with pytest.raises(ModelError, match=message):
        load_single(op, *inputs, out=out)


@pytest.mark.parametrize("op", [Sqrt(), Rsqrt()])
def test_root_of_a_negative_quantized_value_is_an_input_error(op):
    with pytest.raises(InputError, match="no square root"):
        load_single(op, typed("int8", [2], 0.1, zero_point=5)).run(np.int8([9, 4]))
