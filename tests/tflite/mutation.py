"""Damage models at random, then load and run each: python -m tests.tflite.mutation FIRST_SEED COUNT [MODEL...]

Without files it damages the models of the operator case table. It prints each seed before it tries it, so the last
line names the culprit of a crash or a hang.
"""

import faulthandler
import resource
import sys
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import edgerun
from tests.ops.cases import CASES

MEMORY_CAP = 4 << 30
PATIENCE = 300  # Seconds for one model.
WORDS = np.array([0, 1, 2, 3, -1, -2, 255, 4096, 1 << 15, 1 << 20, 2**31 - 1, -(2**31), 0x7FC00000, 0x7F7FFFFF], "<i4")


def places(model):
    """The offsets worth damaging: damage to weights changes nothing but the answer."""
    data = np.frombuffer(model, np.uint8)
    chosen, root = np.ones(len(data), bool), schema.Model.GetRootAs(model)
    for buffer in map(root.Buffers, range(root.BuffersLength())):
        if buffer.DataLength() > 64:
            start = buffer.DataAsNumpy().ctypes.data - data.ctypes.data
            chosen[start : start + buffer.DataLength()] = False
    return np.flatnonzero(chosen)


def mutate(model, rng):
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
        model = edgerun.load(data, cache=False)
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
    outcomes = Counter()
    for seed in range(int(first), int(first) + int(count)):
        rng = np.random.default_rng(seed)
        if paths:
            name = paths[seed % len(paths)]
            model = Path(name).read_bytes()
        else:
            case = CASES[seed % len(CASES)]
            name, (model, _) = case.name, case.build(seed)
        print(f"seed {seed}: {name}", flush=True)
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        try:
            outcomes[attempt(mutate(model, rng), rng)] += 1
        except Exception:
            print(f"seed {seed}: {name}: {traceback.format_exc()}", file=sys.stderr, flush=True)
            outcomes["failed"] += 1
    print(*(f"{outcomes[name]} {name}" for name in ("ran", "stopped", "refused", "failed")), sep=", ")
    return outcomes["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
