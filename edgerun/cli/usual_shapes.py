"""Opening a model for a command that needs shapes, when the model leaves some open."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from edgerun.errors import ConfigError
from edgerun.graph import Shape
from edgerun.network.content import with_shapes
from edgerun.network.model_file import ModelFile, open_model, parse
from edgerun.options import ModelOptions, from_keywords


def open_at_usual_shapes(model: str, options: Mapping[str, Any]) -> ModelFile:
    """Open a model. If it takes pictures or sound of any size, it gets the size that a task starts with."""
    file = open_model(model, from_keywords(ModelOptions, options), options, may_stay_open=True)
    if not file.is_open:
        return file
    if (shapes := _usual_shapes(file)) is None:
        return open_model(model, from_keywords(ModelOptions, options), options)  # Its error names the dimensions.
    flag = ":".join(",".join(map(str, shape)) for shape in shapes)
    click.echo(f"The model takes any size, so this is for --input-shapes {flag}", err=True)
    return parse(with_shapes(file, shapes))


def _usual_shapes(file: ModelFile) -> Sequence[Shape] | None:
    from edgerun.tasks.sizes import Sizes  # Most models need no task here.
    from edgerun.tasks.sound import SoundConfig, sound_shapes, takes_sound

    if takes_sound(file):
        return sound_shapes(file, SoundConfig())
    try:
        return Sizes(file.open_shapes or ()).usual()
    except ConfigError:
        return None
