"""Reloads, outages, failures and stops in a random order, while a real model keeps every worker busy."""

import random
import threading
from contextlib import closing
from itertools import pairwise

import pytest
import trio

import edgerun
from edgerun.pipeline import back_off
from tests.support.footage import PATIENCE, jsonl, pipeline, python_step, read_lines, read_video, until, write_movie
from tests.support.servers import Camera, RtspServer
from tests.support.vision import FACE

_ACTIONS = 14


def random_version(rng, folder, model_path, movie, camera_url):
    """The file and the camera are always there and always write their records. All else comes and goes."""
    name = rng.choice(["face", "other"])
    model = {"path": model_path, "output": {"type": "blazeface", "threshold": rng.choice([0.4, 0.5, 0.6])}}
    shaky = python_step(folder, "record['frame'] % 97 == 50 and 1 / 0; record['events'] = [{'type': 'ring'}]", "shaky")

    def some(*choices):
        return [choice for choice in choices if rng.random() < 0.5]

    def steps():
        return [{"type": "infer", "model": name, "priority": rng.choice(["high", "low"])}, *some({"type": "track"})]

    clip = {"type": "clip", "path": str(folder / "clips/{time}.mp4"), "emit": "frames", "after": rng.choice([0, 1])}
    pipelines = {
        "file": pipeline(movie, jsonl(folder / "file.jsonl", omit=some("results")), steps=steps(), loop=True),
        "camera": pipeline(
            camera_url,
            jsonl(folder / "camera.jsonl", omit=some("results")),
            *some(clip),
            steps=steps() + some(shaky | {"call": str(folder / shaky["call"])}),
        ),
    }
    pipelines |= {extra: pipeline(movie, steps=steps(), loop=rng.choice([1, True])) for extra in some("a", "b")}
    return {"models": {name: model}, "pipelines": pipelines, "history": {"path": str(folder / "h.db")}}


@pytest.mark.parametrize("seed", range(4))
async def test_nothing_hangs_and_no_record_is_lost(tmp_path, assets, program, monkeypatch, seed):
    monkeypatch.setattr(back_off, "FIRST_SECONDS", 0.05)
    monkeypatch.setattr(back_off, "LONGEST_SECONDS", 0.1)
    rng = random.Random(seed)
    movie = write_movie(tmp_path / "movie.mp4", frames=50)
    threads = set(threading.enumerate())
    with closing(RtspServer(program, tmp_path).start()) as server, closing(Camera(server.url())):

        async def reload():
            await deployment.apply(random_version(rng, tmp_path, assets / FACE, movie, server.url()))

        async def outage():
            server.close()
            await (reload() if rng.random() < 0.5 else trio.sleep(0.1))
            await trio.to_thread.run_sync(server.start)

        async def cancelled_reload():
            with trio.move_on_after(rng.uniform(0, 0.1)):
                await reload()

        async def progress():
            before = deployment.status().pipelines
            for name in ("file", "camera"):
                await until(lambda name=name: deployment.status().pipelines[name].frames > before[name].frames + 3)

        with trio.fail_after(2 * PATIENCE):
            async with edgerun.open_deployment(
                random_version(rng, tmp_path, assets / FACE, movie, server.url())
            ) as deployment:
                for action in rng.choices([reload, outage, cancelled_reload, progress], [5, 1, 1, 2], k=_ACTIONS):
                    await action()
                await progress()
                async with trio.open_nursery() as nursery:  # The stop falls somewhere in a reload.
                    nursery.start_soon(reload)
                    await trio.sleep(rng.uniform(0, 0.1))
                    deployment.stop()
    status = deployment.status().pipelines
    assert {pipeline.state for pipeline in status.values()} == {"finished"}
    assert [record["frame"] for record in read_lines(tmp_path / "file.jsonl")] == list(range(status["file"].frames))
    numbers = [record["frame"] for record in read_lines(tmp_path / "camera.jsonl")]
    assert len(numbers) == status["camera"].frames and all(a < b for a, b in pairwise(numbers))
    assert all(read_video(path) for path in tmp_path.glob("clips/*"))
    await until(lambda: not any(thread.name.startswith("edgerun") for thread in set(threading.enumerate()) - threads))
