"""The bounds on a formula's values, on which cheaper conversions rely."""

import math

import numpy as np
import pytest

from edgerun.graph import FLOAT32, INT8, INT32, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.ranges import largest_magnitude

OPERATIONS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def variable(dtype):
    return expr.load(Tensor("x", TensorType((1,), dtype)))


@pytest.mark.parametrize("seed", range(40))
def test_no_value_of_a_random_formula_passes_its_bound(seed):
    rng = np.random.default_rng(seed)
    first, second = np.mgrid[-128:128, -128:128].astype(np.int32)
    terms = [(variable(INT8).cast(INT32), first), (variable(INT8).cast(INT32), second)]
    constants = rng.integers(-3000, 3000, 2, np.int32)
    terms += [(expr.load(expr.constant(np.array([number]))), np.array([number])) for number in constants]
    for kind in rng.choice(list(OPERATIONS), 8).tolist():
        (left, left_values), (right, right_values) = (terms[i] for i in rng.integers(len(terms), size=2))
        terms.append((left.apply(kind, right), OPERATIONS[kind](left_values, right_values)))  # Overflows wrap round.
    for formula, values in terms:
        assert np.abs(values.astype(np.int64)).max() <= largest_magnitude(formula)


def test_bytes_are_bounded_and_floats_are_not():
    assert largest_magnitude(variable(INT8).cast(FLOAT32) * 2.0) < 260
    assert largest_magnitude(variable(FLOAT32).apply("min", variable(INT8).cast(FLOAT32))) == math.inf
