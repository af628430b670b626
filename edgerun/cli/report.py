"""Printing how two models compare, for `quantize` and `diff`."""

from collections import Counter

from edgerun.cli.common import console, printable, table
from edgerun.quantize.comparison import Comparison

_MOST_LABELS = 6  # That are named among those lost or gained.


def print_comparison(comparison: Comparison, names: tuple[str, str]) -> None:
    agreement = comparison.agreement
    failures = agreement.failures()
    rows = [
        (
            figure.title,
            format(value, figure.style),
            agreement.count(figure),
            f"past the limit of {figure.limit:{figure.style}}" if figure in failures else "",
        )
        for figure, value in agreement.figures().items()
    ]
    out = console()
    out.print(table("Measure|>Value|>Count|", rows) if rows else "Neither model finds anything clearly.")
    for verb, labels in (("Lost", agreement.lost), ("Gained", agreement.gained)):
        if labels:
            out.print(printable(f"{verb}: {_listed(labels)}"))
    if comparison.worst:
        out.print(printable(f"They differ most on: {'; '.join(one.sample.place for one in comparison.worst)}"))
    first, second = comparison.seconds
    times = f"{names[0]} {first * 1e3:.3g} ms, {names[1]} {second * 1e3:.3g} ms"
    out.print(printable(f"Time for a sample on this machine: {times} ({first / second:.2f}x)"))


def _listed(labels: Counter[str]) -> str:
    named = ", ".join(f"{label} {count}" for label, count in labels.most_common(_MOST_LABELS))
    return named + (", ..." if len(labels) > _MOST_LABELS else "")
