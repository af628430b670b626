"""Damaged and unsupported models raise ModelError at load, and say where and what the fault is."""

import gzip
import os

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import edgerun
from edgerun.formats.tflite import reader
from edgerun.ops.activations import Relu
from edgerun.ops.arithmetic import Add
from edgerun.ops.base import Activation
from edgerun.ops.joining import Concatenation
from edgerun.ops.matmul import FullyConnected
from edgerun.ops.reduction import Sum
from edgerun.ops.shape import Reshape
from tests.ops.cases import CASES
from tests.support.builder import Builder
from tests.support.single import single, typed
from tests.tflite.editing import File, change, table, two_convolutions


def refusal(model, **options):
    with pytest.raises(edgerun.ModelError) as caught:
        edgerun.load(model.pack() if isinstance(model, File) else model, backends=["CpuRef"], **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("data", "guess"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "a Git LFS pointer; run `git"),
        (b"\n\n<!DOCTYPE html>\n<html lang='en'>", "an HTML page; download the raw file"),
        (b"\xef\xbb\xbf<HTML><body>404</body>", "an HTML page"),
        (b"<?xml version='1.0'?><Error>AccessDenied</Error>", "an XML document"),
        (b'{"error": "not found"}', "JSON text"),
        (b"PK\x03\x04\x00\x00\x08\x08", "a zip archive"),
        (gzip.compress(b"model"), "a gzip archive"),
        (b"\x89HDF\r\n\x1a\n", "a Keras HDF5 model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_recognised(data, guess):
    assert refusal(data).startswith(f"model: this is not a TFLite model: it seems to be {guess}")


def test_an_empty_or_unrecognised_file_is_named(tmp_path):
    path = tmp_path / "net.tflite"
    path.write_bytes(b"")
    assert refusal(path) == f"{path}: the file is empty"
    path.write_bytes(bytes(100))
    assert refusal(path) == f"{path}: this is not a TFLite model (it lacks the TFL3 identifier)"


def test_what_is_not_a_readable_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")  # Opening it would block.
    assert refusal(tmp_path / "a.tflite") == f"{tmp_path}/a.tflite: cannot read the file: No such file or directory"
    assert "the models with a name are person, objects" in refusal("persn")
    assert refusal(tmp_path) == f"{tmp_path}: this is a folder or a device, not a file"
    assert refusal(tmp_path / "pipe").endswith("this is a folder or a device, not a file")
    assert "cannot read the file" in refusal("a\0b")
    assert refusal([]) == "a model is a path or the file's bytes, not a list"


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**31 + 1)
    assert refusal(tmp_path / "huge").endswith("the file is past the limit of 2 GiB")


def test_a_file_cut_short_anywhere_is_refused():
    data = two_convolutions()[0].pack()
    for length in range(8, len(data) - 8, 3):  # The last bytes are padding and the end of a name.
        assert refusal(data[:length]).endswith("which is truncated or damaged")


def quant(file, name):
    return file.tensor(name).quantization


def options(file):
    return file.graph.operators[0].builtinOptions


FIRST, SECOND = "subgraph 0: operator 0 (CONV_2D): ", "subgraph 0: operator 1 (CONV_2D): "
IMAGE, WEIGHTS = "subgraph 0: tensor 0 ('image'): ", "subgraph 0: tensor 1 ('weights'): "
UNWRITTEN = "is read before anything writes it (a cycle, or a constant without data)"

# What to change, to what, and how the message starts.
FAULTS = {
    "no subgraph": (lambda f: f.root, {"subgraphs": []}, "the model has no subgraph"),
    "opcode index": (
        lambda f: f.graph.operators[1],
        {"opcodeIndex": 5},
        "subgraph 0: operator 1: opcode index 5 is out of range (there are 1)",
    ),
    "input index": (
        lambda f: f.graph.operators[1],
        {"inputs": [3, 7, 5]},
        SECOND + "tensor index 7 is out of range (there are 7)",
    ),
    "negative input index": (
        lambda f: f.graph.operators[1],
        {"inputs": [-2, 4, 5]},
        SECOND + "tensor index -2 is out of range",
    ),
    "output left out": (lambda f: f.graph.operators[1], {"outputs": [-1]}, SECOND + "tensor index -1 is out of range"),
    "weights left out": (lambda f: f.graph.operators[1], {"inputs": [3, -1, 5]}, SECOND + "lacks input 1 (weights)"),
    "too many inputs": (
        lambda f: f.graph.operators[1],
        {"inputs": [3, 4, 5, 5]},
        SECOND + "has 4 inputs, but takes at most 3",
    ),
    "no output": (lambda f: f.graph.operators[1], {"outputs": []}, SECOND + "has 0 outputs, not 1"),
    "graph output index": (
        lambda f: f.graph,
        {"outputs": [70]},
        "subgraph 0: its inputs and outputs: tensor index 70 is out of range (there are 7)",
    ),
    "buffer index": (lambda f: f.tensor("weights"), {"buffer": 9}, WEIGHTS + "it uses buffer 9, but there are only 5"),
    "short buffer": (
        lambda f: f.buffer("weights"),
        {"data": np.zeros(71, np.uint8)},
        WEIGHTS + "its buffer has 71 bytes, but int8[4, 3, 3, 2] needs 72",
    ),
    "empty buffer": (lambda f: f.buffer("weights"), {"data": None}, FIRST + f"tensor 'weights' {UNWRITTEN}"),
    "buffer past the end": (
        lambda f: f.buffer("weights"),
        {"offset": 1000, "size": 2**40},
        "buffer 1: the data runs outside the file",
    ),
    "buffer of the largest size": (
        lambda f: f.buffer("weights"),
        {"offset": 2**64 - 1, "size": 2**64 - 1},
        "buffer 1: the data runs outside the file",
    ),
    "negative dimension": (
        lambda f: f.tensor("image"),
        {"shape": [1, -6, 6, 2]},
        IMAGE + "its shape [1, -6, 6, 2] has a negative dimension",
    ),
    "nine dimensions": (
        lambda f: f.tensor("image"),
        {"shape": [1] * 9},
        IMAGE + "it has 9 dimensions, past the limit of 8",
    ),
    "huge tensor": (
        lambda f: f.tensor("image"),
        {"shape": [65536, 65536, 65536, 65536]},
        IMAGE + "its shape [65536, 65536, 65536, 65536] is past the limit of 512 MiB for a tensor",
    ),
    "huge result": (
        lambda f: f.tensor("image"),
        {"shape": [1, 16000, 16000, 2]},
        FIRST + "tensor 'hidden' would be int8[1, 16000, 16000, 4], past the limit of 512 MiB",
    ),
    "wrong rank": (
        lambda f: f.tensor("image"),
        {"shape": [6, 6, 2]},
        FIRST + "tensor 'image' int8[6, 6, 2] must have 4 dimensions",
    ),
    "wrong channels": (
        lambda f: f.tensor("image"),
        {"shape": [1, 6, 6, 3]},
        FIRST + "weights 'weights' int8[4, 3, 3, 2] do not fit an input of 3 channels",
    ),
    "wrong output type": (
        lambda f: f.tensor("result"),
        {"type": schema.TensorType.INT32},
        SECOND + "its output is declared int32 but would be int8",
    ),
    "zero stride": (options, {"strideW": 0}, FIRST + "stride 0 is not between 1 and 32767 (inputs: 'image' int8["),
    "negative dilation": (options, {"dilationHFactor": -1}, FIRST + "dilation -1 is not between 1 and 32767"),
    "window wider than the input": (
        options,
        {"padding": schema.Padding.VALID, "dilationHFactor": 4},
        FIRST + "a window of 9 does not fit an input of 6",
    ),
    "unknown padding": (options, {"padding": 7}, FIRST + "padding cannot be 7"),
    "unknown activation": (options, {"fusedActivationFunction": 9}, FIRST + "fused_activation_function cannot be 9"),
    "negative scale": (lambda f: quant(f, "image"), {"scale": [-0.5]}, IMAGE + "its scale -0.5 is not a positive"),
    "NaN scale": (lambda f: quant(f, "image"), {"scale": [np.nan]}, IMAGE + "its scale nan is not a positive number"),
    "infinite scale": (lambda f: quant(f, "image"), {"scale": [np.inf]}, IMAGE + "its scale inf is not a positive"),
    "zero scale": (lambda f: quant(f, "image"), {"scale": [0]}, FIRST + "a tensor of int8[1, 6, 6, 2] needs exactly"),
    "too few scales": (
        lambda f: quant(f, "weights"),
        {"scale": [1, 1, 1]},
        WEIGHTS + "it has 3 scales along axis 0 of shape [4, 3, 3, 2]",
    ),
    "scales along no axis": (
        lambda f: quant(f, "weights"),
        {"quantizedDimension": 4},
        WEIGHTS + "it has 4 scales along axis 4",
    ),
    "too few zero points": (
        lambda f: quant(f, "weights"),
        {"zeroPoint": [0, 0]},
        WEIGHTS + "it has 4 scales but 2 zero points",
    ),
    "zero point out of range": (
        lambda f: quant(f, "image"),
        {"zeroPoint": [128]},
        IMAGE + "its zero point 128 is out of range for int8",
    ),
    "cycle": (lambda f: f.graph.operators[0], {"inputs": [6, 1, 2]}, FIRST + f"tensor 'result' {UNWRITTEN}"),
    "own input": (lambda f: f.graph.operators[1], {"inputs": [6, 4, 5]}, SECOND + f"tensor 'result' {UNWRITTEN}"),
    "written twice": (
        lambda f: f.graph.operators[1],
        {"outputs": [3]},
        SECOND + "it writes tensor 'hidden', which already has a value",
    ),
    "output never written": (
        lambda f: f.graph,
        {"operators": []},
        f"subgraph 0: its outputs: tensor 'result' {UNWRITTEN}",
    ),
    "signature's subgraph": (
        lambda f: f.root,
        {"signatureDefs": [table("SignatureDef", subgraphIndex=1)]},
        "the model's signatures: subgraph index 1 is out of range (there are 1)",
    ),
    "metadata's buffer": (
        lambda f: f.root,
        {"metadata": [table("Metadata", name="x", buffer=50)]},
        "the model's metadata: buffer index 50 is out of range",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_its_place(fault):
    (file, _), (part, fields, message) = two_convolutions(), FAULTS[fault]
    change(part(file), **fields)
    assert refusal(file).removeprefix("model: ")[: len(message)] == message


def test_tensors_that_are_too_large_together():
    b = Builder()
    x = b.tensor(typed(shape=(100 << 20,)))
    b.inputs.append(x)
    assert refusal(b.build(b.op(Add(), x, b.op(Relu(), x)))) == (
        "model: subgraph 0: the tensors in use at operator 0 (RELU) take 1200 MiB together, past the limit of 1024 MiB"
    )


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ITEMS", 8, SECOND + "the model is past the limit of 8 tensors and operators"),
        ("MAX_REFERENCES", 4, WEIGHTS + "the model is past the limit of 4 tensor references and scales"),
        (
            "MAX_REFERENCES",
            40,
            "the model's signatures: the model is past the limit of 40 tensor references and scales",
        ),
    ],
)
def test_limits_hold_for_the_whole_file(limit, value, message, monkeypatch):
    monkeypatch.setattr(reader, limit, value)
    file, _ = two_convolutions()
    file.root.signatureDefs = [table("SignatureDef")] * 20
    assert refusal(file) == f"model: {message}"


def test_a_list_attribute_has_a_limit():
    message = refusal(single(Reshape((1,) * 65), typed()))
    assert message.endswith("operator 0 (RESHAPE): new_shape lists 65 values, past the limit of 64")


@pytest.mark.parametrize(
    ("case", "raw", "message"),
    [
        ("detection_post_process-fast-float32", b"", "its options are not a readable FlexBuffers map"),
        ("detection_post_process-fast-float32", b"\xff" * 40, "its options are not a readable FlexBuffers map"),
        ("detection_post_process-fast-float32", bytes(70000), "its options take 70000 bytes, past the limit of 65536"),
        ("mediapipe_transpose_conv", bytes(5), "its options take 5 bytes, not 12"),
    ],
    ids=["empty", "noise", "huge", "short"],
)
def test_damaged_custom_options(case, raw, message):
    file = File(next(found for found in CASES if found.name == case).build(0)[0])
    file.graph.operators[0].customOptions = np.frombuffer(raw, np.uint8)
    assert refusal(file).endswith(f"): {message}")


def test_every_missing_operator_is_listed_at_once():
    b = Builder()
    x = b.input((2, 3))
    for _ in range(5):
        x = b.op(Relu(), x)
    file = File(b.build(x))
    for position, name in ((0, "FlexErf"), (2, "MyLayer"), (4, "FlexErf")):
        file.make_custom(position, name)
    file.root.operatorCodes.append(table("OperatorCode", builtinCode=schema.BuiltinOperator.LSH_PROJECTION))
    file.graph.operators[3].opcodeIndex = len(file.root.operatorCodes) - 1
    heading, *lines = refusal(file).splitlines()
    assert heading == "model: the model uses operators that edgerun cannot run:"
    assert lines[:3] == [
        "  FlexErf at subgraph 0 operator 0 and 1 more",
        "  MyLayer at subgraph 0 operator 2",
        "  LSH_PROJECTION at subgraph 0 operator 3",
    ]


def test_an_operator_newer_than_the_schema_is_given_by_number():
    file, _ = two_convolutions()
    change(file.opcode(0), builtinCode=9999, deprecatedBuiltinCode=127)
    assert "builtin operator 9999 at subgraph 0 operator 0 and 1 more" in refusal(file)


def test_a_custom_operator_is_not_taken_for_the_built_in_one_of_its_name():
    file = File(single(Relu(), typed()))
    file.make_custom(0, "RELU")
    assert "custom operator 'RELU' at subgraph 0 operator 0" in refusal(file)


def test_an_edge_tpu_model_is_told_so():
    file, _ = two_convolutions()
    file.make_custom(0, "edgetpu-custom-op")
    assert "this model is compiled for the Edge TPU" in refusal(file)


@pytest.mark.parametrize(
    ("tensor", "code", "reason"),
    [
        ("image", schema.TensorType.STRING, "string input"),
        ("image", schema.TensorType.FLOAT16, "float16 input"),
        ("image", 99, "type 99 input"),
        ("weights", schema.TensorType.BFLOAT16, "bfloat16 constants"),
    ],
)
def test_an_unsupported_type_is_named(tensor, code, reason):
    file, _ = two_convolutions("float32")
    file.tensor(tensor).type = code
    assert f"CONV_2D ({reason}) at subgraph 0 operator 0" in refusal(file)


RUN_TIME = "its output shape depends on the run-time value of tensor 'in1'"


@pytest.mark.parametrize(
    ("op", "inputs", "reason"),
    [
        (Reshape(), [typed(), typed("int32", [2])], RUN_TIME),
        (Sum(), [typed(), typed("int32", [1])], RUN_TIME),
        (Add(), [typed("float16")] * 2, "float16 input"),
        (FullyConnected(weights_format=1), [typed(), typed()], "shuffled weights"),
        (Concatenation(0, Activation.RELU), [typed(), typed()], "a fused activation"),
    ],
    ids=["shape", "axes", "float16", "shuffled", "activation"],
)
def test_an_unsupported_form_of_an_operator_is_named(op, inputs, reason):
    assert f"{op.name} ({reason}) at subgraph 0 operator 0" in refusal(single(op, *inputs))
