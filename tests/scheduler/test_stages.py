"""Networks that are cut into several stages."""

import pytest

import edgerun
from edgerun.ops.arithmetic import Add, Mul, Sub
from tests.support.builder import Builder
from tests.support.engine import (
    TWO_STAGES,
    assert_same_bits,
    branching,
    collect,
    doubler,
    jobs_on,
    random_inputs,
    row,
    until,
)
from tests.support.oracle import assert_close, litert


async def assert_streams_like_run(data, stages, **options):
    model = edgerun.load(data, **options)
    feeds = random_inputs(model, 24)
    async with edgerun.open_engine(workers={"CpuAcc": 2, "CpuRef": 2}) as engine:
        net = await engine.load(data, **options)
        results = await collect(net, feeds)
    assert [stage.backend for stage in net.plan] == stages
    for feed, outputs in zip(feeds, results, strict=True):
        assert_same_bits(outputs, model.run(feed))
    assert_close(results[-1], litert(data)(feeds[-1]))


@pytest.mark.parametrize("memory_import", [True, False])
@pytest.mark.parametrize(
    ("declined", "stages"),
    [([1], ["CpuAcc", "CpuRef", "CpuAcc"]), ([1, 3], ["CpuAcc", "CpuRef", "CpuAcc", "CpuRef", "CpuAcc"])],
)
async def test_branches_and_outputs_skip_stages(declined, stages, memory_import):
    options = {"backends": ["CpuAcc", "CpuRef"], "force_unsupported": declined, "memory_import": memory_import}
    await assert_streams_like_run(branching(), stages, **options)


@pytest.mark.parametrize("memory_import", [True, False])
@pytest.mark.usefixtures("gpu")
async def test_a_tensor_on_the_gpu_skips_a_stage_on_the_cpu(memory_import):
    b = Builder()
    x = b.input((4, 33))
    square = b.op(Mul(), x, x)
    data = b.build(b.op(Add(), b.op(Sub(), square, x), square))
    options = {"backends": ["GpuAcc", "CpuAcc"], "force_unsupported": [1], "memory_import": memory_import}
    await assert_streams_like_run(data, ["GpuAcc", "CpuAcc", "GpuAcc"], **options)


async def test_a_slow_stage_holds_back_the_one_before_it(gate, spawn):
    async with edgerun.open_engine(workers={"CpuAcc": 1, "CpuRef": 1}) as engine:
        net = await engine.load(doubler(), **TWO_STAGES)
        gate.hold(1)
        for _ in range(20):
            await spawn(net.infer, row(1))
        await gate.reached(1)
        await until(lambda: not jobs_on(engine, "CpuAcc"))
        begun = sum(request.workspace is not None for request in net._service._clients)
        gate.release()
    assert begun == 4  # Two slots in each stage.
