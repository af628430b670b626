"""The `embedding` decoder and the `identify` step."""

import shutil

import numpy as np
import pytest
from PIL import Image

import edgerun
from edgerun.pipeline.steps.identify import gallery
from edgerun.vision.identity import Population, compare
from edgerun.vision.voting import unit_vector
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
