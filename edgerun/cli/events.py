"""edgerun events"""

import csv
import re
import sqlite3
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar

import click

from edgerun.cli.common import console, printable, table
from edgerun.config.document import read_document
from edgerun.deployment.history import queries
from edgerun.deployment.history.config import HistoryConfig
from edgerun.deployment.history.queries import Query, Row, column_names, find
from edgerun.deployment.history.tables import open_for_reading
from edgerun.errors import BackendError, ConfigError
from edgerun.options import Options
from edgerun.vision.records import encode

_ROWS_IN_A_TABLE = 100
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_TIME_COLUMNS = ("time", "first_seen", "last_seen")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # A spreadsheet would compute a cell that starts with one.
_SQLITE_HEADER = b"SQLite format 3\0"  # Every database starts with it, by SQLite's file format.
_ANY_OF: dict[str, Any] = {"multiple": True, "metavar": "NAME"}


class _HistoryAlone(Options, frozen=True, kw_only=True):
    """A deployment's `history`.

    The rest of the file is not read, so neither its models nor its passwords need be at hand.
    """

    history: HistoryConfig | None = None
    passed_over: ClassVar = ("version", "engine", "models", "pipelines", "monitor")


def _moment(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", text):
        return time.time() - float(ago[1]) * _UNIT_SECONDS[ago[2]]
    if text in _DAYS_AGO:
        text = str(date.today() - timedelta(_DAYS_AGO[text]))
    elif re.fullmatch(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?", text):
        text = f"{date.today()} {text.zfill(5 if text.count(':') == 1 else 8)}"
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter(
            "write it as 2027-01-14, '2027-01-14 09:30', 09:30, yesterday, or 2h for ago"
        ) from None


def _patterns(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> tuple[tuple[str, str], ...]:
    pairs = [text.partition("=") for text in texts]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise click.BadParameter("write it as NAME=PATTERN, such as 'plate=KX19*'")
    return tuple((name.strip(), pattern) for name, _, pattern in pairs)


@click.command("events")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--since", metavar="TIME", callback=_moment, help="Such as 2027-01-14T09:30, 09:30, today or 2h. Local time."
)
@click.option("--until", metavar="TIME", callback=_moment, help="Up to, but not at, this time.")
@click.option("--camera", "cameras", help="Only this pipeline. Repeat a filter to allow several.", **_ANY_OF)
@click.option("--label", "labels", help="Only this label.", **_ANY_OF)
@click.option("--zone", "zones", help="Only this zone.", **_ANY_OF)
@click.option("--line", "lines", help="Only this line.", **_ANY_OF)
@click.option(
    "--type", "types", help="Only events of this type: enter, exit, cross, alert, sound, or a step's own.", **_ANY_OF
)
@click.option(
    "--where",
    "attributes",
    metavar="NAME=PATTERN",
    multiple=True,
    callback=_patterns,
    help="Only tracks with this attribute, and their events. * is any text.",
)
@click.option("--count-by", metavar="KEYS", help="Print counts for each of these, such as day,direction.")
@click.option("--tracks", is_flag=True, help="List the tracks, and not the events.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), help=f"Only the latest so many. A table has {_ROWS_IN_A_TABLE}."
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def command(
    file: Path, tracks: bool, count_by: str | None, limit: int | None, as_json: bool, as_csv: bool, **filters: Any
) -> None:
    """List what a deployment's history holds, oldest first. The deployment may be running."""
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    if tracks and filters["types"]:
        raise click.UsageError("--type is for events, so it cannot go with --tracks.")
    query = Query("tracks" if tracks else "events", **filters)
    path = _history_path(file)
    try:
        with closing(open_for_reading(path)) as connection:
            may_be_cut = not (as_json or as_csv or limit or count_by)
            if count_by is None:
                names = column_names(query.table)
                rows: Iterable[Row] = find(connection, query, _ROWS_IN_A_TABLE + 1 if may_be_cut else limit)
            else:
                keys = list(dict.fromkeys(key.strip() for key in count_by.split(",")))
                names = [*keys, "count"]
                rows = queries.count_by(connection, query, keys)[-(limit or 0) :]
            if as_json:
                sys.stdout.buffer.writelines(encode(row) + b"\n" for row in rows)
            elif as_csv:
                _print_csv(names, rows)
            else:
                _print_table(names, list(rows), may_be_cut)
    except sqlite3.Error as error:
        raise BackendError(f"cannot read {path}: {error}") from None


def _history_path(file: Path) -> Path:
    if _is_database(file):
        raise ConfigError(f"{file} is a database; give the deployment file whose `history` names it, such as yard.yaml")
    config, where = read_document(file, _HistoryAlone)
    if config.history is None:
        raise where.error("it keeps no history; add history: {path: history.db}")
    if not (path := Path(config.history.path)).exists():
        raise ConfigError(f"there is no history at {path} yet; run the deployment first")
    return path


def _is_database(file: Path) -> bool:
    with suppress(OSError):  # Reading it as a deployment will say what is wrong.
        if file.is_file():  # Reading a pipe would take its start away.
            with file.open("rb") as opened:
                return opened.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    return False


def _cell(name: str, value: Any) -> Any:
    if name in _TIME_COLUMNS:
        return datetime.fromtimestamp(value).astimezone().isoformat(" ", "milliseconds")
    if isinstance(value, dict):
        return encode(value).decode()
    return ", ".join(value) if isinstance(value, list) else value


def _print_csv(names: Sequence[str], rows: Iterable[Row]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(names)
    for row in rows:
        cells = (_cell(name, row.get(name)) for name in names)
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell for cell in cells
        )


def _print_table(names: Sequence[str], rows: list[Row], may_be_cut: bool) -> None:
    if not rows:
        click.echo("Nothing matches.")
        return
    if may_be_cut and len(rows) > _ROWS_IN_A_TABLE:
        click.echo(f"These are the latest {_ROWS_IN_A_TABLE}. For more, give --limit, --json or --csv.", err=True)
        rows = rows[1:]
    names = [name for name in names if name != "id" and any(row.get(name) not in (None, []) for row in rows)]
    cells = ([_shown(name, row.get(name)) for name in names] for row in rows)
    console().print(table("|".join(name.replace("_", " ") for name in names), cells))


def _shown(name: str, value: Any) -> str:
    if name in _TIME_COLUMNS:
        return f"{datetime.fromtimestamp(value):%Y-%m-%d %H:%M:%S}"
    if isinstance(value, dict):
        return printable(", ".join(f"{key}: {one}" for key, one in value.items()))
    if name in ("clip", "recording") and value:
        return printable(Path(value).name)
    return "" if value is None else printable(str(_cell(name, value)))
