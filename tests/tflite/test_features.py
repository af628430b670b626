"""The ways in which converters store a model, each against LiteRT or against the plain form of the same model."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import edgerun
from edgerun.formats.tflite import reader
from edgerun.graph import Node, Quant
from edgerun.ops.activations import Relu
from edgerun.ops.arithmetic import Add, Mul
from edgerun.ops.conversion import Densify, Dequantize
from edgerun.ops.joining import Pack
from edgerun.ops.layout import Split, StridedSlice
from edgerun.ops.matmul import FullyConnected
from edgerun.ops.shape import Reshape, ShapeOf
from tests.ops.cases import CASES
from tests.support.builder import Builder
from tests.support.layers import depthwise
from tests.support.oracle import assert_close, litert
from tests.tflite.editing import File, as_bytes, change, table, two_convolutions


@pytest.fixture(params=[["CpuRef"], ["CpuAcc", "CpuRef"]], ids=lambda names: names[0])
def load(request):
    return lambda model, **options: edgerun.load(model, backends=request.param, **options)


def assert_like_litert(load, model, feed):
    assert_close(load(model).run(feed), litert(model)(feed), steps=1)


def test_shape_arithmetic_is_folded_for_the_shapes_asked_for(load):
    b = Builder()
    x = b.input((1, 3, 4))
    shape = b.op(ShapeOf(), x, dtype="int32")
    batch = b.op(StridedSlice(shrink_axis_mask=1), shape, b.constant([0]), b.constant([1]), b.constant([1]))
    flat = b.op(Pack(2, 0), b.op(Mul(), batch, b.constant(2)), b.constant(-1))
    out = b.op(Relu(), x)
    b.nodes.append(Node(Reshape(), (out, flat), (b.tensor(x.type),)))
    file = File(b.build(b.nodes[-1].outputs))
    file.graph.tensors[0].shapeSignature = [-1, 3, 4]

    assert load(file.pack()).outputs[0].shape == (2, 6)
    model, array = load(file.pack(), input_shapes=[(5, 3, 4)]), b.random((5, 3, 4), "float32")
    assert [stage.operators for stage in model.plan] == [("RELU", "RESHAPE")]
    assert_close(model.run(array), [np.maximum(array, 0).reshape(10, 6)])


def test_inferred_shapes_win_over_declared_ones(load):
    file, feed = two_convolutions()
    want = litert(file.pack())(feed)
    file.tensor("hidden").shape, file.tensor("result").shape = [1, 1, 1, 1], None
    model = load(file.pack())
    assert model.outputs[0].shape == (1, 6, 6, 3)
    assert_close(model.run(feed), want, steps=1)


def test_outputs_keep_the_files_order_and_not_their_operators(load):
    b = Builder()
    first, second, third = b.op(Split(3), b.constant(0), b.input((6, 2)), count=3)
    assert_like_litert(load, b.build([third, b.op(Relu(), second), first]), b.feed)


def test_an_output_may_be_an_input_a_constant_or_another_output(load):
    b = Builder()
    x = b.input((4,))
    y = b.op(Relu(), x)
    model, want = load(b.build([x, y, b.constant([1.0, 2.0]), y])), [b.feed[0].copy(), np.maximum(b.feed[0], 0)]
    for _ in range(2):
        out = model.run(b.feed)
        assert_close(out, [*want, np.float32([1, 2]), want[1]])
        assert not any(np.shares_memory(a, c) for a, c in itertools.combinations([*out, *b.feed], 2))
        for array in out:
            array[:] = 9


def test_unused_inputs_and_dead_operators(load):
    b = Builder()
    x, unused = b.input((4,)), b.input((2,))
    b.op(Add(), unused, unused)
    model = load(b.build(b.op(Relu(), x)))
    assert [stage.operators for stage in model.plan] == [("RELU",)]
    assert_close(model.run(b.feed), [np.maximum(b.feed[0], 0)])


@pytest.mark.parametrize("absent", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_opcode_field_is_enough(absent):
    file, feed = two_convolutions()
    want = litert(file.pack())(feed)
    change(file.opcode(0), **{absent: 0})
    assert_close(edgerun.load(file.pack(), backends=["CpuRef"]).run(feed), want)


def stored_after(file, places, misalignment):
    """The file with the data of each (table, data field, offset field, size field) moved behind the flatbuffer."""
    blobs = [bytes(getattr(target, data)) for target, data, _, _ in places]
    for target, data, offset, size in places:
        change(target, **{data: None, offset: 1, size: 1})  # Placeholders, so that the length does not change.
    tail, start = b"", len(file.pack())
    for (target, _, offset, size), blob in zip(places, blobs, strict=True):
        tail += bytes(-(start + len(tail)) % 16 + misalignment)
        change(target, **{offset: start + len(tail), size: len(blob)})
        tail += blob
    return file.pack() + tail


@pytest.mark.parametrize("misalignment", [0, 1, 2])
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_buffers_stored_by_offset_at_any_alignment(load, dtype, misalignment):
    file, feed = two_convolutions(dtype)
    want = load(file.pack()).run(feed)
    model = stored_after(file, [(buffer, "data", "offset", "size") for buffer in file.root.buffers[1:]], misalignment)
    assert_close(load(model).run(feed), want, relative=0)


def test_custom_options_stored_by_offset(load):
    plain, feed = next(case for case in CASES if case.name == "detection_post_process-fast-float32").build(0)
    file = File(plain)
    place = file.graph.operators[0], "customOptions", "largeCustomOptionsOffset", "largeCustomOptionsSize"
    assert_close(load(stored_after(file, [place], 0)).run(feed), load(plain).run(feed), relative=0)


@pytest.mark.parametrize("fields", [{"offset": 1 << 20}, {"size": 1 << 20}, {"offset": 2**64 - 1}, {"size": 2**64 - 1}])
def test_a_buffer_stored_past_the_end_of_the_file(fields):
    file, _ = two_convolutions()
    change(file.buffer("weights"), **{"data": None, "offset": 16, "size": 72, **fields})
    with pytest.raises(edgerun.ModelError, match=r"buffer \d+: the data runs outside the file"):
        edgerun.load(file.pack())


def test_float16_weights_are_widened_at_load(load):
    b = Builder()
    weights = b.op(Dequantize(), b.constant(b.random((5, 8), "float16")), dtype="float32")
    model = b.build(b.op(FullyConnected(), b.input((2, 8)), weights, None))
    assert [stage.operators for stage in load(model).plan] == [("FULLY_CONNECTED",)]
    assert_like_litert(load, model, b.feed)


def test_int4_weights(load):
    b = Builder()
    values = b.rng.integers(-8, 8, (3, 5)).astype(np.int8)  # An odd count leaves half a byte over.
    weights = b.constant(values, quant=Quant.of(0.05))
    plain = b.build(b.op(FullyConnected(), b.input((2, 5), "int8"), weights, None))
    file, nibbles = File(plain), np.append(values, 0).astype(np.uint8) & 15
    file.tensor(weights.name).type = schema.TensorType.INT4
    file.buffer(weights.name).data = nibbles[::2] | nibbles[1::2] << 4
    assert_close(load(file.pack()).run(b.feed), load(plain).run(b.feed))


def test_the_quantisation_of_older_converters(load):
    b = Builder()
    plain = b.build(depthwise(b, b.input((1, 5, 5, 4), "int8")))
    file = File(plain)
    _, weights, bias, _ = file.graph.tensors
    bias.quantization.quantizedDimension, weights.quantization.zeroPoint = 3, [0]
    assert_close(load(file.pack()).run(b.feed), load(plain).run(b.feed))


def test_a_scale_on_a_float_tensor_is_ignored(load):
    file, feed = two_convolutions("float32")
    file.tensor("image").quantization = table("QuantizationParameters", scale=[0.5], zeroPoint=[128])
    assert load(file.pack()).inputs[0].scale == 0
    assert_like_litert(load, file.pack(), feed)


def sparse_product(block, kind="Int32Vector"):
    """A product with weights compressed by rows of blocks. Returns the file, its inputs and the dense weights."""
    b, (height, width) = Builder(), block
    kept = b.rng.random((8 // height, 16 // width)) < 0.4
    kept[1] = False
    dense = b.random((8, 16), "float32") * np.kron(kept, np.ones(block, np.float32))
    weights = b.constant(dense)
    file = File(b.build(b.op(FullyConnected(), b.input((2, 16)), b.op(Densify(), weights), None)))

    code = getattr(schema.SparseIndexVector, kind)
    compressed = table(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=code,
        arraySegments=table(kind, values=[0, *np.cumsum(kept.sum(1)).tolist()]),
        arrayIndicesType=code,
        arrayIndices=table(kind, values=np.nonzero(kept)[1].tolist()),
    )
    blocked = [axis for axis, n in enumerate(block) if n > 1]
    rows, *inner = (table("DimensionMetadata", denseSize=n) for n in (len(kept), *(block[axis] for axis in blocked)))
    sparsity = table("SparsityParameters", traversalOrder=list(range(2 + len(blocked))), blockMap=blocked)
    sparsity.dimMetadata = [rows, compressed, *inner]
    change(file.tensor(weights.name), name="sparse", sparsity=sparsity)
    file.buffer("sparse").data = as_bytes(dense.reshape(len(kept), height, -1, width).swapaxes(1, 2)[kept])
    return file, b.feed, dense


@pytest.mark.parametrize(
    ("block", "kind"), [((1, 1), "Int32Vector"), ((1, 4), "Uint8Vector"), ((2, 4), "Uint16Vector")]
)
def test_sparse_weights(load, block, kind):
    file, feed, dense = sparse_product(block, kind)
    assert_close(load(file.pack()).run(feed), [feed[0] @ dense.T])
    assert_like_litert(load, file.pack(), feed)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: change(s, traversalOrder=[0, 0, 2]), "its sparsity does not describe a tensor of 2 dimensions"),
        (lambda s: change(s, blockMap=[5]), "its sparsity does not describe a tensor of 2 dimensions"),
        (lambda s: change(s, blockMap=[1] * 17), "its sparsity has too many dimensions"),
        (lambda s: change(s.dimMetadata[2], denseSize=5), "its sparse blocks of 5 do not divide 16"),
        (lambda s: change(s.dimMetadata[2], denseSize=0), "its sparse blocks of 0 do not divide 16"),
        (lambda s: s.dimMetadata[1].arrayIndices.values.__setitem__(0, 4), "its sparse indices are out of range"),
        (lambda s: s.dimMetadata[1].arraySegments.values.pop(), "its sparse indices are out of range"),
        (lambda s: change(s.dimMetadata[1], arrayIndices=None), "its sparse indices are missing"),
        (lambda s: change(s.dimMetadata[1], format=0), r"its buffer has \d+ values, but its sparsity lists 128"),
    ],
)
def test_damaged_sparse_weights(damage, message):
    file, _, _ = sparse_product((1, 4))
    damage(file.tensor("sparse").sparsity)
    with pytest.raises(edgerun.ModelError, match=rf"subgraph 0: tensor 1 \('sparse'\): {message}"):
        edgerun.load(file.pack())


def test_sparse_weights_unpack_within_a_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_EXPANSION_BYTES", 511)
    with pytest.raises(edgerun.ModelError, match="past the limit of 511 bytes of unpacked constants"):
        edgerun.load(sparse_product((1, 4))[0].pack())


def test_a_dynamic_input_whose_placeholder_shape_cannot_run_asks_for_its_true_one(load):
    b = Builder()
    file = File(b.build(b.op(Reshape(), b.input((1, 4, 4, 3)), b.constant([-1, 48]))))
    change(file.graph.tensors[0], shape=[1, 1, 1, 3], shapeSignature=[1, -1, -1, 3])
    with pytest.raises(edgerun.ModelError, match="is dynamic: give its true shape with input_shapes"):
        load(file.pack())
    assert load(file.pack(), input_shapes=[(1, 8, 4, 3)]).outputs[0].shape == (2, 48)
