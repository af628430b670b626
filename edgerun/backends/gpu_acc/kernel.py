"""The frame that every kernel is written in.

Work items form a grid of [block, position]. A *block* is a few neighbouring elements of the output's last axis, which
is called the channels here. A *position* numbers whatever else the kernel divides among its work items, such as tiles
of pixels. Shapes and strides are constants in the source, and indices are C expressions held in Python strings.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import NamedTuple

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.tuning_file import Triple
from edgerun.graph import FLOAT16, FLOAT32, Array, DType, Shape, Tensor
from edgerun.integers import ceil_div, round_up
from edgerun.lowering import expr
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Storage

# The variables that `Kernel.begin` declares in the source.
BLOCK = "block"
POSITION = "position"
FIRST_CHANNEL = "c"  # Of the work item's block.


@dataclass(frozen=True)
class Traits:
    """What kernels need to know of the device and the options."""

    width: int  # Floats in a vector: 128 bits on a GPU, and a whole register on a CPU.
    is_gpu: bool
    half_storage: bool = False
    half_arithmetic: bool = False
    # These three are no part of a tuning file's IDs, so that the kernels which they leave alone keep their tunings.
    packs_narrow_types: bool = field(default=False, repr=False)  # Whether it has 128-bit vectors of bytes and halves.
    dots_bytes: bool = field(default=False, repr=False)  # Whether it has `arm_dot_acc`.
    rounds_division: bool = field(default=True, repr=False)  # Whether its float quotients are correctly rounded.

    def width_of(self, dtype: DType) -> int:
        """Return how many values of a type to load and compute at once."""
        if self.packs_narrow_types:
            return max(self.width * FLOAT32.itemsize // dtype.itemsize, self.width)
        return self.width


class ProductSize(NamedTuple):
    """The size of `batch` products of an m by k matrix and a k by n one."""

    m: int
    n: int
    k: int
    batch: int


@dataclass(frozen=True)
class Launch:
    """How a kernel is launched, and what about it can be tuned."""

    size: tuple[int, int]  # The numbers of blocks and of positions.
    tiles: Sequence[Triple] = ()  # The register tiles worth trying, if there is a choice.
    product: ProductSize | None = None  # Given if the kernel is a matrix product.


@dataclass(frozen=True)
class Operand:
    """A tensor in memory, addressed by index. An axis of length 1 broadcasts."""

    name: str  # Of its pointer in the source.
    dtype: DType  # In memory.
    shape: Shape
    strides: tuple[int, ...]

    def with_rank(self, rank: int) -> "Operand":
        """Add leading axes of length 1 until there are `rank`."""
        extra = rank - len(self.shape)
        return replace(self, shape=(1,) * extra + self.shape, strides=(0,) * extra + self.strides)

    def at(self, *index: str) -> str:
        """Return the address of an element. Trailing axes that are left out count as 0."""
        terms = [self.name]
        for position, length, stride in zip(index, self.shape, self.strides, strict=False):
            if length > 1 and stride and position != "0":
                terms.append(f"({position}) * {stride}")
        return " + ".join(terms)

    def load(self, index: Sequence[str], width: int) -> str:
        """Return an expression for `width` elements along the last axis, from `index` on."""
        first = self.at(*index)
        stride = self.strides[-1] if self.shape[-1] > 1 else 0
        if stride == 1 or width == 1:
            return opencl_c.load(first, self.dtype, width)
        distinct_elements = width if stride else 1  # A vector literal repeats a lone element.
        elements = [opencl_c.load(f"{first} + {lane * stride}", self.dtype, 1) for lane in range(distinct_elements)]
        loaded_dtype = FLOAT32 if self.dtype == FLOAT16 else self.dtype
        return opencl_c.vector_literal(elements, loaded_dtype, width)

    def store(self, index: Sequence[str], value: str, width: int) -> str:
        """Return the statements that store a vector of `width` along the last axis, from `index` on."""
        first = self.at(*index)
        stride = self.strides[-1]
        if stride == 1 or width == 1:
            return opencl_c.store(first, value, self.dtype, width)
        return " ".join(
            opencl_c.store(f"{first} + {lane * stride}", opencl_c.lane(value, lane, width), self.dtype, 1)
            for lane in range(width)
        )


class Kernel:
    """The source of one layer's kernel. Each operand is two arguments: a buffer, and an offset in it."""

    def __init__(
        self, traits: Traits, storage: Storage, halved: Collection[Tensor], tile: Triple | None = None
    ) -> None:
        self.traits = traits
        self.tile = tile  # The register tile to use, or None for the kernel's own choice.
        self.operands: dict[Tensor, Operand] = {}  # In the order of the arguments.
        self._storage = storage
        self._halved = halved  # The owners whose floats are stored in half precision.
        self._lines: list[str] = []
        self._constants: dict[bytes, Tensor] = {}
        self._last_block = 0
        self._overlap = 0  # The channels that the last block shares with the one before it.

    def operand(self, x: Tensor) -> Operand:
        """Return `x` as an operand, and add it to the arguments if it is new."""
        if x not in self.operands:
            region = self._storage.region(x)
            dtype = FLOAT16 if region.owner in self._halved else x.dtype
            self.operands[x] = Operand(f"t{len(self.operands)}", dtype, x.shape, region.geometry.strides)
        return self.operands[x]

    def constant(self, array: Array) -> Operand:
        """Store `array` with the program, and return it as an operand."""
        key = repr((array.dtype, array.shape)).encode() + array.tobytes()
        return self.operand(self._constants.setdefault(key, expr.constant(array)))

    def width_for(self, length: int, dtype: DType = FLOAT32) -> int:
        """Return the widest vector for an axis of `length` that computes at most a third of it twice.

        Elements are computed twice where the last vector moves back to end with the axis.
        """
        width = self.traits.width_of(dtype)
        while width > length or round_up(length, width) - length > length // 3:
            width //= 2
        return width

    def add(self, *lines: str) -> None:
        """Append statements to the source."""
        self._lines += lines

    def let(self, c_type: str, value: str, name: str | None = None) -> str:
        """Declare a variable with a starting value, and return its name."""
        name = name or f"v{len(self._lines)}"
        self.add(f"{c_type} {name} = {value};")
        return name

    def let_index(self, value: str, name: str | None = None) -> str:
        """Declare a constant integer, and return its name."""
        return self.let("const int", value, name)

    def unravel(self, flat: str, shape: Sequence[int]) -> list[str]:
        """Declare the index along each axis of element number `flat`, and return their names."""
        return [self.let_index(position) for position in opencl_c.unravel(flat, shape)]

    @contextmanager
    def braces(self, head: str) -> Iterator[None]:
        """Put the statements that are added inside into braces after `head`, such as `if (x)`."""
        self.add(f"{head} {{")
        yield
        self.add("}")

    @contextmanager
    def loop(self, counter: str, stop: int, step: int = 1) -> Iterator[None]:
        """Put the statements that are added inside into a loop from 0 up to `stop`."""
        with self.braces(f"for (int {counter} = 0; {counter} < {stop}; {counter} += {step})"):
            yield

    def begin(self, channels: int, channels_per_block: int, positions: int) -> tuple[int, int]:
        """Declare `BLOCK`, `POSITION` and `FIRST_CHANNEL`, and return the size of the grid.

        Work items outside the grid return at once. A last block that would stick out moves back to overlap the one
        before it, so that every block has the same code.
        """
        blocks = ceil_div(channels, channels_per_block)
        self._last_block = blocks - 1
        self._overlap = blocks * channels_per_block - channels
        self.add(f"const int {BLOCK} = get_global_id(0), {POSITION} = get_global_id(1);")
        self.add(f"if ({BLOCK} >= {blocks} || {POSITION} >= {positions}) return;")
        last_start = channels - channels_per_block
        self.let_index(f"{BLOCK} < {self._last_block} ? {BLOCK} * {channels_per_block} : {last_start}", FIRST_CHANNEL)
        return blocks, positions

    def store(self, output: Operand, index: Sequence[str], value: str, width: int, start_in_block: int) -> None:
        """Store a vector of the block's channels.

        The last block leaves out those that it shares with the one before, so that no two work items write one element.
        """
        shared_lanes = self._overlap - start_in_block
        if shared_lanes <= 0:
            self.add(output.store(index, value, width))
            return
        with self.braces(f"if ({BLOCK} < {self._last_block})"):
            self.add(output.store(index, value, width))
        with self.braces("else"):
            *outer, channel = index
            lane = shared_lanes
            while lane < width:
                count = opencl_c.widest_vector(width - lane)
                self.add(output.store([*outer, f"{channel} + {lane}"], opencl_c.lanes(value, lane, count), count))
                lane += count

    def body(self, output: Tensor) -> str:
        """Return the kernel's source without its name, so that equal kernels have equal bodies."""
        parameters = []
        declarations = []
        for x, operand in self.operands.items():
            name = operand.name
            pointer = opencl_c.pointer_type(operand.dtype, writable=x is output)
            parameters.append(f"{pointer}{name}_buffer, const int {name}_offset")
            declarations.append(f"{pointer}restrict {name} = {name}_buffer + {name}_offset;")
        return "\n".join([f"({', '.join(parameters)}) {{", *declarations, *self._lines, "}"])


@singledispatch
def generate(layer: Compute, kernel: Kernel) -> Launch:
    """Write the source of `layer` into `kernel`. Each module in `kernels` registers its kinds of layer here."""
    raise NotImplementedError(type(layer).__name__)
