import pytest
from click.testing import CliRunner

from edgerun.cli import main


@pytest.fixture
def on_model(tmp_path, monkeypatch):
    """A function that runs a command on a model's bytes."""
    monkeypatch.chdir(tmp_path)

    def run(command, model, *arguments):
        (tmp_path / "m.tflite").write_bytes(model)
        return CliRunner().invoke(main, [command, "m.tflite", *arguments], catch_exceptions=False)

    return run
