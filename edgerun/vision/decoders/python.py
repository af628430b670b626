"""A decoder of the user's own."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NotRequired, TypedDict

import msgspec
import numpy as np

from edgerun.errors import BackendError
from edgerun.graph import Array
from edgerun.options import FilePath
from edgerun.own_code import Instance, OwnCode, message_of
from edgerun.vision.decoders.base import DECODERS, Decoder, DecoderConfig, ModelFacts, Window
from edgerun.vision.decoders.detector import place_box
from edgerun.vision.records import Record, plain_copy


class PythonDecoderConfig(DecoderConfig, frozen=True, kw_only=True, tag="python"):
    """The keys of the `python` decoder."""

    call: FilePath
    args: dict[str, Any] = {}


class _Object(TypedDict):
    """What is read of each object that the user's code returns."""

    box: tuple[float, float, float, float]
    label: NotRequired[str | int]
    score: NotRequired[float]
    keypoints: NotRequired[list[tuple[float, float]]]


@DECODERS.add(PythonDecoderConfig)
class PythonDecoder(Decoder):
    """Gives the outputs to the user's code. That returns a list of objects, a dict for `results`, or None."""

    finds_objects = True

    def __init__(self, config: PythonDecoderConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ())
        self.code = OwnCode(config.call, config.args, ["outputs"])

    @cached_property
    def _instance(self) -> Instance:
        """That of a task. In a deployment, each pipeline has one of its own."""
        return self.code.make(engine=None)

    def decode(self, outputs: Sequence[Array], window: Window) -> Record | None:
        return self.decode_with(self._instance, outputs, window)

    def decode_with(self, instance: Instance, outputs: Sequence[Array], window: Window) -> Record | None:
        returned = instance([output.real(outputs) for output in self.outputs])
        try:
            returned = plain_copy(returned)
            if isinstance(returned, dict) and "objects" in returned:
                raise TypeError("`objects` cannot be a key; return the list of objects itself")
            msgspec.convert(returned, list[_Object] | dict[str, Any] | None)
        except Exception as error:
            raise BackendError(f"the decoder {self.code.name} returned the wrong thing: {message_of(error)}") from None
        return (
            {"objects": [self._in_picture(one, window) for one in returned]} if isinstance(returned, list) else returned
        )

    def _in_picture(self, returned: Record, window: Window) -> Record:
        one = {"model": self.model.name, "label": str(returned.pop("label", 0)), "score": 1.0, **returned}
        place_box(one, window.to_picture.box(*one["box"]), window)
        if one.get("keypoints"):
            one["keypoints"] = window.to_picture.points(np.array(one["keypoints"], float)).round(1).tolist()
        return one
