"""edgerun inspect"""

from functools import partial

import pytest

from edgerun.ops.activations import Relu
from tests.passes.test_state import streaming_model
from tests.support.single import single, typed
from tests.test_model import LAYERS, MIX
from tests.tflite.editing import File
from tests.tflite.test_metadata import LABELS, packed_model


@pytest.fixture
def inspect(on_model):
    return partial(on_model, "inspect")


def lines(result):
    assert result.exit_code == 0, result.stderr
    return [" ".join(line.split()) for line in result.stdout.splitlines() if line]


def test_inputs_outputs_signatures_and_plan(inspect):
    assert lines(inspect(MIX, "--backends", "CpuAcc")) == [
        "tensor name in signature type shape real value",
        "input 0 t1 a float32 [1, 2, 3]",
        "input 1 t2 b float32 [1, 2, 3]",
        "output 0 t3 gap float32 [1, 2, 3]",
        "output 1 t4 product float32 [1, 2, 3]",
        "signatures: negate (subgraph 1), mix (subgraph 0)",
        "stage 0: 2 operators on CpuAcc",
        "1 SUB, 1 MUL",
    ]
    assert "input 0 t1 value float32 [2]" in lines(inspect(MIX, "--subgraph", "negate"))


@pytest.mark.parametrize(("zero_point", "real"), [(3, "0.5 * (q - 3)"), (-128, "0.5 * (q + 128)"), (0, "0.5 * q")])
def test_quantisation_is_shown_as_a_formula(inspect, zero_point, real):
    assert f"input 0 in0 int8 [2, 3] {real}" in lines(inspect(single(Relu(), typed("int8", (2, 3), 0.5, zero_point))))


def test_it_says_why_an_operator_fell_back(inspect):
    shown = lines(inspect(LAYERS, "--backends", "CpuAcc,CpuRef", "--force-unsupported", "RELU"))
    stage = shown[shown.index("stage 1: 1 operator on CpuRef") : shown.index("stage 2: 1 operator on CpuAcc")]
    assert "operator 1 (RELU) is not on CpuAcc: listed in force_unsupported" in stage


def test_dynamic_dimensions_are_pointed_out(inspect):
    file = File(single(Relu(), typed(shape=(1, 3))))
    file.tensor("in0").shapeSignature = [-1, 3]
    assert "input 0 is dynamic, [?, 3]: choose its shape with --input-shapes" in lines(inspect(file.pack()))
    assert "output 0 out float32 [5, 3]" in lines(inspect(file.pack(), "--input-shapes", "5,3"))


def test_a_name_is_not_read_as_markup(inspect):
    file = File(single(Relu(), typed()))
    file.tensor("in0").name = "[/bold]:smile:"
    assert "input 0 [/bold]:smile: float32 [2, 3]" in lines(inspect(file.pack()))


def test_state_normalisation_and_labels(inspect):
    assert "state: 2 tensors, kept from call to call" in lines(inspect(streaming_model()))
    shown = lines(inspect(packed_model({"names.txt": LABELS})))
    assert {"normalisation: mean [1, 2, 3], std [127.5]", "labels: 3 packed in the file"} <= set(shown)


def test_damaged_metadata_is_only_a_warning(inspect):
    result = inspect(packed_model({}, raw=b"\xff" * 8))
    assert "1 RELU" in lines(result)
    assert result.stderr.startswith("warning: m.tflite: the model's metadata: the data runs outside the file")


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (b"<html>", [], "m.tflite: this is not a TFLite model: it seems to be an HTML page"),
        (MIX, ["--backends", "CpuAc"], "unknown backend 'CpuAc'. Did you mean 'CpuAcc'?"),
        (MIX, ["--input-shapes", "1,x"], "--input-shapes: put , between dimensions"),
    ],
    ids=["model", "backend", "shape"],
)
def test_a_mistake_gives_one_message_and_status_2(inspect, model, arguments, message):
    result = inspect(model, *arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith(f"error: {message}")
