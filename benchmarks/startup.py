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
    """Return the process's seconds, and its peak memory in MiB."""
    environment = {**os.environ, "EDGERUN_CACHE": str(cache)}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script + PEAK, model], env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - start, int(done.stdout) / 1024


def main(name: str = "mobilenet:int8") -> None:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model = folder / "model.tflite"
        bundle = folder / "model.edge"
        model.write_bytes(read(name))
        compile_it = ["compile", model, "-o", bundle, "--cache", "false"]
        subprocess.run([Path(sys.executable).with_name("edgerun"), *compile_it], check=True)
        runs = [
            {
                "LiteRT": launch(LITERT, model, folder),
                "edgerun, cold cache": launch(EDGERUN, model, folder / f"cache-{i}"),
                "edgerun, warm cache": launch(EDGERUN, model, folder / f"cache-{i}"),
                "edgerun, bundle": launch(EDGERUN, bundle, folder / f"empty-{i}"),
            }
            for i in range(RUNS)
        ]
    medians = {label: [statistics.median(run[label][i] for run in runs) for i in (0, 1)] for label in runs[0]}
    peer_seconds, peer_memory = medians["LiteRT"]
    for label, (seconds, memory) in medians.items():
        time_taken = f"{seconds:6.3f} s ({seconds / peer_seconds:.1f}x)"
        print(f"{label:20} {time_taken}  {memory:4.0f} MiB ({memory / peer_memory:.2f}x)")


if __name__ == "__main__":
    main(*sys.argv[1:])
