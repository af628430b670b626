"""Write the names of FFmpeg's options for reading, from the help of a program: python -m scripts.ffmpeg_options FFMPEG

Run it with an `ffmpeg` of the version that PyAV's wheels bundle.
"""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

TABLE = Path(__file__).parent.parent / "edgerun/media/option_names.json"
# A line of help has the option's name, its type, and then flags, the second of which is D if it is for reading.
_OPTION_FOR_READING = re.compile(r"^  -?([\w-]+) +\[?<\w+> *\]? +.D", re.MULTILINE)
_CODEC_CLASS = "AVCodecContext AVOptions:"
_FORMAT_CLASS = "AVFormatContext AVOptions:"  # The protocols and the demuxers follow it.
_SCALER_CLASS = "SWScaler AVOptions:"


def names_between(text: str, start: str, end: str) -> list[str]:
    section = text[text.index(start) : text.index(end)]
    return textwrap.wrap(" ".join(sorted(set(_OPTION_FOR_READING.findall(section)))), 112, break_on_hyphens=False)


if __name__ == "__main__":
    printed = subprocess.run([sys.argv[1], "-hide_banner", "-h", "full"], capture_output=True, text=True).stdout
    table = {
        "decoders": names_between(printed, _CODEC_CLASS, _FORMAT_CLASS),
        "demuxers and protocols": names_between(printed, _FORMAT_CLASS, _SCALER_CLASS),
    }
    TABLE.write_text(json.dumps(table, indent=1) + "\n")
