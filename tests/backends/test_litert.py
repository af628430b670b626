import sys

import numpy as np
import pytest
import trio
from flatbuffers import flexbuffers

import edgerun
from edgerun.graph import TensorType
from edgerun.ops import Operator, Unknown
from tests.ops.cases import CASES
from tests.support.foreign import ReverseSequence, around, build_delegate
from tests.support.oracle import assert_close, litert
from tests.support.subgraphs import Subgraph

MIXED = ["CpuAcc", "CpuRef", "LiteRt"]


def test_a_built_in_operator_that_edgerun_lacks_keeps_its_options():
    model, feed = around(ReverseSequence(seq_dim=2, batch_dim=0), [3, 5])
    with pytest.raises(edgerun.ModelError, match="REVERSE_SEQUENCE"):
        edgerun.load(model)
    ours = edgerun.load(model, backends=MIXED)
    assert [stage.backend for stage in ours.plan] == ["CpuAcc", "LiteRt", "CpuAcc"]
    assert_close(ours.run(feed), litert(model)(feed))


def test_a_custom_operator_keeps_its_options():
    class Spectrogram(Operator):
        name, custom = "AudioSpectrogram", True

    b = Subgraph()
    options = flexbuffers.Dumps({"window_size": 16, "stride": 8, "magnitude_squared": True})
    y = b.unchecked(Spectrogram(), [b.input((64, 1))], [TensorType((1, 7, 9), np.dtype("float32"))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edgerun.formats.tflite.writer.custom_options", lambda op: bytes(options))
        model = b.build(y)
    assert_close(edgerun.load(model, backends=MIXED).run(b.feed), litert(model, reference=False)(b.feed))


async def test_it_is_a_stage_of_an_engine_like_any_other():
    model, feed = around(ReverseSequence(seq_dim=1, batch_dim=0), [2, 4])
    frames, reference = [feed[0] * i for i in range(20)], litert(model)
    async with edgerun.open_engine(workers={"LiteRt": 2}) as engine:
        network = await engine.load(model, backends=MIXED)
        with trio.fail_after(60):
            async with network.stream(frames) as results:
                got = [out[0] async for out in results]
        assert "LiteRt" in engine.statistics().devices
    assert_close(got, [reference([x])[0] for x in frames])


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.oracle is None and "float32" in c.name][::6], ids=lambda c: c.name
)
def test_a_resolved_graph_is_written_back_whole(case):
    model, feed = case.build(0)
    assert_close(edgerun.load(model, backends=["LiteRt", "CpuRef"]).run(feed), litert(model, reference=False)(feed))


def test_an_operator_that_litert_lacks_too_is_named_at_load():
    with pytest.raises(edgerun.ModelError, match=r"LiteRT cannot run it.*Nonsense"):
        edgerun.load(around("Nonsense")[0], backends=MIXED)


def test_a_wrong_declared_shape_is_found_at_load():
    b = Subgraph()
    y = b.unchecked(Unknown("REAL"), [b.input((4,), "complex64")], [TensorType((5,), np.dtype("float32"))])
    with pytest.raises(edgerun.ModelError, match=r"float32\[5\] the shape \[4\]"):
        edgerun.load(b.build(y), backends=MIXED)


def test_a_delegate_gets_its_options_and_the_graph(program, tmp_path):
    library = tmp_path / "libnpu.so"
    notes, (model, feed) = build_delegate(program("cc"), library), around(ReverseSequence(2, 0), [3, 5])
    ours = edgerun.load(model, backends=["LiteRt"], litert_delegate=library, litert_delegate_options={"device": 1})
    assert_close(ours.run(feed), litert(model)(feed))
    assert notes.read_text() == "device=1\nprepared=yes\n"


def test_a_delegate_that_cannot_load_gives_the_reason(tmp_path):
    with pytest.raises(edgerun.BackendError, match=r"libnone\.so.*No such file"):
        edgerun.load(around("Cube")[0], backends=["LiteRt"], litert_delegate=tmp_path / "libnone.so")
    with pytest.raises(edgerun.ConfigError, match="does not list"):
        edgerun.load(CASES[0].build(0)[0], litert_delegate="libnone.so")


def test_without_litert_the_install_command_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(edgerun.BackendError, match=r"pip install '\.\[litert\]'"):
        edgerun.load(CASES[0].build(0)[0], backends=["LiteRt"])
