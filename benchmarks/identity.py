"""False and missed matches of an embedder on the people in a clip, for some thresholds.

python -m benchmarks.identity DETECTOR EMBEDDER CLIP

The labels are model-labelled: they come from the detector and the tracker. Each long track is cut into a first and a
last third, which count as one person. Two tracks that are seen at the same time count as two people. So a track that
swaps people counts as a missed match. The embedder gets BGR pixels of 0 to 255, as Intel's take.
"""

import argparse
import itertools
from collections import defaultdict
from pathlib import Path

import av
import numpy as np

import edgerun
from edgerun.vision.identity import Measure, Population
from edgerun.vision.voting import unit_vector

SHORTEST_TRACK = 30  # Frames.
SIGHTINGS = 4  # That are averaged for each third of a track.
THRESHOLDS = (0.6, 0.9, 0.93)


def crops_by_track(detector: Path, clip: Path) -> dict[int, dict[int, np.ndarray]]:
    """Return each track's crops, by the number of the frame."""
    models = {"people": {"path": detector, "output": {"classes": [0], "threshold": 0.4}}}
    steps = [{"type": "infer", "model": "people"}, {"type": "track"}]
    tracks: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    document = {"models": models, "pipelines": {"clip": {"source": {"uri": "push:"}, "steps": steps}}}
    with edgerun.start_deployment(document) as deployment, av.open(clip) as video:
        for number, frame in enumerate(video.decode(video=0)):
            pixels = frame.to_ndarray(format="rgb24")
            for one in deployment.push("clip", pixels, media_time=frame.time)["objects"]:
                left, top, right, bottom = map(round, one["box"])
                if "track_id" in one:
                    tracks[one["track_id"]][number] = pixels[top:bottom, left:right].copy()
    return {track: crops for track, crops in tracks.items() if len(crops) >= SHORTEST_TRACK}


def mean_vector(embed: edgerun.Task, crops: list[np.ndarray]) -> np.ndarray:
    return unit_vector(np.sum([embed(crop).vector for crop in crops[:: len(crops) // SIGHTINGS][:SIGHTINGS]], axis=0))


def is_match(measure: Measure, first: np.ndarray, second: np.ndarray) -> bool:
    return bool(measure.similarities(first[np.newaxis], second)[0] >= measure.threshold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("detector", "embedder", "clip"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    tracks = crops_by_track(args.detector, args.clip)
    embed = edgerun.load_task(args.embedder, output="embedding", input={"range": [0, 255], "color": "bgr"})
    first = {track: mean_vector(embed, [*crops.values()][: len(crops) // 3]) for track, crops in tracks.items()}
    last = {track: mean_vector(embed, [*crops.values()][-len(crops) // 3 :]) for track, crops in tracks.items()}
    pairs = [(a, b) for a, b in itertools.permutations(tracks, 2) if tracks[a].keys() & tracks[b].keys()]
    population = Population()
    measures = {f"threshold {one}": Measure(one) for one in THRESHOLDS} | {"the default at first": population.measure}
    for vector in first.values():
        population.add(vector)
    for name, measure in (measures | {"the default later": population.measure}).items():
        false = sum(is_match(measure, first[a], last[b]) for a, b in pairs)
        missed = sum(not is_match(measure, first[track], last[track]) for track in tracks)
        print(f"{name}: {false} of {len(pairs)} false, {missed} of {len(tracks)} missed")


if __name__ == "__main__":
    main()
