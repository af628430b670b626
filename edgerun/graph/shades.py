"""How a model's input stores a picture."""

from typing import NamedTuple


class Shades(NamedTuple):
    """The stored values of a picture's shades, as a mean over its channels."""

    black: float
    level: float  # The size of one of the 255 steps from black to white.
