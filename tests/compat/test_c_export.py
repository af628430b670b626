"""`edgerun compile -o FILE.o`, linked into C programs for this machine and for aarch64."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import edgerun
from edgerun.cli import main
from edgerun.ops import OPERATORS
from tests.ops.cases import CASES
from tests.support.builder import Builder
from tests.support.oracle import assert_close
from tests.support.vision import FACE

STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wl,--fatal-warnings"]
# It gives each model an arena full of rubbish, and runs the one with state three times, with a reset before the last.
TWO_MODELS = """
#include <stdio.h>
#include <string.h>
#include "face.h"
#include "memory_v2.h"

static _Alignas(FACE_ARENA_ALIGNMENT) char arena[FACE_ARENA_BYTES + MEMORY_V2_ARENA_BYTES];
static FACE_INPUT0_TYPE picture[FACE_INPUT0_COUNT];
static float boxes[FACE_OUTPUT0_COUNT], scores[FACE_OUTPUT1_COUNT];
static MEMORY_V2_INPUT0_TYPE sequence[MEMORY_V2_INPUT0_COUNT], result[MEMORY_V2_OUTPUT0_COUNT];

int main(void) {
    if (!fread(picture, sizeof picture, 1, stdin) || !fread(sequence, sizeof sequence, 1, stdin)) return 1;
    memset(arena, 0xff, sizeof arena);
    face_run(arena, picture, boxes, scores);
    fwrite(boxes, sizeof boxes, 1, stdout);
    fwrite(scores, sizeof scores, 1, stdout);
    for (int i = 0; i < 3; i++) {
        if (i != 1) memory_v2_reset(arena + FACE_ARENA_BYTES);
        memory_v2_run(arena + FACE_ARENA_BYTES, sequence, result);
        fwrite(result, sizeof result, 1, stdout);
    }
}
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(model, output, *flags):
    if isinstance(model, bytes):
        Path("model.tflite").write_bytes(model)
        model = "model.tflite"
    return CliRunner().invoke(main, ["compile", str(model), "-o", output, *flags])


@pytest.mark.parametrize("cpu", [None, "cortex-a72"])
def test_two_models_in_one_program(assets, program, cpu):
    case = next(case for case in CASES if "lstm" in case.name and "float32" in case.name and not case.declined)
    memory, memory_feed = case.build(0)
    target = ["--cpu-target", cpu] if cpu else []
    for model, output in ((assets / FACE, "face.o"), (memory, "memory-v2.o")):
        assert export(model, output, *target).exit_code == 0
    Path("main.c").write_text(TWO_MODELS.replace("memory_v2.h", "memory-v2.h"))
    compiler = [program("aarch64-linux-gnu-gcc"), "-static"] if cpu else [program("cc")]
    subprocess.run([*compiler, *STRICT, "main.c", "face.o", "memory-v2.o", "-o", "main"], check=True)

    picture = np.random.default_rng(0).random((1, 128, 128, 3), np.float32)
    emulator = [program("qemu-aarch64-static"), "-cpu", cpu] if cpu else []
    given = picture.tobytes() + memory_feed[0].tobytes()
    written = subprocess.run([*emulator, "./main"], input=given, capture_output=True, check=True).stdout
    stateful = edgerun.load(memory, backends=["CpuRef"])
    first, second = (stateful.run(memory_feed)[0] for _ in range(2))
    assert not np.allclose(first, second)
    wanted = [*edgerun.load(assets / FACE, backends=["CpuRef"]).run(picture), first, second, first]
    got = np.split(np.frombuffer(written, np.float32), np.cumsum([array.size for array in wanted])[:-1])
    assert_close(got, [array.ravel() for array in wanted])


def test_outputs_that_are_not_computed_and_names_that_stay_out(program):
    builder = Builder()
    x = builder.input((2, 3), np.int8)
    y = builder.op(OPERATORS["MAXIMUM"](), x, builder.constant(np.full(3, 7, np.int8), quant=x.type.quant))
    data = builder.build([y, x, y, builder.constant([1.5, 2.5])]).replace(b"t1\0", b"*/\0")
    result = export(data, "odd.o")
    assert "input0  int8[2, 3]  */" in result.stdout
    header = Path("odd.h").read_text()
    assert "#define ODD_INPUT0_SHAPE {2, 3}" in header
    assert float(re.search(r"ODD_INPUT0_SCALE (\S+)f", header)[1]) == x.type.scale
    subprocess.run([program("cc"), *STRICT, "-shared", "-include", "odd.h", "odd.o", "-o", "odd.so"], check=True)

    wanted = edgerun.load(data).run(builder.feed)
    got = [np.empty_like(array) for array in wanted]
    arena = np.empty(1 << 16, np.uint8)
    buffers = [arena[-arena.ctypes.data % 64 :], *builder.feed, *got]
    ctypes.CDLL("./odd.so").odd_run(*(ctypes.c_void_p(array.ctypes.data) for array in buffers))
    assert_close(got, wanted, steps=0)


def test_the_manuals_example(assets, program):
    manual = (Path(__file__).parents[2] / "docs/c.md").read_text()
    Path("main.c").write_text(re.search(r"```c\n(.*?)```", manual, re.DOTALL)[1])
    export(assets / FACE, "door.o")
    subprocess.run([program("cc"), *STRICT, "main.c", "door.o", "-o", "main"], check=True)
    printed = subprocess.run(["./main"], capture_output=True, text=True, check=True).stdout
    wanted = edgerun.load(assets / FACE).run(np.zeros((1, 128, 128, 3), np.float32))[1]
    assert float(printed) == pytest.approx(wanted.flat[0], abs=1e-3)


def test_refusals_leave_nothing(assets):
    builder = Builder()
    complex_model = builder.build(builder.op(OPERATORS["CAST"](), builder.input((4,)), dtype=np.complex64))
    Path("mine.h").write_text("int mine;")
    for arguments, message in [
        ((complex_model, "a.o"), "does not take these operators:\n  operator 0 (CAST)"),
        ((assets / FACE, "3d.o"), "start it with a letter"),
        ((assets / FACE, "mine.o"), "there is another header of that name"),
        ((assets / FACE, "a.o", "--cpu-target", "cortex-a72,cortex-a76"), "is for one CPU"),
    ]:
        result = export(*arguments)
        assert result.exit_code == 2
        assert message in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["mine.h", "model.tflite"]
