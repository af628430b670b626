"""The `embedding` decoder and the `identify` step."""

import shutil

import numpy as np
import pytest
from PIL import Image

import edgerun
from edgerun.pipeline.steps import identify
from edgerun.pipeline.steps.identify import gallery
from edgerun.vision.identity import Population, Strangers, compare
from edgerun.vision.voting import unit_vector
from tests.onnx.models import parse, save
from tests.support.footage import pipeline, write_deployment
from tests.support.scenes import BLUE, GREEN, RED, YELLOW, attributes, colour_model, scene, tracking_steps


def started(folder, each=None, **keys):
    embed = {"type": "infer", "model": "look", "each": {"per_track": 3} if each is None else each}
    cam = pipeline("push:", steps=[*tracking_steps(folder), embed, {"type": "identify", **keys}])
    models = {"look": colour_model(folder, "embedding")}
    return edgerun.start_deployment(write_deployment(folder, pipelines={"a": cam, "b": cam}, models=models))


def who(deployment, camera, seconds, *objects):
    return attributes(deployment.push(camera, scene(*objects), media_time=seconds), "identity")


def enrol(folder, name, colour):
    (folder / "people" / name).mkdir(parents=True)
    Image.new("RGB", (30, 60), colour).save(folder / "people" / name / "1.png")


def test_a_task_gives_the_vector_and_a_record_does_not(tmp_path):
    keys = colour_model(tmp_path, "embedding")
    result = edgerun.load_task(keys.pop("path"), **keys)(np.full((9, 9, 3), (30, 40, 0), np.uint8))
    assert result.vector == pytest.approx([0.6, 0.8, 0])
    assert result.to_dict()["results"] == {"embedding": {"dimensions": 3}}


@pytest.mark.parametrize("each", [{}, {"per_track": 3}], ids=["each frame", "per track"])
def test_cameras_share_numbers_until_a_stranger_is_forgotten(tmp_path, each):
    with started(tmp_path, each, forget=100) as deployment:
        assert who(deployment, "a", 0, (20, RED), (100, BLUE), (200, RED)) == [1, 2, 3]
        assert who(deployment, "b", 0) == []
        assert who(deployment, "b", 60, (20, BLUE), (100, GREEN)) == [2, 4]
        assert who(deployment, "b", 150, (100, RED), (200, GREEN)) == [5, 4]


def test_a_gallery_gives_names_follows_its_folder_and_never_guesses(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(gallery, "_SECONDS_BETWEEN_CHECKS", 0)
    for name, colour in {"Zoë": RED, "twin": BLUE, "other twin": (22, 20, 220)}.items():
        enrol(tmp_path, name, colour)
    (tmp_path / "people/Zoë/broken.jpg").write_text("no picture")
    people = (20, RED), (100, BLUE), (200, YELLOW)
    with started(tmp_path, gallery="people") as deployment:
        assert who(deployment, "a", 0, *people) == ["Zoë", None, 1]
        shutil.rmtree(tmp_path / "people/other twin")
        enrol(tmp_path, "new", YELLOW)
        assert who(deployment, "a", 0.1, *people) == ["Zoë", "twin", "new"]
    assert caplog.text.count("broken.jpg") == 1


def test_vectors_that_all_look_alike_are_told_apart_once_their_average_is_known():
    rng = np.random.default_rng(0)
    people = 3 * rng.normal(size=64) + rng.normal(size=(10, 64))
    population = Population()
    for vector in people[:8]:
        population.add(unit_vector(vector))
    known = {"first": unit_vector(people[0])[np.newaxis]}
    seen = [unit_vector(vector + rng.normal(0, 0.5, 64)) for vector in people]
    assert min(seen @ known["first"][0]) > 0.8
    assert [compare(vector, known, population.measure).name for vector in seen] == ["first", *[None] * 9]


def test_pictures_without_a_subfolder_are_refused(tmp_path):
    (tmp_path / "people").mkdir()
    Image.new("RGB", (9, 9)).save(tmp_path / "people/ann.png")
    with pytest.raises(edgerun.ConfigError, match="each name needs a subfolder"), started(tmp_path, gallery="people"):
        pass


def test_a_gallerys_picture_is_cropped_by_a_step_that_runs_on_crops(tmp_path):
    """The inner detector finds the top quarter of what it is shown. Only that part tells the two people apart."""
    graph = """net (float[1, 3, 8, 8] x) => (float[1, 1, 4] boxes, float[1, 1] scores, int64[1, 1] labels) {
        mean = ReduceMean <keepdims = 0> (x) nothing = Mul(mean, zero)
        boxes = Add(top, nothing) scores = Add(sure, nothing) first = Sub(scores, sure) labels = Cast <to = 7> (first)
    }"""
    constants = {"zero": np.float32(0), "top": np.float32([[[0, 0, 8, 2]]]), "sure": np.float32([[0.9]])}
    head = {"path": save(parse(graph, **constants), tmp_path / "head.onnx"), "backends": ["CpuRef"]}
    head["output"] = {"type": "detr", "outputs": {"classes": 2}}
    steps = [
        *tracking_steps(tmp_path),
        {"type": "infer", "model": "head", "each": {"per_track": 2}},
        {"type": "infer", "model": "look", "each": {"model": "head"}},
        {"type": "identify", "gallery": "people"},
    ]
    picture = scene((20, BLUE))
    picture[40:58, 20:50] = RED
    (tmp_path / "people/Ann").mkdir(parents=True)
    Image.fromarray(picture[40:100, 20:50]).save(tmp_path / "people/Ann/1.png")
    models = {"head": head, "look": colour_model(tmp_path, "embedding")}
    with edgerun.start_deployment(write_deployment(tmp_path, pipeline("push:", steps=steps), models=models)) as running:
        assert attributes(running.push("cam", picture), "identity") == ["Ann"]


def test_a_reload_to_another_embedder_starts_each_track_afresh(tmp_path):
    enrol(tmp_path, "Ann", RED)
    graph = "net (float[1, 3, 2, 2] x) => (float[1, 12] y) { y = Flatten(x) }"
    with started(tmp_path, gallery="people") as deployment:
        assert who(deployment, "a", 0, (20, RED)) == ["Ann"]
        save(parse(graph), tmp_path / "embedding.onnx")
        deployment.apply(next(tmp_path.glob("*.yaml")))
        assert who(deployment, "a", 0.1, (20, RED)) == ["Ann"]


def test_a_stranger_is_forgotten_while_the_step_is_skipped(tmp_path, monkeypatch):
    strangers = Strangers()
    monkeypatch.setattr(identify, "Strangers", lambda: strangers)
    with started(tmp_path, forget=100, every=10) as deployment:
        assert who(deployment, "a", 0, (20, RED)) == [1]
        assert len(strangers) == 1
        who(deployment, "a", 150)
        assert len(strangers) == 0


def test_a_near_match_is_no_stranger_while_the_average_is_unknown(tmp_path, caplog):
    enrol(tmp_path, "Ann", RED)
    with started(tmp_path, gallery="people") as deployment:
        assert who(deployment, "a", 0, (20, (220, 110, 20)), (100, BLUE)) == [None, 1]
    assert caplog.text.count("give it a `threshold`") == 1
