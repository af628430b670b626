"""Opening an engine, and loading models while others run."""

import os
import signal
from contextlib import closing
from pathlib import Path

import pytest

import edgerun
from edgerun import child
from tests.support.census import Census
from tests.support.engine import REF, doubler, row, until, value


@pytest.fixture
def compilers(monkeypatch):
    """The compilers' processes, each paused as it starts."""
    processes, spawn = [], child._spawn

    def paused(niceness):
        process = spawn(niceness)
        process.send_signal(signal.SIGSTOP)
        processes.append(process)
        return process

    monkeypatch.setattr(child, "_spawn", paused)
    yield processes
    for process in processes:
        process.kill()


@pytest.fixture
async def loading(engine, net, spawn, compilers):
    """A load that is under way in a paused process, beside `net`."""
    census = Census()
    call = await spawn(engine.load, doubler(), backends=["CpuAcc"], cache=False)
    await until(lambda: compilers)
    yield call
    compilers[0].kill()
    await until(lambda: call.done)
    assert census.new_descriptors() == []


async def test_others_run_while_a_child_process_compiles(net, loading, compilers):
    assert value(await net.infer(row(1))) == 2
    compilers[0].send_signal(signal.SIGCONT)
    assert value(await (await loading).infer(row(2))) == 4
    assert compilers[0].returncode is not None


async def test_cancelling_a_load_kills_its_compiler(engine, loading, compilers):
    loading.cancel()
    await until(lambda: loading.done)
    assert compilers[0].returncode == -signal.SIGKILL
    assert list(engine.statistics().models) == ["model"]


async def test_a_compiler_that_dies_fails_only_its_load(net, loading, compilers):
    compilers[0].kill()
    with pytest.raises(edgerun.BackendError, match="the compiler's process ended with status -9"):
        await loading
    assert value(await net.infer(row(1))) == 2


async def test_a_compiler_that_cannot_start_is_a_backend_error(engine, net, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    with pytest.raises(edgerun.BackendError, match="cannot be started: No such file"):
        await engine.load(doubler(), backends=["CpuAcc"], cache=False)


async def test_the_first_model_and_cached_ones_need_no_process(engine, monkeypatch):
    monkeypatch.setattr(child, "_spawn", pytest.fail)
    nets = [await engine.load(doubler(), backends=["CpuAcc"]) for _ in range(2)]
    assert [value(await net.infer(row(1))) for net in nets] == [2, 2]


def test_a_child_passes_on_results_and_errors():
    with closing(child.Child()) as process:
        assert process.call(os.getpid) != os.getpid()
        with pytest.raises(ValueError, match="hexadecimal"):
            process.call(bytes.fromhex, "z")
        assert process.call(bytes.fromhex, "41") == b"A"


async def test_networks_are_named_after_their_files_and_told_apart(engine, tmp_path):
    path = tmp_path / "door.tflite"
    path.write_bytes(doubler())
    nets = [await engine.load(path, name=name, **REF) for name in (None, None, "gate")]
    assert [net.name for net in nets] == ["door", "door-2", "gate"]


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (b"nonsense", {}, edgerun.ModelError, "model: "),
        (Path("absent.tflite"), {}, edgerun.ModelError, "absent.tflite: cannot read"),
        (doubler(), {"thread": 1}, edgerun.ConfigError, "unknown option 'thread'. Did you mean 'threads'"),
        (doubler(), {"backends": ["CpuAc"]}, edgerun.ConfigError, "unknown backend 'CpuAc'"),
    ],
    ids=["damaged", "absent", "option", "backend"],
)
async def test_a_failed_load_fails_alone(engine, net, model, options, error, message):
    with pytest.raises(error, match=message):
        await engine.load(model, **options)
    assert value(await net.infer(row(1))) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"worker": 2}, "unknown option 'worker'"),
        ({"workers": {"Cpu": 2}}, "unknown backend 'Cpu'"),
        ({"workers": {"CpuAcc": 0}}, "workers"),
        ({"queue_depth": 0}, "queue_depth"),
        ({"trace": f"{__file__}/trace.json"}, "trace: cannot write"),
        ({"dump_dir": f"{__file__}/dumps"}, "dump_dir: cannot make"),
    ],
)
async def test_bad_engine_options_are_refused(options, message):
    with pytest.raises(edgerun.ConfigError, match=message):
        async with edgerun.open_engine(**options):
            pytest.fail("it opened")
