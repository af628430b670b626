"""Finding an OpenCL device that works, and files that steer GpuAcc. As a command, it fails if there is no device."""

import sys

from edgerun.backends.gpu_acc.devices import choose_device
from edgerun.errors import BackendError

# Products with more than 50 rows get the tile 4 by 8, and the others 1 by 4.
MLGO = """<header>
gemm-version, [1,2,1]
ip-type,gpu
</header>
<heuristics-table>
0, g76 , 8, f32, best-performance, static, gemm-type, [m,n,k,n]
1, g76 , 8, f32, best-performance, static, gemm-config-native, [m,n,k,n]
</heuristics-table>
<heuristic, 0>
l, 0, gemm-type, native
</heuristic>
<heuristic, 1>
b, 0, var, m, >, num, 50., 1, 2
l, 1, gemm-config-native, [4,8,2]
l, 2, gemm-config-native, [1,4,4]
</heuristic>
"""


def why_no_device():
    """Return None if some OpenCL device works."""
    try:
        choose_device(None)
    except BackendError as error:
        return str(error)
    return None


if __name__ == "__main__":
    sys.exit(why_no_device())
