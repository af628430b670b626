"""Winograd's minimal filtering for a window of 3, along one axis. Applying a form along both axes gives the 3 by 3 one.

A form computes `outputs` neighbouring results from `outputs + 2` inputs with as many multiplications, where the direct
way takes three for each result:

    results = transform_sums(transform_inputs(inputs) * (weight_matrix @ weights))

It evaluates two polynomials at a few points, multiplies the values, and interpolates (Lavin and Gray, 2015). The forms
for integers have their fractions multiplied out, so their results are exact, and `factor` times too large.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgerun.codegen.values import Value
from edgerun.graph import Array


@dataclass(frozen=True)
class Form(ABC):
    outputs: int
    factor: int  # Along one axis.
    input_growth: int  # The most by which transforming can multiply the magnitude of integers, along one axis.
    # The vector operations of one transform along one axis, for the cost model.
    input_ops: int
    sum_ops: int

    @property
    def points(self) -> int:
        return self.outputs + 2

    def transform_weights(self, weights: Array) -> Array:
        """Turn [output, 3, 3, input] into [output, point, input], in float64. Points go row by row."""
        matrix = self.weight_matrix()
        transformed = matrix @ weights.astype(np.float64).transpose(0, 3, 1, 2) @ matrix.T
        return transformed.reshape(len(weights), -1, self.points**2).swapaxes(1, 2)

    @abstractmethod
    def weight_matrix(self) -> Array: ...

    @abstractmethod
    def transform_inputs(self, inputs: Sequence[Value]) -> list[Value]: ...

    @abstractmethod
    def transform_sums(self, sums: Sequence[Value]) -> list[Value]: ...


class _TwoOutputs(Form):
    """The points are 0, 1, -1 and infinity, so both transforms only add and subtract."""

    def weight_matrix(self) -> Array:
        return np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) * self.factor / 2

    def transform_inputs(self, inputs: Sequence[Value]) -> list[Value]:
        x0, x1, x2, x3 = inputs
        return [x0 - x2, x1 + x2, x2 - x1, x3 - x1]

    def transform_sums(self, sums: Sequence[Value]) -> list[Value]:
        at_zero, at_one, at_minus_one, at_infinity = sums
        return [at_zero + at_one + at_minus_one, at_one - at_minus_one + at_infinity]


@dataclass(frozen=True)
class _FourOutputs(Form):
    """The points are 0, `near`, `-near`, `far`, `-far` and infinity."""

    near: float
    far: float
    # The weight at infinity is this many times too small and its sum is made up for, which keeps integers within int16.
    last_shrink: int = 1

    def weight_matrix(self) -> Array:
        finite = np.array([0, self.near, -self.near, self.far, -self.far])
        distances = finite[:, None] - finite + np.eye(len(finite))  # From each point to the others.
        powers = finite[:, None] ** np.arange(3) * self.factor / distances.prod(axis=1, keepdims=True)
        return np.vstack([powers, [0, 0, self.factor / self.last_shrink]])

    def transform_inputs(self, inputs: Sequence[Value]) -> list[Value]:
        x0, x1, x2, x3, x4, x5 = inputs
        near_squared = self.near**2
        far_squared = self.far**2
        transformed = [x4 - _times(x2, near_squared + far_squared) + _times(x0, near_squared * far_squared)]
        for point, other_squared in ((self.near, far_squared), (self.far, near_squared)):
            even = x4 - _times(x2, other_squared)
            odd = _times(x3 - _times(x1, other_squared), point)
            transformed += [even + odd, even - odd]
        return [*transformed, x5 - _times(x3, near_squared + far_squared) + _times(x1, near_squared * far_squared)]

    def transform_sums(self, sums: Sequence[Value]) -> list[Value]:
        at_zero, at_near, at_minus_near, at_far, at_minus_far, at_infinity = sums
        even = (at_near + at_minus_near, at_far + at_minus_far)
        odd = (at_near - at_minus_near, at_far - at_minus_far)
        results = [
            _times(of_near, self.near**power) + _times(of_far, self.far**power)
            for power, (of_near, of_far) in enumerate([even, odd, even, odd])
        ]
        results[0] += at_zero
        results[-1] += _times(at_infinity, self.last_shrink)
        return results


def _times(x: Value, factor: float) -> Value:
    return x if factor == 1 else x * factor


FLOAT_2 = _TwoOutputs(outputs=2, factor=1, input_growth=2, input_ops=4, sum_ops=4)
# Points this near to 1 round several times less than the usual 1 and 2, and their powers are exact even in float16.
FLOAT_4 = _FourOutputs(outputs=4, factor=1, input_growth=6, input_ops=16, sum_ops=13, near=0.75, far=1.5)
INTEGER_2 = _TwoOutputs(outputs=2, factor=2, input_growth=2, input_ops=4, sum_ops=4)
INTEGER_4 = _FourOutputs(outputs=4, factor=24, input_growth=10, input_ops=20, sum_ops=14, near=1, far=2, last_shrink=4)
