"""Outlines against Pillow's filling of polygons, and turned boxes against their geometry."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from edgerun.vision.geometry.outlines import signed_area, thin, trace_outlines
from edgerun.vision.geometry.turned_boxes import suppress_turned, turned_corners


def distances(x, y):
    rows, columns = np.mgrid[:40, :50]
    return np.hypot(columns - x, rows - y)


def test_a_ring_gives_two_circles_that_go_opposite_ways():
    outer, hole = trace_outlines(4 - np.abs(distances(22.3, 19.6) - 11))
    assert np.hypot(*(outer - (22.3, 19.6)).T) == pytest.approx(15, abs=0.02)
    assert [signed_area(outer), signed_area(hole)] == pytest.approx([np.pi * 15**2, -np.pi * 7**2], rel=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_filling_the_outlines_gives_the_mask_again(seed):
    values = np.random.default_rng(seed).choice([-1, -0.6, 0.6, 1], (9, 12))
    zoom = 16
    canvas = Image.new("L", (14 * zoom, 11 * zoom))
    for loop in sorted(trace_outlines(values), key=lambda loop: -abs(signed_area(loop))):
        ImageDraw.Draw(canvas).polygon(((loop + 1) * zoom).ravel().tolist(), int(signed_area(loop) > 0))
    assert np.array_equal(np.asarray(canvas)[zoom:-zoom:zoom, zoom:-zoom:zoom], values > 0)


def test_thinning_keeps_the_shape_with_far_fewer_points():
    [circle] = trace_outlines(17 - distances(25, 20))
    thinned = thin(circle, 0.1)
    assert len(thinned) < len(circle) / 2
    assert signed_area(thinned) == pytest.approx(signed_area(circle), rel=0.015)


@pytest.mark.parametrize("value", [-1, np.nan])
def test_a_map_with_nothing_positive_has_no_outline(value):
    assert trace_outlines(np.full((3, 3), value)) == []


def test_a_quarter_turn_swaps_width_and_height():
    [corners] = turned_corners(np.array([[10, 20, 8, 2, np.pi / 2]]))
    np.testing.assert_allclose(corners, [[9, 24], [11, 24], [11, 16], [9, 16]])


def test_turned_boxes_overlap_by_their_own_shapes_and_not_their_upright_ones():
    ship = [50, 50, 60, 8, np.pi / 4]
    boxes = np.array([ship, [51, 51, 8, 58, -np.pi / 4], [58, 42, 60, 8, np.pi / 4], [50, 50, 60, 8, -np.pi / 4], ship])
    assert suppress_turned(boxes, np.array([0, 0, 0, 0, 1]), 0.45, 100) == [0, 2, 3, 4]


def test_suppression_of_many_turned_boxes_stops_at_the_limit():
    boxes = np.array([[20 * (i // 2), 0, 5, 5, 0.3] for i in range(300)])
    assert suppress_turned(boxes, np.zeros(300), 0.45, 100) == list(range(0, 200, 2))
