"""The error function, which only ONNX has as an operator."""

from edgerun.graph import Tensor, TensorType
from edgerun.lowering.builder import Builder
from edgerun.lowering.lower import rule
from edgerun.ops import Operator


@rule("ERF")
def erf(builder: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    return builder.map(builder.raw(x).apply("erf"), out.shape)
