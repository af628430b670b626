"""An operator's attributes from the C struct that LiteRT keeps them in, as its builtin_op_data.h lays that out."""

import struct
from typing import Any, get_origin

import numpy as np

from edgerun.formats.tflite import generated
from edgerun.formats.tflite.attributes import attribute_types, make_operator
from edgerun.ops import Operator, Unsupported

# The schema's tensor types, in the order of LiteRT's own numbers for them, which start at 1.
_TYPES = (
    "FLOAT32 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT16 FLOAT64 COMPLEX128 UINT64 RESOURCE VARIANT "
    "UINT32 UINT16 INT4"
)
TYPE_CODES = {number: getattr(generated.TensorType, name) for number, name in enumerate(_TYPES.split(), 1)}

_ACTIVATION = "fused_activation_function"
_STRIDES = "padding stride_w stride_h"
_DILATIONS = "dilation_w_factor dilation_h_factor"
_ASYMMETRIC = "asymmetric_quantize_inputs"
# For each of the schema's tables of options: its attributes in the order of the struct.
_FIELDS = {
    "AddOptions": f"{_ACTIVATION} pot_scale_int16",
    "BatchMatMulOptions": f"adj_x adj_y {_ASYMMETRIC}",
    "ConcatenationOptions": f"axis {_ACTIVATION}",
    "Conv2DOptions": f"{_STRIDES} {_ACTIVATION} {_DILATIONS} quantized_bias_type",
    "Conv3DOptions": f"{_STRIDES} stride_d {_DILATIONS} dilation_d_factor {_ACTIVATION}",
    "CumsumOptions": "exclusive reverse",
    "DepthwiseConv2DOptions": f"{_STRIDES} depth_multiplier {_ACTIVATION} {_DILATIONS}",
    "FullyConnectedOptions": f"{_ACTIVATION} weights_format keep_num_dims {_ASYMMETRIC} quantized_bias_type",
    "GatherOptions": "axis batch_dims",
    "LocalResponseNormalizationOptions": "radius bias alpha beta",
    "LSTMOptions": f"{_ACTIVATION} cell_clip proj_clip kernel_type {_ASYMMETRIC}",
    "PackOptions": "values_count axis",
    "Pool2DOptions": f"{_STRIDES} filter_width filter_height {_ACTIVATION}",
    "ResizeBilinearOptions": "align_corners half_pixel_centers",
    "ResizeNearestNeighborOptions": "align_corners half_pixel_centers",
    "StridedSliceOptions": "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset",
    "SubOptions": f"{_ACTIVATION} pot_scale_int16",
    "SVDFOptions": f"rank {_ACTIVATION} {_ASYMMETRIC}",
    "TransposeConvOptions": f"{_STRIDES} {_ACTIVATION} quantized_bias_type",
    "UnidirectionalSequenceLSTMOptions": (
        f"{_ACTIVATION} cell_clip proj_clip time_major {_ASYMMETRIC} diagonal_recurrent_tensors"
    ),
    "UnpackOptions": "num axis",
}
# The fields that an older LiteRT's struct ends before, with the version of the operator that brought each.
_LATE_FIELDS = {
    ("Conv2DOptions", "quantized_bias_type"): 7,
    ("FullyConnectedOptions", "quantized_bias_type"): 10,
    ("TransposeConvOptions", "quantized_bias_type"): 5,
    ("TransposeConvOptions", _ACTIVATION): 4,
    ("StridedSliceOptions", "offset"): 8,
}
_LIST_SLOTS = 8  # A list is this many int32s, and then how many of them count.
_COUNTED_FROM_ONE = ("padding", "mode")  # The schema counts these from 0.
_LARGEST_STRUCT_BYTES = 64


def read_parameters(cls: type[Operator], version: int, raw: bytes) -> Operator:
    """`raw` starts with the struct, and may go on with whatever follows that in memory."""
    types = attribute_types(cls)
    # A struct of one field needs no line in the table.
    names = _FIELDS.get(str(cls.options), "").split() or [*types][:1]
    if set(names) != set(types):
        raise Unsupported("its parameters are not known to the delegate")
    layout = "".join(_format(types[name]) for name in names)
    numbers = struct.unpack_from(layout, raw.ljust(_LARGEST_STRUCT_BYTES, b"\0"))
    if len(numbers) > len(names):
        *items, count = numbers
        return make_operator(cls, {names[0]: np.array(items[:count])})

    stored: dict[str, Any] = {}
    for name, number in zip(names, numbers, strict=True):
        is_in_doubt = version < _LATE_FIELDS.get((str(cls.options), name), 0)
        if is_in_doubt and number and name != "quantized_bias_type":
            raise Unsupported(f"its {name} is set, although its version has none")
        if get_origin(types[name]) is np.dtype:
            if number and not is_in_doubt:
                stored[name] = TYPE_CODES.get(number)
        else:
            stored[name] = number - 1 if name in _COUNTED_FROM_ONE else number
    return make_operator(cls, stored)


def _format(kind: Any) -> str:
    if get_origin(kind) is tuple:
        return f"{_LIST_SLOTS + 1}i"
    return {bool: "?", float: "f"}.get(kind, "i")
