"""A file of each format and version that users may have stored. `stored/` is only ever added to."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import edgerun
from edgerun.cli import events
from edgerun.deployment.history.database import Database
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


def test_a_history_gives_its_rows_and_its_totals():
    Path("history.yaml").write_text("history: {path: history-v1.db}")

    def rows(*flags):
        printed = CliRunner().invoke(events.command, ["history.yaml", "--json", *flags]).stdout
        return list(map(json.loads, printed.splitlines()))

    assert [(row["type"], row["track_id"], row["dwell"]) for row in rows()] == [("cross", 7, None), ("exit", 7, 2.5)]
    assert [(row["zones"], row["clip"]) for row in rows("--tracks")] == [
        (["lobby"], str(Path("clips/door.mp4").absolute()))
    ]
    with closing(Database(Path("history-v1.db"))) as history:
        assert history.totals() == {("door", "entrance", "right", "person"): 1}
