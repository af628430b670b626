"""The synchronous task: from a picture to what is in it, on the calling thread."""

from collections.abc import Mapping
from typing import Any

from edgerun.backends import Buffer
from edgerun.model import Model, plan_without_engine
from edgerun.network.content import ModelLike
from edgerun.tasks.processing import Processing, open_processing
from edgerun.tasks.result import Result
from edgerun.vision.pictures.given_picture import Color, PictureLike, to_picture
from edgerun.vision.records import Details


def load_task(
    model: ModelLike,
    *,
    input: Mapping[str, Any] | None = None,
    output: Mapping[str, Any] | str = "auto",
    **options: Any,
) -> "Task":
    """Load a model with its pre- and post-processing.

    `input` and `output` take the keys that they have in a deployment file, and `output` may be just a type's name.
    Without a type, the model's metadata and shapes decide, and `ConfigError` says what to add if they cannot.
    The other keywords are model options.
    """
    return Task(open_processing(model, {"input": input, "output": output, **options}))


class Task:
    """A model that takes pictures, made by `load_task`. Any number of threads may call it at once."""

    model: Model
    """The model as the task runs it, with its inputs, outputs and plan. For raw tensors, use `load` instead."""

    def __init__(self, processing: Processing) -> None:
        file = processing.network
        self.model = Model(file.name, file.interface, plan_without_engine(file))
        self._processing = processing
        self._spare_inputs: list[Buffer] = []

    def __call__(self, picture: PictureLike, *, color: Color = "rgb") -> Result:
        """Run on a uint8 array, a Pillow image, a PyAV frame or an image file. OpenCV's arrays need `color="bgr"`."""
        processing = self._processing
        opened = to_picture(picture, color)
        window = processing.whole(opened, Details())
        try:
            buffer = self._spare_inputs.pop()
        except IndexError:
            buffer = self.model.input_buffer()
        processing.preprocessor.fill(buffer.array, opened, window.to_picture)
        outputs = self.model.run(buffer)
        self._spare_inputs.append(buffer)
        return Result(opened, processing.name, processing.decoder.decode(outputs, window), window.details)
