"""Matrix products."""

import math
from collections import Counter

from edgerun.formats.onnx.builder import Builder
from edgerun.formats.onnx.call import Call, translates
from edgerun.formats.onnx.operators.elementwise import floats
from edgerun.graph import Tensor
from edgerun.ops import Unsupported
from edgerun.ops.base import require
from edgerun.ops.matmul import BatchMatMul, FullyConnected
from edgerun.ops.reduction import Sum


def dense(b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiply the last axis of `x` by weights of [outputs, inputs]."""
    return b.emit(FullyConnected(keep_num_dims=True), floats(x), floats(weights), bias)


@translates("MatMul")
def matmul(b: Builder, call: Call, x: Tensor, y: Tensor) -> Tensor:
    require(x.rank and y.rank, "it cannot multiply a scalar")
    if y.rank == 1:
        return b.reshape(dense(b, x, b.reshape(y, (1, -1))), x.shape[:-1])
    if y.rank == 2 and y.data is not None:
        return dense(b, x, b.transpose(y, (1, 0)))
    product = b.emit(BatchMatMul(), b.reshape(floats(x), (1, -1)) if x.rank == 1 else floats(x), floats(y))
    return b.reshape(product, (*product.shape[:-2], product.shape[-1])) if x.rank == 1 else product


@translates("Gemm")
def gemm(b: Builder, call: Call, x: Tensor, y: Tensor, addend: Tensor | None = None) -> Tensor:
    rows = b.move_axis(x, -1, -2) if call.integer("transA", 0) else x
    weights = y if call.integer("transB", 0) else b.transpose(y, (1, 0))
    alpha = call.real("alpha", 1)
    beta = call.real("beta", 1)
    if addend is not None and beta != 1:
        addend = b.mul(addend, beta)
    if alpha == 1 and addend is not None and addend.shape in (weights.shape[:1], (1, weights.shape[0])):
        return dense(b, rows, weights, b.reshape(addend, [-1]))
    product = dense(b, rows, weights)
    scaled = product if alpha == 1 else b.mul(product, alpha)
    return scaled if addend is None else b.add(scaled, addend)


@translates("Einsum")
def einsum(b: Builder, call: Call, first: Tensor, *others: Tensor) -> Tensor:
    """Multiply the operands in turn from the left, as batches of matrices."""
    operands = [first, *others]
    terms, wanted = _letters(call.word("equation"), operands)
    result, letters = first, terms[0]
    for i, (operand, term) in enumerate(zip(others, terms[1:], strict=True)):
        needed = wanted + "".join(terms[i + 2 :])
        result, letters = _contract(
            b, *_summed(b, result, letters, needed + term), *_summed(b, operand, term, needed + letters), needed
        )
    result, letters = _summed(b, result, letters, wanted)
    return b.transpose(result, [letters.index(letter) for letter in wanted])


def _letters(equation: str, operands: list[Tensor]) -> tuple[list[str], str]:
    """Return a letter for each axis of each operand, and of the result. An ellipsis is spelt out in digits."""
    left, arrow, wanted = equation.replace(" ", "").partition("->")
    terms = []
    longest = ""
    for term, x in zip(left.split(","), operands, strict=True):
        unnamed = "76543210"[8 - (x.rank - len(term.replace("...", ""))) :]
        longest = max(longest, unnamed, key=len)
        terms.append(term.replace("...", unnamed))
        require(len(terms[-1]) == x.rank, f"{term!r} does not fit tensor {x}")
        if len(set(terms[-1])) < x.rank:
            raise Unsupported("a diagonal")
    if not arrow:
        once = [letter for letter, count in Counter("".join(terms)).items() if count == 1 and letter.isalpha()]
        wanted = "..." + "".join(sorted(once))
    return terms, wanted.replace("...", longest)


def _summed(b: Builder, x: Tensor, letters: str, needed: str) -> tuple[Tensor, str]:
    """Sum over the axes that nothing else refers to."""
    axes = [axis for axis, letter in enumerate(letters) if letter not in needed]
    return b.reduce(Sum, x, axes, keep=False), "".join(letter for letter in letters if letter in needed)


def _contract(b: Builder, x: Tensor, x_letters: str, y: Tensor, y_letters: str, needed: str) -> tuple[Tensor, str]:
    lengths = dict(zip(x_letters + y_letters, x.shape + y.shape, strict=True))
    batch = [letter for letter in x_letters if letter in y_letters and letter in needed]
    depth = [letter for letter in x_letters if letter in y_letters and letter not in needed]
    rows = [letter for letter in x_letters if letter not in y_letters]
    columns = [letter for letter in y_letters if letter not in x_letters]

    def as_matrices(tensor: Tensor, letters: str, *groups: list[str]) -> Tensor:
        ordered = b.transpose(floats(tensor), [letters.index(letter) for group in groups for letter in group])
        return b.reshape(ordered, [math.prod(lengths[letter] for letter in group) for group in groups])

    left = as_matrices(x, x_letters, batch, rows, depth)
    product = b.emit(BatchMatMul(), left, as_matrices(y, y_letters, batch, depth, columns))
    letters = "".join(batch + rows + columns)
    return b.reshape(product, [lengths[letter] for letter in letters]), letters
