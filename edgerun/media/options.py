"""The names of FFmpeg's options, which PyAV does not list. `scripts/ffmpeg_options.py` writes the table."""

import json
from functools import cache
from importlib.resources import files
from typing import Literal


@cache
def option_names(of: Literal["decoders", "demuxers and protocols"]) -> frozenset[str]:
    table = json.loads(files(__package__).joinpath("option_names.json").read_bytes())
    return frozenset(name for line in table[of] for name in line.split())
