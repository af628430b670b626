"""`fp16` and `bf16` on the Arm cores that compute in them: what is narrowed, and what that costs."""

import numpy as np
import pytest

import edgerun
from edgerun.ops.arithmetic import Mul
from edgerun.ops.convolution import Conv2D
from edgerun.ops.normalization import Softmax
from edgerun.ops.window import Padding
from tests.ops.cases import CASES
from tests.support import layers, networks
from tests.support.arm import targets_under_test
from tests.support.builder import Builder
from tests.support.oracle import assert_close, litert
from tests.support.precision import TRADES, errors

pytestmark = [
    pytest.mark.usefixtures("emulators"),
    pytest.mark.skipif("cortex-a720" not in targets_under_test(), reason="this Arm lacks some of the instructions"),
]
# A few times the step of each type, which is 1e-3 and 8e-3 of a value.
TOLERANCES = {"fp16": 5e-3, "fp16 and fast_math": 2e-2, "bf16": 2e-2}


def load(model, trade):
    return edgerun.load(model, backends=["CpuAcc", "CpuRef"], threads=1, **TRADES[trade])


@pytest.mark.parametrize("trade", TOLERANCES)
@pytest.mark.parametrize("name", ["yolo", "mobilenet"])
def test_a_network_stays_close_and_its_plan_says_what_is_narrowed(name, trade):
    model, feed = getattr(networks, name)("float32", size=32)
    narrow = load(model, trade)
    assert "the body of the network" in narrow.plan[0].notes[0]
    assert_close(narrow.run(feed), litert(model)(feed), relative=TOLERANCES[trade])


@pytest.mark.parametrize("trade", TOLERANCES)
@pytest.mark.parametrize("seed", range(6))
def test_odd_shapes(seed, trade):
    b = Builder(seed)
    x = b.input((b.integer(1, 2), b.integer(3, 17), b.integer(3, 17), b.integer(1, 30)))
    x = layers.conv(b, x, b.integer(1, 50), b.choice(1, 3), b.choice(1, 2), layers.random_activation(b))
    x = layers.depthwise(b, x, b.choice(3, 5), b.choice(1, 2))
    model = b.build(layers.conv(b, layers.conv(b, x, b.integer(1, 50), 3), 5))
    assert_close(load(model, trade).run(b.feed), litert(model)(b.feed), relative=TOLERANCES[trade])


@pytest.mark.parametrize("case", [c for c in CASES if "float32" in c.name][::9], ids=lambda case: case.name)
def test_a_lone_operator_is_the_head_and_so_keeps_float32(case):
    model, feed = case.build(0)
    want = edgerun.load(model, backends=["CpuRef"]).run(feed)
    assert_close(load(model, "fp16").run(feed), want, relative=2e-3)  # Its weights may be stored as float16.


def pointwise(b, x, weights):
    weights = np.array(weights, np.float32)[:, None, None]
    return b.op(Conv2D(Padding.VALID, 1, 1), x, b.constant(weights), b.constant(np.zeros(len(weights), np.float32)))


def test_a_long_sum_keeps_its_small_terms():
    b = Builder()
    x = b.input((1, 2, 2, 8192), data=np.ones(4 * 8192))  # In float16, adding 1 to 2048 changes nothing.
    model = b.build(pointwise(b, pointwise(b, x, np.ones((8, 8192))), np.eye(8)))
    assert set(load(model, "fp16").run(b.feed)[0].flat) == {8192}


def test_large_values_in_the_head_and_in_a_softmax_do_not_overflow():
    b = Builder()
    x = b.input((1, 2, 2, 8), data=np.arange(32) * 30)
    body = pointwise(b, x, np.eye(8))
    squares = b.op(Softmax(1.0), b.op(Mul(), body, body))
    model = b.build([pointwise(b, body, 1000 * np.eye(8)), pointwise(b, squares, np.eye(8))])
    assert_close(load(model, "fp16").run(b.feed), litert(model)(b.feed))


@pytest.mark.parametrize("trade", ["fp16 and fast_math", "bf16"])
@pytest.mark.parametrize(
    ("name", "photos", "limits"),
    [
        ("mobilenet_v1_025_224_float32", ["coffee.png"], {"other top class": 0, "score": 0.1}),
        ("tiny_resnet8_float32", ["chelsea.png", "rocket.jpg"], {"other top class": 0, "score": 0.05}),
        (
            "face_detection_short_range_float16",
            ["astronaut.png", "signer.png"],
            {"objects more or fewer": 0, "1 - box overlap": 0.02},
        ),
    ],
    ids=["imagenet", "cifar", "faces"],
)
def test_real_models_find_the_same_in_photos(corpus, name, photos, limits, trade):
    """In these photos one class is clearly ahead. Two that nearly tie may change places; see docs/performance.md."""
    found = errors(corpus, name, trade, [corpus / "images" / photo for photo in photos])
    assert found.keys() == limits.keys()
    assert all(found[measure] <= limit for measure, limit in limits.items()), found
