import numpy as np
import pytest

from edgerun import InputError, ModelError
from edgerun.ops.arithmetic import Add, AddN, Div, FloorDiv, FloorMod, Mul, Pow, Prelu
from tests.support.oracle import assert_close, litert
from tests.support.single import load_single, single, typed


@pytest.mark.parametrize(
    ("op", "inputs", "out", "message"),
    [
        (Add(), [typed(), typed(shape=[2])], None, r"shapes \[2, 3\] and \[2\] do not broadcast"),
        (Add(), [typed(), typed("int32")], None, "must be float32"),
        (Add(), [typed("int8", scale=0.1), typed("int8")], None, "needs exactly one scale"),
        (Mul(), [typed("int16", scale=0.1)] * 2, typed("int8", scale=0.1), "int16 inputs with int8 output"),
        (Pow(), [typed("int8", scale=0.1)] * 2, None, r"POW \(int8 input\)"),
        (AddN(), [typed(), typed(shape=[3])], None, "must have the shape of"),
        (Prelu(), [typed(shape=[3]), typed()], None, "must broadcast to the shape of"),
    ],
)
def test_refuses(op, inputs, out, message):
    with pytest.raises(ModelError, match=message):
        load_single(op, *inputs, out=out)


@pytest.mark.parametrize("op", [Div(), FloorDiv(), FloorMod()])
def test_integer_division_by_zero_is_an_input_error(op):
    model = load_single(op, typed("int32", [2]), typed("int32", [2]))
    with pytest.raises(InputError, match="division by zero"):
        model.run([np.int32([1, 2]), np.int32([1, 0])])


def test_quantized_division_by_real_zero_is_an_input_error():
    found = typed("int8", [1], 0.1, zero_point=5)
    with pytest.raises(InputError, match="division by zero"):
        load_single(Div(), found, found).run([np.int8([1]), np.int8([5])])


def test_negative_integer_power_is_an_input_error():
    with pytest.raises(InputError, match="negative power"):
        load_single(Pow(), typed("int32", []), typed("int32", [])).run([np.array(2, np.int32), np.array(-1, np.int32)])


def test_quantized_division_matches_litert_on_every_pair_even_where_its_shift_overflows():
    values = np.arange(-128, 128, dtype=np.int8)
    feed = [values[:, None], values[values != 3]]
    types = typed("int8", [256, 1], 0.031, -7), typed("int8", [255], 0.027, 3)
    out = typed("int8", [256, 255], 0.05, 11)
    assert_close(load_single(Div(), *types, out=out).run(feed), litert(single(Div(), *types, out=out))(feed))
