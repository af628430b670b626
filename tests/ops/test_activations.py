import numpy as np
import pytest

from edgerun import ModelError
from edgerun.ops.activations import Gelu, LeakyRelu, Logistic, Relu, Tanh
from tests.support.oracle import assert_close, litert
from tests.support.single import load_single, single, typed


@pytest.mark.parametrize(
    ("op", "inputs", "out", "message"),
    [
        (Relu(), [typed("int8", scale=0.1)], typed("int8"), "needs exactly one scale"),
        (Relu(), [typed()], typed("int8", scale=0.1), "declared int8 but would be float32"),
        (LeakyRelu(float("nan")), [typed("int8", scale=0.1)], None, "alpha cannot be nan"),
        (Tanh(), [typed("int16", scale=0.1)], None, "must be 1/32768"),
    ],
)
def test_refuses(op, inputs, out, message):
    with pytest.raises(ModelError, match=message):
        load_single(op, *inputs, out=out)


@pytest.mark.parametrize("op", [Logistic(), Tanh(), Gelu(), Gelu(approximate=True)])
@pytest.mark.parametrize("scale", [2**-12, 3e-5, 1e-3])
def test_every_int16_value_matches_litert(op, scale):
    x, out = typed("int16", [2**16], scale), typed("int16", [2**16], 2**-15)
    feed = [np.arange(-(2**15), 2**15, dtype=np.int16)]
    assert_close(load_single(op, x, out=out).run(feed), litert(single(op, x, out=out))(feed))
