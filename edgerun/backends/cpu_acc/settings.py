"""Everything besides the graph that shapes CpuAcc's code, and the number of threads that run it."""

from dataclasses import dataclass

from edgerun.codegen.targets import Target
from edgerun.cores import big_cores
from edgerun.options import ModelOptions

MOST_AUTOMATIC_THREADS = 4  # Beyond this, the networks that run on cameras gain little.
_USUAL_THREAD_COUNTS = tuple(range(1, MOST_AUTOMATIC_THREADS + 1))


def threads_per_request(options: ModelOptions) -> int:
    return options.threads or min(big_cores(), MOST_AUTOMATIC_THREADS)


@dataclass(frozen=True)
class Settings:
    """None of these comes from the machine that compiles."""

    target: Target
    weight_format: str = "float32"
    fast_math: bool = False
    thread_counts: tuple[int, ...] = _USUAL_THREAD_COUNTS  # The program gets a schedule for each.

    @classmethod
    def of(cls, options: ModelOptions, target: Target) -> "Settings":
        if options.fp16 and converts_halves(target):
            weight_format = "float16"
        elif options.bf16:
            weight_format = "bfloat16"
        else:
            weight_format = "float32"
        if options.threads > MOST_AUTOMATIC_THREADS:
            return cls(target, weight_format, options.fast_math, (*_USUAL_THREAD_COUNTS, options.threads))
        return cls(target, weight_format, options.fast_math)


def converts_halves(target: Target) -> bool:
    return target.has("f16c") or target.has("neon")
