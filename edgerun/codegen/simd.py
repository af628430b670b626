"""The few vector operations that each instruction set spells in its own way."""

from collections.abc import Callable, Sequence

import numpy as np

from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import BF16, I8, I16, I32, U8, U16, DType, Value, concat, type_name

# Wide x86 registers are made of segments of this size. Shuffles within a segment are cheap on every target.
SEGMENT_BYTES = 16

# The LLVM intrinsic for each x86 instruction, by the bytes in a vector.
_X86_INTRINSICS = {
    "pmaddwd": {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"},
    "packssdw": {16: "sse2.packssdw.128", 32: "avx2.packssdw", 64: "avx512.packssdw.512"},
    "packsswb": {16: "sse2.packsswb.128", 32: "avx2.packsswb", 64: "avx512.packsswb.512"},
    "packuswb": {16: "sse2.packuswb.128", 32: "avx2.packuswb", 64: "avx512.packuswb.512"},
    "pshufb": {16: "ssse3.pshuf.b.128", 32: "avx2.pshuf.b", 64: "avx512.pshuf.b.512"},
}


def x86_instruction(instruction: str, result_dtype: DType, a: Value, b: Value) -> Value:
    """Apply an x86 instruction to two whole vectors."""
    vector_bytes = a.lanes * a.dtype.itemsize
    name = f"llvm.x86.{_X86_INTRINSICS[instruction][vector_bytes]}"
    return a.function.call(name, result_dtype, vector_bytes // result_dtype.itemsize, a, b)


def by_vector(x: Value, operation: Callable[[Value], Value]) -> Value:
    """Apply a lane-wise operation that takes exactly one machine vector to a value of any length."""
    lanes = x.function.target.vector_bytes // x.dtype.itemsize
    return concat([operation(part.repeat(lanes))[: part.lanes] for part in x.split(lanes)])


def fold(x: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Combine all the lanes, of which there are a power of two, into a scalar."""
    while x.lanes > 1:
        x = combine(*x.split(x.lanes // 2))
    return x


def any_lane(flags: Value) -> Value:
    """Return whether any of these truth values is set."""
    if flags.lanes == 1:
        return flags
    return flags.function.call(f"llvm.vector.reduce.or.v{flags.lanes}i1", flags.dtype, 1, flags)


def byte_type(target: Target) -> DType:
    """Return the type in which the target multiplies 8-bit activations: unsigned on x86, and signed on Arm."""
    return U8 if target.is_x86 else I8


def interleave_segments(a: Value, b: Value, segment_lanes: int) -> list[Value]:
    """Alternate the lanes of `a` and `b` within each segment.

    Return two vectors: one made from the low half of every segment, and one from the high half.
    """
    half = segment_lanes // 2
    low = []
    for segment in range(0, a.lanes, segment_lanes):
        for lane in range(segment, segment + half):
            low += [lane, a.lanes + lane]
    high = [lane + half for lane in low]
    return [a.shuffle(low, b), a.shuffle(high, b)]


def interleave(rows: Sequence[Value], products_per_lane: int) -> list[Value]:
    """Turn vectors of bytes into four operands for a dot product, in which each lane holds one byte of every row.

    There may be as many rows as there are products in a lane. The lanes come out in `interleaved_order`.
    """
    zero = rows[0].like(0)
    padded = list(rows) + [zero] * (products_per_lane - len(rows))
    if products_per_lane == 2:  # A zero after each byte widens it to 16 bits.
        padded = [padded[0], zero, padded[1], zero]
    first_pairs = interleave_segments(padded[0], padded[1], SEGMENT_BYTES)
    second_pairs = interleave_segments(padded[2], padded[3], SEGMENT_BYTES)
    operands = []
    for first, second in zip(first_pairs, second_pairs, strict=True):
        quads = interleave_segments(first.view(U16), second.view(U16), SEGMENT_BYTES // U16.itemsize)
        operands += [quad.view(zero.dtype) for quad in quads]
    return operands


def interleaved_order(target: Target) -> list[int]:
    """For each lane of `interleave`'s results laid end to end, return the position in the rows that it came from."""
    positions = np.arange(target.vector_bytes).reshape(-1, 4, 4)  # [segment, operand, lane within the segment]
    return positions.transpose(1, 0, 2).ravel().tolist()


def to_bfloat16(x: Value) -> Value:
    """Round float32 to the nearest bfloat16, with ties to even."""
    bfloats = "bfloat" if x.lanes == 1 else f"<{x.lanes} x bfloat>"
    rounded = x.function.pure(f"fptrunc {x.typed} to {bfloats}")
    return x.derive(f"bitcast {bfloats} {rounded} to {type_name(BF16, x.lanes)}", BF16)


def round_to_int(x: Value) -> Value:
    """Round to the nearest int32, with ties to even. `x` must be less than 2 ** 31."""
    return by_vector(x, _round_vector)


def _round_vector(x: Value) -> Value:
    function = x.function
    if not function.target.is_x86:
        return function.call("llvm.aarch64.neon.fcvtns.v4i32.v4f32", I32, 4, x)
    if x.lanes == 4:
        return function.call("llvm.x86.sse2.cvtps2dq", I32, 4, x)
    if x.lanes == 8:
        return function.call("llvm.x86.avx.cvt.ps2dq.256", I32, 8, x)
    zeros = function.constant(0, I32, 16)
    every_lane = "i16 -1"
    current_rounding_mode = "i32 4"
    return function.call("llvm.x86.avx512.mask.cvtps2dq.512", I32, 16, x, zeros, every_lane, current_rounding_mode)


def saturate(x: Value, zero_point: int, dtype: DType) -> Value:
    """Add `zero_point` to int32 values, and clamp them into an 8-bit or 16-bit type."""
    target = x.function.target
    limits = np.iinfo(dtype)
    if dtype.itemsize == 2:
        clamped = x.maximum(limits.min - zero_point).minimum(limits.max - zero_point)
        return (clamped + zero_point).astype(dtype)
    if target.is_x86:
        return concat([_pack_to_bytes(block, zero_point, dtype) for block in x.split(4 * target.lanes)])
    # LLVM turns each clamp and truncation into one saturating narrow.
    words = x.maximum(-(2**15)).minimum(2**15 - 1).astype(I16)
    return _add_saturating(words, zero_point).maximum(limits.min).minimum(limits.max).astype(dtype)


def _add_saturating(words: Value, number: int) -> Value:
    return words.intrinsic("sadd.sat", number) if number else words


def _pack_to_bytes(x: Value, zero_point: int, dtype: DType) -> Value:
    """Narrow up to four vectors of int32 into one of bytes, with x86's saturating packs."""
    lanes = x.function.target.lanes
    vectors = [part.repeat(lanes) for part in x.split(lanes)]
    vectors = (vectors * 4)[:4]  # Repeats stand in for any that are missing.
    first_words = _add_saturating(x86_instruction("packssdw", I16, vectors[0], vectors[1]), zero_point)
    second_words = _add_saturating(x86_instruction("packssdw", I16, vectors[2], vectors[3]), zero_point)
    packed = x86_instruction("packuswb" if dtype == U8 else "packsswb", dtype, first_words, second_words)
    # The packs work within each segment, which leaves the groups of four bytes out of order.
    order = np.arange(lanes).reshape(-1, 4).T.ravel().tolist()
    return packed.view(I32).shuffle(order).view(dtype)[: x.lanes]


def lookup(index: Value, table: Pointer) -> Value:
    """Look up each byte of `index`, taken as unsigned, in a table of 256 bytes."""
    target = index.function.target
    if target.has("avx512vbmi"):
        method = _lookup_by_permute
    elif target.is_x86:
        method = _lookup_by_shuffle
    elif target.core.has_slow_tbx:
        method = _lookup_by_tbl
    else:
        method = _lookup_by_tbx
    entries = table.cast(U8)
    return by_vector(index.view(U8), lambda vector: method(vector, entries)).view(table.dtype)


def _lookup_by_permute(index: Value, table: Pointer) -> Value:
    """Look up both halves of the table with `vpermi2b`, and let the index's top bit choose between them."""
    function = index.function
    quarters = [(table + 64 * i).load(64) for i in range(4)]
    name = "llvm.x86.avx512.vpermi2var.qi.512"
    low = function.call(name, U8, 64, quarters[0], index, quarters[1])
    high = function.call(name, U8, 64, quarters[2], index, quarters[3])
    return (index.view(I8) < 0).select(high, low)


def _lookup_by_shuffle(index: Value, table: Pointer) -> Value:
    """Look up 16 entries at a time with `pshufb`, which gives 0 where the index has its top bit set."""
    found = index.like(0)
    for first in range(0, 256, 16):
        # An index among these 16 entries becomes 0x70 to 0x7F, and any other gets its top bit set.
        local = (index ^ first).intrinsic("uadd.sat", 0x70)
        entries = (table + first).load(16).repeat(index.lanes)
        found |= x86_instruction("pshufb", U8, entries, local)
    return found


def _lookup_by_tbl(index: Value, table: Pointer) -> Value:
    """Look up 64 entries at a time with Arm's `tbl`, which gives 0 where the index is out of range."""
    found = []
    for first in range(0, 256, 64):
        entries = [(table + first + 16 * i).load(16) for i in range(4)]
        found.append(index.function.call("llvm.aarch64.neon.tbl4.v16i8", U8, 16, *entries, index - first))
    return (found[0] | found[1]) | (found[2] | found[3])


def _lookup_by_tbx(index: Value, table: Pointer) -> Value:
    """Look up 64 entries at a time with Arm's `tbx`, which leaves a lane alone if its index is out of range."""
    found = index.like(0)
    for first in range(0, 256, 64):
        entries = [(table + first + 16 * i).load(16) for i in range(4)]
        found = index.function.call("llvm.aarch64.neon.tbx4.v16i8", U8, 16, found, *entries, index - first)
    return found
