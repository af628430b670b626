"""The names of the 1,000 classes of ImageNet's challenge of 2012 (Russakovsky and others), which come from WordNet."""

from importlib.resources import files

CLASS_COUNTS = (1000, 1001)  # Without and with a background, which comes first.


def imagenet_labels(count: int | None) -> dict[int, str]:
    """Return the names by class number, for a model that has this many classes."""
    names = files(__package__).joinpath("imagenet.txt").read_text("utf-8").splitlines()
    return dict(enumerate(["background", *names] if count == len(names) + 1 else names))
