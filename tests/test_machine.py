"""What edgerun makes of the machine that it runs on."""

import os
import platform
import sys

import pytest

import edgerun
from edgerun import cores
from edgerun.codegen import targets
from tests.support.engine import doubler, row, value

V1 = "4:cpuset:/\n3:cpu,cpuacct:/docker/a\n0::/"
PERIOD = {"cpu/docker/a/cpu.cfs_period_us": "100000", "cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000"}, 8),
        ("0::/a/b", {"a/b/cpu.max": "400000 100000", "a/cpu.max": "150000 100000"}, 2),
        (V1, PERIOD | {"cpu/docker/a/cpu.cfs_quota_us": "-1"}, 8),
        (V1, PERIOD | {"cpu/docker/a/cpu.cfs_quota_us": "250000"}, 3),
        (V1, PERIOD | {"cpu/cpu.cfs_quota_us": "50000"}, 1),  # A container sees its own group as the top one.
    ],
)
def test_a_cpu_quota_caps_the_cores(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert cores.available_cores() == expected


def test_a_32_bit_system_on_a_64_bit_kernel_gets_no_64_bit_code(monkeypatch, caplog):
    model = doubler()
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(sys, "maxsize", 2**31 - 1)
    monkeypatch.setattr(targets, "host_features", targets.host_features.__wrapped__)
    loaded = edgerun.load(model, backends=["CpuAcc", "CpuRef"])
    assert [stage.backend for stage in loaded.plan] == ["CpuRef"]
    assert value(loaded.run(row(1))) == 2
    assert "install the board's 64-bit OS" in caplog.text
