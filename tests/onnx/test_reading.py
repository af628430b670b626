"""ONNX files as they come: with open dimensions, with their weights beside them, unsupported, or damaged."""

import contextlib
import random
import subprocess

import numpy as np
import onnx
import pytest

import edgerun
from edgerun import ConfigError, ModelError
from tests.onnx.models import NETWORKS, convolutional, oracle, parse, random_feed
from tests.onnx.node_cases import CLAIMED
from tests.support.command import command

OPEN = "net (float[n, 2, width] a, float[n, 2, width] b) => (float[n, 2, width] sum) { sum = Add(a, b) }"


def load(model, **options):
    return edgerun.load(model.SerializeToString(), backends=["CpuRef"], cache=False, **options)


def test_open_dimensions_are_shown_as_minus_one():
    assert [x.shape for x in load(parse(OPEN)).inputs] == [(-1, 2, -1)] * 2


def test_a_name_is_one_length_in_every_input():
    model = load(parse(OPEN), input_shapes={"b": (3, 2, 5)})
    assert [(x.name, x.shape) for x in (*model.inputs, *model.outputs)] == [(n, (3, 2, 5)) for n in ("a", "b", "sum")]


def test_nodes_may_come_in_any_order():
    model = convolutional()
    feed = random_feed(load(model))
    [expected] = load(model).run(feed)
    nodes = list(model.graph.node)
    random.Random(0).shuffle(nodes)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    np.testing.assert_array_equal(load(model).run(feed)[0], expected)


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "models/net.onnx"
    path.parent.mkdir()
    onnx.save(convolutional(), path, save_as_external_data=True, location="net.data", size_threshold=0)
    return path


def test_external_data_is_read_and_a_change_to_it_is_seen(external):
    for factor in (1, 0.5):
        weights = external.with_name("net.data")
        (np.fromfile(weights, np.float32) * factor).tofile(weights)
        model = edgerun.load(external, backends=["CpuAcc"])
        feed = random_feed(model)
        np.testing.assert_allclose(model.run(feed)[0], oracle(external, feed)[0], atol=1e-5)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_outside_the_models_folder_is_refused(external, way):
    outside = external.with_name("net.data").rename(external.parent.parent / "net.data")
    external.with_name("link").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = {"relative": "../net.data", "absolute": str(outside), "link": "link"}[way]
    external.write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match="outside the model's folder"):
        edgerun.load(external)


def test_external_data_that_is_short_or_missing_is_named(external):
    external.with_name("net.data").write_bytes(b"1234")
    with pytest.raises(ModelError, match=r"tensor 'w1' is in 'net\.data', which is too short"):
        edgerun.load(external)
    external.with_name("net.data").unlink()
    with pytest.raises(ModelError, match="must lie beside the model"):
        edgerun.load(external)
    with pytest.raises(ModelError, match="must be loaded by its path"):
        edgerun.load(external.read_bytes())


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Relu(x) b = Det(a) y = Det(b)", "cannot run:\n  Det at node 1 and 1 more"),
        ("a = Relu(x) y = Relu <slope = 2> (a)", r"node 1 \(Relu\): .* the attribute 'slope'"),
        ("y = MatMul(x, x)", r"node 0 \(MatMul\): "),
        ("y = Add(x, z)", r"node 0 \(Add\): tensor 'z' is read before anything writes it"),
        ("a = Relu(y) y = Relu(a)", r"node 0 \(Relu\): tensor 'y' is read before"),
    ],
)
def test_a_refusal_names_the_node(nodes, message):
    with pytest.raises(ModelError, match=message):
        load(parse(f"net (float[2, 3] x) => (float[2, 3] y) {{ {nodes} }}"))


def test_a_bundle_keeps_the_model_with_its_external_data(external, tmp_path):
    bundle = tmp_path / "net.edge"
    subprocess.run(command("compile", external, "-o", bundle), check=True)
    feed = random_feed(edgerun.load(bundle))
    [expected] = oracle(external, feed)
    external.with_name("net.data").unlink()
    np.testing.assert_allclose(edgerun.load(bundle).run(feed)[0], expected, atol=1e-5)


ATTEMPTS = 200
ODD_NUMBERS = (0, -1, 1, 2, 3, -7, 100, 2**31 - 1, -(2**63), 2**40)


def damage(model, rng):
    """Change one thing in a way that leaves a valid protobuf, and so reaches the translators."""
    graph = model.graph
    node = rng.choice(graph.node)
    tensor = rng.choice(graph.initializer)
    names = ["", *(x.name for x in graph.initializer), *(name for other in graph.node for name in other.output)]
    match rng.randrange(7):
        case 0 if node.input:
            node.input[rng.randrange(len(node.input))] = rng.choice(names)
        case 1:
            node.op_type = rng.choice(CLAIMED)
            del node.attribute[rng.randrange(2) :]
        case 2 if node.attribute:
            attribute = rng.choice(node.attribute)
            attribute.i = rng.choice(ODD_NUMBERS)
            attribute.ints[:] = rng.choices(ODD_NUMBERS, k=rng.choice([len(attribute.ints), 0, 3]))
        case 3:
            values = np.array(rng.choices(ODD_NUMBERS, k=rng.randrange(4)), np.int64)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(rng.choice("qfB?")), tensor.name))
        case 4:
            del node.input[rng.randrange(len(node.input) + 1) :]
        case 5:
            rng.choice(rng.choice(graph.input).type.tensor_type.shape.dim).dim_value = rng.choice(ODD_NUMBERS)
        case _:
            model.opset_import[0].version = rng.randrange(1, 30)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_damaged_file_is_refused_or_runs(name):
    rng = random.Random(name)
    intact = NETWORKS[name]().SerializeToString()
    refusals = 0
    for attempt in range(ATTEMPTS):
        if attempt % 4:
            model = onnx.ModelProto.FromString(intact)
            for _ in range(rng.randint(1, 2)):
                damage(model, rng)
            data = bytearray(model.SerializeToString())
        else:
            data = bytearray(intact[: rng.choice([len(intact), len(intact), rng.randrange(1, len(intact))])])
            data[rng.randrange(min(len(data), 900))] = rng.randrange(256)
        try:
            loaded = edgerun.load(bytes(data), backends=["CpuRef"], cache=False)
        except (ModelError, ConfigError):
            refusals += 1
            continue
        # An index may be out of range, and a model with open dimensions is checked only when it is given a shape.
        with contextlib.suppress(edgerun.InputError, *[ModelError] * any(-1 in x.shape for x in loaded.inputs)):
            loaded.run(random_feed(loaded))
    assert 0 < refusals < ATTEMPTS
