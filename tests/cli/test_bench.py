"""edgerun bench"""

import pytest
from click.testing import CliRunner

from edgerun import ModelError
from edgerun.board import board_name
from edgerun.cli import board_report, main
from edgerun.network.catalogue import CATALOGUE
from edgerun.network.fetching import stored_path
from tests.support.engine import accumulator, branching, doubler


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs the command among some models."""
    for model in (accumulator, branching, doubler):
        (tmp_path / f"{model.__name__}.tflite").write_bytes(model())
    monkeypatch.chdir(tmp_path)
    return lambda words: CliRunner().invoke(main, ["bench", "--seconds", "0.02", *words.split()])


def tables(result):
    """The words of each row of each table, without the headings."""
    assert result.exit_code == 0, result.output
    return [[line.split() for line in table.splitlines()[1:]] for table in result.stdout.split("\n\n")]


def assert_measured(rows, names):
    assert [row[0] for row in rows] == names
    for _, requests, rate, *percentiles in rows:
        assert int(requests) > 0 and float(rate) > 0
        assert len(percentiles) == 3 and percentiles == sorted(percentiles, key=float)


def test_one_model_is_timed_by_layer_and_whole(bench):
    layers, rows = tables(bench("branching.tflite --force-unsupported 1"))
    assert {layer[0] for layer in layers} == {"CpuAcc", "CpuRef"}
    shares = [float(word[:-1]) for layer in layers for word in layer if word.endswith("%")]
    assert sum(shares) == pytest.approx(100, abs=0.05 * len(shares))
    assert ["1", "DEPTHWISE_CONV_2D"] in [layer[-2:] for layer in layers]
    assert_measured(rows, ["branching.tflite"])


def test_a_stateful_model_is_timed(bench):
    assert_measured(tables(bench("accumulator.tflite --backends CpuRef"))[1], ["accumulator.tflite"])


def test_several_models_run_at_once_through_the_engine(bench):
    words = "doubler.tflite doubler.tflite accumulator.tflite --concurrency 3 --backends CpuRef --workers CpuRef=3"
    rows, ((device, workers, busy),) = tables(bench(words))
    assert_measured(rows, ["doubler", "doubler-2", "accumulator"])
    assert (device, workers) == ("CpuRef", "3")
    assert 0 <= int(busy[:-1]) <= 100


@pytest.mark.parametrize("flag", ["--concurrency 1", "--placement auto", "--queue-depth 1"])
def test_a_flag_that_needs_the_engine_gets_it(bench, flag):
    rows, devices = tables(bench(f"doubler.tflite --backends CpuRef {flag}"))
    assert_measured(rows, ["doubler"])
    assert [device[0] for device in devices] == ["CpuRef"]


def test_a_report_against_litert_is_a_table_in_markdown(bench, tmp_path):
    (tmp_path / "a|b.tflite").write_bytes(doubler())
    result = bench("branching.tflite a|b.tflite --against litert --threads 2 --backends CpuAcc")
    assert result.exit_code == 0, result.output
    title, setting, table = result.stdout.split("\n\n")
    assert title.startswith(f"**{board_name()}**: ") and "threads=2" in setting
    headings, _, *rows, mean = [line[2:-2].split(" | ") for line in table.splitlines()]
    assert [row[:3] for row in rows] == [["branching.tflite", "CpuAcc", "2"], ["a\\|b.tflite", "CpuAcc", "2"]]
    assert {len(row) for row in (*rows, mean)} == {len(headings)}
    gains = [float(row[-1].removesuffix("x")) for row in rows]
    assert min(gains) <= float(mean[-1].removesuffix("x")) <= max(gains)


def test_a_model_that_litert_refuses_keeps_its_row(bench, monkeypatch):
    def refuse(*given, **keywords):
        raise ModelError("LiteRT cannot run it: no such operator")

    monkeypatch.setattr("edgerun.backends.litert.runtime.open_interpreter", refuse)
    result = bench("doubler.tflite --against LiteRT")
    assert (result.exit_code, result.stderr) == (0, "doubler.tflite: LiteRT cannot run it: no such operator\n")
    assert result.stdout.endswith(" | fails |  |\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("doubler.tflite absent.tflite --against litert", "absent.tflite: cannot read the file"),
        ("doubler.tflite --against litert --concurrency 2", "one request at a time"),
        ("absent.tflite", "absent.tflite: cannot read the file"),
        ("doubler.tflite absent.tflite", "absent.tflite: cannot read the file"),
        ("doubler.tflite --workers Cpu=1", "unknown backend 'Cpu'"),
        ("doubler.tflite --concurrency 0", "--concurrency"),
    ],
)
def test_a_mistake_gives_one_message_and_status_two(bench, words, message):
    result = bench(words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_report_checks_and_times_each_form(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGERUN_MODELS", str(tmp_path))
    for name, file in {
        "objects": "onnx/yolox_nano_416.onnx",
        "pose": "models/movenet_lightning_192_int8.tflite",
    }.items():
        stored_path(CATALOGUE[name].address, CATALOGUE[name].sha256).symlink_to(corpus / file)
    monkeypatch.setattr(board_report, "default_backends", lambda: ("CpuAcc", "CpuRef"))
    monkeypatch.setitem(board_report._MOST_ERROR, "int8", 1e-9)
    result = CliRunner().invoke(main, ["bench", "--report", "--seconds", "0.05"])
    rows = {cells[1]: cells[3] for line in result.stdout.splitlines() if len(cells := line.split("|")) > 4}
    assert (rows[" float32 "].endswith("right "), rows[" int8 "].endswith("WRONG "), result.exit_code) == (
        True,
        True,
        1,
    )
    assert {" float32, incremental ", " int8, incremental ", " pose "} <= rows.keys()
