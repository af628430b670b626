"""CpuAcc's programs that compute only what has changed. Tasks with `incremental` are in tasks/test_incremental.py."""

import os
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from edgerun.backends import Control
from edgerun.backends.cpu_acc.runtime import executable, fallback, kept, limits
from edgerun.backends.cpu_acc.runtime.limits import Limits
from edgerun.graph.shades import Shades
from edgerun.model import plan_without_engine
from edgerun.network.camera_state import CameraState
from edgerun.options import TaskOptions
from edgerun.tasks.processing import open_for_task
from tests.support import exports, networks
from tests.support.arm import targets_under_test
from tests.support.builder import Builder
from tests.support.guards import guarded
from tests.support.random_networks import random_network

pytestmark = pytest.mark.usefixtures("emulators")

TARGETS = targets_under_test()
SEEDS = int(os.environ.get("EDGERUN_SEEDS", 24))  # Raise it to search further.


@pytest.fixture
def exact(monkeypatch):
    """Limits of zero, and no plain runs."""
    monkeypatch.setattr(Limits, "_tight_limit", lambda *_: 0)
    monkeypatch.setattr(fallback, "busy_share", lambda _: 2)


def plan_of(model, **options):
    file = open_for_task(model, TaskOptions(incremental=True, **{"threads": 1} | options), ())
    return plan_without_engine(replace(file, shades=Shades(black=0, level=1 / 255)))


def with_patches(picture, builder, count):
    """A copy with random contents in a few random boxes, some of one value and some at an edge."""
    changed = picture.copy()
    for _ in range(count):
        starts = [builder.choice(0, side - 1, *[builder.integer(0, side - 1)] * 4) for side in picture.shape]
        box = tuple(slice(start, start + builder.choice(1, 3, 12)) for start in starts)
        changed[box] = builder.random(changed[box].shape, picture.dtype)
    return changed


def assert_same_bits(got, want):
    assert [x.tobytes() for x in got] == [x.tobytes() for x in want]


def follow_changes(plan, picture, seed):
    """Check each frame against a plain run, and return the share of the work that each took."""
    builder, camera, shares = Builder(seed), CameraState(), []
    for count in (0, 1, 1, 0, 3, 10, 1):
        picture = with_patches(picture, builder, count)
        assert_same_bits(plan.run((picture,), camera), plan.run((picture,)))
        shares.append(camera.share)
    return shares


@pytest.mark.parametrize("seed", range(SEEDS))
def test_with_limits_of_zero_a_random_network_gives_the_bits_of_a_plain_run(seed, exact, monkeypatch):
    """The seeds take the targets in turn. An access past the end of the state or the arena ends the process."""
    for module in (executable, kept):
        monkeypatch.setattr(module, "allocate", lambda size: guarded(size, at_end=seed % 4 > 0))
    model, [picture] = random_network(seed, ("float32", "int8", "int8")[seed % 3])
    precision = {"fast_math": seed % 4 == 1, "fp16": seed % 5 == 2}
    plan = plan_of(model, cpu_target=TARGETS[seed // 2 % len(TARGETS)], threads=1 + seed % 2 * 2, **precision)
    follow_changes(plan, picture, seed)


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("yolo", "int8", {"threads": 4}),
        ("resnet", "int8", {"cpu_target": TARGETS[-1]}),
        ("mobilenet", "float32", {"force_unsupported": ("ADD",)}),
        ("transformer", "float32", {}),
    ],
)
def test_so_do_the_usual_networks(name, dtype, options, exact):
    model, [picture] = getattr(networks, name)(dtype, size=96)
    follow_changes(plan_of(model, **options), picture, seed=0)


@cache
def detector():
    return plan_of(exports.detector(256, 256))


def scene(seed=0):
    return (exports.blotches(256, 256, seed)[np.newaxis] / 255).astype(np.float32)


def with_square(picture, place):
    changed = picture.copy()
    changed[0, place : place + 12, 100:112] = 1
    return changed


def test_a_small_change_takes_a_small_share_of_the_work():
    camera, shares = CameraState(), []
    for picture in (scene(), scene(), with_square(scene(), 50)):
        detector().run((picture,), camera)
        shares.append(camera.share)
    assert shares[0] == pytest.approx(1, abs=1e-3)
    assert shares[1] < 0.03 < shares[2] < 0.4


def test_noise_is_passed_over_until_the_refresh_has_made_every_bit_right():
    camera = CameraState()
    [first] = detector().run((scene(),), camera)
    noisy = scene() + np.random.default_rng(0).normal(0, 2 / 255, scene().shape).astype(np.float32)
    answers = [detector().run((noisy,), camera) for _ in range(kept.REFRESH_FRAMES)]
    assert_same_bits(answers[0], [first])
    assert_same_bits(answers[-1], detector().run((noisy,)))
    assert answers[-1][0].tobytes() != first.tobytes()


def test_while_nothing_moves_a_refresh_does_not_spread_to_later_layers(monkeypatch):
    monkeypatch.setattr(limits, "_TIGHT_TOLERANCE", 1e-4)  # So that the noise of a refreshed row passes every limit.
    monkeypatch.setattr(limits, "_LOOSE_TOLERANCES", {1: 1e-4})
    camera = CameraState()
    shares = []
    for seed in range(30):
        noise = np.random.default_rng(seed).normal(0, 1 / 255, scene().shape).astype(np.float32)
        detector().run((scene() + noise,), camera)
        shares.append(camera.share)
    assert np.mean(shares[1:]) < 2 / kept.REFRESH_FRAMES


def test_slow_drift_does_not_add_up():
    """Each step is far under the limit, and no refresh has reached the last layers yet."""
    camera = CameraState()
    for step in range(41):
        picture = scene() * np.float32(1 - step / 200)
        [got] = detector().run((picture,), camera)
    [want], [first] = detector().run((picture,)), detector().run((scene(),))
    assert np.abs(got - want).mean() < np.abs(first - want).mean() / 4


def test_a_scene_that_changes_everywhere_gets_plain_runs_while_that_lasts(monkeypatch):
    begun = []
    begin = kept.Kept.begin
    monkeypatch.setattr(kept.Kept, "begin", lambda self: (begun.append(self), begin(self)))
    camera = CameraState()
    for seed in range(100):
        [got] = detector().run((scene(seed),), camera)
    assert len(begun) < 6
    assert np.allclose(got, detector().run((scene(99),))[0], atol=0.05)
    for _ in range(2):
        detector().run((scene(99),), camera)
    assert camera.share < 0.05


def test_a_light_that_is_switched_off_tightens_the_limits():
    def share_for_a_faint_newcomer(*earlier):
        camera = CameraState()
        newcomer = earlier[-1].copy()
        newcomer[0, 96:128, 96:128] += 2 / 255
        for picture in (*earlier, newcomer):
            detector().run((picture,), camera)
        return camera.share

    lit, dark = scene(), scene() / 32
    assert share_for_a_faint_newcomer(lit, lit) < 0.03 < share_for_a_faint_newcomer(lit, lit, dark, dark) < 0.5


def test_a_run_that_is_stopped_resumes_and_one_that_is_given_up_spoils_nothing(exact):
    plan, camera = detector(), CameraState()
    [stage] = plan.stages
    plan.run((scene(),), camera)
    for place, stops in ((10, 10**6), (60, 20), (110, 10**6), (160, 1), (160, 10**6)):
        picture = with_square(scene(), place)
        workspace = plan.begin((picture,), camera)
        is_done = any(workspace.run_stage(stage, Control(stop=1)) for _ in range(stops))
        assert is_done == (stops > 20)
        if is_done:
            assert_same_bits(workspace.results(), plan.run((picture,)))
        plan.end(workspace)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e38])
def test_a_wild_value_leaves_no_trace_once_it_has_gone(value):
    wild = scene()
    wild[0, 40, 40] = value
    for pictures in ((wild, scene()), (scene(), wild, scene())):
        camera = CameraState()
        answers = [detector().run((picture,), camera)[0] for picture in pictures]
        assert np.allclose(answers[-1], detector().run((scene(),))[0], atol=0.05)
