"""A whole job beside a plain script: four cameras, a detector, the text on each vehicle, and the cameras' sound.

pip install rapidocr
python -m benchmarks.plates YOLO26.tflite YAMNET.tflite FOOTAGE VEHICLE [--bundle YOLO26.edge]

A photo of a VEHICLE, with a plate drawn on it, crosses the FOOTAGE twice. Each contestant works through four copies
of that recording at 5 frames a second, as fast as it can. The script uses PyAV, LiteRT, and RapidOCR on ONNX Runtime,
which is told not to enlarge the crops. It has no tracker, so it reads every vehicle on every frame, or on every fifth.
"""

import argparse
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageDraw, ImageFont

import edgerun
from benchmarks.text import models, rapid_ocr

CAMERAS = 4
SECONDS = 20
RATE = 10  # Frames a second, of which every second one is looked at.
PLATE = "KX19 ABZ"
PATTERN = "[A-Z]{2}[0-9]{2}[A-Z]{3}"
VEHICLES = [2, 3, 5, 7]  # COCO's car, motorcycle, bus and truck.
THRESHOLD = 0.5
WINDOW = 15_600  # YAMNet's, in samples.


def record(folder: Path, footage: Path, vehicle: Path) -> Path:
    photo = Image.open(vehicle).convert("RGB").resize((360, 240))
    pen = ImageDraw.Draw(photo)
    pen.rectangle((120, 130, 250, 164), "yellow")
    pen.text((185, 147), PLATE, "black", ImageFont.load_default(24), "mm")
    photo.save(folder / "vehicle.png")
    inputs = ["-i", footage, "-i", folder / "vehicle.png", "-f", "lavfi", "-i", "sine=r=48000"]
    crossing = f"[0]scale=960:540,fps={RATE}[road];[road][1]overlay=x='mod(t,10)*260-w':y=280"
    coding = f"-t {SECONDS} -pix_fmt yuv420p -bf 0 -preset veryfast".split()
    subprocess.run(
        ["ffmpeg", "-v", "error", *inputs, "-filter_complex", crossing, *coding, folder / "a.mp4"], check=True
    )
    return folder / "a.mp4"


def run_edgerun(clip: Path, detector: dict[str, Any], ear: Path) -> tuple[float, set[str]]:
    ocr = models()
    ocr["text"]["output"] = {"pattern": PATTERN}
    steps = [
        {"type": "listen", "model": "ear"},
        {"type": "infer", "model": "vehicles"},
        {"type": "track"},
        {"type": "infer", "model": "boxes", "each": {"per_track": 5}},
        {"type": "infer", "model": "text", "name": "plate", "each": {"model": "boxes"}},
    ]
    vehicles = detector | {"output": {"classes": VEHICLES, "threshold": THRESHOLD}}
    pipelines = {f"cam{i}": {"source": {"uri": clip, "max_fps": RATE / 2}, "steps": steps} for i in range(CAMERAS)}
    document = {"models": ocr | {"vehicles": vehicles, "ear": {"path": ear}}, "pipelines": pipelines}
    with edgerun.start_deployment(document) as deployment:
        start = time.perf_counter()
        objects = [one for record in deployment.records() for one in record["objects"]]
        return time.perf_counter() - start, {one["attributes"]["plate"] for one in objects if "attributes" in one}


class ScriptCamera:
    """One camera of the script, with its own models."""

    def __init__(self, detector: Path, ear: Path) -> None:
        self.detector, self.ear = (Interpreter(str(path), num_threads=1) for path in (detector, ear))
        self.detector.allocate_tensors()
        self.ear.allocate_tensors()
        self.ocr = rapid_ocr(Det__limit_side_len=32, Global__use_cls=False)

    def watch(self, clip: Path, reads_every: int) -> set[str]:
        plates = set()
        resampler = av.AudioResampler("flt", "mono", 16_000)
        samples = np.empty(0, np.float32)
        with av.open(clip) as container:
            for frame in container.decode():
                if isinstance(frame, av.AudioFrame):
                    samples = np.concatenate([samples, *(one.to_ndarray()[0] for one in resampler.resample(frame))])
                    if len(samples) >= WINDOW:
                        self._run(self.ear, samples[:WINDOW])
                        samples = samples[WINDOW // 2 :]
                elif (number := round(frame.time * RATE)) % 2 == 0:
                    boxes = self._vehicles(frame)
                    for left, top, right, bottom in boxes if number // 2 % reads_every == 0 else ():
                        lines = self.ocr(frame.to_ndarray(format="bgr24")[top:bottom, left:right]).txts or ()
                        plates |= {text for line in lines if re.fullmatch(PATTERN, text := line.replace(" ", ""))}
        return plates

    def _vehicles(self, frame: av.VideoFrame) -> np.ndarray:
        side = self.detector.get_input_details()[0]["shape"][1]
        pixels = frame.to_ndarray(width=side, height=side, format="rgb24")[None].astype(np.float32) / 255
        rows = self._run(self.detector, pixels)[0]
        rows = rows[(rows[:, 4] > THRESHOLD) & np.isin(rows[:, 5], VEHICLES)]
        return (rows[:, :4].clip(0, 1) * ([frame.width, frame.height] * 2)).astype(int)

    def _run(self, model: Interpreter, given: np.ndarray) -> np.ndarray:
        model.set_tensor(model.get_input_details()[0]["index"], given)
        model.invoke()
        return model.get_tensor(model.get_output_details()[0]["index"])


def run_script(cameras: list[ScriptCamera], clip: Path, reads_every: int) -> tuple[float, set[str]]:
    start = time.perf_counter()
    with ThreadPoolExecutor(CAMERAS) as threads:
        plates = set().union(*threads.map(partial(ScriptCamera.watch, clip=clip, reads_every=reads_every), cameras))
    return time.perf_counter() - start, plates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("detector", "ear", "footage", "vehicle"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--bundle", type=Path)
    args = parser.parse_args()
    detectors = {"edgerun": {"path": args.detector}, "with incremental": {"path": args.detector, "incremental": True}}
    if args.bundle:
        detectors["with the bundle too"] = {"path": args.bundle, "incremental": True}
    with tempfile.TemporaryDirectory() as folder:
        clip = record(Path(folder), args.footage, args.vehicle)
        cameras = [ScriptCamera(args.detector, args.ear) for _ in range(CAMERAS)]
        for name, reads_every in (("script", 1), ("script that reads once a second", 5)):
            print("{}: {:.1f} s, read {}".format(name, *run_script(cameras, clip, reads_every)), flush=True)
        for name, detector in detectors.items():
            run_edgerun(clip, detector, args.ear)  # It compiles each size that it meets.
            print("{}: {:.1f} s, read {}".format(name, *run_edgerun(clip, detector, args.ear)), flush=True)


if __name__ == "__main__":
    main()
