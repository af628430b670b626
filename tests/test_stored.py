"""A file of each format and version that users may have stored. `stored/` is only ever added to."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import edgerun
from edgerun.cli import events
from edgerun.deployment.history.database import Database
from edgerun.deployment.history.rows import RecordingRow, Rows
from tests.support.oracle import assert_close, litert
from tests.support.vision import records_of

FEED = [np.linspace(0, 1, 48, dtype=np.float32).reshape(1, 4, 4, 3)]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("stored"), tmp_path / "stored"))


def assert_runs(model):
    assert_close(model.run(FEED), litert(Path("model.tflite").read_bytes())(FEED))


def test_a_deployment_gives_the_records_that_it_gave():
    records_of(Path("deployment-v1.yaml"))
    assert json.loads(Path("out.jsonl").read_text()) == json.loads(Path("records-v1.jsonl").read_text())


def test_a_cached_network_is_rebuilt_in_silence(caplog):
    stale = Path("cached-network-v1.bin").read_bytes()
    assert_runs(edgerun.load("model.tflite", backends=["CpuAcc"], cached_network="cached-network-v1.bin"))
    assert Path("cached-network-v1.bin").read_bytes() != stale
    assert not caplog.messages


@pytest.mark.usefixtures("gpu")
def test_a_tuning_file_keeps_its_entries():
    before = Path("tuning-v1.csv").read_text().splitlines()
    assert_runs(edgerun.load("model.tflite", backends=["GpuAcc"], gpu_tuning_level=1, gpu_tuning_file="tuning-v1.csv"))
    assert set(before) <= set(Path("tuning-v1.csv").read_text().splitlines())


def test_a_bundle_gives_its_model_and_options():
    assert "float16" in " ".join(edgerun.load("bundle-v1.edge").plan[0].notes)
    assert_runs(edgerun.load("bundle-v1.edge", fp16=False))


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_a_quantised_bundle_gives_the_answers_that_it_gave(backend):
    """Its model is an ONNX network with a depthwise layer, whose int8 layers are found by their operators' numbers."""
    with np.load("bundle-v2-answers.npz") as stored:
        [found] = edgerun.load("bundle-v2.edge", backends=[backend]).run(stored["input"])
        np.testing.assert_allclose(found, stored["int8"], atol=1e-5)
        assert not np.allclose(found, stored["float"], atol=1e-5)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_history_gives_its_rows_and_its_totals_before_and_after_it_is_written_to(version):
    Path("history.yaml").write_text(f"history: {{path: history-v{version}.db}}")
    if version == 2:
        with closing(sqlite3.connect("history-v2.db")) as connection, connection:
            connection.execute("""UPDATE tracks SET attributes = '{"plate": "AB 12"}'""")

    def rows(*flags):
        printed = CliRunner().invoke(events.command, ["history.yaml", "--json", *flags]).stdout
        return list(map(json.loads, printed.splitlines()))

    before = rows(), rows("--tracks")
    assert [(row["type"], row["track_id"], row["dwell"]) for row in before[0]] == [("cross", 7, None), ("exit", 7, 2.5)]
    assert [(row["zones"], row["clip"]) for row in before[1]] == [(["lobby"], str(Path("clips/door.mp4").absolute()))]
    assert before[0][0].get("fields") == (None if version == 1 else {"plate": "AB 12"})
    found = rows("--tracks", "--where", "plate=ab1*")
    assert found == (before[1] if version > 1 else [])
    with closing(Database(Path(f"history-v{version}.db"))) as history:
        assert history.totals() == {("door", "entrance", "right", "person"): 1}
    assert (rows(), rows("--tracks"), rows("--tracks", "--where", "plate=ab1*")) == (*before, found)


def test_the_rows_that_batch_put_in_a_history_of_version_1_are_still_its_own():
    recording = str(Path("a.mp4").absolute())
    with closing(sqlite3.connect("history-v1.db")) as connection, connection:
        connection.execute("UPDATE events SET recording = ?", [recording])
    with closing(Database(Path("history-v1.db"))) as history:
        assert history.holds("door", recording, "any steps")
        history.write(Rows(recordings=[RecordingRow("door", recording, "content", 0, "other steps")]))
        with history.reading() as connection:
            assert connection.execute("SELECT count(*) FROM events").fetchall() == [(0,)]
