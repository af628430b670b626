"""Settling the dimensions that an ONNX file leaves open."""

from collections.abc import Mapping

from onnx import ModelProto

from edgerun.errors import ConfigError
from edgerun.formats.base import OpenDimensions
from edgerun.formats.metadata import from_properties
from edgerun.formats.onnx.reading import declarations, dimensions, text, true_inputs
from edgerun.graph import Shape


def settle_shapes(model: ModelProto, given: Mapping[int, Shape]) -> list[Shape]:
    """Return each input's shape. `given` holds the user's, by position.

    A name stands for the same length wherever it appears. An open first axis is a batch of 1, unless it is given.
    An export of Ultralytics says what size of picture it was made for.
    """
    inputs = true_inputs(model.graph)
    all_dimensions = [dimensions(info) for info in inputs]
    lengths: dict[int | str, int] = {}
    for position, shape in given.items():
        declared = all_dimensions[position]
        if inputs[position].type.tensor_type.HasField("shape") and len(shape) != len(declared):
            name = text(inputs[position].name)
            raise ConfigError(f"input_shapes: {name!r} is {_spelt(declared)}, so it cannot be {list(shape)}")
        lengths |= {axis: length for axis, length in zip(declared, shape, strict=False) if _is_named(axis)}
    ultralytics = None if given else from_properties(declarations(model).metadata).ultralytics
    if ultralytics and ultralytics.imgsz and [len(declared) for declared in all_dimensions] == [4]:
        lengths |= {
            axis: side for axis, side in zip(all_dimensions[0][2:], ultralytics.imgsz, strict=True) if _is_named(axis)
        }
    for declared in all_dimensions:
        if declared and _is_named(declared[0]):
            lengths.setdefault(declared[0], 1)

    shapes = []
    problems = []
    for position, (info, declared) in enumerate(zip(inputs, all_dimensions, strict=True)):
        known = [lengths.get(axis, axis) for axis in declared]
        if known and isinstance(known[0], str):
            known[0] = 1
        settled = tuple(length for length in known if isinstance(length, int))
        if position not in given and len(settled) < len(known):
            problems.append(f"{text(info.name)!r} is {_spelt(declared)}")
        shapes.append(given.get(position, settled))
    if problems:
        raise OpenDimensions(
            f"the model has dynamic dimensions: {', '.join(problems)}; give their lengths with input_shapes"
        )
    return shapes


def _is_named(dimension: int | str) -> bool:
    return isinstance(dimension, str) and dimension not in ("", "?")


def _spelt(declared: list[int | str]) -> str:
    return f"[{', '.join(str(length) or '?' for length in declared)}]"
