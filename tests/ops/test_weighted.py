"""Convolutions and matrix products: what is refused, and the forms that LiteRT cannot vouch for."""

import numpy as np
import pytest

import edgerun
from edgerun.graph import FLOAT16, INT8, INT64, Quant, TensorType
from edgerun.ops.convolution import Conv2D
from edgerun.ops.matmul import BatchMatMul, FullyConnected
from edgerun.ops.transposed import TransposeConv
from edgerun.ops.window import Padding
from tests.support import layers
from tests.support.builder import Builder
from tests.support.oracle import assert_close, litert
from tests.support.refusals import altered, load_with
from tests.support.subgraphs import Subgraph


def conv(b):
    layers.conv(b, b.input((1, 4, 4, 6), "int8"), 6, size=3)


def depthwise(b):
    layers.depthwise(b, b.input((1, 4, 4, 6)))


def transposed(b):
    b.op(TransposeConv(Padding.SAME, 2, 2), b.constant([1, 8, 8, 2]), b.input((2, 3, 3, 6)), b.input((1, 4, 4, 6)))


def dense(b):
    layers.dense(b, b.input((2, 6), "int16"), 3)


def product(b):
    b.op(BatchMatMul(), b.input((2, 3, 4)), b.input((2, 4, 5)))


@pytest.mark.parametrize(
    ("layer", "attributes", "message"),
    [
        (conv, {"stride_w": 0}, "stride 0 is not between"),
        (conv, {"dilation_h_factor": -1}, "dilation -1 is not between"),
        (conv, {"padding": Padding.VALID, "dilation_h_factor": 2}, "a window of 5 does not fit an input of 4"),
        (transposed, {"stride_h": 1}, r"cannot give the shape \[1, 8, 8, 2\]"),
        (dense, {"weights_format": 1}, r"FULLY_CONNECTED \(shuffled weights\)"),
        (product, {"adj_y": True}, "rows of 4 values cannot multiply columns of 5"),
    ],
)
def test_bad_attributes_are_refused(layer, attributes, message):
    layer(b := Builder())
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, **attributes)


@pytest.mark.parametrize(
    ("layer", "position", "changes", "message"),
    [
        (conv, 0, {"shape": (4, 4, 6)}, "must have 4 dimensions"),
        (conv, 0, {"shape": (1, 4, 4, 7)}, "do not fit an input of 7 channels"),
        (conv, 0, {"shape": (1, 4, 4, 24)}, "do not fit an input of 24 channels"),
        (conv, 0, {"quant": None}, "needs exactly one scale"),
        (conv, 1, {"quant": None}, "have no scale"),
        (conv, 1, {"quant": Quant.of(0.1, 3)}, "must have the zero point 0"),
        (conv, 1, {"quant": Quant((0.1,) * 6, (0,) * 6, 3)}, "scales along axis 3, not 0"),
        (conv, 2, {"shape": (5,), "quant": None}, "a value for each of 6 channels"),
        (conv, 2, {"dtype": INT64}, "must be int32"),
        (depthwise, 1, {"shape": (2, 3, 3, 6)}, "do not fit an input of 6 channels"),
        (depthwise, 1, {"dtype": FLOAT16}, "float32 input with float16 weights"),
        (transposed, 0, {"data": None}, "depends on the run-time value"),
        (transposed, 1, {"shape": (2, 3, 3, 5)}, "do not fit an input of 6 channels"),
        (dense, 0, {"shape": (2, 5)}, "does not consist of rows of 6 values"),
        (dense, 0, {"quant": Quant.of(0.001, 5)}, "int16 zero points must be 0"),
        (product, 0, {"shape": (4,)}, "at least 2 dimensions"),
        (product, 0, {"shape": (3, 3, 4)}, "do not broadcast"),
        (product, 1, {"dtype": INT8}, "have no scale"),
    ],
)
def test_bad_inputs_are_refused(layer, position, changes, message):
    layer(b := Builder())
    x = b.nodes[0].inputs[position]
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, {position: b.tensor(x.type) if "data" in changes else altered(x, **changes)})


def run(b, y):
    return edgerun.load(b.build(y), backends=["CpuRef"]).run(b.feed)


@pytest.mark.parametrize("seed", range(8))
def test_multipliers_are_exact_to_the_last_bit(seed):
    """Rounding the scales' product to float32 would change one output in a million, so this takes a large layer."""
    b = Builder(seed)
    y = layers.conv(b, b.input((1, 64, 64, 8), "uint8"), 256)
    assert_close(run(b, y), litert(b.build(y))(b.feed))


def test_rows_without_depth_give_the_bias():
    b = Builder()
    y = b.op(FullyConnected(), b.input((2, 0)), b.input((3, 0)), b.input((3,), data=[1, 2, 3]))
    assert run(b, y)[0].tolist() == [[1, 2, 3]] * 2


@pytest.mark.parametrize("scheme", [layers.HYBRID, layers.HYBRID_PER_TENSOR], ids=lambda scheme: scheme.name)
def test_hybrid_images_of_zeros_give_the_bias(scheme):
    b = Builder()
    y = layers.conv(b, b.input((1, 3, 3, 4), data=np.zeros(36)), 5, size=3, scheme=scheme)
    assert_close(run(b, y), [np.broadcast_to(b.nodes[0].inputs[2].data, y.shape)])


def test_hybrid_products_do_not_depend_on_how_the_batch_is_shaped():
    def build(batch):
        b = Builder()
        x = b.input((*batch, 4, 8))
        return b, b.op(BatchMatMul(), x, layers.random_weights(b, layers.HYBRID, (8, 5), axis=1))

    flat, y = build([6])
    (want,) = litert(flat.build(y))(flat.feed)
    assert_close(run(*build([2, 3])), [want.reshape(2, 3, 4, 5)])


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])
@pytest.mark.parametrize(("dtype", "bias_dtype"), [("int8", "int32"), ("int16", "int32"), ("int16", "int64")])
@pytest.mark.parametrize("op", [FullyConnected(), Conv2D(Padding.SAME, 1, 1)], ids=lambda op: op.name)
def test_a_layer_with_the_tiny_scale_of_a_dead_one_saturates(op, dtype, bias_dtype, backend):
    b, limits, dense = Subgraph(), np.iinfo(dtype), isinstance(op, FullyConnected)
    x = b.input((5, 8) if dense else (1, 1, 5, 8), dtype, Quant.of(0.05))
    weights = b.constant(b.random((4, 8) if dense else (4, 1, 1, 8), "int8"), quant=Quant.of(0.01))
    bias = b.constant(np.array([-400_000, 400_000, 0, 0], bias_dtype), quant=Quant.of(0.05 * 0.01))
    out = TensorType((*x.shape[:-1], 4), x.dtype, Quant.of(1e-6 / limits.max))
    model = edgerun.load(b.build(b.unchecked(op, [x, weights, bias], [out])), backends=[backend, "CpuRef"])
    sums = b.feed[0].astype(np.int64) @ weights.data.reshape(4, 8).T + bias.data
    np.testing.assert_array_equal(model.run(b.feed)[0], np.where(sums > 0, limits.max, limits.min))
