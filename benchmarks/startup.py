"""A whole process, from its start to its first result, beside LiteRT: python -m benchmarks.startup [MODEL]"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.latency import read

RUNS = 7
LITERT = """
import sys, numpy as np
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
for x in interpreter.get_input_details():
    interpreter.set_tensor(x["index"], np.zeros(x["shape"], x["dtype"]))
interpreter.invoke()
"""
EDGERUN = """
import sys, numpy as np, edgerun
model = edgerun.load(sys.argv[1])
model.run([np.zeros(x.shape, x.dtype) for x in model.inputs])
"""
PEAK = "print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"


def launch(script: str, model: Path, cache: Path) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    start, environment = time.perf_counter(), {**os.environ, "EDGERUN_CACHE": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", script + PEAK, model], env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - start, int(done.stdout) / 1024


def main(name: str = "mobilenet:int8") -> None:
    with TemporaryDirectory() as folder:
        (model := Path(folder, "model.tflite")).write_bytes(read(name))
        scripts = {"LiteRT": LITERT, "edgerun, cold cache": EDGERUN, "edgerun, warm cache": EDGERUN}
        runs = [[launch(script, model, Path(folder, str(i))) for script in scripts.values()] for i in range(RUNS)]
    medians = [[statistics.median(values) for values in zip(*found, strict=True)] for found in zip(*runs, strict=True)]
    for label, (seconds, memory) in zip(scripts, medians, strict=True):
        ratios = seconds / medians[0][0], memory / medians[0][1]
        print(f"{label:20} {seconds:6.3f} s ({ratios[0]:.1f}x)  {memory:4.0f} MiB ({ratios[1]:.2f}x)")


if __name__ == "__main__":
    main(*sys.argv[1:])
