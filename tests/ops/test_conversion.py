import numpy as np
import pytest

from edgerun import ModelError
from edgerun.graph import Quant, TensorType
from edgerun.ops.conversion import Densify, Dequantize, Quantize
from tests.support.oracle import assert_close
from tests.support.single import load_single, typed

PER_ROW = TensorType((2, 3), np.dtype("int8"), Quant((0.1, 0.2), (0, 0)))


@pytest.mark.parametrize(
    ("op", "inputs", "out", "message"),
    [
        (Quantize(), [typed()], typed("int8"), "needs a scale"),
        (Quantize(), [typed()], typed(), r"QUANTIZE \(float32 output\)"),
        (Quantize(), [typed(shape=[5, 3])], PER_ROW, "cannot have 2 scales along axis 0"),
        (Quantize(), [PER_ROW], typed("int8", scale=0.1), "requantising per channel"),
        (Dequantize(), [typed("int8")], typed(), "needs a scale"),
    ],
)
def test_refuses(op, inputs, out, message):
    with pytest.raises(ModelError, match=message):
        load_single(op, *inputs, out=out)


def test_quantize_saturates_infinities_and_takes_nan_for_zero():
    model = load_single(Quantize(), typed(shape=[3]), out=typed("int8", [3], 0.1, zero_point=4))
    assert model.run(np.float32([-np.inf, np.inf, np.nan]))[0].tolist() == [-128, 127, 4]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_densify_leaves_dense_values_alone(dtype):
    values = np.array([0, 3, 0], dtype)
    assert_close(load_single(Densify(), typed(dtype, [3])).run(values), [values])
