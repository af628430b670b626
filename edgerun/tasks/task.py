"""The synchronous task: from a picture to what is in it, on the calling thread."""

import copy
from collections.abc import Mapping
from typing import Any

from edgerun.backends import Buffer
from edgerun.graph import Shape
from edgerun.model import Model, plan_without_engine
from edgerun.network.camera_state import CameraState
from edgerun.network.content import ModelLike
from edgerun.sound.given_sound import SoundLike, to_samples
from edgerun.tasks.processing import Processing, describe
from edgerun.tasks.result import Result
from edgerun.tasks.sound import Hearing, SoundProcessing, build_any_processing
from edgerun.vision.pictures.given_picture import Color, PictureLike, to_picture
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Details


def load_task(
    model: ModelLike,
    *,
    input: Mapping[str, Any] | None = None,
    output: Mapping[str, Any] | str = "auto",
    incremental: bool = False,
    **options: Any,
) -> "Task":
    """Load a model with its pre- and post-processing.

    `input` and `output` take the keys that they have in a deployment file, and `output` may be just a type's name.
    Without a type, the model's metadata and shapes decide, and `ConfigError` says what to add if they cannot.
    With `incremental`, calls are taken for the frames of one fixed camera, and only what has changed is computed.
    The other keywords are model options.
    """
    keywords = {"input": input, "output": output, "incremental": incremental, **options}
    processing = build_any_processing(describe(model, keywords))
    return Task(processing) if isinstance(processing, Processing) else _SoundTask(processing)


class Task:
    """A model that takes pictures, made by `load_task`. Any number of threads may call it at once."""

    model: Model
    """The model as the task runs it, with its inputs, outputs and plan. For raw tensors, use `load` instead."""

    def __init__(self, processing: Processing) -> None:
        file = processing.network
        camera = CameraState() if file.is_incremental else None
        self.model = Model(file.name, file.interface, plan_without_engine(file), camera)
        self._processing = processing
        self._picture_size = (0, 0)  # The latest.
        self._spare_inputs: list[Buffer] = []
        self._compiled: dict[tuple[Shape, ...], Task] = {}  # For other sizes of picture. Its sessions share these...
        self._sized: dict[tuple[Shape, ...], Task] = {}  # ...and have their own sessions of them.

    def __call__(self, picture: "PictureLike | SoundLike", *, color: Color = "rgb") -> Result:
        """Run on a uint8 array, a Pillow image, a PyAV frame or an image file. OpenCV's arrays need `color="bgr"`.

        A model for sound takes a file, an array of samples, or such an array and its rate.
        """
        opened = to_picture(picture, color)
        return self._for_size(opened.width, opened.height)._run(opened)

    def _for_size(self, width: float, height: float) -> "Task":
        if (shapes := self._processing.shapes_for(width, height)) is None:
            return self
        if shapes not in self._sized:
            if shapes not in self._compiled:
                self._compiled[shapes] = Task(self._processing.at_shapes(shapes))
            self._sized[shapes] = self._compiled[shapes].session()
        return self._sized[shapes]

    def _run(self, opened: Picture) -> Result:
        processing = self._processing
        window = processing.whole(opened, Details())
        if processing.network.is_incremental and self._picture_size != (opened.width, opened.height):
            self._picture_size = opened.width, opened.height
            self.model.reset()
        try:
            buffer = self._spare_inputs.pop()
        except IndexError:
            buffer = self.model.input_buffer()
        processing.preprocessor.fill(buffer.array, opened, window.to_picture, processing.decoder.repeats_edge)
        outputs = self.model.run(buffer)
        self._spare_inputs.append(buffer)
        return Result(opened, processing.name, processing.decoder.decode(outputs, window), window.details)

    def session(self) -> "Task":
        """Return a handle for another camera. It shares this task's code and weights, and has a state of its own."""
        twin = copy.copy(self)
        twin.model = self.model.session()
        twin._sized = {}
        return twin


class _SoundTask(Task):
    """A model that takes sound. Each call starts from its initial state."""

    def __init__(self, processing: SoundProcessing) -> None:
        file = processing.network
        self.model = Model(file.name, file.interface, plan_without_engine(file))
        self._sound = processing

    def __call__(self, picture: "PictureLike | SoundLike", *, color: Color = "rgb") -> Result:
        model = self.model.session()
        hearing = Hearing(self._sound)
        windows = hearing.all_windows(to_samples(picture, self._sound.config.rate))
        return hearing.result([one for window in windows for one in hearing.classes(model.run(hearing.inputs(window)))])
