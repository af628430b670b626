"""Stand-ins for the built-in functions that PoCL spells out lane by lane.

Kernels are standard OpenCL C 1.2. On PoCL these definitions go in front of them, and it then builds them several times
faster and keeps their vectors whole.
"""

from itertools import product

PLATFORM = "Portable Computing Language"
_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "long", "float")
_WIDTHS = (2, 4, 8, 16)
_INLINE = "static inline __attribute__((overloadable, always_inline))"


def widest_safe_vector(version: str) -> int:
    """Return the most floats in a vector that a PoCL device of this version string can compute with.

    PoCL 3 compiles kernels for AMD's Zen 4 as if it were a Zen 3, and then links built-in functions that were compiled
    for AVX-512. The two pass a vector of 16 floats differently, and LLVM ends the process.
    """
    return 8 if "znver3" in version else 16


def _redefine(name: str, definition: str) -> str:
    return f"#undef {name}\n#define {name}{definition}"


def preamble() -> str:
    """Return the source that redefines the `convert_`, `vload` and `vstore` functions."""
    lines = [_redefine(f"convert_{scalar}", f"(x) (({scalar})(x))") for scalar in _TYPES]
    for scalar, width in product(_TYPES, _WIDTHS):
        vector = f"{scalar}{width}"
        unaligned = f"loose_{vector}"
        load = f"{vector} load{width}(__global const {scalar} *p) {{ return *(__global const {unaligned} *)p; }}"
        store = f"void store{width}({vector} x, __global {scalar} *p) {{ *(__global {unaligned} *)p = x; }}"
        lines += [
            f"typedef {vector} __attribute__((aligned(1))) {unaligned};",
            f"{_INLINE} {load}",
            f"{_INLINE} {store}",
            _redefine(f"convert_{vector}", f"(x) __builtin_convertvector(x, {vector})"),
        ]
    for width in _WIDTHS:
        lines += [
            _redefine(f"vload{width}", f"(i, p) load{width}((p) + (i) * {width})"),
            _redefine(f"vstore{width}", f"(x, i, p) store{width}(x, (p) + (i) * {width})"),
        ]
    return "\n".join(lines) + "\n"
