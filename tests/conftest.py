import gc
import logging
import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.arm import ARM_FOLDER, Guests, emulated_python
from tests.support.gpu import why_no_device

ROOT = Path(__file__).parent.parent
# `make .tools/pocl` installs a newer PoCL there, for a CPU that the one in PyOpenCL's wheel does not know.
if (ROOT / ".tools/pocl").is_dir():
    os.environ.setdefault("OCL_ICD_VENDORS", str(ROOT / ".tools/pocl/etc/OpenCL/vendors"))
# PoCL would otherwise build each kernel a second time, for its work-group size.
os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"


def pytest_addoption(parser):
    parser.addoption("--every", type=int, help="in the operator suite, run every nth case on each backend and target")
    parser.addoption("--backend", help="run the operator suite on this backend alone, such as a plug-in")
    parser.addoption("--backend-path", help="the folder of that plug-in")
    parser.addoption("--cpu-target", help="run the operator suite on this CpuAcc target alone")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    """Keep compiled code out of the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGERUN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _process_settings():
    """Undo what a command that a test runs in this process sets for the whole of it."""
    log = logging.getLogger("edgerun")
    level, handlers = log.level, list(log.handlers)
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    yield
    log.setLevel(level)
    log.handlers = handlers
    sys.setswitchinterval(interval)
    gc.set_threshold(*thresholds)


def _lacking(reason):
    """CI installs everything, so there a skip would hide a fault."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def gpu():
    """An OpenCL device that works."""
    if (problem := why_no_device()) is not None:
        _lacking(f"{problem}; try `make .tools/pocl`")


@pytest.fixture(autouse=True)
def _gpu_where_a_parameter_names_it(request):
    parameters = getattr(request.node, "callspec", None)
    if parameters and any(isinstance(value, str) and value == "GpuAcc" for value in parameters.params.values()):
        request.getfixturevalue("gpu")


@pytest.fixture(scope="session")
def assets():
    """MediaPipe's models and a few clips."""
    if not (ROOT / "assets").is_dir():
        _lacking("the assets are not there; run `make assets`")
    return ROOT / "assets"


@pytest.fixture(scope="session")
def program():
    """A function that finds a server or a browser by name."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(ROOT / ".tools/bin")])
    return lambda name: shutil.which(name, path=path) or _lacking(f"{name} is not installed")


@pytest.fixture(scope="session")
def c_litert():
    """A folder with TensorFlow Lite's library for C, and its headers."""
    if not (ROOT / ".tools/tflite").is_dir():
        _lacking("TensorFlow Lite's C library is not there; run `make .tools/tflite`")
    return ROOT / ".tools/tflite"


@pytest.fixture(scope="session")
def corpus():
    """A folder of real models and clips that is kept outside the repository."""
    if not os.environ.get("EDGERUN_CORPUS"):
        pytest.skip("EDGERUN_CORPUS does not name a corpus folder")
    return Path(os.environ["EDGERUN_CORPUS"])


@pytest.fixture(scope="session")
def arm_python(program):
    """A function that gives the command for an aarch64 Python, on an emulated CPU of that name."""

    def command(cpu):
        if not (ARM_FOLDER / "ready").exists():
            _lacking("there is no aarch64 Python; run `make .qemu/ready`")
        return emulated_python(program("qemu-aarch64-static"), cpu)

    return command


@pytest.fixture(scope="session")
def _guests(arm_python):
    with closing(Guests(arm_python)) as guests:
        yield guests


@pytest.fixture
def emulators(_guests, monkeypatch):
    """Let `cpu_target` name an Arm core that this machine is not. Its code is compiled here, and run under qemu."""
    _guests.install(monkeypatch)
    return _guests
