"""Names in any script, drawn into pictures."""

import numpy as np
import pytest
from PIL import features

from edgerun.vision.drawing import lettering
from edgerun.vision.drawing.lettering import render_caption

PAIRS = ["üö", "Жф", "猫犬", "한글", "שב", "عق", "कख", "กข", "🐕🐈"]


@pytest.mark.parametrize("pair", PAIRS)
def test_two_letters_of_a_script_look_different_as_two_boxes_would_not(pair):
    first, second = (np.asarray(render_caption(f"a {letter}", 12)) for letter in pair)
    assert first.shape != second.shape or (first != second).any()


def test_an_accent_is_drawn_the_same_whether_or_not_it_is_a_character_of_its_own():
    assert render_caption("Tu\u0308r", 20) == render_caption("Tür", 20)


def test_what_cannot_be_drawn_rightly_is_reported_once(caplog, monkeypatch):
    monkeypatch.setattr(lettering, "_notices", lettering.Notices())
    monkeypatch.setattr(features, "check", lambda _: False)
    for text in ("fine 猫 🐕", "private \U000f0000", "private \U000f0001", "דלת"):
        render_caption(text, 17)
    lacking, direction = caplog.messages
    assert "drawn as a box" in lacking and "libfribidi0" in direction
