"""ONNX models, translated into edgerun's own operators.

`reading.py` parses the file, and `walk.py` visits its nodes. For each, a function in `operators/` adds operators to
a `Builder`. Shapes are known as the walk goes, so arithmetic on them is folded at once.
"""

from importlib.util import find_spec

from edgerun.errors import ModelError, missing_extra

if find_spec("onnx") is None:
    raise ModelError(missing_extra("an ONNX model", "onnx"))
