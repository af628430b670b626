import numpy as np
import pytest

import edgerun
from edgerun.ops import Unknown
from edgerun.ops.unary import Abs
from tests.ops.cases import CASES
from tests.support.builder import Builder
from tests.support.foreign import write_demo_plugin
from tests.support.oracle import assert_close
from tests.support.subgraphs import Subgraph
from tests.support.vision import write_echo_model


@pytest.fixture
def folder(tmp_path):
    return write_demo_plugin(tmp_path / "plugins")


@pytest.fixture
def absolute():
    b = Builder()
    return b.build(b.op(Abs(), b.input((5,)))), b.feed


def edit(folder, old, new):
    text = (folder / "Demo.py").read_text()
    assert old in text
    (folder / "Demo.py").write_text(text.replace(old, new))


def test_the_example_passes_the_operator_suite(folder):
    taken = set()
    for case in CASES:
        model, feed = case.build(0)
        ours = edgerun.load(model, backends=["Demo", "CpuRef"], backend_path=folder)
        if names := {name for stage in ours.plan if stage.backend == "Demo" for name in stage.operators}:
            assert_close(ours.run(feed), edgerun.load(model, backends=["CpuRef"]).run(feed))
            taken |= names
    assert taken == {"ABS", "NEG", "MAXIMUM"}


def test_the_example_takes_a_stand_in_only_when_asked(folder):
    b = Subgraph()
    x = b.input((7,))
    model = b.build(b.unchecked(Unknown("Cube"), [x], [x.type]))
    with pytest.raises(edgerun.ModelError, match="Cube"):
        edgerun.load(model, backends=["Demo"], backend_path=folder)
    with pytest.raises(edgerun.ModelError, match=r"\(Cube\): CpuAcc: edgerun does not define it"):
        edgerun.load(model, backends=["CpuAcc", "CpuRef"], parse_unsupported=True)
    ours = edgerun.load(model, backends=["CpuAcc", "Demo"], backend_path=folder, parse_unsupported=True)
    np.testing.assert_array_equal(ours.run(b.feed)[0], b.feed[0] ** 3)


def test_an_entry_point_names_a_backend(folder, absolute, monkeypatch):
    (info := folder / "demo-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: demo\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[edgerun.backends]\nInstalled = Demo\n")
    monkeypatch.syspath_prepend(folder)
    assert edgerun.load(absolute[0], backends=["Installed"]).plan[0].backend == "Installed"
    with pytest.raises(edgerun.ConfigError, match="Did you mean 'Installed'"):
        edgerun.load(absolute[0], backends=["Instaled"])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("API_VERSION = 1", "API_VERSION = 2", "its API_VERSION is 2, and this edgerun takes 1"),
        ("import numpy as np", "import no_such_driver", "importing it raised ModuleNotFoundError"),
        ("class Backend", "class Other", "making its Backend raised AttributeError"),
    ],
)
def test_an_unusable_plugin_is_skipped_with_the_reason(folder, absolute, caplog, old, new, reason):
    edit(folder, old, new)
    assert edgerun.load(absolute[0], backends=["Demo", "CpuRef"], backend_path=folder).plan[0].backend == "CpuRef"
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("lambda x: x[:2]", r"gave float32\[2\] where the model has float32\[5\]"),
        ("lambda x: np.abs(x, x)", "read-only"),
    ],
)
def test_a_faulty_plugin_fails_the_request(folder, absolute, kernel, message):
    edit(folder, "np.abs", kernel)
    with pytest.raises(edgerun.BackendError, match=message):
        edgerun.load(absolute[0], backends=["Demo"], backend_path=folder).run(absolute[1])


def test_a_plugin_from_a_folder_may_have_workers(folder, absolute, caplog):
    with edgerun.start_engine(workers={"Demo": 2, "Dmeo": 1}) as engine:
        engine.load(absolute[0], backends=["Demo"], backend_path=folder).submit(absolute[1]).result()
        assert engine.statistics().devices["Demo"].workers == 2
    assert caplog.messages == ["workers: no model has used a backend named 'Dmeo'"]


def test_a_deployment_may_give_it_workers(folder, tmp_path):
    path = write_echo_model(tmp_path / "echo.tflite", (1, 4, 4, 3))
    model = {"path": path, "input": {"range": [0, 1]}, "backend_path": folder}
    document = {"models": {"m": model}, "pipelines": {"p": {"source": {"uri": "push:"}}}}
    with edgerun.start_deployment(document | {"engine": {"workers": {"Demo": 2}}}) as deployment:
        assert deployment.push("p", np.zeros((8, 8, 3), np.uint8))["frame"] == 0
    with (
        pytest.raises(edgerun.ConfigError, match="Dmeo"),
        edgerun.start_deployment(document | {"engine": {"workers": {"Dmeo": 2}}}),
    ):
        pass
