"""A randomly damaged model runs or is refused: never a crash, a hang or another exception, within 4 GB."""

import os
import re
import subprocess
import sys
from pathlib import Path

COUNT = int(os.environ.get("EDGERUN_TEST_MUTATIONS", "600"))


def assert_survives(count, *models):
    child = subprocess.run(
        [sys.executable, "-m", "tests.tflite.mutation", "0", str(count), *models],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread reserves address space, which the cap counts.
        capture_output=True,
        text=True,
    )
    last = child.stdout.splitlines()[-1:]
    assert child.returncode == 0, f"{last}\n{child.stderr}"
    ran, stopped, refused, failed = map(int, re.findall(r"\d+", last[0]))
    assert (ran + stopped + refused, failed) == (count, 0)
    assert min(ran, refused) > count / 10, "the damage should be neither always fatal nor always harmless"


def test_damaged_operators():
    assert_survives(COUNT)


def test_damaged_real_models(corpus):
    names = "tiny_kws_int8", "tiny_resnet8_float32", "mnist_lstm_float32"
    assert_survives(COUNT // 20, *(corpus / f"models/{name}.tflite" for name in names))
