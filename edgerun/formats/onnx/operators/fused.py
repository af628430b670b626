"""Nodes into which ONNX Runtime's optimiser fuses several others. Each is taken apart again."""

import numpy as np

from edgerun.formats.onnx.builder import Builder
from edgerun.formats.onnx.call import RUNTIME, Call, translates
from edgerun.formats.onnx.operators.elementwise import floats, hard_sigmoid
from edgerun.formats.onnx.operators.indexing import gather
from edgerun.formats.onnx.operators.normalization import layer_norm, rms_norm
from edgerun.formats.onnx.operators.products import gemm, matmul
from edgerun.formats.onnx.operators.windows import convolve
from edgerun.graph import INT32, Tensor
from edgerun.ops import Unsupported
from edgerun.ops.activations import Gelu, LeakyRelu, Logistic, Relu, Tanh
from edgerun.ops.reduction import Sum

_PLAIN_ACTIVATIONS = {"Relu": Relu, "Sigmoid": Logistic, "Tanh": Tanh}
_EPSILON = 1e-12  # The default of these nodes.


def _activated(b: Builder, call: Call, x: Tensor, parameters: list[float]) -> Tensor:
    match call.word("activation", ""):
        case "":
            return x
        case name if name in _PLAIN_ACTIVATIONS:
            return b.emit(_PLAIN_ACTIVATIONS[name](), x)
        case "LeakyRelu":
            return b.emit(LeakyRelu(parameters[0]), x)
        case "HardSigmoid":
            return hard_sigmoid(b, x, parameters[0], parameters[1])
        case "Clip":
            return b.minimum(b.maximum(x, parameters[0]), parameters[1])
        case name:
            raise Unsupported(f"the activation {name!r}")


@translates(RUNTIME + "FusedConv")
def fused_conv(
    b: Builder, call: Call, x: Tensor, weights: Tensor, bias: Tensor | None = None, addend: Tensor | None = None
) -> Tensor:
    result = convolve(b, call, x, weights, bias)
    return _activated(b, call, result if addend is None else b.add(result, addend), call.reals("activation_params"))


@translates(RUNTIME + "FusedGemm")
def fused_gemm(b: Builder, call: Call, x: Tensor, y: Tensor, addend: Tensor | None = None) -> Tensor:
    parameters = [call.real(name) for name in ("activation_alpha", "activation_beta") if call.has(name)]
    return _activated(b, call, gemm(b, call, x, y, addend), parameters)


@translates(RUNTIME + "FusedMatMul", RUNTIME + "TransposeMatMul")
def fused_matmul(b: Builder, call: Call, x: Tensor, y: Tensor) -> Tensor:
    def arranged(matrices: Tensor, side: str) -> Tensor:
        if call.integer(f"transBatch{side}", 0):
            matrices = b.move_axis(matrices, 0, -2)
        return b.move_axis(matrices, -1, -2) if call.integer(f"trans{side}", 0) and matrices.rank > 1 else matrices

    return b.mul(matmul(b, call, arranged(x, "A"), arranged(y, "B")), call.real("alpha", 1))


@translates(RUNTIME + "Gelu", RUNTIME + "BiasGelu", RUNTIME + "FastGelu")
def gelu(b: Builder, call: Call, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return b.emit(Gelu(call.name.endswith("FastGelu")), floats(x) if bias is None else b.add(floats(x), bias))


@translates(RUNTIME + "QuickGelu")
def quick_gelu(b: Builder, call: Call, x: Tensor) -> Tensor:
    """With an `alpha` of 1, this is how it writes SiLU."""
    alpha = call.real("alpha", 1.702)
    return b.mul(x, b.emit(Logistic(), floats(x) if alpha == 1 else b.mul(floats(x), alpha)))


translates("SimplifiedLayerNormalization")(rms_norm)


@translates(RUNTIME + "SkipLayerNormalization")
def skip_layer_norm(
    b: Builder,
    call: Call,
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
) -> list[Tensor]:
    """The fourth result is the sum that is normalised."""
    total = b.add(x if bias is None else b.add(x, bias), skip)
    return [*layer_norm(b, call.with_default("epsilon", _EPSILON), total, scale, shift), total]


@translates(RUNTIME + "EmbedLayerNormalization")
def embed_layer_norm(
    b: Builder,
    call: Call,
    words: Tensor,
    segments: Tensor | None,
    word_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
) -> list[Tensor]:
    """Return the normalised sum of the three embeddings, the length of each text, and the sum itself."""
    call.ignore("mask_index_type")
    placed = (
        gather(b, call, position_table, positions) if positions else b.take(position_table, np.arange(words.shape[1]))
    )
    total = b.add(gather(b, call, word_table, words), placed)
    if segments is not None and segment_table is not None:
        total = b.add(total, gather(b, call, segment_table, segments))
    normalized, *_ = layer_norm(b, call.with_default("epsilon", _EPSILON), total, scale, shift)
    flags = b.cast(b.mul(words, 0) if mask is None else mask, INT32)
    return [normalized, b.reduce(Sum, flags, [1], keep=False), total]
