"""Small videos and deployment files for the tests of sources and sinks."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import trio

import edgerun
from edgerun.config.where import Where
from edgerun.pipeline.sources.base import SourceConfig, SourceSession, open_source

PATIENCE = 60  # Seconds. Only a hang takes this long.


def shade(number):
    """The grey of a frame, by which it can be told from its neighbours."""
    return 20 + 10 * (number % 22)


def grey_picture(number, size=(64, 48)):
    return av.VideoFrame.from_ndarray(np.full((size[1], size[0], 3), shade(number), np.uint8), "rgb24")


def write_clip(path, frames=10, size=(64, 48), rate=25, rotation=0, options=None):
    """`frames` is a number of grey ones, or the pictures themselves. `rotation` is anticlockwise."""
    pictures = [grey_picture(i, size) for i in range(frames)] if isinstance(frames, int) else frames
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", rate, {"crf": "10", "preset": "veryfast", "g": "10"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.thread_count = pictures[0].width, pictures[0].height, 1
        if rotation:
            stream.set_display_rotation(rotation)
        for i, picture in enumerate(pictures):
            picture.pts, picture.time_base = i, Fraction(1, rate)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def read_video(path):
    with av.open(str(path)) as container:
        return [picture.to_ndarray(format="rgb24") for picture in container.decode(video=0)]


def source_of(uri, **keys):
    return open_source(SourceConfig(uri=str(uri), **keys), Where(Path("deployment.yaml"), {}))


def frames_of(uri, **keys):
    return list(source_of(uri, **keys).frames(SourceSession()))


def read_lines(path):
    """The records on the finished lines."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def pipeline(uri, *sinks, steps=(), **source):
    return {"source": {"uri": str(uri), **source}, "steps": steps, "sinks": sinks}


def jsonl(path="out.jsonl", **keys):
    return {"type": "jsonl", "path": str(path), **keys}


def python_step(folder, body, name="step"):
    """A step that runs one line of Python on `frame` and `record`."""
    (folder / f"{name}.py").write_text(f"def {name}(frame, record):\n    {body}\n")
    return {"type": "python", "call": f"{name}.py:{name}"}


def write_deployment(folder, cam=None, **top) -> Path:
    """With one pipeline named cam, or with `pipelines`."""
    path = folder / "deployment.yaml"
    path.write_text(json.dumps({"pipelines": {"cam": cam}} | top, indent=1, default=str))
    return path


async def run(folder, cam=None, **top):
    """Every record of a deployment that ends by itself."""
    with trio.fail_after(PATIENCE):
        async with edgerun.open_deployment(write_deployment(folder, cam, **top)) as deployment:
            return [record async for record in deployment.records()]


async def take(records, count, name=None):
    """The next records, of one pipeline or of any."""
    taken = []
    with trio.fail_after(PATIENCE):
        while len(taken) < count:
            if (record := await anext(records))["pipeline"] == name or name is None:
                taken.append(record)
    return taken


async def until(condition):
    """For what happens in another thread or process, and gives no event."""
    with trio.fail_after(PATIENCE):
        while not (found := condition()):
            await trio.sleep(0.02)
    return found


def write_movie(path, frames=150, keys=None, codec="libx264", b_frames=2, sound=None, size=(64, 48), more=""):
    """A bar moves over a slope at 25 frames a second. `keys` are the key frames' numbers, and `sound` is a codec.

    `more` is added to the encoder's settings.
    """
    keys = range(0, frames, 25) if keys is None else keys
    settings = f"keyint=9999:min-keyint=1:scenecut=0:bframes={b_frames}:b-adapt=0{more}"
    own = {"x264-params": settings} if codec == "libx264" else {"x265-params": f"{settings}:log-level=none:pools=none"}
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 25, {"preset": "veryfast", "forced-idr": "1", **own})
        video.codec_context.width, video.codec_context.height = size
        audio = sound and container.add_stream(sound, 8000, layout="mono")
        for i in range(frames):
            pixels = np.broadcast_to(
                (np.arange(size[0], dtype=np.uint8) + np.uint8(i % 256))[:, None], (*size[::-1], 3)
            ).copy()
            pixels[:, i % size[0]] = 255
            picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
            picture.pts, picture.time_base = i, Fraction(1, 25)
            picture.pict_type = av.video.frame.PictureType.I if i in keys else av.video.frame.PictureType.NONE
            container.mux(video.encode(picture))
            if audio:
                tone = av.AudioFrame.from_ndarray(np.sin(np.arange(320, dtype=np.float32))[None], "flt", "mono")
                tone.sample_rate, tone.pts = 8000, 320 * i
                container.mux(audio.encode(tone))
        for stream in container.streams:
            container.mux(stream.encode())
    return path


def status_of(deployment):
    """That of its first pipeline."""
    return next(iter(deployment.status().pipelines.values()))


def states(deployment):
    return [pipeline.state for pipeline in deployment.status().pipelines.values()]
