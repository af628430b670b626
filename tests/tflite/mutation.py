"""Damage models at random, then load and run each: python -m tests.tflite.mutation FIRST_SEED COUNT [MODEL...]

Without files it damages the models of the operator case table, and some with subgraphs, state and sparse weights. It
prints each seed before it tries it, so the last line names the culprit of a crash or a hang.
"""

import faulthandler
import resource
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import edgerun
from tests.ops.cases import CASES
from tests.passes.test_control_flow import branching, double, looping, square
from tests.passes.test_state import streaming_model
from tests.tflite.editing import File, two_convolutions
from tests.tflite.test_features import sparse_product

MEMORY_CAP = 4 << 30
PATIENCE = 300  # Seconds for one model.
WORDS = np.array([0, 1, 2, 3, -1, -2, 255, 4096, 1 << 15, 1 << 20, 2**31 - 1, -(2**31), 0x7FC00000, 0x7F7FFFFF], "<i4")
FLOATS = (0.0, -1.0, 1e-40, 1e-20, 1e-6, 0.5, 1e6, 1e20, 3e38, np.inf, np.nan)
SMALL = (0, 0, 1, 1, 2, 3, 4, 5, 7, 9, 64, -1, -2)
FEATURES = {
    "if": lambda: branching(double, square),
    "while": lambda: looping(double),
    "state": streaming_model,
    "sparse": lambda: sparse_product((2, 4))[0].pack(),
    "layers": lambda: two_convolutions()[0].pack(),
}


def places(model):
    """The offsets worth damaging: damage to weights changes nothing but the answer."""
    data = np.frombuffer(model, np.uint8)
    chosen, root = np.ones(len(data), bool), schema.Model.GetRootAs(model)
    for buffer in map(root.Buffers, range(root.BuffersLength())):
        if buffer.DataLength() > 64:
            start = buffer.DataAsNumpy().ctypes.data - data.ctypes.data
            chosen[start : start + buffer.DataLength()] = False
    return np.flatnonzero(chosen)


def numbers(item):
    """A (container, key) for each number in a model's tables, and in constants short enough to be shapes or axes."""
    if isinstance(item, np.ndarray):
        words = item.view("<i4") if item.dtype == np.uint8 and len(item) % 4 == 0 else item
        yield from ((words, i) for i in range(len(words) if len(words) <= 8 else 0))
    elif isinstance(item, list):
        for child in item:
            yield from numbers(child)
    else:
        for name, child in getattr(item, "__dict__", {}).items():
            if name not in ("offset", "size", "builtinOptionsType", "builtinOptions2Type", "detailsType"):
                yield from [(vars(item), name)] if isinstance(child, int | float) else numbers(child)


def change_values(model, rng):
    """The flatbuffer stays well formed, so the damage gets past the reader to the shape rules and the compilers."""
    file = File(model)
    found = list(numbers(file.root))
    for _ in range(rng.choice([1, 1, 2, 3])):
        container, key = found[rng.integers(len(found))]
        old = container[key]
        if isinstance(old, float | np.floating):
            container[key] = float(rng.choice(FLOATS))
            continue
        container[key] = np.array(rng.choice(WORDS if rng.random() < 0.2 else SMALL)).astype(type(old)).item()
        try:
            file.pack()
        except TypeError:  # The field is too narrow for it.
            container[key] = old
    return file.pack()


def change_bytes(model, rng):
    if rng.random() < 0.03:
        return model[: rng.integers(len(model))]
    data = np.frombuffer(model + bytes(-len(model) % 4), np.uint8).copy()
    for at in rng.choice(places(model), rng.choice([1, 1, 2, 4])):
        match rng.integers(4):
            case 0:
                data[at] ^= 1 << rng.integers(8)
            case 1:
                data[at] = rng.integers(256)
            case 2:
                data.view("<i4")[at // 4] = rng.choice(WORDS)
            case 3:
                data.view("<i4")[at // 4 :][:1] += rng.choice([-4, -1, 1, 4])
    return data.tobytes()


def attempt(data, rng):
    try:
        model = edgerun.load(data, backends=["CpuAcc", "CpuRef"], cache=False)
    except edgerun.ModelError:
        return "refused"
    feed = [np.resize(rng.integers(4, size=251).astype(spec.dtype), spec.shape) for spec in model.inputs]
    try:
        outputs = model.run(feed)
    except edgerun.InputError:
        return "stopped"
    assert [(x.shape, x.dtype) for x in outputs] == [(spec.shape, spec.dtype) for spec in model.outputs]
    return "ran"


def main(first, count, *paths):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    faulthandler.enable()
    warnings.simplefilter("error")  # A user would see it.
    keeps_the_driver_compiled = edgerun.load(FEATURES["layers"](), backends=["CpuAcc"], cache=False)  # noqa: F841
    outcomes = Counter()
    for seed in range(int(first), int(first) + int(count)):
        rng = np.random.default_rng(seed)
        if paths:
            name = paths[seed % len(paths)]
            model = Path(name).read_bytes()
        elif rng.random() < 0.15:
            name = str(rng.choice(list(FEATURES)))
            model = FEATURES[name]()
        else:
            case = CASES[rng.integers(len(CASES))]
            name, (model, _) = case.name, case.build(seed)
        print(f"seed {seed}: {name}", flush=True)
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        damaged = (change_values if rng.random() < 0.6 else change_bytes)(model, rng)
        try:
            outcomes[attempt(damaged, rng)] += 1
        except Exception:
            print(f"seed {seed}: {name}: {traceback.format_exc()}", file=sys.stderr, flush=True)
            outcomes["failed"] += 1
    print(*(f"{outcomes[name]} {name}" for name in ("ran", "stopped", "refused", "failed")), sep=", ")
    return outcomes["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
