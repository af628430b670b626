"""Draw part of an engine's trace, for the README: python -m benchmarks.timeline TRACE.json > docs/timeline.svg"""

import json
import sys
from html import escape
from itertools import cycle
from pathlib import Path

MILLISECONDS = 16  # Shown, from the middle of the run.
WIDTH, LABELS, ROW = 880, 130, 30
COLOURS = ("#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6")


def draw(events: list[dict]) -> str:
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X"]
    colours = dict(zip(sorted({span["name"] for span in spans}), cycle(COLOURS)))
    start, scale = spans[len(spans) // 2]["ts"], (WIDTH - LABELS) / (1000 * MILLISECONDS)
    tops, bottom = {lane: 8 + i * ROW for i, lane in enumerate(lanes)}, 8 + len(lanes) * ROW

    def box(x: float, y: float, width: float, height: float, colour: str) -> str:
        return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}" stroke="white"/>'

    def text(x: float, y: float, words: str) -> str:
        return f'<text x="{x:.0f}" y="{y}">{escape(words)}</text>'

    parts = [box(0, 0, WIDTH, bottom + 50, "white"), *(text(8, tops[lane] + 18, name) for lane, name in lanes.items())]
    for span in spans:
        left, right = (LABELS + max(time - start, 0) * scale for time in (span["ts"], span["ts"] + span["dur"]))
        if left < min(right, WIDTH):
            parts.append(box(left, tops[span["tid"]], min(right, WIDTH) - left, ROW - 4, colours[span["name"]]))
    parts += [text(LABELS + ms * 1000 * scale, bottom + 14, f"{ms} ms") for ms in range(0, MILLISECONDS, 2)]
    for i, (name, colour) in enumerate(colours.items()):
        parts += [box(LABELS + 150 * i, bottom + 26, 16, 16, colour), text(LABELS + 150 * i + 22, bottom + 39, name)]
    size = f'width="{WIDTH}" height="{bottom + 50}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>"])


if __name__ == "__main__":
    print(draw(json.loads(Path(sys.argv[1]).read_text())))
