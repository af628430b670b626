"""Checking the `classes` that a step or `hide` names against the detectors of its pipeline."""

from collections.abc import Sequence

from edgerun.config.where import Where
from edgerun.pipeline.steps.base import Step
from edgerun.vision.decoders.base import Classes


def labels_named(classes: Classes, steps: Sequence[Step], where: Where) -> set[str]:
    """Return the labels for these names and class numbers. Refuse one that none of these steps can give."""
    finders = [step for step in steps if step.makes_objects]
    offered = [step.classes for step in finders if step.classes]
    labels = set()
    for wanted in classes:
        found = {label for own in offered for number, label in own.items() if wanted in (number, label)}
        if not found and len(offered) == len(finders):  # Or else some step may give any label.
            known = [label for own in offered for label in own.values()]
            raise where.unknown("label of the pipeline's detectors", str(wanted), known)
        labels |= found or {str(wanted)}
    return labels
