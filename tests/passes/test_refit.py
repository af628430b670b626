"""An export with its size built in runs at another size as an export at that size does."""

import numpy as np
import pytest

import edgerun
from edgerun.ops.arithmetic import Add
from edgerun.ops.pooling import AveragePool2D
from edgerun.ops.window import Padding
from edgerun.passes.lengths import Length, product_of, reshaped
from tests.support import layers
from tests.support.exports import blotches, detector
from tests.support.networks import Network
from tests.support.oracle import assert_close, litert


@pytest.mark.parametrize("size", [(64, 128), (128, 96), (160, 192)], ids=str)
@pytest.mark.parametrize("form", [{}, {"fractions": True}, {"end_to_end": True}], ids=["pixels", "fractions", "ranked"])
def test_a_detector_gives_what_litert_gives_for_an_export_at_that_size(size, form):
    feed = [blotches(*size, seed=1)[None] / np.float32(255)]
    refitted = edgerun.load(detector(128, 128, **form), input_shapes=[(1, *size, 3)], backends=["CpuRef"])
    assert_close(refitted.run(feed), litert(detector(*size, **form))(feed), relative=1e-4)


def test_a_task_finds_the_objects_of_an_export_at_that_size():
    picture = blotches(64, 128, seed=2)
    refitted = edgerun.load_task(detector(128, 128, fractions=True), input_shapes=[(1, 64, 128, 3)])
    found, expected = refitted(picture).objects, edgerun.load_task(detector(64, 128))(picture).objects
    assert len(found) == len(expected) > 3
    np.testing.assert_allclose([one.box for one in found], [one.box for one in expected], atol=0.11)


def test_a_size_that_cannot_work_names_the_exported_one():
    with pytest.raises(edgerun.ModelError, match=r"exported for \[1, 128, 128, 3\].*operator 3"):
        edgerun.load(detector(128, 128), input_shapes=[(1, 128, 128, 4)])


def learnt_positions():
    b = Network()
    x = b.reshape(layers.conv(b, b.input((1, 16, 16, 3)), 8, 4, 4), 1, 16, 8)
    return b.build(b.op(Add(), x, b.constant(b.random((1, 16, 8), "float32")))), b.feed


def test_learnt_positions_can_be_cut_but_not_continued():
    model, [picture] = learnt_positions()
    [whole] = edgerun.load(model).run(picture)
    [cut] = edgerun.load(model, input_shapes=[(1, 16, 8, 3)]).run(picture[:, :, :8])
    np.testing.assert_allclose(cut.reshape(4, 2, 8), whole.reshape(4, 4, 8)[:, :2], atol=1e-5)
    with pytest.raises(edgerun.ModelError, match="cannot be continued"):
        edgerun.load(model, input_shapes=[(1, 16, 32, 3)])


def test_a_global_pool_stays_global():
    b = Network()
    pooled = b.op(AveragePool2D(Padding.VALID, 6, 6, 6, 6), b.input((1, 6, 6, 2)))
    picture = b.random((1, 4, 9, 2), "float32")
    [means] = edgerun.load(b.build(b.reshape(pooled, 1, 2)), input_shapes=[picture.shape]).run(picture)
    np.testing.assert_allclose(means, picture.mean(axis=(1, 2)), atol=1e-6)


def test_attention_in_areas_keeps_the_number_of_areas():
    cells = product_of([Length(40, 24), Length(40, 40)])
    areas = reshaped([Length(1, 1), cells, Length(64, 64)], (4, 400, 2, 32))
    assert [length.new for length in areas] == [4, 240, 2, 32]
    assert [length.new for length in reshaped(areas, (1, 40, 40, 64))] == [1, 24, 40, 64]
