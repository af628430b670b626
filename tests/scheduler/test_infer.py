"""What goes into a request and what comes out."""

import numpy as np
import pytest
import trio

import edgerun
from edgerun.ops.arithmetic import Add, FloorDiv, Sub
from tests.support.builder import Builder
from tests.support.engine import REF, assert_same_bits, branching, doubler, random_inputs, row, value
from tests.support.oracle import assert_close, litert


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("threads", [0, 1, 3])
async def test_infer_gives_the_bits_of_run_under_mixed_load(dtype, threads):
    data = branching(dtype, size=64, channels=32)
    model = edgerun.load(data, backends=["CpuAcc"], threads=1)
    feeds, got = random_inputs(model, 6), {}

    async def client(i):
        got[i] = [await net.infer(feeds[i], priority=("low", "medium", "high")[i % 3]) for _ in range(10)]

    async with edgerun.open_engine(workers={"CpuAcc": 2}) as engine, trio.open_nursery() as nursery:
        net = await engine.load(data, backends=["CpuAcc"], threads=threads)
        assert (net.inputs, net.outputs, net.plan) == (model.inputs, model.outputs, model.plan)
        for i in range(len(feeds)):
            nursery.start_soon(client, i)
    for i, feed in enumerate(feeds):
        for outputs in got[i]:
            assert_same_bits(outputs, model.run(feed))


async def test_results_match_litert(engine):
    net = await engine.load(branching(), backends=["CpuAcc"])
    (feed,) = random_inputs(net, 1)
    assert_close(await net.infer(feed), litert(branching())(feed))


async def test_inputs_and_outputs_go_by_name(engine):
    b = Builder()
    x, y = b.input((1, 4)), b.input((1, 4))
    difference = b.op(Sub(), x, y)
    net = await engine.load(b.build(difference), **REF)
    outputs = await net.infer({y.name: row(1), x.name: row(5)})
    assert outputs[difference.name] is outputs[0]
    assert value(outputs) == 4


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def strided(x):
    return np.repeat(x, 2, axis=1)[:, ::2]


def float64(x):
    return x.astype(np.float64)


@pytest.mark.parametrize("arrange", [unaligned, read_only, strided, float64])
async def test_an_input_may_have_any_layout_and_is_left_alone(engine, arrange):
    net, x = await engine.load(doubler(), backends=["CpuAcc"]), np.float32([[1, 2, 3, 4]])
    given = arrange(x)
    assert_same_bits(await net.infer(given), [2 * x])
    np.testing.assert_array_equal(given, x)


async def test_an_input_buffer_is_an_input(net):
    buffer = net.input_buffer()
    buffer.array[:] = 3
    assert value(await net.infer(buffer)) == 6


async def test_results_are_the_callers_to_keep(net):
    results = [await net.infer(row(i)) for i in range(5)]
    assert [value(outputs) for outputs in results] == [0, 2, 4, 6, 8]


async def test_a_model_with_nothing_to_run_answers_with_copies(engine):
    b = Builder()
    x = b.input((1, 4))
    net = await engine.load(b.build([x, b.op(Add(), b.constant([1.0]), b.constant([2.0]))]), **REF)
    given = row(7)
    outputs = await net.infer(given)
    assert net.plan == ()
    assert_same_bits(outputs, [given, np.float32([3])])
    assert not np.shares_memory(outputs[0], given)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (np.zeros((1, 5), np.float32), {}, r"must be float32\[1, 4\], but got float32\[1, 5\]"),
        (np.zeros((1, 4), np.uint8), {}, r"must be float32\[1, 4\], but got uint8\[1, 4\]"),
        ([row(1), row(2)], {}, "takes 1 input"),
        (row(1), {"priority": "hihg"}, "unknown priority 'hihg'. Did you mean 'high'"),
        (row(1), {"timeout": -1}, "timeout must be a number of seconds"),
        (row(1), {"timeout": float("nan")}, "timeout must be a number of seconds"),
        (row(1), {"timeout": "1"}, "timeout must be a number of seconds"),
    ],
)
async def test_a_bad_request_is_refused(net, inputs, options, message):
    with pytest.raises(edgerun.InputError, match=message):
        await net.infer(inputs, **options)
    assert value(await net.infer(row(1))) == 2


async def test_a_request_that_fails_on_its_data_fails_alone(engine, gate, spawn):
    b = Builder()
    net = await engine.load(b.build(b.op(FloorDiv(), b.constant([12]), b.input((1,), "int32"))), **REF)
    gate.hold(4)
    before, bad, after = [await spawn(net.infer, np.int32([divisor])) for divisor in (4, 0, 6)]
    gate.release()
    with pytest.raises(edgerun.InputError, match="division by zero"):
        await bad
    assert [value(await before), value(await after)] == [3, 2]


async def test_a_crash_in_a_backend_is_a_backend_error_with_its_cause(net, gate):
    gate.failures[1] = MemoryError()
    with pytest.raises(edgerun.BackendError, match="model failed on CpuRef: MemoryError") as caught:
        await net.infer(row(1))
    assert caught.value.__cause__ is gate.failures[1]
    assert value(await net.infer(row(2))) == 4


async def test_an_error_leaves_the_engine_and_a_stream_bare():
    with pytest.raises(KeyError):
        async with edgerun.open_engine() as engine:
            net = await engine.load(doubler(), **REF)
            async with net.stream([row(1)] * 9):
                raise KeyError


async def test_the_callers_own_exception_group_is_kept():
    group = ExceptionGroup("mine", [KeyError()])
    with pytest.raises(ExceptionGroup, match="mine") as caught:
        async with edgerun.open_engine():
            raise group
    assert caught.value.exceptions == group.exceptions
