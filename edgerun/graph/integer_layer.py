"""What `edgerun quantize` decides for one layer. Bundles store it, so its meaning must never change."""

import msgspec


class IntegerLayer(msgspec.Struct, frozen=True):
    """A convolution or a fully connected layer that multiplies in int8, between a float input and a float output.

    Channel c of the input is stored as `round(x / input_scales[c]) + zero_point`, clamped to int8. The output is
    `(bias + sum((stored - zero_point) * weights)) * output_scales`. Arrays are little-endian.
    """

    operator: int  # The index of the file's operator.
    part: int  # Which of the layers that this operator became, from 0.
    input_scales: bytes  # float32, for each input channel.
    zero_point: int
    weights: bytes  # int8, as [output channel, window row, window column, input channel of the output's group].
    bias: bytes  # int32, for each output channel.
    output_scales: bytes  # float32, for each output channel.
