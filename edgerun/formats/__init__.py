"""From a model's file to a graph. Nothing above this package needs to know which format it was."""

# A protobuf has no magic number, but ONNX's writers put the IR version first: field 1, as a small integer.
_IR_VERSION_TAG = b"\x08"


def is_onnx(data: bytes) -> bool:
    return data[:1] == _IR_VERSION_TAG and data[4:8] != b"TFL3"
