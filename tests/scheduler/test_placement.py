"""Split, replicate and auto. Most run on made-up timings, with CpuRef standing in for a second device."""

import random
from collections import Counter

import pytest

import edgerun
from edgerun.ops.arithmetic import FloorDiv
from edgerun.ops.unary import Neg
from edgerun.scheduler import placement
from edgerun.scheduler.measure import stream_rates
from tests.support.builder import Builder
from tests.support.engine import accumulator, branching, collect, doubler, random_inputs, row, until, value
from tests.support.oracle import assert_close, litert

PAIR = ["CpuAcc", "CpuRef"]


class Timings:
    """What measuring would find. `rates` is for a stream on each device, split and replicated."""

    def __init__(self):
        self.operators = {"CpuAcc": [1] * 9, "CpuRef": [1] * 9}
        self.rates = {"CpuAcc": 10, "CpuRef": 10, "split": 10, "replicate": 10}
        self.trials = 0

    def operator_seconds(self, plan):
        return {node.index: self.operators[plan.stages[0].backend][node.index] for node in plan.graph.nodes}

    def trial(self, model, plans, options):
        self.trials += 1
        stages = plans[0].stages
        return self.rates["replicate" if len(plans) > 1 else "split" if len(stages) > 1 else stages[0].backend]


@pytest.fixture
def timings(monkeypatch, tmp_path):
    timings = Timings()
    monkeypatch.setenv("EDGERUN_CACHE", str(tmp_path))
    monkeypatch.setattr(placement, "operator_seconds", timings.operator_seconds)
    monkeypatch.setattr("edgerun.scheduler.measure._trial", timings.trial)
    return timings


def layout(net):
    return [(stage.replica, stage.backend, len(stage.operators)) for stage in net.plan]


@pytest.mark.parametrize(
    ("operators", "rates", "want"),
    [
        ({"CpuRef": [2, 2, 2, 2, 1]}, {"CpuAcc": 40}, [(0, "CpuAcc", 4), (0, "CpuRef", 1)]),
        ({"CpuAcc": [9, 9, 1, 1, 1], "CpuRef": [1, 1, 9, 9, 9]}, {}, [(0, "CpuRef", 2), (0, "CpuAcc", 3)]),
    ],
    ids=["a faster device takes more", "each takes the end that suits it"],
)
async def test_split_makes_stages_of_equal_time(engine, timings, operators, rates, want):
    timings.operators |= operators
    timings.rates |= rates
    net = await engine.load(branching(), backends=PAIR, placement="split")
    (feed,) = random_inputs(net, 1)
    assert layout(net) == want
    assert_close(await net.infer(feed), litert(branching())(feed))


@pytest.mark.parametrize(
    ("rates", "want"),
    [
        ({"CpuRef": 11}, [(0, "CpuRef", 2)]),
        ({"split": 15, "replicate": 14}, [(0, "CpuAcc", 1), (0, "CpuRef", 1)]),
        ({"split": 14, "replicate": 15}, [(0, "CpuAcc", 2), (1, "CpuRef", 2)]),
        ({"CpuAcc": 100, "split": 101, "replicate": 102}, [(0, "CpuAcc", 2)]),
    ],
    ids=["one device", "split", "replicate", "a gain within the noise"],
)
async def test_auto_keeps_what_measures_best(engine, timings, rates, want):
    timings.rates |= rates
    assert layout(await engine.load(doubler(), backends=PAIR, placement="auto")) == want


async def test_a_request_goes_to_the_replica_that_will_finish_it_first(engine, timings, gate, spawn):
    timings.operators = {"CpuRef": [2, 2], "CpuAcc": [5, 5]}
    net = await engine.load(doubler(), backends=PAIR, placement="replicate")
    gate.hold(1)
    calls = [await spawn(net.infer, row(i)) for i in (1, 2, 3)]  # On CpuRef they would end at 4, 8 and 12.
    assert value(await calls[2]) == 6
    gate.release()
    await until(lambda: all(call.done for call in calls))
    assert gate.entered == [1, 2]


@pytest.mark.parametrize("how", ["replicate", "auto"])
async def test_a_stateful_network_goes_whole_to_the_quickest_device(engine, timings, how):
    timings.operators["CpuAcc"], timings.rates["replicate"] = [2] * 9, 100
    net = await engine.load(accumulator(), backends=PAIR, placement=how)
    assert [stage.backend for stage in net.plan] == ["CpuRef"]


async def test_a_model_is_measured_once_for_a_machine_and_its_workers(timings):
    async def measures(data, how, workers):
        before = timings.trials
        async with edgerun.open_engine(workers={"CpuAcc": workers}) as engine:
            await engine.load(data, backends=PAIR, placement=how)
        return timings.trials > before

    assert await measures(doubler(), "auto", 1)
    assert not await measures(doubler(), "auto", 1)
    assert not await measures(doubler(), "split", 1)
    assert await measures(doubler(), "auto", 2)
    assert await measures(accumulator(), "auto", 1)


@pytest.mark.parametrize("backends", [None, ["CpuAcc"]])
@pytest.mark.parametrize("how", ["split", "replicate", "auto"])
async def test_with_one_device_nothing_is_measured_or_given_to_the_fallback(
    engine, timings, monkeypatch, backends, how
):
    monkeypatch.setattr("edgerun.backends.gpu_acc.devices.has_real_gpu", lambda: False)
    assert layout(await engine.load(doubler(), backends=backends, placement=how)) == [(0, "CpuAcc", 2)]
    assert timings.trials == 0


async def test_a_model_that_cannot_run_on_made_up_inputs_says_so(engine):
    b = Builder()
    data = b.build([b.op(FloorDiv(), b.constant([12]), b.input((1,), "int32")), b.op(Neg(), b.input((1,)))])
    with pytest.raises(edgerun.ConfigError, match=r"cannot be timed on made-up inputs .* use preference"):
        await engine.load(data, backends=PAIR, placement="auto")


@pytest.mark.parametrize(("how", "replicas"), [("split", [0, 0]), ("replicate", [0, 1])])
@pytest.mark.usefixtures("gpu")
async def test_real_measurements_spread_a_network_over_the_gpu_and_the_cpu(monkeypatch, how, replicas):
    monkeypatch.setattr("edgerun.scheduler.measure._TRIAL_SECONDS", 0.01)
    async with edgerun.open_engine() as engine:
        net = await engine.load(doubler(), backends=["GpuAcc", "CpuAcc", "CpuRef"], placement=how)
        results = await collect(net, [row(i) for i in range(40)])
    assert [stage.replica for stage in net.plan] == replicas
    assert {stage.backend for stage in net.plan} == {"GpuAcc", "CpuAcc"}
    assert [value(outputs) for outputs in results] == list(range(0, 80, 2))


def test_a_change_of_the_machines_speed_in_mid_survey_does_not_decide_it(monkeypatch):
    speeds = iter([100] * 5 + [50] * 5)  # It halves between the two trials of the middle round.
    monkeypatch.setattr(
        "edgerun.scheduler.measure._trial", lambda _, plans, __: next(speeds) * (0.9 + 0.1 * len(plans))
    )
    rates = stream_rates(None, {"alone": ["cpu"], "replicate": ["cpu", "gpu"]}, None, rounds=5)
    assert rates["replicate"] / rates["alone"] == pytest.approx(1.1)


@pytest.mark.parametrize("seed", range(10))
def test_a_small_gain_is_found_in_noise_and_little_time_goes_to_a_hopeless_plan(monkeypatch, seed):
    rng = random.Random(seed)
    trials = Counter()

    def trial(model, rate, options):
        trials[rate] += 1
        return rate * rng.lognormvariate(0, 0.08)

    monkeypatch.setattr("edgerun.scheduler.measure._trial", trial)
    rates = stream_rates(None, {"gpu": 15, "cpu": 100, "replicate": 108}, None)
    assert max(rates, key=rates.get) == "replicate"
    assert trials[15] == 5
