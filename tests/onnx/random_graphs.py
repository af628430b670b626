"""A seeded generator of small valid ONNX graphs, with ONNX Runtime's answers.

A graph grows one node at a time. A recipe from `random_nodes.py` proposes a node, and ONNX Runtime runs it alone. That
rejects an invalid node, and gives the values that the next recipe builds on.

Two correct runtimes may differ in a float's last bits, and an operator such as Floor would magnify that. So each value
notes whether it is exact, and such operators take only exact values.

To try many seeds: python -m tests.onnx.random_graphs FIRST_SEED COUNT [BACKEND ...]
"""

import random
import sys
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

import edgerun
from tests.onnx import random_nodes
from tests.onnx.models import oracle

OPSETS = (9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22, 23)
DTYPES = ("float32",) * 8 + ("int64", "int64", "int32", "int32", "int8", "uint8", "int16", "bool")
LENGTHS = (1, 1, 2, 3, 3, 4, 5, 6, 7, 9, 12, 17)
MAX_ELEMENTS = 4000
MAX_FLOAT = 1000  # A node whose results are larger is dropped, so that errors cannot grow without bound.
TOLERANCE = 2e-5  # Of the largest float that an inexact value was computed from.
_REJECTIONS = tuple(
    getattr(runtime_errors, name)
    for name in ("Fail", "InvalidArgument", "InvalidGraph", "NotImplemented", "RuntimeException")
)


class UnsuitableError(Exception):
    """A recipe does not fit the graph, and another will be tried."""


@dataclass(eq=False)
class Value:
    name: str
    array: np.ndarray
    is_exact: bool = True  # Every correct runtime gives these very bits.
    scale: float = 1  # The largest float that it was computed from.

    @property
    def shape(self):
        return self.array.shape

    @property
    def rank(self):
        return self.array.ndim

    @property
    def dtype(self):
        return self.array.dtype

    @property
    def is_coarse(self):
        """Whether it has so few bits that a sum or a product of a few such values needs no rounding."""
        return self.dtype.kind != "f" or not ((self.array * 4 % 1).any() or (np.abs(self.array) > 64).any())


class RandomGraph:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self._arrays = np.random.default_rng(seed)
        self.opset = self.rng.choice(OPSETS)
        self.nodes = []
        self._inputs = []
        self._constants = []
        self._results = []
        self._names = 0

        wanted = self.rng.randint(3, 8)
        while len(self.nodes) < wanted:
            try:
                self.rng.choice(random_nodes.RECIPES)(self)
            except UnsuitableError:
                continue
        read = {name for node in self.nodes for name in node.input}
        self.outputs = [x for x in self._results if x.name not in read or self.chance(0.15)]
        inputs = [x for x in self._inputs if x.name in read]
        self.feed = {x.name: x.array for x in inputs}
        self.model = self._model(self.nodes, inputs, [x.name for x in self.outputs])

    # What recipes choose with.

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def require(self, condition):
        if not condition:
            raise UnsuitableError

    def axis(self, rank):
        """Choose an axis. From opset 11, it may count from the end."""
        return self.rng.randrange(-rank if self.opset >= 11 else 0, rank)

    def array(self, shape, dtype="float32", low=None, high=None):
        """Return random values. Floats are multiples of 1/4, so that ties and whole quotients are common."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self._arrays.random(shape) < 0.5)
        if dtype.kind == "f":
            least, most = (-4, 4) if low is None else (low, high)
            return np.asarray(self._arrays.integers(4 * least, 4 * most, shape, endpoint=True) / 4, dtype)
        if low is None:
            low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize == 1 else (-50, 50)
        return np.asarray(self._arrays.integers(low, high, shape, endpoint=True), dtype)

    def pick(self, dtypes=DTYPES, ranks=range(5), exact=False):
        """Choose a tensor of the graph, most often the latest that suits, or else add an input."""
        suitable = [
            x for x in self._results if x.dtype.name in dtypes and x.rank in ranks and (x.is_exact or not exact)
        ]
        if suitable and self.chance(0.9):
            return suitable[-1] if self.chance(0.7) else self.rng.choice(suitable)
        shape = self.rng.choices(LENGTHS, k=self.rng.choice(ranks))
        self.require(np.prod(shape) <= MAX_ELEMENTS)
        return self.input(self.array(shape, self.rng.choice(dtypes)))

    def beside(self, x, dtype=None, low=None, high=None):
        """Return an exact tensor that broadcasts to `x`."""
        dtype = dtype or x.dtype
        twins = [y for y in self._results if (y.shape, y.dtype) == (x.shape, dtype) and y.is_exact]
        if twins and low is None and self.chance(0.3):
            return self.rng.choice(twins)
        shape = [length if self.chance(0.7) else 1 for length in x.shape[self.rng.randint(0, x.rank) :]]
        return self.operand(self.array(shape, dtype, low, high))

    def operand(self, array):
        """Return these values as a constant, or sometimes as an input."""
        return self.input(array) if self.chance(0.3) else self.constant(array)

    def input(self, array):
        self._inputs.append(Value(self._name("x"), np.asarray(array)))
        return self._inputs[-1]

    def constant(self, values, dtype=None):
        self._constants.append(Value(self._name("c"), np.asarray(values, dtype)))
        return self._constants[-1]

    def add(self, op, *inputs, rounding="none", outputs=1, **attributes):
        """Add a node if ONNX Runtime can run it, and return its first output.

        An input may be None or a list of integers, and an attribute that is None is left out. `rounding` is "none" if
        exact inputs give exact results, "sums" if only coarse ones do, and "any" otherwise.
        """
        inputs = [self.constant(x, np.int64) if isinstance(x, list) else x for x in inputs]
        given = [x for x in inputs if x is not None]
        names = [self._name("t") for _ in range(outputs)]
        node = helper.make_node(op, [x.name if x else "" for x in inputs], names, **attributes)
        variables = [x for x in dict.fromkeys(given) if x not in self._constants]
        alone = self._model([node], variables, names)
        try:
            arrays = oracle(alone.SerializeToString(), {x.name: x.array for x in variables}, quiet=True)
        except _REJECTIONS:
            raise UnsuitableError from None
        self.require(all(0 < array.size <= MAX_ELEMENTS and array.ndim <= 5 for array in arrays))
        largest = [np.abs(array).max() for array in arrays if array.dtype.kind == "f"]
        self.require(all(value <= MAX_FLOAT for value in largest))

        keeps_bits = rounding == "none" or (rounding == "sums" and all(x.is_coarse for x in given))
        is_exact = keeps_bits and all(x.is_exact for x in given)
        scale = max([*largest, *(x.scale for x in given)])
        results = [Value(name, array, is_exact, scale) for name, array in zip(names, arrays, strict=True)]
        self.nodes.append(node)
        self._results += results
        return results[0]

    def _name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def _model(self, nodes, inputs, output_names):
        read = {name for node in nodes for name in node.input}
        graph = helper.make_graph(
            nodes,
            "random",
            [helper.make_tensor_value_info(x.name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for x in inputs],
            [helper.make_empty_tensor_value_info(name) for name in output_names],
            [numpy_helper.from_array(x.array, x.name) for x in self._constants if x.name in read],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def check(self, backend):
        """Compare a backend with ONNX Runtime. Return the loaded model, or None if edgerun refuses a form in it."""
        try:
            model = edgerun.load(self.model.SerializeToString(), backends=[backend, "CpuRef"], cache=False)
        except edgerun.ModelError as error:
            if "edgerun does not support this form" in str(error):
                return None
            raise
        for got, want in zip(model.run(self.feed), self.outputs, strict=True):
            label = f"{want.name} on {backend}"
            if want.is_exact or want.dtype.kind != "f":
                np.testing.assert_array_equal(got, want.array, label, strict=True)
            else:
                np.testing.assert_allclose(got, want.array, 0, TOLERANCE * want.scale, err_msg=label, strict=True)
        return model

    def __str__(self):
        return f"opset {self.opset}: {onnx.printer.to_text(self.model.graph)}"


def _main(first_seed, count, *backends):
    failures = 0
    for seed in range(int(first_seed), int(first_seed) + int(count)):
        graph = RandomGraph(seed)
        try:
            for backend in backends or ("CpuRef", "CpuAcc"):
                graph.check(backend)
        except (AssertionError, edgerun.EdgerunError) as error:
            failures += 1
            print(f"seed {seed}, {graph}\n{error}\n", flush=True)
    print(f"{failures} of {count} graphs differ")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
