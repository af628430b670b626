"""STABLEHLO_COMPOSITE is replaced by its decomposition, which any backend can take."""

import numpy as np
import pytest

import edgerun
from edgerun.ops import Unknown
from edgerun.ops.activations import Relu
from edgerun.ops.arithmetic import Add, Mul
from edgerun.ops.control_flow import Composite, If
from edgerun.ops.reduction import Mean
from edgerun.ops.unary import Rsqrt
from tests.support.oracle import assert_close, litert
from tests.support.subgraphs import Subgraph, model_of
from tests.tflite.editing import File, change


def composite(b, subgraph, *operands, results=1):
    """A composite whose results have the type of its first operand."""
    return b.unchecked(Composite(subgraph), operands, [operands[0].type] * results)


def named(*graphs):
    """The file's bytes, with the name and attributes on each composite that LiteRT insists on."""
    file = File(model_of(*graphs))
    for graph in file.root.subgraphs:
        for operator in graph.operators:
            if operator.builtinOptions2 is not None:
                change(operator.builtinOptions2, name="test.composite", compositeAttributes=[0, 0, 1, 0, 0, 36, 1])
    return file.pack()


def rms_norm(*like):
    b = Subgraph()
    x, gain = b.parameters(*like)
    mean_square = b.op(Mean(keep_dims=True), b.op(Mul(), x, x), b.constant([-1]))
    return b.graph(b.op(Mul(), b.op(Mul(), x, b.op(Rsqrt(), mean_square)), gain))


def nested_model():
    """RELU, then a composite of two results that has a norm inside it, and then the same norm with another gain."""
    b = Subgraph()
    x = b.op(Relu(), b.input((3, 20)))
    gain = b.constant(b.random((20,), "float32"))
    first, second = composite(b, 1, x, gain, results=2)
    (result,) = composite(b, 2, first, b.constant(b.random((20,), "float32")))

    outer = Subgraph()
    operands = outer.parameters(x, gain)
    (normed,) = composite(outer, 2, *operands)
    residual = outer.op(Add(), normed, operands[0])
    return named(b.graph([result, second]), outer.graph([residual, normed]), rms_norm(x, gain)), b.feed


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc", "LiteRt"])
def test_nested_composites_run_in_one_stage(backend):
    data, feed = nested_model()
    model = edgerun.load(data, backends=[backend])
    assert [stage.backend for stage in model.plan] == [backend]
    assert_close(model.run(feed), litert(data, reference=False)(feed))


def test_a_composite_follows_new_input_shapes():
    data, feed = nested_model()
    model = edgerun.load(data, backends=["CpuAcc"], input_shapes=[(2, 20)])
    assert_close(model.run(feed[0][:2]), [x[:2] for x in litert(data, reference=False)(feed)])


def test_the_index_of_a_composite_stands_for_all_of_its_operators():
    data, feed = nested_model()
    model = edgerun.load(data, backends=["CpuAcc", "CpuRef"], force_unsupported=[2])
    declined = [stage.operators for stage in model.plan if stage.backend == "CpuRef"]
    assert declined == [("MUL", "MEAN", "RSQRT", "MUL", "MUL")]
    assert_close(model.run(feed), litert(data, reference=False)(feed))


def calling_an_unknown_operator(in_branch=False):
    b = Subgraph()
    x = b.input((4,), "int32")
    inner = Subgraph()
    (operand,) = inner.parameters(x)
    body = inner.graph(inner.unchecked(Unknown("STABLEHLO_ADD"), [operand, operand], [x.type]))
    (y,) = composite(b, 1, x)
    if in_branch:
        (y,) = b.unchecked(If(1, 1), [b.input((), "bool"), y], [x.type])
    return named(b.graph(y), body), b.feed


def test_a_missing_operator_is_named_with_its_place_in_the_decomposition():
    with pytest.raises(edgerun.ModelError, match="STABLEHLO_ADD at subgraph 1 operator 0"):
        edgerun.load(calling_an_unknown_operator()[0], backends=["CpuRef"])


def test_another_backend_may_take_an_operator_of_a_decomposition():
    data, feed = calling_an_unknown_operator()
    np.testing.assert_array_equal(edgerun.load(data, backends=["CpuAcc", "LiteRt"]).run(feed)[0], 2 * feed[0])
    with pytest.raises(edgerun.ModelError, match="STABLEHLO_ADD at subgraph 1 operator 0"):
        edgerun.load(calling_an_unknown_operator(in_branch=True)[0], backends=["CpuAcc", "LiteRt"])


@pytest.mark.parametrize(
    ("subgraph", "message"),
    [
        (0, "subgraph 0 calls itself"),
        (1, "subgraph 1 has 2 inputs and 1 outputs, not 1 and 1"),
        (2, "subgraph index 2 is out of range"),
        (-1, "subgraph index -1 is out of range"),
    ],
)
def test_a_wrong_decomposition_is_refused(subgraph, message):
    b = Subgraph()
    x = b.input((4,))
    with pytest.raises(edgerun.ModelError, match=rf"operator 0 \(STABLEHLO_COMPOSITE\): {message}"):
        edgerun.load(named(b.graph(composite(b, subgraph, x)), rms_norm(x, x)))
