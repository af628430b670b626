"""The exceptions that edgerun raises on purpose."""

from collections.abc import Iterable

_MOST_CHOICES = 30


class EdgerunError(Exception):
    """The base of every error that edgerun raises on purpose."""


class ModelError(EdgerunError):
    """The model is damaged, or uses something that no listed backend can run."""


class InputError(EdgerunError):
    """The arrays or frames given do not fit."""


class ConfigError(EdgerunError):
    """An option or a deployment file is wrong."""


class BackendError(EdgerunError):
    """A device, a backend or the engine cannot do the work."""


class DeviceLost(BackendError):
    """A backend's device failed, and nothing more can run on it."""

    def __init__(self, backend: str, problem: str) -> None:
        super().__init__(f"{backend} failed: {problem}")
        self.backend = backend


class DeadlineExceeded(EdgerunError):
    """The request's timeout passed before it finished."""


class Overloaded(EdgerunError):
    """The queue is full and the caller cannot wait."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the sentences that follow "unknown X": the likely fix, then the alternatives."""
    import difflib  # Only a mistake needs it.

    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    hint = f"Did you mean {by_folded[close[0]]!r}? " if close else ""
    names = sorted(by_folded.values())
    listed = ", ".join(names[:_MOST_CHOICES]) + (", ..." if len(names) > _MOST_CHOICES else "")
    return f"{hint}Choose from: {listed}." if names else "None is defined."


def missing_extra(feature: str, extra: str) -> str:
    """Return the message for a feature whose optional packages are not installed."""
    return f"{feature} needs the '{extra}' extra. Install it from edgerun's folder: pip install '.[{extra}]'"
