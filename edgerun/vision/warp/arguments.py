"""What the caller of a warp and its generated code agree on."""

import struct
from typing import NamedTuple

from edgerun.graph import DType

# The kernel's first argument: nine integers, and then the floats below.
# The integers are the address, row pitch and plane size of each of the three components.
PLANE_INTEGERS = 9
FLOAT_FIELDS = {
    "size": 2,  # The stored picture's width and height.
    "affine": 6,  # From the model's input to the stored picture.
    "colors": 12,  # A [3, 4] matrix from the samples to what the input stores in each channel.
    "low": 3,  # With `high`, what it stores for black and white, to which colours are clamped.
    "high": 3,
    "fill": 3,  # What it stores beyond the margin.
    "margin": 1,  # How far outside the picture its edge is repeated.
}
ARGUMENTS = struct.Struct(f"{PLANE_INTEGERS}q{sum(FLOAT_FIELDS.values())}f")


class Layout(NamedTuple):
    """How a model's input holds its picture."""

    width: int
    height: int
    channels: int
    planar: bool  # NCHW instead of NHWC.
    dtype: DType
