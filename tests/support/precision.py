"""What `fp16`, `bf16` and `fast_math` change in real models' answers on photos, by task."""

from functools import cache

import numpy as np

import edgerun

TRADES = {
    "fast_math": {"cpu_target": "cortex-a76", "fast_math": True},
    "fp16": {"cpu_target": "cortex-a76", "fp16": True},
    "fp16 and fast_math": {"cpu_target": "cortex-a76", "fp16": True, "fast_math": True},
    "bf16": {"cpu_target": "cortex-a720", "bf16": True},
}
# The range of each model's input, and its decoder.
TASKS = {
    "mobilenet_v1_025_224_float32": ([-1, 1], "classify"),
    "tiny_resnet8_float32": ([0, 255], "classify"),
    "tiny_vww_96_float32": ([0, 1], "classify"),
    "face_detection_short_range_float16": ([-1, 1], "blazeface"),
    "palm_detection_lite_float16": ([0, 1], "palm"),
    "face_landmark_float16": ([0, 1], {"type": "landmarks", "activation": "sigmoid"}),
    "selfie_segmentation_float16": ([0, 1], "segment"),
}


def errors(corpus, name, trade, pictures):
    """Return each measure's worst value over the pictures, or its total if it is a count. It needs the `emulators`."""
    task = _task(corpus, name)
    task.model = edgerun.load(corpus / f"models/{name}.tflite", backends=["CpuAcc"], threads=1, **TRADES[trade])
    found = [_differences(task(picture), _exact(corpus, name, picture)) for picture in pictures]
    by_measure = {key: [one[key] for one in found if key in one] for one in found for key in one}
    return {key: sum(values) if isinstance(values[0], int) else max(values) for key, values in by_measure.items()}


def _task(corpus, name):
    levels, output = TASKS[name]
    return edgerun.load_task(corpus / f"models/{name}.tflite", input={"range": levels}, output=output)


@cache
def _exact(corpus, name, picture):
    return _task(corpus, name)(picture)


def _differences(got, want):
    if want._masks:
        return {"pixels of another class": np.mean(got._masks[0].classes != want._masks[0].classes)}
    if want.classes:
        scores = {one.label: one.score for one in got.classes}
        top = want.classes[0]
        return {"other top class": int(got.classes[0].label != top.label), "score": abs(scores[top.label] - top.score)}
    if want.keypoints:
        points = np.array(want.keypoints)[:, :2]
        distances = np.linalg.norm(np.array(got.keypoints)[:, :2] - points, axis=1)
        return {"landmark, as a share of the face": distances.max() / np.ptp(points, axis=0).max()}
    differences = {"objects more or fewer": abs(len(got.objects) - len(want.objects))}
    if got.objects and want.objects:
        overlaps = [max(_overlap(one.box, other.box) for other in got.objects) for one in want.objects]
        differences["1 - box overlap"] = 1 - min(overlaps)
    return differences


def _overlap(first, second):
    """The intersection over the union."""
    shared = np.prod((np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0))
    return shared / (np.prod(np.subtract(first[2:], first[:2])) + np.prod(np.subtract(second[2:], second[:2])) - shared)
