"""edgerun compare"""

import os
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

from edgerun.backends.base import CannotCompile
from edgerun.backends.cpu_acc import CpuAcc
from edgerun.cli import main
from edgerun.ops.activations import Relu
from edgerun.ops.arithmetic import Add
from edgerun.ops.unary import Abs, Neg
from tests.passes.test_control_flow import double, looping
from tests.passes.test_state import streaming_model
from tests.support.builder import Builder
from tests.support.command import command
from tests.support.engine import doubler
from tests.support.layers import conv
from tests.support.single import single, typed
from tests.test_model import MIX


@pytest.fixture
def compare(on_model):
    return partial(on_model, "compare")


def outcome(result):
    return result.exit_code, *result.stdout.splitlines()


def chain():
    b = Builder()
    return b.build(b.op(Relu(), b.op(Neg(), b.op(Abs(), b.input((2, 4))))))


def spoil(monkeypatch, operator, change):
    """Give a reference kernel a fault: `change` gets its first result."""
    reference = operator.reference

    def spoiled(*arguments):
        result = np.array(reference(*arguments))
        result.flat[0] = change(result.flat[0])
        return result

    monkeypatch.setattr(operator, "reference", spoiled)


@pytest.mark.parametrize("sides", [[], ["CpuRef", "LiteRtRef"], ["LiteRtRef", "CpuAcc"]], ids=str)
def test_sides_that_agree(compare, sides):
    assert outcome(compare(chain(), *sides, "--exact", "--input-shapes", "3,5")) == (
        0,
        f"{' and '.join(sides or ['CpuAcc', 'CpuRef'])} agree on 3 of 3 operators",
        "whole model: tensor 't4' float32[3, 5] is identical",
    )


@pytest.mark.parametrize("other", ["CpuAcc", "LiteRtRef"])
@pytest.mark.parametrize(("value", "error"), [(-3, "0.25"), (np.nan, "inf")])
def test_the_first_operator_that_differs_is_named(compare, monkeypatch, other, value, error):
    spoil(monkeypatch, Neg, lambda _: value)
    spoil(monkeypatch, Relu, lambda _: 5)
    np.save("x.npy", np.full((2, 4), 4.0))
    assert outcome(compare(chain(), "CpuRef", other, "--input", "x.npy")) == (
        1,
        f"CpuRef and {other} first differ at operator 1 (NEG): "
        f"12.5% of tensor 't3' float32[2, 4] differs, by up to {error} of its scale",
    )


@pytest.mark.parametrize(("flags", "steps", "status"), [([], 1, 0), (["--exact"], 1, 1), ([], 2, 1)])
def test_quantised_values_may_be_one_step_apart(compare, monkeypatch, flags, steps, status):
    spoil(monkeypatch, Relu, lambda x: x ^ steps)
    result = compare(single(Relu(), typed("int8", (4,), 0.5)), "CpuRef", "LiteRtRef", *flags)
    assert result.exit_code == status
    assert f"25% of tensor 'out' int8[4] differs, by up to {steps} step" in result.stdout


def test_plain_integers_must_be_equal_however_large(compare, monkeypatch):
    spoil(monkeypatch, Add, lambda x: x + 1)
    np.save("x.npy", np.full((2, 3), 2**60))
    result = compare(single(Add(), typed("int64"), typed("int64")), "CpuRef", "LiteRtRef", *["--input", "x.npy"] * 2)
    assert result.exit_code == 1
    assert result.stdout.endswith("by up to 1 step\n")


def test_the_cost_of_an_option_shows(compare):
    b = Builder()
    model = b.build(conv(b, b.input((1, 4, 4, 16)), 16))
    assert compare(model).exit_code == 0
    assert "first differ at operator 0 (CONV_2D)" in compare(model, "--bf16").stdout


def test_what_one_side_cannot_run_is_counted(compare, monkeypatch):
    monkeypatch.setattr(CpuAcc, "why_unsupported", lambda _, node: "no reason" if node.index == 1 else None)
    assert outcome(compare(chain()))[:2] == (0, "CpuAcc and CpuRef agree on 2 of 3 operators; 1 could not run on both")


def test_state_loops_and_other_subgraphs(compare):
    status, _, *outputs = outcome(compare(streaming_model(), "CpuRef", "LiteRtRef", "--exact"))
    assert (status, [line.endswith("is identical") for line in outputs]) == (0, [True] * 3)
    status, verdict, *outputs = outcome(compare(looping(double), "CpuRef", "LiteRtRef", "--exact"))
    assert (status, verdict, len(outputs)) == (0, "no operator can run alone on both CpuRef and LiteRtRef", 3)
    result = compare(MIX, "CpuAcc", "LiteRtRef", "--subgraph", "negate")
    assert outcome(result) == (0, "CpuAcc and LiteRtRef agree on 1 of 1 operators")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["CpuAc"], "unknown backend 'CpuAc'. Did you mean 'CpuAcc'"),
        (["--input", "absent.npy"], "cannot read absent.npy: No such file or directory"),
        (["--input", "m.tflite"], "cannot read m.tflite: it is not a .npy file"),
        (["--input", "x.npy"], r"input 't1' must be float32\[2, 4\], but got float64\[3\]"),
        (["--input", "x.npy"] * 2, r"the model takes 1 input \('t1'\), but got 2"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(compare, arguments, message):
    np.save("x.npy", np.zeros(3))
    result = compare(chain(), *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.fullmatch(f"error: {message}.*\n", result.stderr)


def test_without_litert_it_says_what_to_install(compare, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    result = compare(chain(), "CpuRef", "LiteRtRef")
    assert result.exit_code == 2
    assert "pip install '.[litert]'" in result.stderr


@pytest.mark.usefixtures("gpu")
def test_a_driver_that_builds_nothing_is_not_called_identical(tmp_path):
    (tmp_path / "m.tflite").write_bytes(doubler())
    broken = os.environ | {"POCL_EXTRA_BUILD_FLAGS": "-Dget_global_id=("}

    def run(*arguments):
        return subprocess.run(command(*arguments), env=broken, capture_output=True, text=True)

    devices = run("devices").stdout
    if "Portable Computing Language" not in devices or "  usable" in devices:
        pytest.skip("only PoCL can be broken in this way")
    assert "not usable: its driver cannot build or run" in devices
    compared = run("compare", tmp_path / "m.tflite", "GpuAcc")
    assert (compared.returncode, compared.stdout) == (1, "")
    assert "GpuAcc is not available" in compared.stderr and "one-line kernel" in compared.stderr


@pytest.mark.parametrize(("method", "problem"), [("compile", "cannot compile it"), ("why_unsupported", "runs no part")])
def test_a_backend_that_runs_nothing_fails(tmp_path, monkeypatch, method, problem):
    def refuse(*_):
        if method == "compile":
            raise CannotCompile("its kernel did not build", set())
        return "it takes nothing"

    monkeypatch.setattr(CpuAcc, method, refuse)
    (tmp_path / "m.tflite").write_bytes(doubler())
    result = CliRunner().invoke(main, ["compare", str(tmp_path / "m.tflite")])
    assert (result.exit_code, problem in result.stderr, "identical" in result.stdout) == (1, True, False)
