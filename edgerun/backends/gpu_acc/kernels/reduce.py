"""Sums, products and extremes along the middle axis of [outer, count, inner]. One work item passes along all of it."""

from collections.abc import Sequence
from dataclasses import replace

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.formula import TEMPLATES, Formula
from edgerun.backends.gpu_acc.kernel import FIRST_CHANNEL, POSITION, Kernel, Launch, Operand, generate
from edgerun.lowering.layers import Reduce


@generate.register
def reduce(layer: Reduce, kernel: Kernel) -> Launch:
    reduction = _Reduction(layer, kernel)
    return reduction.along_rows() if reduction.inner == 1 else reduction.down_columns()


class _Reduction:
    def __init__(self, layer: Reduce, kernel: Kernel) -> None:
        self.layer = layer
        self.kernel = kernel
        self.outer, self.count, self.inner = layer.x.shape
        self.dtype = layer.result_dtype
        self.x = kernel.operand(layer.x)
        self.formula = Formula(kernel, layer, max(layer.output.rank, 1))

    def down_columns(self) -> Launch:
        """Give each work item a vector of outputs, in which each lane keeps to one."""
        kernel = self.kernel
        width = kernel.width_for(self.inner)
        size = kernel.begin(self.inner, width, self.outer)

        first = self._load(self.x, [POSITION, "0", FIRST_CHANNEL], width)
        total = kernel.let(opencl_c.vector_type(self.dtype, width), first)
        with kernel.loop("i", self.count - 1):
            self._combine_into(total, self._load(self.x, [POSITION, "i + 1", FIRST_CHANNEL], width))
        index = [*opencl_c.unravel(POSITION, self.layer.output.shape[:-1]), FIRST_CHANNEL]
        self.formula.store(index, width, total)
        return Launch(size)

    def along_rows(self) -> Launch:
        """Give each work item one output. The reduced axis fills the lanes, which are combined at the end."""
        kernel = self.kernel
        rows = replace(self.x, shape=self.x.shape[:2], strides=self.x.strides[:2])
        width = kernel.width_for(self.count)
        whole_vectors_end = self.count // width * width
        size = kernel.begin(1, 1, self.outer)

        first = self._load(rows, [POSITION, "0"], width)
        totals = kernel.let(opencl_c.vector_type(self.dtype, width), first)
        with kernel.loop("i", whole_vectors_end - width, width):
            self._combine_into(totals, self._load(rows, [POSITION, f"i + {width}"], width))

        total = kernel.let(opencl_c.scalar_type(self.dtype), opencl_c.lane(totals, 0, width))
        other_lanes = [opencl_c.lane(totals, lane, width) for lane in range(1, width)]
        leftovers = [self._load(rows, [POSITION, str(i)], 1) for i in range(whole_vectors_end, self.count)]
        for value in other_lanes + leftovers:
            self._combine_into(total, value)
        self.formula.store(opencl_c.unravel(POSITION, self.layer.output.shape or (1,)), 1, total)
        return Launch(size)

    def _load(self, operand: Operand, index: Sequence[str], width: int) -> str:
        """Load a vector into a variable of the result's type, and return its name."""
        value = opencl_c.convert(operand.load(index, width), self.dtype, width)
        return self.kernel.let(opencl_c.vector_type(self.dtype, width), value)

    def _combine_into(self, total: str, value: str) -> None:
        self.kernel.add(f"{total} = {TEMPLATES[self.layer.kind].format(total, value)};")
