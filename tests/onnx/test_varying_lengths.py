"""What exporters do with a length that depends on the data, against ONNX Runtime."""

import numpy as np
import pytest

import edgerun
from tests.onnx.models import oracle, parse

SCORES = 12
PASSING = """
    passes = Greater(scores, nothing)
    found = NonZero(passes)
    rows = Squeeze(found, zero)
    some = Gather(scores, rows)
    n = Shape(some)
"""
NUMBERS = {
    "zero": [0],
    "one": [1],
    "two": [2],
    "five": [5],
    "twelve": [SCORES],
    "nothing": np.float32(0),
    "filler": np.float32(-1),
    "table": np.float32([3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9]),
}
# The declared outputs, and the nodes that make them from the scores that pass.
ENDINGS = {
    "a sum": ("int64[1] y", "y = Add(n, five)"),
    "a half": ("int64[1] y", "y = Div(n, two)"),
    "a remainder": ("int64[1] y", "y = Mod(n, five)"),
    "a square": ("int64[1] y", "y = Mul(n, n)"),
    "at most": ("int64[1] y", "y = Min(n, five)"),
    "at least": ("int64[1] y", "y = Max(n, five)"),
    "any": ("bool[1] y", "y = Greater(n, zero)"),
    "any, by a cast": ("bool[1] y", "y = Cast <to = 9> (n)"),
    "exactly": ("bool[1] y", "y = Equal(n, five)"),
    "a share": ("float[12] y", "real = Cast <to = 1> (n) y = Mul(scores, real)"),
    "a branch": (
        "float[12] y",
        """none = Equal(n, zero)
        y = If(none) <then_branch = a () => (float[12] u) { u = Neg(scores) },
                      else_branch = b () => (float[12] v) { v = Relu(scores) }>""",
    ),
    "the first few": ("float[a] y", "k = Min(n, five) y = Slice(some, zero, k)"),
    "the first few, by a choice": (
        "float[a] y",
        "many = Greater(n, five) k = Where(many, five, n) y = Slice(some, zero, k)",
    ),
    "the first few, by a clip": ("float[a] y", "most = Squeeze(n) k = Clip(five, , most) y = Slice(some, zero, k)"),
    "a choice among the data": ("float[12] y", "many = Greater(n, five) y = Where(many, scores, filler)"),
    "a look-up": ("float[1] y", "y = Gather(table, n)"),
    "a look-up by GatherND": ("float y", "y = GatherND(table, n)"),
    "a share of each": ("float[a] y", "real = Cast <to = 1> (n) y = Div(some, real)"),
    "beside other values": ("float[13] y", "real = Cast <to = 1> (n) y = Concat <axis = 0> (scores, real)"),
    "repeated as often": ("int64[a] y", "y = Expand(n, n)"),
    "whether it is zero": ("int64[1, a] y", "y = NonZero(n)"),
    "as the value of a padding": (
        "float[13] y",
        """real = Cast <to = 1> (n)
        value = Squeeze(real)
        widths = Concat <axis = 0> (zero, one)
        y = Pad(scores, widths, value)""",
    ),
    "a slice that leaves its input whole": ("float[a] y, float[12] z", "y = Slice(scores, zero, n) z = Neg(scores)"),
    "one more, searched": ("int64[1, a] y", "k = Add(n, one) more = Slice(table, zero, k) y = NonZero(more)"),
    "indices from the end": ("float[a] y", "zeros = Mul(rows, zero) last = Sub(zeros, one) y = Gather(some, last)"),
    "indices from the end, by GatherND": (
        "float[a] y",
        "zeros = Mul(rows, zero) last = Sub(zeros, one) column = Unsqueeze(last, one) y = GatherND(some, column)",
    ),
    "indices that only the passing scores keep in range": (
        "float[a] y",
        """signs = Sign(some)
        whole = Cast <to = 7> (signs)
        zeros = Sub(one, whole)
        indices = Mul(zeros, twelve)
        y = Gather(table, indices)""",
    ),
    "divisors that only the passing scores keep from zero": (
        "int64[a] y",
        "positive = Relu(some) up = Ceil(positive) whole = Cast <to = 7> (up) y = Div(twelve, whole)",
    ),
    "all in order": ("float[a] y, int64[a] z", "y, z = TopK(some, n)"),
    "the best few, as Paddle has it": (
        "float[a] y, int64[a] z, int64[1] count",
        """both = Concat <axis = 0> (n, five)
        k = ReduceMin(both)
        y, order = TopK(some, k)
        z = Gather(rows, order)
        count = Shape(z)""",
    ),
    "cut and padded one by one, as YOLO-NAS has it": (
        "float[5] y, int64[5] z, int64[1] count",
        """few = Slice(some, zero, five)
        few_rows = Slice(rows, zero, five)
        count = Shape(few)
        missing = Sub(five, count)
        widths = Concat <axis = 0> (zero, missing)
        y = Pad(few, widths, filler)
        z = Pad(few_rows, widths)""",
    ),
}


def ending_in(outputs, nodes):
    return parse(f"net (float[{SCORES}] scores) => ({outputs}) {{ {PASSING} {nodes} }}", **NUMBERS).SerializeToString()


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
@pytest.mark.parametrize("name", ENDINGS)
def test_every_length_gives_the_right_answer(name, backend):
    data = ending_in(*ENDINGS[name])
    model = edgerun.load(data, backends=[backend, "CpuRef"])
    for count in range(SCORES + 1):
        feed = {"scores": np.random.default_rng(count).permutation(SCORES).astype(np.float32) + count + 0.5 - SCORES}
        for got, expected in zip(model.run(feed), oracle(data, feed), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(
    "nodes",
    [
        "y, z = TopK(some, five)",
        "y, z = TopK <largest = 0> (some, n)",
        "k = Sub(n, one) y = Slice(some, zero, k)",
        "y = Slice(some, one, n)",
        "y = Slice(some, n, n)",
        "y = Slice(table, n, twelve)",
        "k = Sub(twelve, n) y = Slice(scores, k, twelve)",
        "k = Add(n, one) y = Slice(table, n, k)",
        "k = Add(n, five) y = Slice(table, zero, k)",
        "k = Sub(n, five) y = Slice(scores, zero, k)",
        "y = Slice(table, zero, n, zero, two)",
        "k = Sub(twelve, n) y = Expand(filler, k)",
        "k = Sub(twelve, n) widths = Concat <axis = 0> (k, zero) y = Pad(some, widths)",
        'k = Sub(twelve, n) widths = Concat <axis = 0> (zero, k) y = Pad <mode = "edge"> (some, widths)',
    ],
)
def test_what_cannot_be_followed_is_refused(nodes):
    with pytest.raises(edgerun.ModelError, match="depends on the input's values"):
        edgerun.load(ending_in("float[a] y", nodes), backends=["CpuRef"])


def test_a_padding_that_may_cut_more_than_there_is_is_refused():
    nodes = "k = Neg(n) widths = Concat <axis = 0> (zero, k) y = Pad(five, widths)"
    with pytest.raises(edgerun.ModelError, match="its pads cut more than"):
        edgerun.load(ending_in("int64[a] y", nodes), backends=["CpuRef"])
