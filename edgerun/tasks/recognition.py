"""`output: auto`: telling what kind of model a file holds. It never guesses, since a wrong guess would go unseen."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from edgerun.errors import ConfigError
from edgerun.graph import FLOAT32, INT16
from edgerun.network.model_file import ModelFile
from edgerun.tasks.decoders.base import DECODERS, Decoder, ModelFacts


def recognize(facts: ModelFacts, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the one `type` that the model unmistakably is, and the keys that it needs. `given` are the user's keys."""
    has_labels = facts.packed_labels is not None or "labels" in given
    unlabelled = replace(facts, packed_labels=None)  # Faulty labels are reported later, as what they are.
    fitting: dict[str, Decoder] = {}
    for kind, config in DECODERS.configs().items():
        with contextlib.suppress(ConfigError):
            fitting[kind] = DECODERS.build(config(), unlabelled)
    certain = [kind for kind, decoder in fitting.items() if decoder.is_unmistakable(has_labels)]
    if len(certain) == 1:
        return certain[0], fitting[certain[0]].usual_output()
    shapes = ", ".join(str(list(spec.shape)) for spec in facts.outputs)
    raise ConfigError(
        f"neither the file of {facts.name} nor its outputs ({shapes}) tell what kind of model it is; "
        f"give `output` a `type`. These fit its shapes: {', '.join(sorted(fitting))}"
    )


def usual_input(decoder: Decoder, model: ModelFile, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `input` keys that this kind of model is trained with, but none that the user or the file settles."""
    keys: dict[str, Any] = {"resize": decoder.usual_resize}
    takes_pixel_bytes = model.interface.inputs[0].dtype not in (FLOAT32, INT16)
    is_settled = takes_pixel_bytes or bool(model.metadata.std) or not given.keys().isdisjoint(("range", "mean", "std"))
    if decoder.usual_range is not None and not is_settled:
        keys["range"] = decoder.usual_range
    return keys
