"""What the table of cases does not show of the operators that move data: folding, views, edges and refusals."""

import numpy as np
import pytest

import edgerun
from edgerun.formats.tflite import read_module
from edgerun.graph import Quant, Tensor, TensorType
from edgerun.ops import indexing, joining, layout, padding, shape, space_batch
from edgerun.ops.arithmetic import Add
from tests.ops.cases import CASES
from tests.support.oracle import assert_close, litert
from tests.support.subgraphs import Subgraph


def load(model, **options):
    return edgerun.load(model, backends=["CpuRef"], **options)


def floats(*dimensions):
    return TensorType(dimensions, np.dtype("float32"))


def ints(*dimensions):
    return TensorType(dimensions, np.dtype("int32"))


def single(op, *operands):
    """A model of one unchecked node, and a feed. A type stands for an input, anything else for a constant."""
    b = Subgraph()
    inputs = [b.input(x.shape, x.dtype, x.quant) if isinstance(x, TensorType) else b.constant(x) for x in operands]
    count = getattr(op, "num_splits", getattr(op, "num", 1))
    types = [floats(), ints()] if op.name == "TOPK_V2" else [inputs[op.data_input].type.with_shape(())] * count
    return b.build(b.unchecked(op, inputs, types)), b.feed


def test_shape_arithmetic_folds_at_load_for_the_shape_given():
    b = Subgraph()
    x = b.input((1, 2, 3))
    dimensions = b.op(shape.ShapeOf(), x, dtype="int32")
    first = layout.StridedSlice(shrink_axis_mask=1)
    batch = b.op(first, dimensions, b.constant([0]), b.constant([1]), b.constant([1]))
    wanted = b.op(joining.Pack(3), batch, b.op(shape.Rank(), x, dtype="int32"), b.constant(-1))
    (y,) = b.unchecked(shape.Reshape(), [x, wanted], [floats(1, 3, 2)])
    model = load(b.build(b.op(Add(), y, b.op(shape.ZerosLike(), y))), input_shapes=[(5, 2, 3)])
    assert [stage.operators for stage in model.plan] == [("RESHAPE", "ADD")]
    data = b.random((5, 2, 3), "float32")
    assert_close(model.run(data), [data.reshape(5, 3, 2)])


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.function.__module__.endswith(".layout")], ids=lambda case: case.name
)
def test_rearrangements_are_views(case):
    for seed in range(4):
        data, feed = case.build(seed)
        graph = read_module(data).subgraphs[0]
        (node,), given = graph.nodes, dict(zip(graph.inputs, feed, strict=True))
        assert node.op.has_fixed_views(node.inputs) == (len(feed) == 1)
        inputs = [Tensor(x.name, x.type, given.get(x, x.data)) for x in node.inputs]
        array = inputs[node.op.data_input].array
        for view, output in zip(node.op.views(array, *inputs), node.outputs, strict=True):
            assert view.size == output.type.size
            assert np.shares_memory(view, array)


NONE = np.empty(0, np.int32)


@pytest.mark.parametrize(
    "node",
    [
        (shape.Reshape(), floats(0, 6), [0, -1, 2]),
        (shape.Reshape(), floats(0, 6), [-1, 2]),
        (layout.Tile(), floats(2, 3), [0, 2]),
        (layout.Slice(), floats(4), [4], [-1]),
        (layout.StridedSlice(), floats(4), [3], [1], [1]),
        (layout.StridedSlice(), floats(4), [-9], [9], [3]),
        (layout.StridedSlice(begin_mask=1, end_mask=1), floats(4), [0], [0], [-3]),
        (layout.SplitV(3), floats(4), [1, 0, -1], 0),
        (joining.Concatenation(1), floats(2, 0), floats(2, 3)),
        (joining.Concatenation(0), 1, 2),
        (indexing.Gather(), floats(4, 2), NONE),
        (indexing.TopK(), floats(2, 4), 0),
        (indexing.ScatterNd(), ints(0, 1), floats(0), [3]),
        (indexing.DynamicUpdateSlice(), floats(4), floats(0), [1]),
    ],
    ids=lambda node: node[0].name,
)
def test_edges_match_litert(node):
    data, feed = single(*node)
    assert_close(load(data).run(feed), litert(data)(feed))


@pytest.mark.parametrize(
    "node",
    [
        (layout.Transpose(), floats(), NONE),
        (layout.Tile(), floats(), NONE),
        (layout.Reverse(), floats(), NONE),
        (layout.Slice(), floats(), NONE, NONE),
        (layout.StridedSlice(), floats(), NONE, NONE, NONE),
        (padding.MirrorPad(), floats(), NONE.reshape(0, 2)),
        (indexing.GatherNd(), floats(), NONE),
    ],
    ids=lambda node: node[0].name,
)
def test_a_scalar_passes_through(node):
    data, feed = single(*node)
    assert_close(load(data).run(feed), feed)


def int8(scale):
    return TensorType((2,), np.dtype("int8"), Quant.of(scale))


REFUSALS = [
    ("cannot take the shape", shape.Reshape(), floats(6), [4, -1]),
    ("cannot take the shape", shape.Reshape((-1, -1)), floats(6)),
    ("depends on the run-time value of tensor 't2'", shape.Reshape(), floats(6), ints(2)),
    ("must have length 1", shape.Squeeze((0,)), floats(2, 1)),
    ("axis 3 is out of range", shape.ExpandDims(), floats(2), 3),
    ("must not be negative", shape.Fill(), [2, -1], 0.0),
    ("past the limit", shape.Fill(), [1 << 20, 1 << 20], 0.0),
    ("do not lead from", shape.Range(), 0, 5, 0),
    ("do not lead from", shape.Range(), 0.0, np.inf, 1.0),
    ("past the limit", shape.Range(), 0.0, 1e30, 1.0),
    ("do not broadcast", shape.BroadcastArgs(), [2], [3]),
    ("repeats an axis", layout.Transpose(), floats(2, 2), [0, -2]),
    ("does not fit", layout.Slice(), floats(4), [2], [3]),
    ("does not fit", layout.Slice(), floats(4), ints(1), [5]),
    ("depends on the run-time value", layout.Slice(), floats(4), ints(1), [-1]),
    ("must not be 0", layout.StridedSlice(), floats(4), [0], [4], [0]),
    ("runs outside", layout.StridedSlice(shrink_axis_mask=1), floats(4), [4], [5], [1]),
    ("runs outside", layout.StridedSlice(offset=True), floats(4), [2], [3], [1]),
    ("runs outside", layout.StridedSlice(offset=True), floats(4), np.int64([0]), np.int64([2**63 - 1]), [1]),
    ("more than one bit", layout.StridedSlice(ellipsis_mask=3), floats(4, 4), [0, 0], [1, 1], [1, 1]),
    ("repeat", layout.Reverse(), floats(4), [0, -1]),
    ("does not broadcast", layout.BroadcastTo(), floats(2, 3), [3]),
    ("must not be negative", layout.Tile(), floats(2), [-1]),
    ("block_size 0", layout.DepthToSpace(), floats(1, 2, 2, 4)),
    ("block_size 2 must divide", layout.SpaceToDepth(2), floats(1, 3, 2, 4)),
    ("does not split into 2", layout.Split(2), 0, floats(3)),
    ("do not add up", layout.SplitV(2), floats(3), [4, -1], 0),
    ("num is 2", layout.Unpack(2), floats(3)),
    ("may differ only along axis 0", joining.Concatenation(), floats(1, 2), floats(1, 3)),
    ("must have the output's scale", joining.Concatenation(), int8(0.5), int8(0.25)),
    ("has 1 inputs, not 2", joining.Pack(2), floats(2)),
    ("cannot be mirrored by 2", padding.MirrorPad(), floats(2), [[2, 0]]),
    ("do not fill the padded length 3", space_batch.SpaceToBatch(), floats(1, 3, 1), [2], [[0, 0]]),
    ("must be positive", space_batch.BatchToSpace(), floats(1, 3, 1), [0], [[0, 0]]),
    ("crops are larger", space_batch.BatchToSpace(), floats(2, 1, 1), [2], [[2, 1]]),
    ("index 4 in tensor 't2' is out of range", indexing.Gather(), floats(4), [0, 4]),
    ("batch_dims cannot be 1", indexing.Gather(0, 1), floats(4), ints(4)),
    ("cannot index", indexing.GatherNd(), floats(4), ints(2)),
    ("must have the shape", indexing.ScatterNd(), ints(2, 1), floats(3), [4]),
    ("must be a table", indexing.EmbeddingLookup(), ints(1), floats(4)),
    ("must not be negative", indexing.OneHot(), ints(1), -1, 1.0, 0.0),
    ("does not fit", indexing.DynamicUpdateSlice(), floats(2), floats(3), [0]),
    ("cannot take the top 5", indexing.TopK(), floats(4), 5),
]


@pytest.mark.parametrize("refusal", REFUSALS, ids=lambda refusal: refusal[1].name)
def test_a_damaged_node_is_refused_at_load(refusal):
    message, op, *operands = refusal
    with pytest.raises(edgerun.ModelError, match=f"{op.name}.*{message}"):
        load(single(op, *operands)[0])


@pytest.mark.parametrize("index", [-9, 4])
@pytest.mark.parametrize(
    "node",
    [
        (layout.Slice(), floats(4), ints(1), [1]),
        (indexing.Gather(), floats(4), ints(1)),
        (indexing.GatherNd(), floats(4), ints(1)),
        (indexing.ScatterNd(), ints(1, 1), floats(1), [4]),
        (indexing.EmbeddingLookup(), ints(1), floats(4, 2)),
    ],
    ids=lambda node: node[0].name,
)
def test_a_run_time_index_out_of_range_is_an_input_error(node, index):
    data, feed = single(*node)
    with pytest.raises(edgerun.InputError, match=rf"operator 0 \({node[0].name}\).*{index}"):
        load(data).run([np.full_like(x, index) for x in feed])
