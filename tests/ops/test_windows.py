"""Pools, resizing and spectra: what is refused, and windows at their extremes."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import edgerun
from edgerun.formats.tflite import read_module, writer
from edgerun.ops.pooling import AveragePool2D, MaxPool3D
from edgerun.ops.resize import ResizeBilinear
from edgerun.ops.spectral import Rfft2D
from edgerun.ops.window import Padding
from tests.support.builder import Builder
from tests.support.refusals import load_with


def pool(b):
    return b.op(AveragePool2D(Padding.VALID, 1, 1, 2, 2), b.input((1, 4, 4, 3)))


def pool_3d(b):
    return b.op(MaxPool3D((1, 2, 3, 2, 1), (1, 1, 2, 1, 1), "SAME"), b.input((1, 4, 4, 4, 3)))


def resize(b):
    return b.op(ResizeBilinear(align_corners=True), b.input((1, 4, 4, 3)), b.constant([8, 8]))


def spectrum(b):
    return b.op(Rfft2D(), b.input((3, 8)), b.constant([4, 8]), dtype="complex64")


@pytest.mark.parametrize(
    ("layer", "attributes", "message"),
    [
        (pool, {"filter_width": 0}, "window size 0 is not between"),
        (pool, {"filter_height": 5}, "a window of 5 does not fit an input of 4"),
        (pool_3d, {"ksize": (2, 2, 2)}, r"ksize \[2, 2, 2\] must be \[1, depth, height, width, 1\]"),
        (pool_3d, {"padding": "FULL"}, "neither SAME nor VALID"),
        (pool_3d, {"data_format": "NCDHW"}, "data format 'NCDHW'"),
        (resize, {"half_pixel_centers": True}, "exclude each other"),
    ],
)
def test_bad_attributes_are_refused(layer, attributes, message):
    layer(b := Builder())
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, **attributes)


@pytest.mark.parametrize(
    ("layer", "size", "message"),
    [
        (resize, [0, 8], "cannot resize"),
        (resize, [8, 2**30], "cannot resize"),
        (resize, [8, 8, 8], "a height and a width"),
        (spectrum, [4, 6], "powers of two"),
        (spectrum, [-4, 8], "powers of two"),
        (spectrum, [2**20, 2**20], "past the limit"),
    ],
)
def test_bad_sizes_are_refused(layer, size, message):
    layer(b := Builder())
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, {1: b.constant(size)})


def test_a_window_far_larger_than_the_image_needs_no_room_for_padding():
    pool(b := Builder())
    (got,) = load_with(b, padding=Padding.SAME, filter_width=30000, filter_height=30000).run(b.feed)
    np.testing.assert_allclose(got, np.broadcast_to(b.feed[0].mean(axis=(1, 2)), got.shape), atol=1e-6)


def test_3d_pools_read_the_typed_vectors_that_the_converter_writes(monkeypatch):
    options = flexbuffers.Builder()
    with options.Map():
        options.TypedVectorFromElements("ksize", [1, 2, 3, 2, 1])
        options.TypedVectorFromElements("strides", [1, 1, 2, 1, 1])
        options.String("padding", "SAME")
    monkeypatch.setattr(writer, "custom_options", lambda op: bytes(options.Finish()))
    b = Builder()
    assert read_module(b.build(pool_3d(b))).subgraphs[0].nodes[0].op == b.nodes[0].op
