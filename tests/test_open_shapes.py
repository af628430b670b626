"""Models that leave a length open, and outputs whose length depends on the data."""

import numpy as np
import pytest
import trio
from click.testing import CliRunner

import edgerun
from edgerun import model as model_module
from edgerun.cli import main
from edgerun.scheduler import variants
from tests.onnx.models import oracle, parse, save

GRAPH = "net (float[1, 3, h, w] x) => (float[1, 4, a, b] y) { c = Conv(x, weights) y = Relu(c) }"
MODEL = parse(GRAPH, weights=(4, 3, 3, 3)).SerializeToString()


def picture(height, width):
    return np.random.default_rng(width).normal(size=(1, 3, height, width)).astype(np.float32)


def assert_right(outputs, x):
    np.testing.assert_allclose(outputs[0], oracle(MODEL, {"x": x})[0], atol=1e-5)


def test_each_shape_is_compiled_once_and_few_are_kept(monkeypatch):
    monkeypatch.setattr(model_module, "MOST_SHAPES", 2)
    model = edgerun.load(MODEL, backends=["CpuAcc"])
    for size in [(8, 9), (5, 20), (8, 9), (6, 6)]:
        assert_right(model.run(picture(*size)), picture(*size))
    loads = model._other_shapes.model_for.cache_info()
    assert (loads.misses, loads.currsize) == (3, 2)


def test_a_shape_that_cannot_be_leaves_the_model_usable():
    model = edgerun.load(MODEL, backends=["CpuRef"])
    with pytest.raises(edgerun.InputError, match=r"must be float32\[1, 3, -1, -1\]"):
        model.run(np.zeros((1, 2, 8, 8), np.float32))
    with pytest.raises(edgerun.ModelError, match="Conv"):
        model.run(picture(1, 1))
    assert_right(model.run(picture(4, 4)), picture(4, 4))


async def test_an_engine_takes_several_shapes_at_once(monkeypatch):
    monkeypatch.setattr(variants, "MOST_SHAPES", 2)

    async def check(size):
        assert_right(await network.infer(picture(*size)), picture(*size))

    async with edgerun.open_engine() as engine:
        network = await engine.load(MODEL, backends=["CpuAcc"])
        async with trio.open_nursery() as nursery:
            for size in [(8, 9), (5, 20), (6, 6), (7, 7)] * 3:
                nursery.start_soon(check, size)
        assert len(network._session.service.variants.services) == 2


def test_an_engine_on_a_thread_does_too():
    with edgerun.start_engine() as engine:
        network = engine.load(MODEL, backends=["CpuRef"])
        inputs = [picture(8, 9), picture(5, 20)]
        for x, future in zip(inputs, [network.submit(x) for x in inputs], strict=True):
            assert_right(future.result(), x)


@pytest.mark.parametrize("words", [["inspect"], ["compare"], ["bench", "--seconds", "0.01"]], ids=" ".join)
def test_a_command_takes_the_size_that_a_task_starts_with(tmp_path, words):
    (tmp_path / "m.onnx").write_bytes(MODEL)
    result = CliRunner().invoke(main, [*words, str(tmp_path / "m.onnx")])
    assert result.exit_code == 0
    assert "--input-shapes 1,3,640,640" in result.stderr


def test_a_task_pads_to_a_few_sizes(tmp_path):
    graph = "net (float[1, 3, 48, w] x) => (int64[1] y) { y = Shape <start = 3> (x) }"
    task = edgerun.load_task(save(parse(graph), tmp_path / "m.onnx"), output="raw", input={"range": [0, 1]})
    results = [task(np.zeros((24, width, 3), np.uint8)).to_dict() for width in (50, 80, 100, 400)]
    assert [one["results"]["m"]["outputs"] for one in results] == [[[160]], [[160]], [[320]], [[960]]]


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
@pytest.mark.parametrize("least", [0.5, 0.9, 2])
def test_what_is_left_after_suppression_has_its_true_length(backend, least):
    graph = """net (float[1, 30, 4] boxes, float[1, 3, 30] scores) => (int64[n, 3] kept, float[n, 4] picked) {
        kept = NonMaxSuppression(boxes, scores, most, overlap, least)
        rows = Gather <axis = 1> (kept, two)
        flat = Squeeze(boxes, zero)
        picked = Gather(flat, rows)
    }"""
    constants = {"most": [5], "overlap": np.float32([0.3]), "least": np.float32([least]), "two": 2, "zero": [0]}
    data = parse(graph, **constants).SerializeToString()
    rng = np.random.default_rng(0)
    feed = {"boxes": rng.random((1, 30, 4), np.float32), "scores": rng.random((1, 3, 30), np.float32)}
    for got, expected in zip(
        edgerun.load(data, backends=[backend, "CpuRef"]).run(feed), oracle(data, feed), strict=True
    ):
        np.testing.assert_array_equal(got, expected, strict=True)
