"""The few vector operations that each instruction set spells in its own way."""

from collections.abc import Callable, Sequence

import numpy as np

from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import F32, I8, I16, I32, U8, U16, DType, Value, concat

_X86_PREFIX = {16: "sse2", 32: "avx2", 64: "avx512"}


def _x86(name: str, dtype: DType, *vectors: Value, prefix: str = "") -> Value:
    size = vectors[0].lanes * vectors[0].dtype.itemsize
    suffix = {16: ".128" if name.startswith(("pack", "pshuf")) else "", 32: "", 64: ".512"}[size]
    full = f"llvm.x86.{prefix if prefix and size == 16 else _X86_PREFIX[size]}.{name}{suffix}"
    return vectors[0].function.call(full, dtype, size // dtype.itemsize, *vectors)


def by_vector(x: Value, operation: Callable[[Value], Value]) -> Value:
    """Apply a lane-wise operation that takes exactly one machine vector to a value of any length."""
    lanes = x.function.target.vector_bytes // x.dtype.itemsize
    return concat([operation(part.repeat(lanes))[: part.lanes] for part in x.split(lanes)])


def byte_type(target: Target) -> DType:
    """How 8-bit activations must be stored for `dot`."""
    return I8 if target.has("dotprod") else U8


def dot_operand(target: Target, inputs: DType = U8) -> tuple[DType, int]:
    """The element type that `dot` multiplies integer `inputs` by, and how many products it adds to each lane."""
    return (I8, 4) if target.dots_bytes and inputs.itemsize == 1 else (I16, 2 if target.is_x86 else 1)


def dot(total: Value, x: Value, weights: Value) -> Value:
    """Add to each lane of `total` the products of its group of `x` and `weights`. Exact for integers."""
    f, lanes = total.function, total.lanes
    if total.dtype == F32:
        return x.intrinsic("fmuladd", weights, total)
    if f.target.has("dotprod") and weights.dtype == I8:
        # In this order, since only the last operand can be one lane of a register.
        return f.call("llvm.aarch64.neon.sdot.v4i32.v16i8", I32, lanes, total, weights, x)
    if f.target.dots_bytes and f.target.is_x86:
        name = "vpdpbusd" if weights.dtype == I8 else "vpdpwssd"
        return f.call(f"llvm.x86.avx512.{name}.{32 * lanes}", I32, lanes, total, x.view(I32), weights.view(I32))
    if f.target.is_x86:  # Never pmaddubsw, which saturates.
        return total + _x86("pmaddw.d" if lanes == 16 else "pmadd.wd", I32, x.view(I16), weights)
    return total + x.astype(I32) * weights.astype(I32)


def _unpack(a: Value, b: Value) -> list[Value]:
    """Interleave within each 16 bytes, which is the cheap way everywhere: the low halves, then the high halves."""
    block = 16 // a.dtype.itemsize
    low = [start + i + side for start in range(0, a.lanes, block) for i in range(block // 2) for side in (0, a.lanes)]
    return [a.shuffle(low, b), a.shuffle([i + block // 2 for i in low], b)]


def interleave(rows: Sequence[Value]) -> list[Value]:
    """Turn up to a group of byte vectors into four `dot` operands, whose lanes are in `interleaved_order`."""
    target = rows[0].function.target
    group = dot_operand(target)[1]
    if group == 1:
        return rows[0].astype(I16).split(target.lanes)
    zero = rows[0].like(0)
    padded = [*rows, *[zero] * (group - len(rows))]
    a, b, c, d = padded if group == 4 else (padded[0], zero, padded[1], zero)
    pairs = zip(_unpack(a, b), _unpack(c, d), strict=True)
    return [quad.view(a.dtype) for ab, cd in pairs for quad in _unpack(ab.view(U16), cd.view(U16))]


def interleaved_order(target: Target) -> list[int]:
    """For each lane of `interleave`'s results laid end to end, the byte of the rows that it came from."""
    return np.arange(target.vector_bytes).reshape(-1, 4, 4).transpose(1, 0, 2).ravel().tolist()


def round_to_int(x: Value) -> Value:
    """To the nearest int32, ties to even. `x` must be less than 2 ** 31."""
    f = x.function

    def convert(v: Value) -> Value:
        if not f.target.is_x86:
            return f.call("llvm.aarch64.neon.fcvtns.v4i32.v4f32", I32, 4, v)
        if v.lanes == 16:
            zeros = f.constant(0, I32, 16)
            return f.call("llvm.x86.avx512.mask.cvtps2dq.512", I32, 16, v, zeros, "i16 -1", "i32 4")
        return f.call("llvm.x86.sse2.cvtps2dq" if v.lanes == 4 else "llvm.x86.avx.cvt.ps2dq.256", I32, v.lanes, v)

    return by_vector(x, convert)


def saturate(x: Value, zero_point: int, dtype: DType) -> Value:
    """int32 values plus `zero_point`, clamped into an 8-bit or 16-bit type."""
    target, limits = x.function.target, np.iinfo(dtype)
    if dtype.itemsize == 2:
        return (x.maximum(limits.min - zero_point).minimum(limits.max - zero_point) + zero_point).astype(dtype)

    def shifted(words: Value) -> Value:
        return words.intrinsic("sadd.sat", zero_point) if zero_point else words

    if not target.is_x86:  # LLVM turns each clamp and truncation into one saturating narrow.
        words = shifted(x.maximum(-(2**15)).minimum(2**15 - 1).astype(I16))
        return words.maximum(limits.min).minimum(limits.max).astype(dtype)

    def pack(block: Value) -> Value:
        vectors = [part.repeat(target.lanes) for part in block.split(target.lanes)]
        a, b, c, d = (vectors * 4)[:4]
        words = shifted(_x86("packssdw", I16, a, b)), shifted(_x86("packssdw", I16, c, d))
        packed = _x86("packuswb" if dtype == U8 else "packsswb", dtype, *words).view(I32)
        # The packs work within each 16 bytes, which leaves groups of four out of order.
        return packed.shuffle(np.arange(target.lanes).reshape(-1, 4).T.ravel().tolist()).view(dtype)[: block.lanes]

    return concat([pack(block) for block in x.split(4 * target.lanes)])


def lookup(index: Value, table: Pointer) -> Value:
    """table[index] for each byte, taken as unsigned, in a table of 256 bytes."""
    f, entries = index.function, table.cast(U8)

    def permute(v: Value) -> Value:
        a, b, c, d = ((entries + 64 * i).load(64) for i in range(4))
        low, high = (f.call("llvm.x86.avx512.vpermi2var.qi.512", U8, 64, p, v, q) for p, q in ((a, b), (c, d)))
        return (v.view(I8) < 0).select(high, low)

    def shuffle_bytes(v: Value) -> Value:
        # A byte shuffle looks up 16 entries and gives 0 where the index has its top bit set.
        found = v.like(0)
        for i in range(16):
            local = (v ^ (16 * i)).intrinsic("uadd.sat", 0x70)
            found |= _x86("pshuf.b", U8, (entries + 16 * i).load(16).repeat(v.lanes), local, prefix="ssse3")
        return found

    def table_lookup(v: Value) -> Value:
        found = v.like(0)
        for i in range(4):
            quarter = [(entries + 64 * i + 16 * j).load(16) for j in range(4)]
            found = f.call("llvm.aarch64.neon.tbx4.v16i8", U8, 16, found, *quarter, v - 64 * i)
        return found

    method = permute if f.target.has("avx512vbmi") else shuffle_bytes if f.target.is_x86 else table_lookup
    return by_vector(index.view(U8), method).view(table.dtype)


def fold(x: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Combine all the lanes, of which there are a power of two, into a scalar."""
    while x.lanes > 1:
        x = combine(*x.split(x.lanes // 2))
    return x
