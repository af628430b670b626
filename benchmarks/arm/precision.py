"""What each option that trades precision changes in real models' answers, with Arm's code run under qemu.

    python -m benchmarks.arm.precision CORPUS

Each figure is the worst over the photos in CORPUS/images, against float32. CORPUS/models holds the models.
"""

import argparse
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tests.support.arm import Guests, emulated_python
from tests.support.precision import TASKS, TRADES, errors

FACES = ("astronaut.png", "grace_hopper.bmp", "signer.png")  # A landmark model's answer means nothing on the others.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    with (
        closing(Guests(partial(emulated_python, "qemu-aarch64-static"))) as guests,
        pytest.MonkeyPatch.context() as patch,
    ):
        guests.install(patch)
        for name in TASKS:
            photos = [path for path in sorted(corpus.glob("images/*")) if "landmark" not in name or path.name in FACES]
            for trade in TRADES:
                found = ", ".join(f"{key} {value:.2g}" for key, value in errors(corpus, name, trade, photos).items())
                print(f"{name:36} {trade:20} {found}", flush=True)


if __name__ == "__main__":
    main()
