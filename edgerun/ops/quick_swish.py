"""A cheap form of x * logistic(x), for results that are about to be rounded to 8 bits. No file can name it."""

import numpy as np

from edgerun.graph import FLOAT32, Array
from edgerun.ops.elementwise import Unary

# x * logistic(x) = max(x, 0) - |x| * logistic(-|x|), and logistic(-|x|) is close to (REACH - GAIN * |x|) ** 8 until
# that reaches 0. These two are a minimax fit, which leaves the product with an error of at most 0.0056.
GAIN = 0.0802196
REACH = 0.9270303


class QuickSwish(Unary):
    """Both the input and the result are `GAIN` times their real values, which saves a multiplication.

    It takes 8 simple instructions, where the exact function takes twice as many and a division.
    """

    name = "QUICK_SWISH"
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        magnitude = np.abs(x)
        tail = np.minimum(magnitude, np.float32(REACH)) - np.float32(REACH)
        return np.maximum(x, 0) - magnitude * np.square(np.square(np.square(tail)))
