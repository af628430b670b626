"""A conversion moves ahead of upsampling only where that changes nothing."""

import pytest

import edgerun
from edgerun.graph import Quant
from edgerun.network.model_file import open_model
from edgerun.ops.conversion import Quantize
from edgerun.ops.resize import ResizeNearestNeighbor
from edgerun.options import ModelOptions
from edgerun.passes.upsampling import convert_before_upsampling
from tests.support.builder import Builder
from tests.support.oracle import assert_close, litert


@pytest.mark.parametrize(("side", "is_output", "moves"), [(12, False, True), (12, True, False), (3, False, False)])
def test_the_answers_stay_those_of_litert(side, is_output, moves):
    b = Builder()
    x = b.input((1, 6, 6, 5), "int8")
    resized = b.op(ResizeNearestNeighbor(), x, b.constant([side, side]), quant=x.type.quant)
    converted = b.op(Quantize(), resized, quant=Quant.of(1.7 * x.type.scale, 9))
    model = b.build([converted, resized] if is_output else converted)
    first = convert_before_upsampling(open_model(model, ModelOptions()).graph).nodes[0]
    assert isinstance(first.op, Quantize) == moves
    assert_close(edgerun.load(model, backends=["CpuAcc"]).run(b.feed), litert(model)(b.feed))
