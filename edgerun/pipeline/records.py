"""Writing records as JSON, and reading them. A user's step may have put anything under any key."""

from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np

from edgerun.pipeline.frame import Record


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


def encode(value: Any) -> bytes:
    return msgspec.json.encode(value, enc_hook=_plain)


def listed(owner: Any, key: str) -> list[Record]:
    """The dicts in the list under this key, such as a record's objects."""
    value = owner.get(key) if isinstance(owner, dict) else None
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list | tuple) else []


def results_of(owner: Record) -> Record:
    return results if isinstance(results := owner.get("results"), dict) else {}


def best_label(result: Any) -> Any:
    """None unless this is a classifier's result."""
    return next((one.get("label") for one in listed(result, "classes")), None)


def without(value: Any, keys: Collection[str]) -> Any:
    """A copy that lacks these keys, at any depth."""
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [without(item, keys) for item in value]
    return value
