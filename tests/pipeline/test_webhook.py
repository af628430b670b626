"""The `webhook` sink, against servers on loopback and a real ntfy."""

import io
import json
import threading
from urllib.parse import urlsplit

import pytest
from PIL import Image

import edgerun
from edgerun.pipeline import back_off
from edgerun.pipeline.sinks import webhook
from tests.support.footage import PATIENCE, pipeline, python_step, run, take, until, write_clip, write_deployment
from tests.support.servers import HOST, Server, fetch, make_identity, web_server

LABEL = "chat \u00e9\r\nX-Injected: 1 \\n <b>"


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(back_off, "FIRST_SECONDS", 0.01)
    monkeypatch.setattr(webhook, "_CLOSING_SECONDS", 1)


def camera(folder, uri, frames=5, source=(), **keys):
    alert = python_step(folder, f"record['events'] = [{{'type': 'alert', 'label': {LABEL!r}, 'zone': 'drive'}}]")
    clip = write_clip(folder / "a.mp4", frames)
    return pipeline(clip, {"type": "webhook", "uri": uri, **keys}, steps=[alert], **dict(source))


def answering(statuses, posts):
    def respond(handler):
        posts.append(handler)
        handler.head(statuses.pop(0) if statuses else 200, Content_Length=0, Location="/elsewhere")

    return respond


async def test_records_are_tried_again_in_order_with_their_headers(tmp_path, caplog):
    posts = []
    with web_server(answering([200, 503, 429], posts)) as url:
        await run(tmp_path, camera(tmp_path, f"{url}/hook/secret?a=é", headers={"Authorization": "Bearer secret"}))
    assert [json.loads(post.body)["frame"] for post in posts] == [0, 1, 1, 1, 2, 3, 4]
    assert {(post.path, post.headers["Authorization"]) for post in posts} == {
        ("/hook/secret?a=%C3%A9", "Bearer secret")
    }
    assert "status 503" in caplog.text and "secret" not in caplog.text


@pytest.mark.parametrize("status", [302, 401])
async def test_a_refusal_holds_nothing_up_and_fails_a_files_run(tmp_path, status):
    posts = []
    with web_server(answering([status], posts)) as url, pytest.raises(edgerun.BackendError, match="1 records were not"):
        await run(tmp_path, camera(tmp_path, url))
    assert [post.path for post in posts] == ["/"] * 5


async def test_a_certificate_is_verified(tmp_path, caplog):
    identity, posts = make_identity(tmp_path / "tls"), []
    with web_server(answering([], posts), identity) as url:
        with pytest.raises(edgerun.BackendError, match="not delivered"):
            await run(tmp_path, camera(tmp_path, url))
        assert (posts, "certificate is not trusted" in caplog.text) == ([], True)
        await run(tmp_path, camera(tmp_path, url, ca_file=identity.ca_file))
    assert len(posts) == 5


async def test_a_server_that_hangs_does_not_slow_a_camera(tmp_path):
    released, posts = threading.Event(), []
    with web_server(lambda handler: released.wait(PATIENCE) and answering([], posts)(handler)) as url:
        cam = camera(tmp_path, url, source={"loop": True, "realtime": True})
        async with edgerun.open_deployment(write_deployment(tmp_path, cam)) as deployment:
            await take(deployment.records(), 20)
            released.set()
            await until(lambda: len(posts) >= 20)
    assert [json.loads(post.body)["frame"] for post in posts[:20]] == list(range(20))


async def test_a_header_with_a_line_break_is_refused_unshown(tmp_path):
    with pytest.raises(edgerun.ConfigError, match="line break") as raised:
        await run(tmp_path, camera(tmp_path, "http://localhost/", headers={"Token": "secret\nOther: 1"}))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("takes_pictures", [True, False])
async def test_ntfy_gets_a_title_a_link_and_the_picture(tmp_path, program, takes_pictures):
    server = Server(tmp_path, [program("ntfy"), "serve", "--config", "server.yml"])
    url = f"http://{HOST}:{server.port}"
    settings = {"listen-http": urlsplit(url).netloc, "base-url": url}
    (tmp_path / "server.yml").write_text(
        json.dumps(settings | ({"attachment-cache-dir": "files"} if takes_pictures else {}))
    )
    server.start()
    try:
        await run(tmp_path, camera(tmp_path, f"{url}/door", frames=1, format="ntfy", link="http://board.example:8080/"))
        message = json.loads((await fetch(f"{url}/door/json?poll=1")).text)
        assert (message["title"], message["click"]) == (f"cam: {LABEL} at drive", "http://board.example:8080/")
        assert ("attachment" in message) == takes_pictures
        if takes_pictures:
            assert Image.open(io.BytesIO((await fetch(message["attachment"]["url"])).body)).size == (64, 48)
    finally:
        server.close()


@pytest.mark.parametrize("uri", ["http://secret:8123/hook?to=me@localhost", "http://secret?to=me@localhost"])
async def test_what_follows_an_at_sign_in_the_path_is_not_taken_for_the_host(tmp_path, uri):
    with pytest.raises(edgerun.ConfigError, match="its host is unclear") as raised:
        await run(tmp_path, camera(tmp_path, uri))
    assert "secret" not in str(raised.value)
