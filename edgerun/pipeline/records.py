"""Records as JSON."""

from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


def encode(value: Any) -> bytes:
    return msgspec.json.encode(value, enc_hook=_plain)


def without(value: Any, keys: Collection[str]) -> Any:
    """A copy that lacks these keys, at any depth."""
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [without(item, keys) for item in value]
    return value
