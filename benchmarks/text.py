"""Reading the text in pictures beside RapidOCR, with its own two models, on one thread.

pip install rapidocr
python -m benchmarks.text [PHOTO...]

Some rendered pictures are always included.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import edgerun

REPEATS = 3
LINES = ("Parcel 4471-0093-7782", "Deliver to: 12 Mill Lane, Leeds", "LS1 4DY  Weight 2.5 kg", "KX19 ABZ", "Fragile!")


def models() -> dict[str, dict[str, Any]]:
    folder = files("rapidocr") / "models"
    return {
        name: {"path": str(folder / f"PP-OCRv6_{kind}_small.onnx"), "output": "auto", "threads": 1}
        for name, kind in (("boxes", "det"), ("text", "rec"))
    }


def rapid_ocr(**settings: object) -> Any:
    from rapidocr import RapidOCR

    quiet_and_single = {"Global.log_level": "critical", "EngineConfig.onnxruntime.intra_op_num_threads": 1}
    return RapidOCR(params=quiet_and_single | {key.replace("__", "."): value for key, value in settings.items()})


def rendered() -> Iterator[tuple[str, Image.Image]]:
    for name, size, letters, lines, turn in [
        ("a plate", (300, 200), 40, LINES[3:4], 5),
        ("a label", (640, 480), 28, LINES, 0),
        ("the same, turned", (640, 480), 28, LINES, -20),
        ("a page", (1280, 720), 20, [" ".join(LINES[i:] + LINES[:i]) for i in range(5)] * 2, 0),
    ]:
        image = Image.new("RGB", size, "ivory")
        centre = size[0] / 2, size[1] / 2
        ImageDraw.Draw(image).text(centre, "\n".join(lines), "navy", ImageFont.load_default(letters), "mm", letters)
        yield name, image.rotate(turn, Image.Resampling.BICUBIC, fillcolor="ivory")


def timed(read: Callable[[], list[str]]) -> tuple[list[str], float]:
    """Return the lines without their spaces, in the order of the alphabet, and the median milliseconds."""
    lines = read()
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        read()
        seconds.append(time.perf_counter() - start)
    return sorted(line.replace(" ", "") for line in lines), 1000 * statistics.median(seconds)


def read_with_edgerun(deployment: Any, pixels: np.ndarray) -> list[str]:
    boxes = deployment.push("page", pixels)["objects"]
    return [one["results"]["text"]["text"] for one in boxes if "results" in one]


def read_with_peer(peer: Any, pixels: np.ndarray) -> list[str]:
    return list(peer(pixels[..., ::-1]).txts or ())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="*")
    pictures = [*rendered(), *((path.name, Image.open(path)) for path in parser.parse_args().photos)]
    steps = [{"type": "infer", "model": "boxes"}, {"type": "infer", "model": "text", "each": {}}]
    pipelines = {"page": {"source": {"uri": "push:"}, "steps": steps}}
    peer = rapid_ocr()
    document = {"engine": {"workers": {"CpuAcc": 1}}, "models": models(), "pipelines": pipelines}
    with edgerun.start_deployment(document) as deployment:
        for name, image in pictures:
            pixels = np.asarray(image.convert("RGB"))
            ours, our_time = timed(partial(read_with_edgerun, deployment, pixels))
            theirs, their_time = timed(partial(read_with_peer, peer, pixels))
            same = SequenceMatcher(None, "".join(ours), "".join(theirs), autojunk=False).ratio()
            speed = f"{our_time:.0f} ms against {their_time:.0f}, {their_time / our_time:.1f}x"
            print(f"{name}: {speed}; {same:.1%} of the characters agree")
            if ours != theirs:
                print(f"  only edgerun: {set(ours) - set(theirs)}\n  only RapidOCR: {set(theirs) - set(ours)}")


if __name__ == "__main__":
    main()
