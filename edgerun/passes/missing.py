"""Telling the user about every operator that edgerun cannot run, in one message."""

from collections.abc import Sequence
from typing import NamedTuple

EDGE_TPU = "edgetpu-custom-op"


class Missing(NamedTuple):
    subgraph: int
    position: int
    name: str
    reason: str = ""  # Empty for an operator that edgerun does not define at all.


def describe_missing(missing: Sequence[Missing]) -> str:
    if any(item.name == EDGE_TPU for item in missing):
        return (
            "this model is compiled for the Edge TPU, and no CPU or GPU can run it; use the file it was compiled from, "
            "or the LiteRt backend with the Edge TPU's delegate"
        )
    places: dict[str, list[str]] = {}
    for subgraph, position, name, reason in sorted(set(missing)):
        what = f"{name} ({reason})" if reason else name
        places.setdefault(what, []).append(f"subgraph {subgraph} operator {position}")
    lines = []
    for what, (first, *others) in places.items():
        more = f" and {len(others)} more" if others else ""
        lines.append(f"{what} at {first}{more}")
    if any(item.name.startswith("Flex") for item in missing):
        lines.append("(a Flex operator is TensorFlow's own: convert the model without SELECT_TF_OPS)")
    return "the model uses operators that edgerun cannot run:\n  " + "\n  ".join(lines)
