"""Each command takes an ONNX model, whatever its file is called."""

import subprocess

import pytest

from tests.onnx.models import convolutional, save
from tests.support.command import command


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("inspect", "on CpuAcc"),
        ("bench --seconds 0.01", "0 Conv"),
        ("bench --seconds 0.01 --against litert", "LiteRT cannot run an ONNX model"),
        ("compare", "CpuAcc and CpuRef agree"),
    ],
)
def test_a_command_takes_it(on_model, arguments, expected):
    name, *flags = arguments.split()
    result = on_model(name, convolutional().SerializeToString(), *flags)
    assert (result.exit_code, expected in result.output) == (0, True), result.output


def test_exec_names_the_files_nodes_in_its_profile(tmp_path):
    path = save(convolutional(), tmp_path / "net.onnx")
    done = subprocess.run(
        command("exec", "-f", "onnx-binary", "-e", "-m", path), capture_output=True, text=True, check=True
    )
    assert "CpuAcc_Conv_Relu" in done.stdout
