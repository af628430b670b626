"""Files that steer GpuAcc."""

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
