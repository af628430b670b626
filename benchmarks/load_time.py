"""Does load time grow linearly with the number of operators? python -m benchmarks.load_time"""

import sys
import time

import edgerun
from edgerun.ops.arithmetic import Add
from edgerun.ops.unary import Abs
from tests.support.builder import Builder

SHORT, LONG = 1_000, 10_000
ALLOWED = 2.5 * LONG / SHORT  # Quadratic growth would give 100.


def chain(length: int) -> bytes:
    b = Builder()
    x = b.input((1, 8, 8, 4))
    for i in range(length // 2):
        x = b.op(Abs(), b.op(Add(), x, b.constant([-i / length])))
    return b.build(x)


def seconds(model: bytes, backends: list[str] | None) -> float:
    start = time.process_time()
    edgerun.load(model, backends=backends, cache=False)
    return time.process_time() - start


def main() -> int:
    models, ratios = [chain(length) for length in (2, SHORT, LONG)], []
    for backends in (["CpuRef"], None):
        _, short, long = (seconds(model, backends) for model in models)  # The first pays for the imports.
        ratios.append(long / short)
        name = backends[0] if backends else "default"
        print(f"{name:8} {SHORT} operators: {short:.2f} s, {LONG}: {long:.2f} s, ratio {ratios[-1]:.1f}")
    return max(ratios) > ALLOWED


if __name__ == "__main__":
    sys.exit(main())
