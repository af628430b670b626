"""Stand-ins for the built-in functions that PoCL spells out lane by lane.

Kernels are standard OpenCL C 1.2. On PoCL these definitions go in front of them, and it then builds them several times
faster and keeps their vectors whole.
"""

from itertools import product

PLATFORM = "Portable Computing Language"
_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "long", "float")
_WIDTHS = (2, 4, 8, 16)
_INLINE = "static inline __attribute__((overloadable, always_inline))"


def _redefine(name: str, definition: str) -> str:
    return f"#undef {name}\n#define {name}{definition}"


def preamble() -> str:
    lines = [_redefine(f"convert_{scalar}", f"(x) (({scalar})(x))") for scalar in _TYPES]
    for scalar, n in product(_TYPES, _WIDTHS):
        vector = f"{scalar}{n}"
        lines += [
            f"typedef {vector} __attribute__((aligned(1))) loose_{vector};",
            f"{_INLINE} {vector} load{n}(__global const {scalar} *p) {{ return *(__global const loose_{vector} *)p; }}",
            f"{_INLINE} void store{n}({vector} x, __global {scalar} *p) {{ *(__global loose_{vector} *)p = x; }}",
            _redefine(f"convert_{vector}", f"(x) __builtin_convertvector(x, {vector})"),
        ]
    for n in _WIDTHS:
        lines += [
            _redefine(f"vload{n}", f"(i, p) load{n}((p) + (i) * {n})"),
            _redefine(f"vstore{n}", f"(x, i, p) store{n}(x, (p) + (i) * {n})"),
        ]
    return "\n".join([*lines, ""])
