"""What `incremental` gains and loses, beside the same task without it. One thread, from a picture to its objects.

    python -m benchmarks.incremental MODEL... --clips CLIP...

The clips should be from fixed cameras. Scenes that are still, darken, pan or have rain are made from the first.
"""

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgerun.graph import Array
from edgerun.network.camera_state import CameraState
from edgerun.quantize.answers import open_answerer
from edgerun.quantize.comparison import compare
from edgerun.quantize.samples import Sample, read_in_turn
from edgerun.vision.pictures.given_picture import to_picture

FRAMES = 120
RATE = 5  # Frames a second.
THRESHOLD = 0.25
NOISE_LEVELS = 2  # The standard deviation of a sensor's noise.
PAN_PIXELS = 1  # For each frame.
RAIN_COVER = 0.004  # Of the picture.
RAIN_LENGTH = 16  # Pixels.


def made_scenes(frames: list[Array]) -> Iterator[tuple[str, list[Array]]]:
    random = np.random.default_rng(0)
    first = frames[0]
    height, width, _ = first.shape
    yield "nothing moves", [first + random.normal(0, NOISE_LEVELS, (height, width, 1)).round() for _ in frames]
    yield "dusk", [first * (1 - n / 300) for n in range(len(frames))]
    reach = PAN_PIXELS * len(frames)
    yield "a pan", [frame[:, PAN_PIXELS * n :][:, : width - reach] for n, frame in enumerate(frames)]
    drops = (random.random((height, width, 1)) < RAIN_COVER for _ in frames)
    streaks = (one.repeat(RAIN_LENGTH, axis=0)[:height] for one in drops)
    yield "rain", [np.where(streak, 220, frame) for streak, frame in zip(streaks, frames, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--clips", nargs="+", required=True)
    arguments = parser.parse_args()
    scenes = {Path(clip).name: [one.data.rgb() for one in read_in_turn(clip, RATE, FRAMES)] for clip in arguments.clips}
    for name, frames in made_scenes(next(iter(scenes.values()))):
        scenes[name] = [frame.clip(0, 255).astype(np.uint8) for frame in frames]

    print("| Model | Scene | Plain, ms | Incremental, ms | Gain | Objects that agree | IoU | Kept, MB |")
    for model in arguments.models:
        keywords = {"output": {"threshold": THRESHOLD}, "threads": 1, "backends": ["CpuAcc", "CpuRef"]}
        plain = open_answerer(model, keywords, arguments.clips)
        incremental = open_answerer(model, keywords | {"incremental": True}, arguments.clips)
        for name, frames in scenes.items():
            samples = (Sample(name, to_picture(frame, "rgb")) for frame in frames)
            camera = CameraState()
            found = compare(plain, plain.compile(), incremental.compile(camera), samples, FRAMES, statistics.fmean)
            report = found.to_dict()
            before, after = report["milliseconds"]
            times = f"{before:.1f} | {after:.1f} | {before / after:.2f}"
            agreement = f"{report.get('objects_agree', 1):.1%} | {report.get('overlap', 1):.3f}"
            print(f"| {Path(model).name} | {name} | {times} | {agreement} | {camera.size / 1e6:.1f} |", flush=True)


if __name__ == "__main__":
    main()
