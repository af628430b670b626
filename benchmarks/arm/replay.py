"""Tracing a bundle's kernels under qemu, and replaying their instructions on llvm-mca's model of a core."""

import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
WINDOW = 2000  # Instructions that are replayed in one piece. Filling the pipeline adds about 2% to their cycles.
WINDOWS_PER_LAYER = 4
GUEST = """
import os, sys, edgerun, numpy
from edgerun.network.samples import sample_inputs
if sys.argv[2:]:
    task = edgerun.load_task(sys.argv[1], threads=1)
    task(numpy.load(sys.argv[2]))
    plan, inputs = task.model._plan, task._spare_inputs
else:
    plan = edgerun.load(sys.argv[1], threads=1)._plan
    inputs = sample_inputs(plan.graph)
[stage] = plan.stages
workspace = plan.begin(inputs)
context = stage.take_context()
buffers = workspace.buffers(stage)
os.getsid(0)
context.profile(buffers)
os.getsid(0)
print(*stage.executable.serial.step_of_each_call)
"""


def run(*command, text=""):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def trace(bundle: Path, emulated_cpu: str, picture: Path | None = None) -> dict[int, np.ndarray]:
    """Run the bundle once, as a task if given a .npy picture.

    Return the instruction words that each of its layers executed.
    """
    plugin = bundle.with_name("trace.so")
    log = bundle.with_suffix(".trace")
    run("gcc", "-O2", "-shared", "-fPIC", "-o", plugin, Path(__file__).with_name("trace.c"))
    qemu = ["qemu-aarch64", "-cpu", emulated_cpu, "-L", ROOT / ".qemu/root", "-plugin", f"{plugin},out={log}"]
    qemu += ["-E", "OPENBLAS_NUM_THREADS=1"]  # Its idle threads would be traced too.
    python = ["-E", f"PYTHONPATH={ROOT}:{ROOT / '.qemu/packages'}", ROOT / ".qemu/root/usr/bin/python3"]
    layer_of_each_call = map(int, run(*qemu, *python, "-c", GUEST, bundle, *filter(None, [picture])).split())

    blocks = {}
    calls = [[]]
    for line in log.read_text().splitlines():
        if line == "clock":
            calls.append([])
        elif line.startswith("="):
            _, number, *words = line.split()
            blocks[number] = np.array([int(word, 16) for word in words], np.uint32)
        else:
            calls[-1].append(blocks[line])
    by_layer = {}
    for layer, executed in zip(layer_of_each_call, calls[1:], strict=False):  # Python runs before and after.
        by_layer.setdefault(layer, []).extend(executed)
    return {layer: np.concatenate(executed) for layer, executed in sorted(by_layer.items())}


def disassemble(words: np.ndarray) -> dict[int, str]:
    distinct = np.unique(words)
    listing = "\n".join(" ".join(map(hex, word)) for word in distinct.view(np.uint8).reshape(-1, 4).tolist())
    lines = run("llvm-mc-19", "--disassemble", "-triple=aarch64", "-mattr=+all", text=listing).splitlines()[1:]
    # The trace goes on into whatever is called, so a call costs only its jump.
    lines = ["b #0" if line.split()[0] in ("bl", "blr", "br", "ret", "svc") else line.strip() for line in lines]
    return dict(zip(distinct.tolist(), lines, strict=True))


def cycles(layers: list[np.ndarray], pipeline: str) -> list[float]:
    """Estimate each layer's cycles from a few evenly spaced windows of its instructions. Every load hits the cache."""
    windows = [_windows(words) for words in layers]
    flat = [window for of_layer in windows for window in of_layer]
    assembly = disassemble(np.concatenate(flat))
    regions = [
        "\n".join(["# LLVM-MCA-BEGIN", *map(assembly.get, window.tolist()), "# LLVM-MCA-END\n"]) for window in flat
    ]
    views = ["-iterations=1", "-all-views=false", "-summary-view", "-skip-unsupported-instructions=any"]
    report = run("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={pipeline}", *views, text="".join(regions))
    replayed = iter(map(int, re.findall(r"^Total Cycles:\s+(\d+)", report, re.MULTILINE)))
    return [
        len(words) * sum(next(replayed) for _ in of_layer) / sum(map(len, of_layer))
        for words, of_layer in zip(layers, windows, strict=True)
    ]


def _windows(words: np.ndarray) -> list[np.ndarray]:
    if len(words) <= WINDOW * WINDOWS_PER_LAYER:
        return [words]
    # Steps of the golden ratio cannot fall in time with a loop, as equal ones may.
    fractions = np.arange(1, WINDOWS_PER_LAYER + 1) * 0.618034 % 1
    return [words[start : start + WINDOW] for start in (fractions * (len(words) - WINDOW)).astype(int)]
