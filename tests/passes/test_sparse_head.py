"""A task computes boxes only near objects, and finds the same ones."""

import numpy as np
import pytest

import edgerun
from edgerun.model import plan_without_engine
from edgerun.ops.convolution import MaskedConv2D
from edgerun.passes.sparse_head import LEAST_SCORE
from edgerun.tasks.processing import open_processing
from tests.support.arm import targets_under_test
from tests.support.exports import blotches, detector
from tests.support.oracle import litert

FORMS = pytest.mark.parametrize("end_to_end", [False, True], ids=["table", "ranked"])


def masked_layers(model, **output):
    nodes = open_processing(model, {"output": {"type": "yolo", **output}}).network.graph.nodes
    return sum(isinstance(node.op, MaskedConv2D) for node in nodes)


@FORMS
def test_the_box_branches_are_masked_unless_the_threshold_is_too_low(end_to_end):
    model = detector(96, 128, end_to_end=end_to_end)
    assert masked_layers(model, threshold=LEAST_SCORE) == 6
    assert masked_layers(model, threshold=0.09) == 0


@FORMS
@pytest.mark.parametrize("target", targets_under_test())
@pytest.mark.usefixtures("emulators")
def test_rows_that_pass_are_litert_s_whatever_ran_before(target, end_to_end):
    data = detector(96, 128, end_to_end=end_to_end)
    network = open_processing(data, {"output": "yolo"}).network.with_options(cpu_target=target, threads=3)
    run = plan_without_engine(network).run
    dense = litert(data)
    passed = skipped = 0
    for seed in range(6):
        picture = blotches(96, 128, seed)[None] / np.float32(255)
        picture[:, :, seed * 20 :] = 0.5
        run((np.full_like(picture, np.nan),))  # It leaves what no later result may depend on.
        [found], [expected] = run((picture,)), dense([picture])
        found, expected = (x[0] if end_to_end else x[0].T for x in (found, expected))
        passes = (expected[:, 4] if end_to_end else expected[:, 4:].max(axis=1)) >= LEAST_SCORE
        np.testing.assert_allclose(found[passes], expected[passes], atol=2e-3)
        assert np.isfinite(found).all()
        passed += passes.sum()
        skipped += (np.abs(found - expected).max(axis=1) > 1).sum()
    assert passed > 20
    assert skipped > 20 or end_to_end


def test_a_task_leaves_load_its_whole_answer(tmp_path):
    data = detector(96, 128)
    feed = [np.full((1, 96, 128, 3), 0.5, np.float32)]
    edgerun.load(data, cache=str(tmp_path), backends=["CpuAcc"])
    edgerun.load_task(data, cache=str(tmp_path), backends=["CpuAcc"])
    found = edgerun.load(data, cache=str(tmp_path), backends=["CpuAcc"]).run(feed)
    np.testing.assert_allclose(found, litert(data)(feed), atol=2e-3)
