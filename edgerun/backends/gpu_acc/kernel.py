"""The frame that every kernel is written in."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import singledispatch

from edgerun.backends.gpu_acc import opencl_c as c
from edgerun.backends.gpu_acc.tuning_file import Triple
from edgerun.graph import FLOAT16, FLOAT32, Array, DType, Shape, Tensor
from edgerun.lowering import expr
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Storage


@dataclass(frozen=True)
class Traits:
    """What kernels need to know of the device and the options."""

    width: int  # Floats in a vector: 128 bits on a GPU, and a whole register on a CPU.
    is_gpu: bool
    half_storage: bool = False
    half_arithmetic: bool = False


@dataclass(frozen=True)
class Launch:
    """Work items are [blocks of channels, positions]."""

    size: tuple[int, int]
    tiles: Sequence[Triple] = ()  # The register tiles worth trying, if there is a choice.
    product: tuple[int, int, int, int] | None = None  # (m, n, k, batch), if it is a matrix product.


@dataclass(frozen=True)
class Operand:
    """A tensor in memory, addressed by index. An axis of length 1 broadcasts."""

    name: str
    dtype: DType  # In memory.
    shape: Shape
    strides: tuple[int, ...]

    def with_rank(self, rank: int) -> "Operand":
        extra = rank - len(self.shape)
        return replace(self, shape=(1,) * extra + self.shape, strides=(0,) * extra + self.strides)

    def at(self, *index: str) -> str:
        axes = zip(index, self.shape, self.strides, strict=False)
        return " + ".join([self.name, *(f"({i}) * {stride}" for i, n, stride in axes if n > 1 and stride and i != "0")])

    def load(self, index: Sequence[str], width: int) -> str:
        """`width` elements along the last axis."""
        first, step = self.at(*index), self.strides[-1] if self.shape[-1] > 1 else 0
        if step == 1 or width == 1:
            return c.load(first, self.dtype, width)
        lanes = (c.load(f"{first} + {i * step}", self.dtype, 1) for i in range(width if step else 1))
        return f"({c.vector_type(FLOAT32 if self.dtype == FLOAT16 else self.dtype, width)})({', '.join(lanes)})"

    def store(self, index: Sequence[str], value: str, width: int) -> str:
        first, step = self.at(*index), self.strides[-1]
        if step == 1 or width == 1:
            return c.store(first, value, self.dtype, width)
        return " ".join(c.store(f"{first} + {i * step}", c.lane(value, i, width), self.dtype, 1) for i in range(width))


@dataclass(eq=False)
class Kernel:
    """The source of one layer's kernel. Each operand is two arguments: a buffer, and an offset in it."""

    traits: Traits
    storage: Storage
    halved: Collection[Tensor]  # The owners whose floats are stored in half precision.
    tile: Triple | None = None  # None for the kernel's own choice.
    operands: dict[Tensor, Operand] = field(default_factory=dict)
    _last_block: int = 0
    _overlap: int = 0  # Channels that the last block shares with the one before.
    _lines: list[str] = field(default_factory=list)
    _tables: dict[bytes, Tensor] = field(default_factory=dict)

    def operand(self, x: Tensor) -> Operand:
        if x not in self.operands:
            region = self.storage.region(x)
            dtype = FLOAT16 if region.owner in self.halved else x.dtype
            self.operands[x] = Operand(f"t{len(self.operands)}", dtype, x.shape, region.geometry.strides)
        return self.operands[x]

    def constant(self, array: Array) -> Operand:
        key = repr((array.dtype, array.shape)).encode() + array.tobytes()
        return self.operand(self._tables.setdefault(key, expr.constant(array)))

    def width_for(self, length: int) -> int:
        """The widest vector that wastes little. A last one that does not fit moves back, over the one before."""
        widths = (self.traits.width >> n for n in range(5))
        return next(w for w in widths if w <= length and -length % w <= length // 3)

    def add(self, *lines: str) -> None:
        self._lines += lines

    def let(self, kind: str, value: str, name: str | None = None) -> str:
        name = name or f"v{len(self._lines)}"
        self.add(f"{kind} {name} = {value};")
        return name

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.add(f"{head} {{")
        yield
        self.add("}")

    @contextmanager
    def loop(self, name: str, stop: int, step: int = 1) -> Iterator[None]:
        with self.block(f"for (int {name} = 0; {name} < {stop}; {name} += {step})"):
            yield

    def begin(self, length: int, per_block: int, positions: int) -> tuple[int, int]:
        """Declare `block`, its first channel `c`, and `position`. Work items past the end return."""
        blocks = -(-length // per_block)
        self._last_block, self._overlap = blocks - 1, -length % per_block
        self.add(
            "const int block = get_global_id(0), position = get_global_id(1);",
            f"if (block >= {blocks} || position >= {positions}) return;",
            f"const int c = block < {blocks - 1} ? block * {per_block} : {length - per_block};",
        )
        return blocks, positions

    def store(self, output: Operand, index: Sequence[str], value: str, width: int, start: int) -> None:
        """A vector that begins at channel `start` of the block. No two work items write the same element."""
        if (lane := self._overlap - start) <= 0:
            self.add(output.store(index, value, width))
            return
        with self.block(f"if (block < {self._last_block})"):
            self.add(output.store(index, value, width))
        with self.block("else"):
            while lane < width:
                count = 1 << (width - lane).bit_length() - 1
                piece = f"{value}.s{''.join(f'{lane + i:x}' for i in range(count))}"
                self.add(output.store([*index[:-1], f"{index[-1]} + {lane}"], piece, count))
                lane += count

    def body(self, output: Tensor) -> str:
        """Everything but the name, so that equal kernels have equal bodies."""
        parameters, pointers = [], []
        for x, operand in self.operands.items():
            pointer = f"__global {'' if x is output else 'const '}{c.scalar_type(operand.dtype)} *"
            parameters.append(f"{pointer}{operand.name}_buffer, const int {operand.name}_offset")
            pointers.append(f"{pointer}restrict {operand.name} = {operand.name}_buffer + {operand.name}_offset;")
        return "\n".join([f"({', '.join(parameters)}) {{", *pointers, *self._lines, "}"])


@singledispatch
def generate(layer: Compute, k: Kernel) -> Launch:
    """Write the layer's kernel into `k`."""
    raise NotImplementedError(type(layer).__name__)
