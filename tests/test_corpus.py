"""Real models give LiteRT's answers, and come with the labels that their authors packed."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

import edgerun
from edgerun.formats.tflite import read_module
from edgerun.formats.tflite.metadata import read_metadata
from tests.support.oracle import assert_close, litert


def noise(model, seed=0):
    rng = np.random.default_rng(seed)
    return [
        rng.random(spec.shape, np.float32)
        if spec.dtype.kind == "f"
        else rng.integers(np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max, spec.shape, spec.dtype, endpoint=True)
        for spec in model.inputs
    ]


def rms(x):
    return np.sqrt(np.mean(np.square(x, dtype=np.float64)))


@cache
def litert_answers(path):
    """Inputs for a model, and the outputs of LiteRT's reference kernels and of its fast ones."""
    data = path.read_bytes()
    feed = noise(edgerun.load(path, backends=["CpuRef"]))
    fast = litert(data, reference=False)(feed)
    if max(map(rms, fast)) < 1e-6:  # It sees nothing in noise, so only the far tail of a sigmoid would be compared.
        portrait = Image.open(path.parents[1] / "images/astronaut.png").convert("RGB").resize(feed[0].shape[2:0:-1])
        feed = [np.asarray(portrait, np.float32)[None] / 255]
        fast = litert(data, reference=False)(feed)
    try:
        return feed, litert(data)(feed), fast
    except RuntimeError:  # Only XNNPACK has MediaPipe's custom operators.
        return feed, fast, fast


def test_cpu_ref_gives_litert_answers_on_every_model(corpus, subtests):
    """Integers are exact. Floats, whose rounding builds up along a network, are as close as LiteRT's own kernels."""
    paths = sorted(corpus.glob("models/*.tflite"))
    assert paths
    for path in paths:
        with subtests.test(path.stem):
            model = edgerun.load(path, backends=["CpuRef"])
            feed, want, fast = litert_answers(path)
            for ours, exact, theirs in zip(model.run(feed), want, fast, strict=True):
                assert (ours.shape, ours.dtype) == (exact.shape, exact.dtype)
                if exact.dtype.kind == "f":
                    assert rms(ours - exact) <= 2 * rms(theirs - exact) + 1e-4 * rms(exact)
                else:
                    np.testing.assert_array_equal(ours, exact)


def test_cpu_acc_runs_every_model_and_is_as_close_to_litert_as_its_own_fast_kernels(corpus, subtests):
    """Rounding builds up along a network, so the measure is how far LiteRT's fast kernels end from its reference."""
    paths = sorted(corpus.glob("models/*.tflite"))
    assert paths
    for path in paths:
        with subtests.test(path.stem):
            model = edgerun.load(path, backends=["CpuAcc", "CpuRef"])
            assert [stage.backend for stage in model.plan] == ["CpuAcc"], [stage.notes for stage in model.plan]
            feed, want, fast = litert_answers(path)
            for ours, exact, theirs in zip(model.run(feed), want, fast, strict=True):
                assert (ours.shape, ours.dtype) == (exact.shape, exact.dtype)
                rounding = 1e-4 * rms(exact) if exact.dtype.kind == "f" else 0.5
                wide = exact.astype(np.float64)
                assert rms(ours - wide) <= 2 * rms(theirs - wide) + rounding


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_an_lstm_keeps_its_state_until_it_is_reset(corpus, backend):
    path = corpus / "models/mnist_lstm_float32.tflite"
    model, oracle = edgerun.load(path, backends=[backend]), litert(path.read_bytes())
    feed = noise(model)
    results = [model.run(feed) for _ in range(3)]
    for out in results:
        assert_close(out, oracle(feed))
    assert not np.array_equal(results[0][0], results[1][0])
    assert_close(model.session().run(feed), results[0], relative=0)
    model.reset()
    assert_close(model.run(feed), results[0], relative=0)


def test_a_batch_gives_the_answers_of_its_items(corpus):
    path = corpus / "models/tiny_resnet8_int8.tflite"
    one, three = edgerun.load(path), edgerun.load(path, input_shapes=[(3, 32, 32, 3)])
    (batch,) = noise(three)
    assert_close(three.run(batch), [np.concatenate([one.run(image[None])[0] for image in batch])])


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        ("mobilenet_v1_025_224_uint8", "imagenet_1001"),
        ("ssd_mobilenet_v1_coco_300_uint8", "coco_90"),
        ("deeplabv3_257_float32", "pascal_voc_21"),
        ("yamnet_int8", "yamnet_521"),
    ],
)
def test_packed_labels_and_normalisation(corpus, model, labels):
    data = (corpus / f"models/{model}.tflite").read_bytes()
    found = read_metadata(read_module(data), data)
    assert found.labels.splitlines() == (corpus / f"labels/{labels}.txt").read_bytes().splitlines()
    assert found.mean == found.std == (() if model.startswith("yamnet") else (127.5,))


def test_an_edge_tpu_model_is_told_so(corpus):
    with pytest.raises(edgerun.ModelError, match=r"edgetpu\.tflite: this model is compiled for the Edge TPU"):
        edgerun.load(corpus / "refused/split_concat_edgetpu.tflite")
