"""Block-quantised weights as a file describes them. The table of cases has the operators' usual forms."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import edgerun
from edgerun.formats.tflite import reader
from edgerun.graph import Blocks
from edgerun.ops.indexing import EmbeddingLookup, Gather
from edgerun.ops.matmul import FullyConnected
from tests.ops.cases.blocks import block_quantized, embedding_lookup_with_blocks, fully_connected_with_blocks
from tests.support.builder import Builder
from tests.support.oracle import assert_close, litert
from tests.tflite.editing import File, as_bytes, change, table

TYPES = schema.TensorType


class Product(File):
    """A FULLY_CONNECTED with int4 weights of [3, 64], in blocks of 32."""

    def __init__(self):
        b = Builder()
        values = b.rng.integers(-8, 8, (3, 64), np.int8)
        scales = (b.rng.integers(1, 100, (3, 2)) / 256).astype(np.float16)
        weights = replace(b.constant(values), name="weights", blocks=Blocks(values, scales, 4))
        super().__init__(b.build(b.op(FullyConnected(), b.input((2, 64)), weights, None)))
        self.feed = b.feed
        self.details = self.tensor("weights").quantization.details


@pytest.mark.parametrize("build", [fully_connected_with_blocks, embedding_lookup_with_blocks])
def test_blocks_are_written_back_for_litert(build):
    b = Builder()
    data = b.build(build(b))
    assert_close(edgerun.load(data, backends=["LiteRt"]).run(b.feed), litert(data, reference=False)(b.feed))


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])
@pytest.mark.parametrize("lookup", [False, True])
def test_int8_blocks(backend, lookup):
    """LiteRT has no kernel for them. But an int8 is 16 times one int4, plus another, plus 8, and both are linear."""

    def model(values, scales, bits):
        b = Builder()
        weights = replace(b.constant(values), blocks=Blocks(values, scales, bits))
        if lookup:
            return b.build(b.op(EmbeddingLookup(), b.input((3,), "int32", data=[4, 0, 2]), weights, dtype="float32")), b
        return b.build(b.op(FullyConnected(), b.input((2, values.shape[1])), weights, None)), b

    blocks = block_quantized(Builder(1), rows=5, bits=8).blocks
    data, b = model(blocks.values, blocks.scales, 8)
    parts = (16, blocks.values >> 4), (1, (blocks.values & 15) - 8), (8, np.ones_like(blocks.values))
    want = sum(factor * litert(model(part, blocks.scales, 4)[0], reference=False)(b.feed)[0] for factor, part in parts)
    assert_close(edgerun.load(data, backends=[backend]).run(b.feed), [want])


def test_a_block_shape_overrides_the_block_size():
    file = Product()
    want = litert(file.pack(), reference=False)(file.feed)
    change(file.details, blockShape=[1, 32], blockSize=0)
    assert_close(edgerun.load(file.pack(), backends=["CpuRef"]).run(file.feed), want)


@pytest.mark.parametrize(
    ("edit", "form"),
    [
        (lambda f: change(f.tensor("weights"), type=TYPES.INT2), "block-quantised int2"),
        (lambda f: change(f.tensor("weights"), type=TYPES.UINT4), "block-quantised uint4"),
        (lambda f: change(f.tensor("weights"), shape=[3, 1, 64]), "3-dimensional block-quantised"),
        (lambda f: change(f.details, zeroPoints=f.details.scales), "asymmetric block-quantised"),
        (lambda f: change(f.details, blockShape=[3, 32]), "multi-row block-quantised"),
        (lambda f: change(f.details, blockSize=48), "unevenly block-quantised"),
        (lambda f: change(f.tensor("scales"), type=TYPES.BFLOAT16), "bfloat16-scaled block-quantised"),
    ],
)
def test_other_forms_are_refused_by_name(edit, form):
    file = Product()
    edit(file)
    with pytest.raises(edgerun.ModelError, match=rf"FULLY_CONNECTED \({form} constants\)"):
        edgerun.load(file.pack())


def test_other_operators_refuse_blocks_by_name():
    b = Builder()
    data = b.build(b.op(Gather(), block_quantized(b, 3), b.input((1,), "int32")))
    with pytest.raises(edgerun.ModelError, match=r"GATHER \(block-quantised constants\)"):
        edgerun.load(data)


def test_a_quantised_input_is_refused_by_name():
    file = Product()
    change(file.graph.tensors[0], type=TYPES.INT8, quantization=table("QuantizationParameters", scale=[0.1]))
    with pytest.raises(edgerun.ModelError, match=r"FULLY_CONNECTED \(int8 input with block-quantised weights\)"):
        edgerun.load(file.pack())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: change(f.details, scales=99), "its block scales are tensor 99, but there are only 4"),
        (lambda f: change(f.details, blockSize=0), "cannot hold blocks of 0"),
        (lambda f: change(f.details, blockSize=16), "its block scales .* must be 12 constants"),
        (lambda f: change(f.tensor("scales"), buffer=0), "its block scales .* must be 6 constants"),
        (lambda f: change(f.buffer("scales"), data=as_bytes(np.float16([np.inf] * 6))), "are not all finite"),
        (lambda f: change(f.buffer("weights"), data=np.zeros(5, np.uint8)), "its buffer has"),
        (lambda f: change(f.tensor("weights").quantization, details=None), "its blocks are not described"),
    ],
)
def test_damaged_blocks(damage, message):
    file = Product()
    damage(file)
    with pytest.raises(edgerun.ModelError, match=rf"subgraph 0: tensor 1 \('weights'\): .*{message}"):
        edgerun.load(file.pack())


def test_blocks_unpack_within_a_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_EXPANSION_BYTES", 191)
    with pytest.raises(edgerun.ModelError, match="past the limit of 191 bytes of unpacked constants"):
        edgerun.load(Product().pack())
