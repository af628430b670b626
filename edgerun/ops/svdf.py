"""SVDF, the layer of streaming keyword spotters: a filter over features, and then one over its recent results."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, INT32, UINT8, Array, Tensor, TensorType
from edgerun.ops.base import (
    Activation,
    Operator,
    Unsupported,
    operator,
    require,
    require_dtype,
    require_per_tensor,
    require_rank,
)
from edgerun.ops.fixed_point import INT32_MAX, INT32_MIN, centered, rescale, saturate
from edgerun.ops.matmul import FullyConnected


@operator("SVDF", "SVDFOptions")
class Svdf(Operator):
    """Take one step on an input of [batch, depth], and return the output and the new state.

    `feature_weights` are [filters, depth] and `time_weights` are [filters, memory]. The state holds each filter's last
    `memory` results, the oldest first. Each output is the sum of `rank` neighbouring filters.
    """

    rank: int = 0
    fused_activation_function: Activation = Activation.NONE
    asymmetric_quantize_inputs: bool = False

    dtypes = (FLOAT32, INT8)
    multiple_outputs = True
    state_inputs = (4,)

    @property
    def feature_filter(self) -> FullyConnected:
        """The operator that applies the feature weights to a float input."""
        return FullyConnected(asymmetric_quantize_inputs=self.asymmetric_quantize_inputs)

    def infer(
        self,
        outs: Sequence[TensorType],
        x: Tensor,
        feature_weights: Tensor,
        time_weights: Tensor,
        bias: Tensor | None,
        state: Tensor,
    ) -> list[TensorType]:
        for matrix in (x, feature_weights, time_weights):
            require_rank(matrix, 2)
        batch, depth = x.shape
        filters, memory = time_weights.shape
        require(filters and memory and depth, "its weights must not be empty")
        require(self.rank > 0 and filters % self.rank == 0, f"rank {self.rank} does not divide {filters} filters")
        require(feature_weights.shape == (filters, depth), f"weights {feature_weights} must be {[filters, depth]}")
        require(state.shape == (batch, filters * memory), f"state {state} must be {[batch, filters * memory]}")
        units = filters // self.rank
        if bias is not None:
            require_dtype(bias, FLOAT32 if x.dtype == FLOAT32 else INT32)
            require(bias.shape == (units,), f"bias {bias} must have a value for each of {units} units")

        out = TensorType((batch, units), x.dtype, outs[0].quant)
        if x.dtype == FLOAT32:
            require_dtype(feature_weights, FLOAT32, INT8, UINT8)
            require_dtype(time_weights, feature_weights.dtype)
            require_dtype(state, FLOAT32)
        else:
            self._check_integer_form(feature_weights, time_weights, state)
        require_per_tensor(x.type, feature_weights.type, time_weights.type, state.type, out)
        for symmetric in (feature_weights, time_weights, state):
            require(symmetric.type.zero_point == 0, f"tensor {symmetric} must have the zero point 0")
        return [out, state.type]

    def _check_integer_form(self, feature_weights: Tensor, time_weights: Tensor, state: Tensor) -> None:
        if state.dtype == INT8:
            raise Unsupported("int8 state")
        if self.fused_activation_function is not Activation.RELU:
            raise Unsupported(f"int8 input with the activation {self.fused_activation_function.name}")
        require_dtype(feature_weights, INT8)
        require_dtype(time_weights, INT16)
        require_dtype(state, INT16)

    def reference(
        self,
        outs: Sequence[TensorType],
        x: Tensor,
        feature_weights: Tensor,
        time_weights: Tensor,
        bias: Tensor | None,
        state: Tensor,
    ) -> list[Array]:
        out = outs[0]
        bias_values = 0 if bias is None else bias.array
        if x.dtype == FLOAT32:
            features_type = TensorType((x.shape[0], feature_weights.shape[0]), FLOAT32)
            features = self.feature_filter.reference(features_type, x, feature_weights)
            history = _remember(state, features)
            sums = self._sum_by_unit(out, history * real_time_weights(time_weights)) + bias_values
            return [self.fused_activation_function.apply(sums), history]

        products = centered(x) @ centered(feature_weights).T
        features = _rescale(products, x.type, feature_weights.type, state.type)
        history = _remember(state, features)
        sums = self._sum_by_unit(out, history * centered(time_weights)) + bias_values
        # LiteRT insists on RELU but never applies it, since a converter starts the output's range at zero.
        return [_rescale(sums, state.type, time_weights.type, out), history]

    def _sum_by_unit(self, out: TensorType, terms: Array) -> Array:
        """Sum [batch, filters, memory] over time, and over the filters of each unit."""
        return terms.sum(axis=2).reshape(*out.shape, self.rank).sum(axis=2)


def real_time_weights(weights: Tensor) -> Array:
    """Return the time weights of the float or the hybrid form as float32."""
    if weights.dtype == FLOAT32:
        return weights.array
    return weights.array.view(np.int8) * np.float32(weights.type.scale)  # Old converters label signed weights uint8.


def _remember(state: Tensor, features: Array) -> Array:
    """Return the state as [batch, filters, memory], with these features in place of the oldest."""
    history = state.array.reshape(*features.shape, -1)
    return np.concatenate([history[..., 1:], features[..., None].astype(state.dtype)], axis=2)


def _rescale(sums: Array, x: TensorType, weights: TensorType, out: TensorType) -> Array:
    """Convert sums of products to what `out` stores. LiteRT works out the multiplier in float32."""
    multiplier = np.float32(x.scale) * np.float32(weights.scale) / np.float32(out.scale)
    return saturate(rescale(np.clip(sums, INT32_MIN, INT32_MAX), multiplier) + out.zero_point, out)
