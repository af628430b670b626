"""The options that shape CpuAcc's code, resolved for this machine."""

from dataclasses import dataclass

from edgerun.codegen.targets import Target, choose_target
from edgerun.cores import available_cores
from edgerun.options import ModelOptions

_MOST_AUTOMATIC_THREADS = 4  # Beyond this, the networks that run on cameras gain little.


@dataclass(frozen=True)
class Settings:
    target: Target
    threads: int = 1
    weight_format: str = "float32"

    @classmethod
    def of(cls, options: ModelOptions) -> "Settings":
        target = choose_target(options.cpu_target)
        halves = options.fp16 and (target.has("f16c") or not target.is_x86)
        return cls(
            target,
            options.threads or min(available_cores(), _MOST_AUTOMATIC_THREADS),
            "float16" if halves else "bfloat16" if options.bf16 else "float32",
        )
