"""A convolution that is to be computed by Winograd's algorithm, with the tiling that was chosen for it."""

from dataclasses import dataclass

from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import MicroKernel
from edgerun.backends.cpu_acc.kernels.parts.winograd_forms import Form
from edgerun.lowering.layers import Conv


@dataclass(frozen=True)
class PatchTiling:
    form: Form
    micro_kernel: MicroKernel
    depth: int  # The input channels, rounded up to what one load of the inner loop takes.
    patches_per_tile: int
    patches_per_pass: int
    outputs_per_block: int
    rows_per_call: int  # Of output. A call that is given fewer leaves its tiles partly empty.
    cycles: float  # The estimate for the whole layer.


@dataclass(frozen=True, eq=False)
class Winograd(Conv):
    """A convolution of one image with a window of 3 by 3, which moves one pixel at a time."""

    tiling: PatchTiling


def split_factor(form: Form) -> tuple[int, int]:
    """Return `bits` and `odd` such that an integer form's results are `odd << bits` times too large."""
    factor = form.factor**2
    bits = (factor & -factor).bit_length() - 1
    return bits, factor >> bits
