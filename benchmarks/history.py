"""A day's queries on a history of a million events: python -m benchmarks.history"""

import random
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from edgerun.deployment.history.database import Database
from edgerun.deployment.history.queries import Query, count_by, count_by_hour, find
from edgerun.deployment.history.rows import EventRow, Rows, TrackRow

EVENTS = 1_000_000
DAYS = 90
EVENTS_A_TRACK = 4
THUMBNAIL_BYTES = 3000
DAY = 86_400


def fill(database: Database) -> None:
    rng = random.Random(0)
    tracks_a_day = EVENTS // DAYS // EVENTS_A_TRACK + 1
    for day in range(DAYS):
        rows = Rows()
        for i in range(tracks_a_day):
            when = (day + i / tracks_a_day) * DAY
            camera, label = f"cam{rng.randrange(8)}", rng.choice(["person", "car", "dog"])
            rows.tracks[track := TrackRow(camera, i, when, when + 9, label, thumbnail=bytes(THUMBNAIL_BYTES))] = None
            track.attributes = {"plate": f"{''.join(rng.choices('KLXY', k=2))}{rng.randrange(100):02} {i}"}
            rows.events += [
                EventRow(camera, when + n, "enter", track, label, f"zone{n}") for n in range(EVENTS_A_TRACK)
            ]
        database.write(rows)


def report(name: str, ask: Callable[[], object]) -> None:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        ask()
        times.append(time.perf_counter() - start)
    print(f"{name}: {1e3 * statistics.median(times):.1f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder, "history.db"))) as database:
        fill(database)
        day = Query(since=40 * DAY, until=41 * DAY)
        narrow = Query(since=day.since, until=day.until, cameras=("cam3",), labels=("dog",), zones=("zone1",))
        with database.reading() as connection:
            report(f"all {len(list(find(connection, day)))} events of a day", lambda: list(find(connection, day)))
            report("one camera, label and zone of that day", lambda: list(find(connection, narrow)))
            report("its counts by hour", lambda: count_by_hour(connection, day))
            report("its counts by day and zone", lambda: count_by(connection, day, ["day", "zone"]))
            for name, query in {
                "tracks of all days with plate=KX19*": Query("tracks", attributes=(("plate", "KX19*"),)),
                "their events": Query(attributes=(("plate", "KX19*"),)),
                "the page's search for X19": Query("tracks", attributes=((None, "*X19*"),)),
            }.items():
                report(name, partial(lambda query: list(find(connection, query, latest=100)), query))


if __name__ == "__main__":
    main()
