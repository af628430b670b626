"""`edgerun compile`, and loading what it writes."""

import contextlib
import json
import os
import pty
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trio
from click.testing import CliRunner

import edgerun
from edgerun import cache
from edgerun.backends import cpu_acc
from edgerun.child import Child, ChildLost
from edgerun.cli import main
from edgerun.codegen import jit
from edgerun.codegen.targets import TARGETS, runnable_targets
from edgerun.compat import Interpreter
from edgerun.network import bundle
from edgerun.ops.arithmetic import Add, Mul
from edgerun.ops.control_flow import CallOnce
from tests.support.engine import ROW, assert_same_bits, branching, random_inputs, row, value
from tests.support.oracle import assert_close, litert
from tests.support.subgraphs import Subgraph, initializer, model_of
from tests.support.vision import records_of, write_deployment, write_pictures

ROOT = Path(__file__).parent.parent
MODEL = branching(channels=3)
FEED = [np.random.default_rng(0).random((1, 12, 12, 3), np.float32)]
FOREIGN = next(name for name, target in TARGETS.items() if target.machine != runnable_targets()[0].machine)
WITHOUT_LLVM = "import sys; sys.modules['llvmlite'] = None\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGERUN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    monkeypatch.setattr(bundle.log, "handlers", [])


def compile_it(*flags, model=MODEL, output="m.edge"):
    Path("m.tflite").write_bytes(model)
    return CliRunner().invoke(main, ["compile", "m.tflite", "-o", output, "--cache", "false", *flags])


def compiled(*flags, model=MODEL):
    result = compile_it(*flags, model=model)
    assert result.exit_code == 0, result.output
    Path("m.tflite").unlink()
    return Path("m.edge")


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("flags", [[], ["--force-unsupported", "1"]], ids=["one stage", "three stages"])
@pytest.mark.parametrize("threads", [0, 1, 3])
def test_a_bundle_starts_without_llvm_or_a_cache(flags, threads):
    compiled(*flags)
    np.save("x.npy", FEED[0])
    python(
        f"{WITHOUT_LLVM}import edgerun, numpy as np\n"
        f"np.savez('y.npz', *edgerun.load('m.edge', threads={threads}).run(np.load('x.npy')))\n"
        f"assert ('edgerun.ops' in sys.modules) == {bool(flags)}"
    )
    assert_close(list(np.load("y.npz").values()), litert(MODEL)(FEED))
    assert not Path("cache").exists()


def test_tasks_engines_and_deployments_need_no_llvm_either(tmp_path):
    model = {"path": str(compiled()), "backends": None, "input": {"range": [0, 1]}}
    source = write_pictures(tmp_path, [np.zeros((20, 30, 3), np.uint8)])
    path = write_deployment(tmp_path, source, [{"type": "infer", "model": "m"}], {"m": model})
    path.write_text(path.read_text().replace('"backends": null, ', ""))
    printed = python(
        f"{WITHOUT_LLVM}import edgerun, numpy as np\n"
        "edgerun.load_task('m.edge', input={'range': [0, 1]}, output='raw')(np.zeros((9, 9, 3), 'u1'), color='bgr')\n"
        f"from edgerun.cli import main; main(['run', {str(path)!r}])"
    )
    assert "test: 1 frames" in printed
    assert len(records_of(path)[0]["results"]["m"]["outputs"]) == 3


def counter():
    """Gives the sum of the inputs so far, as an output apart from the variable."""
    b = Subgraph()
    b.unchecked(CallOnce(1))
    total = b.handle("total")
    result = b.op(Add(), b.input(ROW.shape), b.read(total, ROW))
    b.assign(total, result)
    return model_of(b.graph([b.op(Mul(), result, b.constant(1.0))]), initializer(total=row(10)))


def test_an_outlined_model_is_the_one_that_was_parsed():
    for data in (MODEL, branching("int8"), counter()):
        parsed = edgerun.load(data, backends=["CpuAcc"], cache=False)
        outlined = edgerun.load(compiled(model=data))
        assert not outlined._plan.graph.nodes
        assert (outlined.inputs, outlined.outputs, outlined.plan) == (parsed.inputs, parsed.outputs, parsed.plan)
        for feed in random_inputs(parsed, 3):
            by_name = {spec.name: x for spec, x in zip(parsed.inputs, feed, strict=True)}
            assert_same_bits(outlined.run(by_name), parsed.run(feed))
    outlined.reset()
    assert [value(outlined.run(row(2))) for _ in range(2)] == [12, 14]


def test_a_bundle_goes_wherever_a_model_does():
    async def in_an_engine():
        async with edgerun.open_engine() as engine:
            return await (await engine.load("m.edge")).infer(FEED)

    want = edgerun.load(compiled().read_bytes()).run(FEED)
    assert_same_bits(trio.run(in_an_engine), want)
    interpreter = Interpreter("m.edge")
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], FEED[0])
    interpreter.invoke()
    assert_same_bits([interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()], want)
    assert f"bundle: code for {runnable_targets()[-1].name}" in CliRunner().invoke(main, ["inspect", "m.edge"]).output
    for command in ("bench m.edge --seconds 0.01", "compare m.edge", "exec -m m.edge -c CpuAcc -N"):
        assert CliRunner().invoke(main, command.split()).exit_code == 0, command


def test_the_best_target_that_runs_here_is_taken(monkeypatch, caplog):
    compiled("--cpu-target", FOREIGN, "--cpu-target", runnable_targets()[0].name)
    monkeypatch.setattr(cpu_acc, "_compile", None)
    assert_close(edgerun.load("m.edge").run(FEED), litert(MODEL)(FEED))
    assert not caplog.messages


def test_options_are_kept_and_can_be_overridden(caplog):
    compiled("--bf16", "--input-shapes", "1,6,5,3")
    model = edgerun.load("m.edge")
    assert model.inputs[0].shape == (1, 6, 5, 3)
    assert "bfloat16" in " ".join(model.plan[0].notes)
    assert not caplog.messages
    assert not edgerun.load("m.edge", bf16=False).plan[0].notes
    assert caplog.messages == ["m.edge has no code for these options, so its model is compiled on this machine instead"]


@pytest.mark.parametrize("reason", ["none for this CPU", "another version of edgerun"])
def test_without_fitting_code_the_model_is_compiled_with_one_warning(reason, monkeypatch, caplog):
    compiled("--force-unsupported", "1", *(["--cpu-target", FOREIGN] if "CPU" in reason else []))
    if "version" in reason:
        for module in (cache, bundle):
            monkeypatch.setattr(module, "fingerprint", lambda: "a later one")
    assert_close(edgerun.load("m.edge").run(FEED), litert(MODEL)(FEED))
    (warning,) = caplog.messages
    assert reason in warning


def test_a_damaged_or_truncated_bundle_is_a_model_error():
    whole = compiled().read_bytes()
    rng = random.Random(0)
    places = [*range(40), *(rng.randrange(len(whole)) for _ in range(100))]
    for place in places:
        flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.randrange(8)]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped, whole + b"\0"):
            with pytest.raises(edgerun.ModelError):
                edgerun.load(damaged)
    with pytest.raises(edgerun.ModelError, match=r"format version 3, .* upgrade edgerun"):
        edgerun.load(whole[:8] + b"\3" + whole[9:])


@pytest.mark.parametrize(
    ("flags", "output", "message"),
    [
        (["--cpu-target", "cortex-a77"], "m.edge", "unknown CPU 'cortex-a77'. Did you mean"),
        (["--backends", "CpuRef"], "m.edge", "a bundle holds code for CpuAcc"),
        (["--subgraph", "3"], "m.edge", "there is no subgraph 3"),
        ([], "m.tflite", "a bundle's name ends in .edge"),
        ([], "m.tflite/m.edge", "cannot write m.tflite/m.edge"),
    ],
)
def test_a_mistake_writes_nothing(flags, output, message):
    Path("m.edge").write_text("the earlier bundle")
    result = compile_it(*flags, output=output)
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {
        "m.edge": b"the earlier bundle",
        "m.tflite": MODEL,
    }


def test_a_bundle_is_never_taken_for_a_cached_network(caplog):
    whole = compiled().read_bytes()
    edgerun.load(MODEL, cached_network="m.edge")
    assert Path("m.edge").read_bytes() == whole
    assert "that file holds something else" in caplog.text


def test_the_bytes_do_not_depend_on_the_cores_or_on_children_that_die(monkeypatch):
    calls = []

    def dying(*_):
        calls.append("died")
        raise ChildLost("killed")

    monkeypatch.setattr(jit, "_BATCH_CHARACTERS", 1)
    bundles = set()
    for cores, call in [(1, Child.call), (4, Child.call), (4, dying)]:
        monkeypatch.setattr(jit, "available_cores", lambda cores=cores: cores)
        monkeypatch.setattr(cpu_acc.settings, "big_cores", lambda cores=cores: cores)
        monkeypatch.setattr(Child, "call", call)
        bundles.add(compiled().read_bytes())
    assert (len(bundles), bool(calls)) == (1, True)


def test_a_terminal_shows_progress_and_is_left_clean():
    Path("m.tflite").write_bytes(MODEL)
    script = "import edgerun, edgerun.progress as p; p._QUIET_SECONDS = 0; edgerun.load('m.tflite', cache=False)"
    assert python(script) == ""
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", script], stderr=theirs, check=True, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
    *_, last, after = shown.decode().split("\r\x1b[K")
    label, done, _, total = last.rsplit(maxsplit=3)
    assert (label, done, after) == (f"Compiling layers for {runnable_targets()[-1].name}:", total, "")


@pytest.mark.parametrize(("cpu", "dtype"), [("cortex-a53", "float32"), ("cortex-a76", "int8")])
def test_a_bundle_from_this_machine_runs_on_an_emulated_arm(cpu, dtype, arm_python):
    model = branching(dtype, size=40, channels=3)
    compiled("--cpu-target", "cortex-a53", "--cpu-target", "cortex-a76", model=model)
    (feed,) = random_inputs(edgerun.load(model, backends=["CpuRef"]), 1)
    np.save("x.npy", feed[0])
    script = (
        f"{WITHOUT_LLVM}import edgerun, json, numpy as np\n"
        "np.savez('y.npz', *edgerun.load('m.edge', threads=2).run(np.load('x.npy')))\n"
        "task = edgerun.load_task('m.edge', input={'range': [0, 1]} if sys.argv[1] != 'int8' else None, output='raw')\n"
        "print(json.dumps(list(task(np.zeros((9, 9, 3), 'u1')).to_dict())))"
    )
    done = subprocess.run([*arm_python(cpu), "-c", script, dtype], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == ["width", "height", "objects", "results"]
    assert_close(list(np.load("y.npz").values()), edgerun.load(model, backends=["CpuRef"]).run(feed), steps=2)
