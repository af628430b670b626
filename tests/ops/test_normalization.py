import numpy as np
import pytest

from edgerun import ModelError
from edgerun.ops.base import Activation
from edgerun.ops.normalization import L2Normalization, LocalResponseNormalization, LogSoftmax, Softmax
from tests.support.single import load_single, typed


@pytest.mark.parametrize(
    ("op", "inputs", "out", "message"),
    [
        (Softmax(1.0), [typed(shape=[])], None, "at least one dimension"),
        (Softmax(float("inf")), [typed()], None, "beta cannot be inf"),
        (Softmax(1.0), [typed("int8", scale=0.1)], None, "must have scale 1/256 and zero point -128"),
        (LogSoftmax(), [typed("uint8", scale=0.1)], None, "must have scale 1/16 and zero point 255"),
        (L2Normalization(Activation.RELU), [typed()], None, "a fused activation"),
        (LocalResponseNormalization(radius=-1), [typed()], None, "radius cannot be -1"),
    ],
)
def test_refuses(op, inputs, out, message):
    with pytest.raises(ModelError, match=message):
        load_single(op, *inputs, out=out)


def test_softmax_takes_rows_whose_sum_would_abort_litert():
    model = load_single(Softmax(1.0), typed("uint8", [10_000], 0.1), out=typed("uint8", [10_000], 1 / 256))
    assert not model.run(np.zeros(10_000, np.uint8))[0].any()
