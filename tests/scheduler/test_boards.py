"""Faked Arm boards: which cores they have, and which work goes to which."""

import threading

import pytest

import edgerun
from edgerun import board
from edgerun.backends import cpu_ref
from edgerun.backends.cpu_acc.runtime import executable
from edgerun.backends.cpu_acc.runtime.loaded_driver import Runtime
from edgerun.codegen import targets
from tests.support.boards import PI_4, RK3399, RK3588, Cluster, FakeBoard
from tests.support.engine import (
    REF,
    assert_same_bits,
    block_until,
    branching,
    doubler,
    random_inputs,
    row,
    until,
    value,
)

V8 = {"neon"}
V8_2 = {"neon", "dotprod", "fullfp16"}
LITTLE = {0, 1, 2, 3}
both_boards = pytest.mark.parametrize(
    ("clusters", "big"), [(RK3588, {4, 5, 6, 7}), (RK3399, {4, 5})], ids=["RK3588", "RK3399"]
)


@pytest.fixture
def fake(tmp_path, monkeypatch):
    monkeypatch.setattr(Runtime, "_current", lambda: None)  # So that new helpers are hired.
    return lambda clusters: FakeBoard(clusters, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("clusters", "features", "name", "level_2_kib"),
    [
        (RK3588, V8_2, "cortex-a76", 512),
        (RK3588[:1], V8_2, "cortex-a55", 128),
        (RK3399, V8, "cortex-a72", 512),
        (RK3399[:1], V8, "cortex-a53", 128),
        (PI_4, V8, "cortex-a72", 256),
        ([Cluster(8, 1024, 0x410FD811, "", False)], V8_2 | {"i8mm", "bf16"}, "cortex-a720", 512),
        ([Cluster(8, 1024, 0x4E0F0D05 << 4, "2048K", False)], V8_2, "cortex-a76", 2048),  # Another maker's part 0xD05.
    ],
)
def test_code_is_tuned_for_the_fastest_core(fake, monkeypatch, clusters, features, name, level_2_kib):
    fake(clusters)
    monkeypatch.setattr(targets, "host_features", lambda: frozenset(features))
    target = targets.choose_target()
    assert (target.name, target.core.level_1_bytes, target.core.level_2_bytes) == (name, 32 << 10, level_2_kib << 10)


def test_a_board_is_named_with_its_cores(fake, monkeypatch, tmp_path):
    fake(RK3588)
    (tmp_path / "model").write_bytes(b"Radxa ROCK 5B\0")
    monkeypatch.setattr(board, "_DEVICE_TREE_MODEL", tmp_path / "model")
    assert board.board_name() == "Radxa ROCK 5B"
    assert board.describe_cores() == "4 x Cortex-A76 and 4 x Cortex-A55 (little)"


@both_boards
def test_a_direct_run_keeps_its_threads_on_big_cores(fake, monkeypatch, clusters, big):
    data = branching(size=200, channels=32)
    alone = edgerun.load(data, backends=["CpuAcc"], threads=1)
    [feed] = random_inputs(alone, 1)
    monkeypatch.setattr(Runtime, "_current", lambda: None)
    faked = fake(clusters)
    during = []
    run = executable.Context.run
    monkeypatch.setattr(executable.Context, "run", lambda *given: during.append(faked.affinity()) or run(*given))

    model = edgerun.load(data, backends=["CpuAcc"])
    assert_same_bits(model.run(feed), alone.run(feed))
    assert during == [big, faked.cores]
    assert faked.affinity() == faked.cores
    helpers = model._plan.stages[0].executable.runtime._helpers
    assert len(helpers) == len(big) - 1
    block_until(lambda: all(faked.affinity(helper) == big for helper in helpers))


@pytest.fixture
def affinities(gate, monkeypatch):
    """The threads that each request has run on."""
    threads = {}
    run = cpu_ref.Context.run

    def recording(context, buffers, control=None):
        threads.setdefault(buffers[0].flat[0], []).append(threading.current_thread())
        return run(context, buffers, control)

    monkeypatch.setattr(cpu_ref.Context, "run", recording)
    return threads


@both_boards
async def test_an_engine_has_a_worker_for_each_core(fake, clusters, big):
    data = doubler()
    edgerun.load(data, backends=["CpuAcc"])
    faked = fake(clusters)
    async with edgerun.open_engine() as engine:
        await engine.load(data, backends=["CpuAcc"])
        workers = engine._scheduler.devices.pool("CpuAcc")._threads
        await until(lambda: set(workers) <= set(faked.pinned))
        assert [faked.affinity(worker) for worker in workers] == [big] * len(big) + [LITTLE] * 4


async def fill_big_cores(engine, gate, spawn, big, **options):
    net = await engine.load(doubler(), **REF)
    pool = engine._scheduler.devices.pool("CpuRef")
    await until(lambda: len(pool._sleepers) + len(pool._little_sleepers) == pool.workers)
    gate.hold(*range(1, 10))
    for key in range(1, len(big) + 1):
        await spawn(net.infer, row(key), **options)
        await gate.reached(key)
    return net


@both_boards
async def test_little_cores_take_whole_requests_until_a_big_one_is_free(fake, gate, affinities, spawn, clusters, big):
    faked = fake(clusters)
    async with edgerun.open_engine(workers={"CpuRef": len(faked.cores)}) as engine:
        net = await fill_big_cores(engine, gate, spawn, big)
        assert gate.cores[1] == len(big)
        extra = await spawn(net.infer, row(9))
        await gate.reached(9)
        assert gate.cores[9] == 1
        gate.release(1)
        await until(lambda: gate.entered.count(9) == 2)
        gate.release()
        assert value(await extra) == 18
    assert [faked.affinity(thread) for thread in affinities.pop(9)] == [LITTLE, big]
    assert all(faked.affinity(thread) == big for [thread] in affinities.values())


@both_boards
async def test_urgent_work_moves_lesser_work_to_a_little_core(fake, gate, affinities, spawn, clusters, big):
    faked = fake(clusters)
    async with edgerun.open_engine(workers={"CpuRef": len(faked.cores)}) as engine:
        net = await fill_big_cores(engine, gate, spawn, big, priority="low")
        await spawn(net.infer, row(9), priority="high")
        await until(lambda: len(gate.entered) == len(big) + 2)
        where = {key: [faked.affinity(thread) for thread in threads] for key, threads in affinities.items()}
        gate.release()
    assert (where[9], where[len(big)]) == ([big], [big, LITTLE])


@both_boards
async def test_a_stream_on_every_core_gives_every_answer(fake, clusters, big):
    faked = fake(clusters)
    async with edgerun.open_engine(workers={"CpuRef": len(faked.cores)}) as engine:
        net = await engine.load(doubler(), **REF)
        async with net.stream([row(i) for i in range(500)]) as results:
            assert [value(outputs) async for outputs in results] == list(range(0, 1000, 2))
