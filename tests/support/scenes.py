"""Pictures with coloured objects in them, a step that finds those, and small models that tell them apart."""

import numpy as np

from tests.onnx.models import parse, save

SIZE = 320, 240
RED, GREEN, BLUE, YELLOW = (220, 20, 20), (20, 220, 20), (20, 20, 220), (220, 220, 20)
# Each run of columns that are not black is one object.
_FINDER = """
import numpy as np

def find(frame, record):
    is_lit = frame.rgb().max(axis=2) > 60
    edges = np.flatnonzero(np.diff(is_lit.any(axis=0), prepend=False, append=False))
    for left, right in edges.reshape(-1, 2).tolist():
        rows = np.flatnonzero(is_lit[:, left:right].any(axis=1)).tolist()
        box = [left, rows[0], right, rows[-1] + 1]
        record["objects"].append({"model": "finder", "label": "person", "score": 0.9, "box": box})
"""


def scene(*objects):
    """Each object is its left edge and its colour, and perhaps its height."""
    pixels = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    for left, colour, *height in objects:
        pixels[40 : 40 + (height[0] if height else 60), left : left + 30] = colour
    return pixels


def tracking_steps(folder):
    (folder / "finder.py").write_text(_FINDER)
    return [{"type": "python", "call": f"{folder}/finder.py:find"}, {"type": "track"}]


def colour_model(folder, output):
    """With `classify` it says red, green or blue. With `embedding` it gives the mean colour."""
    last = "Softmax" if output == "classify" else "Identity"
    graph = f"net (float[1, 3, 8, 8] x) => (float[1, 3] y) {{ p = GlobalAveragePool(x) f = Flatten(p) y = {last}(f) }}"
    (folder / "colours.txt").write_text("red\ngreen\nblue\n")
    labels = {"labels": f"{folder}/colours.txt"} if output == "classify" else {}
    path = save(parse(graph), folder / f"{output}.onnx")
    return {"path": path, "backends": ["CpuRef"], "input": {"range": [0, 5]}, "output": {"type": output, **labels}}


def attributes(record, name):
    return [one.get("attributes", {}).get(name) for one in record["objects"]]
