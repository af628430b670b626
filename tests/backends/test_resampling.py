"""What the table of cases cannot show of pools, softmax, resizing and indexing on CpuAcc."""

import numpy as np
import pytest

import edgerun
from edgerun.codegen.targets import runnable_targets
from edgerun.graph import Quant
from edgerun.ops.activations import Tanh
from edgerun.ops.base import Activation
from edgerun.ops.indexing import Gather, GatherNd
from edgerun.ops.normalization import Softmax
from edgerun.ops.padding import MirrorPad
from edgerun.ops.pooling import AveragePool2D, MaxPool2D
from edgerun.ops.reduction import ArgMax
from edgerun.ops.resize import ResizeBilinear, ResizeNearestNeighbor
from edgerun.ops.window import Padding
from tests.ops.cases import CASES
from tests.support.builder import Builder
from tests.support.oracle import assert_close

EXACT = [
    case
    for case in CASES
    if case.name in ("softmax-int16", "softmax_of_many_short_rows-int16") or "-AVERAGE_POOL_2D-" in case.name
]


def compiled(model, feed, **options):
    return edgerun.load(model, backends=["CpuAcc"], cache=False, **options).run(feed)


def reference(model, feed):
    return edgerun.load(model, backends=["CpuRef"]).run(feed)


@pytest.mark.parametrize("case", EXACT, ids=lambda case: case.name)
@pytest.mark.parametrize("seed", range(3))
def test_integer_results_are_those_of_the_reference(case, seed):
    model, feed = case.build(seed)
    assert_close(compiled(model, feed), reference(model, feed))


def test_a_tabulated_function_is_exact_for_every_int16():
    b = Builder()
    x = b.input((2**16,), "int16", data=np.arange(-(2**15), 2**15))
    model = b.build(b.op(Tanh(), x, quant=Quant.of(2**-15)))
    assert_close(compiled(model, b.feed), reference(model, b.feed))


def test_softmax_of_a_long_row_drops_the_terms_that_the_reference_drops():
    b = Builder()
    x = b.input((1, 60000), "uint8", Quant.of(0.1), data=[150] + [10] * 59999)
    model = b.build(b.op(Softmax(1.0), x, quant=Quant.of(1 / 256)))
    assert_close(compiled(model, b.feed), reference(model, b.feed), steps=1)


@pytest.mark.parametrize(
    ("op", "setting"),
    [
        (ResizeBilinear(half_pixel_centers=True), [192, 200]),
        (ResizeBilinear(align_corners=True), [41, 250]),
        (ResizeNearestNeighbor(), [211, 150]),
        (MirrorPad(), [[0, 0], [9, 30], [2, 3], [0, 0]]),
    ],
)
@pytest.mark.parametrize("threads", [1, 2])
def test_resampling_between_layers_that_run_in_bands(op, setting, threads):
    b = Builder()
    x = b.op(MaxPool2D(Padding.SAME, 1, 1, 2, 3, Activation.NONE), b.input((1, 96, 100, 37)))
    model = b.build(b.op(AveragePool2D(Padding.SAME, 2, 2, 3, 3, Activation.NONE), b.op(op, x, b.constant(setting))))
    assert_close(compiled(model, b.feed, threads=threads), reference(model, b.feed))


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64"])
def test_indices_out_of_range_are_clamped(dtype):
    b, limits = Builder(), np.iinfo(dtype)
    x = b.input((3, 5, 4))
    wild = b.input((3, 2), dtype, None, [[limits.min, limits.max], [limits.max, -1], [1, 5]])
    model = b.build([b.op(Gather(1), x, wild), b.op(Gather(1, 1), x, wild), b.op(GatherNd(), x, wild)])
    values, columns = b.feed[0], b.feed[1].clip(0, 4)
    want = [values[:, columns], values[np.arange(3)[:, None], columns], values[[0, 2, 1], [4, 0, 4]]]
    assert_close(compiled(model, b.feed), want)


def test_the_index_of_a_maximum_is_in_range_among_nans():
    b = Builder()
    x = b.input((3, 7), data=np.full((3, 7), np.nan))
    [found] = compiled(b.build(b.op(ArgMax(), x, b.constant([1]), dtype="int32")), b.feed)
    assert ((found >= 0) & (found < 7)).all()


@pytest.mark.parametrize("target", [target.name for target in runnable_targets()])
@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_spare_lanes_do_not_divide_by_zero(channels, target):
    b = Builder()
    model = b.build(
        b.op(AveragePool2D(Padding.SAME, 2, 3, 4, 2, Activation.RELU), b.input((1, 5, 6, channels), "int16"))
    )
    assert_close(compiled(model, b.feed, cpu_target=target), reference(model, b.feed))
