"""A GPU that fails while a network runs on it."""

import threading

import pyopencl as cl
import pytest

import edgerun
from edgerun.backends.gpu_acc import executable
from edgerun.scheduler import scheduler
from tests.support.engine import PATIENCE, Gate, accumulator, doubler, row, until, value

pytestmark = pytest.mark.usefixtures("gpu")
BOTH = ["GpuAcc", "CpuRef"]


@pytest.fixture
def break_gpu(monkeypatch):
    def refuse(*_):
        raise cl.RuntimeError("clEnqueueNDRangeKernel failed: OUT_OF_RESOURCES")

    return lambda: monkeypatch.setattr(cl, "enqueue_nd_range_kernel", refuse)


@pytest.fixture
def replanning(monkeypatch):
    """Holds any planning that leaves the GPU out, until the event is set."""
    allowed, place = threading.Event(), scheduler.place

    def held(planner, options):
        assert "GpuAcc" in planner.backends or allowed.wait(PATIENCE)
        return place(planner, options)

    monkeypatch.setattr(scheduler, "place", held)
    return allowed


@pytest.mark.parametrize("declined", [[], [1]], ids=["whole", "split"])
async def test_requests_in_flight_fail_and_later_ones_run_elsewhere(
    engine, spawn, break_gpu, monkeypatch, caplog, declined
):
    net = await engine.load(doubler(), backends=BOTH, force_unsupported=declined)
    gpu = Gate(monkeypatch, executable.Context)
    gpu.hold(1)
    calls = [await spawn(net.infer, row(i)) for i in range(1, 7)]
    await gpu.reached(1)
    break_gpu()
    gpu.release()
    for call in calls[:4]:
        with pytest.raises(edgerun.BackendError, match=r"GpuAcc failed: .*OUT_OF_RESOURCES"):
            await call
    assert [value(await call) for call in calls[4:]] == [10, 12]  # These were still waiting for room.
    assert [stage.backend for stage in net.plan] == ["CpuRef"]
    (warning,) = caplog.messages
    assert warning.endswith("planning it again on CpuRef")
    assert engine.statistics().models["model"].failed == 4


async def test_state_survives_the_move(engine, break_gpu):
    net = await engine.load(accumulator(), backends=BOTH)
    await net.infer(row(1))
    break_gpu()
    with pytest.raises(edgerun.BackendError):
        await net.infer(row(10))
    assert value(await net.infer(row(100))) == 101


async def test_requests_wait_for_the_new_plan_within_their_timeouts(engine, spawn, break_gpu, replanning, mock_clock):
    net = await engine.load(doubler(), backends=BOTH)
    break_gpu()
    with pytest.raises(edgerun.BackendError):
        await net.infer(row(1))
    hurried, patient = await spawn(net.infer, row(2), timeout=5), await spawn(net.infer, row(3))
    closing = await spawn(net.aclose)
    mock_clock.jump(6)
    with pytest.raises(edgerun.DeadlineExceeded):
        await hurried
    replanning.set()
    assert value(await patient) == 6
    await closing


async def test_with_no_other_backend_the_network_closes_and_the_engine_goes_on(engine, net, break_gpu):
    stranded = await engine.load(doubler(), backends=["GpuAcc"], name="stranded")
    break_gpu()
    with pytest.raises(edgerun.BackendError, match="GpuAcc failed"):
        await stranded.infer(row(1))
    await until(lambda: "stranded" not in engine.statistics().models)
    with pytest.raises(edgerun.BackendError, match="stranded has no backend left: GpuAcc failed"):
        await stranded.infer(row(1))
    assert value(await net.infer(row(1))) == 2


async def test_a_fault_in_planning_again_ends_only_that_network(engine, net, break_gpu, monkeypatch):
    stranded = await engine.load(doubler(), backends=BOTH, name="stranded")
    monkeypatch.setattr(scheduler, "place", None)
    break_gpu()
    with pytest.raises(edgerun.BackendError, match="GpuAcc failed"):
        await stranded.infer(row(1))
    with pytest.raises(edgerun.BackendError, match="no backend left: planning failed: TypeError"):
        await stranded.infer(row(1))
    assert value(await net.infer(row(1))) == 2
