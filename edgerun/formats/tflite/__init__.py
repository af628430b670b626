"""The TFLite file format: the only place that knows it."""

from edgerun.formats.tflite.reader import read_module
from edgerun.formats.tflite.writer import write_module

__all__ = ["read_module", "write_module"]
