"""Layers in which each row depends on those before it: scattering, and running sums."""

from collections.abc import Iterator

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Work, generate
from edgerun.codegen.values import Index, Value, concat
from edgerun.lowering.layers import Scan, Scatter


@generate.register
def scatter(layer: Scatter, kernel: Kernel) -> Work:
    function = kernel.function
    rows, width = layer.output.shape
    output = kernel.operand(layer.output, readonly=False)
    updates = kernel.operand(layer.updates)
    for row in function.range(0, rows):
        for column, count in _pieces(kernel, output):
            output.at(row, column).store(function.constant(0, layer.output.dtype, count))
    for number in function.range(0, layer.indices.type.size):
        row = kernel.operand(layer.indices).at(number).load_index().maximum(0).minimum(rows - 1)
        for column, count in _pieces(kernel, output):
            values = _load(updates, (number,), column, count)
            output.at(row, column).store(values + output.at(row, column).load(count) if layer.adds else values)
    return Work((rows + layer.indices.type.size) * (1 + width / kernel.lanes()))


@generate.register
def scan(layer: Scan, kernel: Kernel) -> Work:
    function = kernel.function
    outer, count, _ = layer.x.shape
    output = kernel.operand(layer.output, readonly=False)
    x = kernel.operand(layer.x)
    for item in function.range(*kernel.rows):
        for column, lanes in _pieces(kernel, output):
            output.at(item, 0, column).store(_load(x, (item, 0), column, lanes))
        for row in function.range(1, count):
            for column, lanes in _pieces(kernel, output):
                earlier = output.at(item, row - 1, column).load(lanes)
                output.at(item, row, column).store(earlier + _load(x, (item, row), column, lanes))
    return Work(layer.x.type.size / kernel.lanes(), rows=outer)


def _pieces(kernel: Kernel, output: Operand) -> Iterator[tuple[Index, int]]:
    """Loop over the start and the length of each vector of a row. They are single values if the row has gaps."""
    lanes = kernel.lanes(output.pointer.dtype) if output.strides[-1] == 1 else 1
    whole, rest = divmod(output.shape[-1], lanes)
    if whole:
        for vector in kernel.function.range(0, whole):
            yield vector * lanes, lanes
    if rest:
        yield whole * lanes, rest


def _load(x: Operand, row: tuple[Index, ...], column: Index, count: int) -> Value:
    if x.strides[-1] == 1:
        return x.at(*row, column).load(count)
    return concat([x.at(*row, column + i).load() for i in range(count)])
