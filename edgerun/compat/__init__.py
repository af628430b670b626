"""LiteRT's interpreter and Arm NN's delegate options, on top of edgerun. docs/migrating.md is the guide."""

from edgerun.compat.armnn.delegate import load_delegate
from edgerun.compat.litert.interpreter import Interpreter, OpResolverType

__all__ = ["Interpreter", "OpResolverType", "load_delegate"]
