"""SVDF with a float32 input: a matrix product, a shift of the state and a weighted sum over it."""

from collections.abc import Sequence

from edgerun.graph import FLOAT32, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.matmul import fully_connected
from edgerun.lowering.rules.recurrent import activate
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops import Unsupported
from edgerun.ops.svdf import Svdf, real_time_weights


@rule("SVDF")
def svdf(
    builder: Builder,
    op: Svdf,
    outs: Sequence[TensorType],
    x: Tensor,
    feature_weights: Tensor,
    time_weights: Tensor,
    bias: Tensor | None,
    state: Tensor,
) -> list[Tensor]:
    if x.dtype != FLOAT32:
        raise Unsupported(f"{x.dtype} input")
    if time_weights.data is None:
        raise Unsupported("its weights must be constants")
    batch, units = outs[0].shape
    filters, memory = time_weights.shape

    features = fully_connected(builder, op.feature_filter, TensorType((batch, filters), FLOAT32), x, feature_weights)
    history = builder.reshape(builder.stored(state), (batch, filters, memory))
    kept = builder.view(history, lambda array: array[..., 1:])
    history = builder.concatenate([kept, builder.reshape(features, (batch, filters, 1))], axis=2)

    # A unit's filters lie side by side, so one sum covers both them and time.
    by_unit = builder.reshape(history, (batch, units, op.rank * memory))
    factors = expr.load_constant(real_time_weights(time_weights).reshape(units, -1))
    terms = builder.map(expr.load(by_unit) * factors, by_unit.shape)
    sums = expr.load(builder.reshape(reduce_axes(builder, terms, [2], "add"), (batch, units)))
    if bias is not None:
        sums += builder.raw(bias)
    return [builder.map(activate(op.fused_activation_function, sums), (batch, units)), history]
