"""The TFLite file format: the only place that knows it."""

from edgerun.tflite.reader import read_module
from edgerun.tflite.writer import write_module

__all__ = ["read_module", "write_module"]
