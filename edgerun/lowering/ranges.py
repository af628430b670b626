"""How large the values of a formula can be, which lets a backend choose cheaper instructions."""

import math

from edgerun.lowering.expr import Expr, limits

Range = tuple[float, float]
_UNKNOWN = (-math.inf, math.inf)


def largest_magnitude(formula: Expr) -> float:
    """Return a bound on the absolute value. It is infinite if there is none, or if the value may be a NaN."""
    ranges: dict[Expr, Range] = {}
    for node in formula.walk():
        low, high = _range_of(node, [ranges[arg] for arg in node.args])
        least, most = limits(node.dtype)
        # An integer that leaves its type's range wraps round, and may then be anything.
        ranges[node] = (low, high) if least <= low <= high <= most else (least, most)
    return max(map(abs, ranges[formula]))


def _range_of(node: Expr, arguments: list[Range]) -> Range:
    if node.kind == "number":
        return node.detail, node.detail
    if node.kind == "load" and node.detail.data is not None and node.dtype.kind in "fiu" and node.detail.type.size:
        return float(node.detail.data.min()), float(node.detail.data.max())
    if node.kind == "within":
        return -node.detail, node.detail
    if not arguments or not all(math.isfinite(bound) for bounds in arguments for bound in bounds):
        return _UNKNOWN
    (low, high), (other_low, other_high) = arguments[0], arguments[-1]
    match node.kind:
        case "centered":
            return low - node.detail, high - node.detail
        case "cast" | "round":
            return low - 1, high + 1
        case "add":
            return low + other_low, high + other_high
        case "sub":
            return low - other_high, high - other_low
        case "mul":
            products = [a * b for a in (low, high) for b in (other_low, other_high)]
            return min(products), max(products)
        case "min":
            return min(low, other_low), min(high, other_high)
        case "max":
            return max(low, other_low), max(high, other_high)
    return _UNKNOWN
