"""What the schema can say but edgerun cannot run is refused by its own name, wherever it stands."""

import pytest
from ai_edge_litert import schema_py_generated as schema

import edgerun
from edgerun.ops.arithmetic import Add
from edgerun.ops.conversion import Cast, Dequantize, Quantize
from tests.support.oracle import assert_close, litert
from tests.support.single import single, typed
from tests.tflite.editing import File, change, table, two_convolutions

KINDS = schema.QuantizationDetails
TYPES = ("int2", "uint4", "float8_e4m3fn", "float8_e5m2", "bfloat16", "complex128", "string", "variant")


def retype(tensor, name):
    change(tensor, type=getattr(schema.TensorType, name.upper()))


def assert_refused(file, reason):
    with pytest.raises(edgerun.ModelError) as refusal:
        edgerun.load(file.pack(), backends=["CpuRef"])
    assert reason in str(refusal.value)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(("tensor", "role"), [("image", "input"), ("weights", "constants"), ("hidden", "output")])
def test_a_type(name, tensor, role):
    file, _ = two_convolutions()
    retype(file.tensor(tensor), name)
    assert_refused(file, f"CONV_2D ({name} {role}) at subgraph 0 operator 0")


@pytest.mark.parametrize("name", TYPES)
def test_a_type_of_a_second_input(name):
    file = File(single(Add(), typed(), typed()))
    retype(file.tensor("in1"), name)
    assert_refused(file, f"ADD ({name} input)")


@pytest.mark.parametrize("name", TYPES)
def test_a_type_of_an_input_that_is_only_passed_on(name):
    file = File(single(Add(), typed(), typed()))
    file.graph.operators[0].inputs = [0, 0]
    retype(file.tensor("in1"), name)
    file.graph.outputs = [1, 2]
    assert_refused(file, f"output 'in1' is {name}")


@pytest.mark.parametrize("name", [*TYPES, "int4"])
@pytest.mark.parametrize("op", [Quantize(), Cast()], ids=lambda op: op.name)
def test_a_conversion_to_a_type(op, name):
    file = File(single(op, typed(), out=typed("int8", scale=0.1)))
    retype(file.tensor("out"), name)
    assert_refused(file, f"{op.name} ({name} output)")


@pytest.mark.parametrize("name", TYPES)
def test_a_conversion_from_a_type(name):
    file = File(single(Dequantize(), typed("int8", scale=0.1), out=typed()))
    retype(file.tensor("in0"), name)
    assert_refused(file, f"DEQUANTIZE ({name} input)")


@pytest.mark.parametrize(
    ("kind", "details", "name"),
    [
        (KINDS.MultiAxisQuantization, "MultiAxisQuantization", "multi-axis-quantised"),
        (KINDS.CustomQuantization, "CustomQuantization", "custom-quantised"),
        (99, "CustomQuantization", "quantisation kind 99"),
    ],
)
@pytest.mark.parametrize(("tensor", "role"), [("image", "input"), ("weights", "constants"), ("hidden", "output")])
def test_a_kind_of_quantisation(kind, details, name, tensor, role):
    file, _ = two_convolutions()
    file.tensor(tensor).quantization = table("QuantizationParameters", detailsType=kind, details=table(details))
    assert_refused(file, f"CONV_2D ({name} {role}) at subgraph 0 operator 0")


def test_custom_quantisation_beside_ordinary_scales_is_passed_over():
    file, feed = two_convolutions()
    custom = table("CustomQuantization", custom=[1, 2])
    change(file.tensor("weights").quantization, detailsType=KINDS.CustomQuantization, details=custom)
    assert_close(edgerun.load(file.pack(), backends=["CpuRef"]).run(feed), litert(file.pack())(feed))


def test_an_external_buffer():
    file, _ = two_convolutions()
    file.root.externalBufferGroups = [table("ExternalBufferGroup", name="weights.bin")]
    file.root.externalBuffers = [table("ExternalBuffer", id=1, group=0, offset=0, length=72)]
    change(file.tensor("weights"), buffer=0, externalBuffer=1)
    assert_refused(file, "tensor 1 ('weights'): its data is an external buffer, in a separate file")
