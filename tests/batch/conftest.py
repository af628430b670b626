import signal

import pytest
from click.testing import CliRunner

from edgerun.cli import batch as batch_command


@pytest.fixture
def batch(tmp_path, monkeypatch):
    """A function that runs `edgerun batch` on deployment.yaml in this process, with the results in `out`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        everything = ["deployment.yaml", "--out", "out", *map(str, arguments)]
        return CliRunner().invoke(batch_command.command, everything, catch_exceptions=False)

    return run
