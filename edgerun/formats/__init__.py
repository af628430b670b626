"""From a model's file to a graph. Nothing above this package needs to know which format it was."""

from edgerun.formats.base import Format
from edgerun.formats.onnx_format import Onnx
from edgerun.formats.tflite_format import Tflite

_FORMATS = (Onnx(), Tflite())  # The last takes any file, and says what is wrong with one that is no model.


def format_of(data: bytes) -> Format:
    return next(one for one in _FORMATS if one.recognizes(data))
