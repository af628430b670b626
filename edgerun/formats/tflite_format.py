"""The TFLite format. Its parser is in `tflite/`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from edgerun.errors import ModelError
from edgerun.formats.base import Format, Parsed
from edgerun.graph import Graph, Module, Shape

if TYPE_CHECKING:
    from edgerun.formats.metadata import Metadata
    from edgerun.ops import Operator


class Tflite(Format):
    """TFLite models, whose operators are edgerun's own."""

    name = "TFLite"
    suffix = ".tflite"
    runs_in_litert = True
    sizes_open_axes = True

    def recognizes(self, data: bytes) -> bool:
        return True

    def parse(self, data: bytes, keeps_unsupported: bool = False) -> Parsed:
        from edgerun.formats.tflite import read_module
        from edgerun.formats.tflite.stand_ins import read_stand_in
        from edgerun.passes.resolve import resolve

        module = read_module(data)
        stand_in = partial(read_stand_in, data) if keeps_unsupported else None

        def build_graph(subgraph: int, given: Mapping[int, Shape]) -> Graph[Operator]:
            inputs = module.subgraphs[subgraph].inputs
            try:
                return resolve(module, subgraph, [given.get(i, x.shape) for i, x in enumerate(inputs)], stand_in)
            except ModelError as error:
                # `any` passes over axis 0: a dynamic batch is no likely cause.
                dynamic = next((x for x in inputs if any(x.dynamic_axes)), None)
                if dynamic is None or given:
                    raise
                advice = f"input {dynamic} is dynamic: give its true shape with input_shapes"
                raise ModelError(f"{error}\n({advice})") from None

        return Parsed(module, build_graph)

    def metadata(self, module: Module[Operator], data: bytes) -> Metadata:
        from edgerun.formats.tflite.metadata import read_metadata

        return read_metadata(module, data)
