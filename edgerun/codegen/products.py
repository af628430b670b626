"""The instructions that multiply inputs by weights and add the products to sums. Those for integers are exact.

Each function takes one vector of each, and returns the new sums. Unless it says otherwise, a lane of the sums gets the
products of all the inputs and weights that lie in the same bytes of their vectors.
"""

from edgerun.codegen.simd import x86_instruction
from edgerun.codegen.values import F32, I8, I16, I32, Value


def fused(sums: Value, inputs: Value, weights: Value) -> Value:
    """Of floats, in one instruction where the target has that."""
    return inputs.intrinsic("fmuladd", weights, sums)


def vnni(sums: Value, inputs: Value, weights: Value) -> Value:
    """On x86, of four uint8s and int8s, or of two int16s."""
    instruction = "vpdpbusd" if weights.dtype == I8 else "vpdpwssd"
    name = f"llvm.x86.avx512.{instruction}.{32 * sums.lanes}"
    return sums.function.call(name, I32, sums.lanes, sums, inputs.view(I32), weights.view(I32))


def word_pairs(sums: Value, inputs: Value, weights: Value) -> Value:
    """On x86, of two int16s. The instruction for bytes, pmaddubsw, would saturate."""
    return sums + x86_instruction("pmaddwd", I32, inputs.view(I16), weights)


def widening(sums: Value, inputs: Value, weights: Value) -> Value:
    """On Arm, of one int16, which takes half the bytes of its sum."""
    return sums + inputs.astype(I32) * weights.astype(I32)


def byte_pairs(sums: Value, inputs: Value, weights: Value) -> Value:
    """On Arm, of two int8s from each half of the vectors. This becomes `smull`, `smlal2` and `sadalp`."""
    function = sums.function
    low, high = (
        function.call("llvm.aarch64.neon.smull.v8i16", I16, 8, *halves)
        for halves in zip(inputs.split(8), weights.split(8), strict=True)
    )
    return sums + function.call("llvm.aarch64.neon.saddlp.v4i32.v8i16", I32, 4, low + high)


# In Arm's instructions the inputs come last, since only the last operand can be one lane of a register.


def sdot(sums: Value, inputs: Value, weights: Value) -> Value:
    """On Arm, of four int8s."""
    return sums.function.call("llvm.aarch64.neon.sdot.v4i32.v16i8", I32, 4, sums, weights, inputs)


def bfdot(sums: Value, inputs: Value, weights: Value) -> Value:
    """On Arm, of two bfloat16s."""
    operands = _as_bfloats(weights), _as_bfloats(inputs)
    return sums.function.call("llvm.aarch64.neon.bfdot.v4f32.v8bf16", F32, 4, sums, *operands)


def smmla(sums: Value, inputs: Value, weights: Value) -> Value:
    """On Arm, of eight int8s. Lane 2 * i + j gets half i of the weights times half j of the inputs."""
    return sums.function.call("llvm.aarch64.neon.smmla.v4i32.v16i8", I32, 4, sums, weights, inputs)


def bfmmla(sums: Value, inputs: Value, weights: Value) -> Value:
    """On Arm, of four bfloat16s, in the lanes that `smmla` uses."""
    return sums.function.call("llvm.aarch64.neon.bfmmla", F32, 4, sums, _as_bfloats(weights), _as_bfloats(inputs))


def _as_bfloats(bits: Value) -> str:
    """NumPy has no bfloat16, so a `Value` holds only the bits of one."""
    return "<8 x bfloat> " + bits.function.pure(f"bitcast {bits.typed} to <8 x bfloat>")
