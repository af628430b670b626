"""`output: auto`: telling what kind of model a file holds. It never guesses, since a wrong guess would go unseen."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from edgerun.errors import ConfigError
from edgerun.graph import INT16
from edgerun.network.model_file import ModelFile
from edgerun.options import Options
from edgerun.vision.decoders import ultralytics
from edgerun.vision.decoders.base import DECODERS, Decoder, ModelFacts, ScoresLost
from edgerun.vision.decoders.yolo_layout import has_sigmoid_boxes

AUTO = "auto"
_LEVEL_KEYS = ("range", "mean", "std")


def auto_config() -> type[Options]:
    """Return the struct for an `output` without a type. It takes any decoder's keys, which are checked later."""
    types: dict[str, Any] = {}
    for config in DECODERS.configs().values():
        for field in msgspec.structs.fields(config):
            types[field.name] = field.type if types.get(field.name, field.type) == field.type else Any
    fields = [(name, kind, msgspec.UNSET) for name, kind in types.items()]
    made: Any = msgspec.defstruct("AutoConfig", fields, bases=(Options,), frozen=True, tag_field="type", tag=AUTO)
    return made


def recognize(facts: ModelFacts, given: Mapping[str, Any]) -> str:
    """Return the one `type` that the model unmistakably is. `given` are the user's keys."""
    if facts.ultralytics is not None and facts.ultralytics.task is not None:
        # Some exports do not say that they are of RT-DETR, but its boxes come out of a sigmoid.
        is_detr = ultralytics.is_rt_detr(facts.ultralytics) or has_sigmoid_boxes(facts.origins[0])
        return (
            "detr"
            if facts.ultralytics.task == "detect" and is_detr
            else ultralytics.decoder_for(facts.ultralytics.task)
        )

    unlabelled = replace(facts, packed_labels=None)  # Faulty labels are reported later, as what they are.
    fitting: dict[str, Decoder] = {}
    for kind, config in DECODERS.configs().items():
        if any(field.required for field in msgspec.structs.fields(config)):  # Such as a user's own decoder.
            continue
        try:
            fitting[kind] = DECODERS.build(config(), unlabelled)
        except ScoresLost:
            raise
        except ConfigError:
            continue
    has_labels = facts.packed_labels is not None or facts.ultralytics is not None or "labels" in given
    certain = [kind for kind, decoder in fitting.items() if decoder.is_unmistakable(has_labels)]
    if len(certain) == 1:
        return certain[0]
    shapes = ", ".join(str(list(spec.shape)) for spec in facts.outputs)
    plausible = sorted(kind for kind, decoder in fitting.items() if decoder.is_plausible())
    raise ConfigError(
        f"neither the file of {facts.name} nor its outputs ({shapes}) tell what kind of model it is; "
        f"give `output` a `type`. These fit its shapes: {', '.join(plausible)}"
    )


def usual_input(decoder: Decoder, model: ModelFile, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `input` keys that this kind of model is trained with, but none that the user or the file settles."""
    spec = model.interface.inputs[0]
    export = model.metadata.ultralytics
    keys = dict(decoder.usual_input if export is None else ultralytics.input_for(export, decoder.kind))
    takes_pixel_bytes = spec.dtype.kind != "f" and spec.dtype != INT16
    has_levels = bool(model.metadata.std) or not given.keys().isdisjoint(_LEVEL_KEYS)
    is_quantised_export = export is not None and bool(spec.scale)
    if has_levels or (takes_pixel_bytes and not is_quantised_export):
        return {key: value for key, value in keys.items() if key not in _LEVEL_KEYS}
    return keys
