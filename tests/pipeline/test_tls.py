"""Certificates, against real TLS servers."""

from contextlib import ExitStack, closing

import pytest

import edgerun
from edgerun.deployment.checked import CheckedDeployment
from tests.support.footage import pipeline, run, status_of, take, until, write_clip, write_deployment
from tests.support.servers import HOST, Broker, Camera, RtspServer, make_identity, web_server

UNVERIFIED = "its TLS certificate is not verified"


@pytest.fixture
def identities(tmp_path):
    """The server's own, and one from another authority for another host."""
    return {"own": make_identity(tmp_path / "own"), "other": make_identity(tmp_path / "other", "elsewhere.example")}


@pytest.fixture(params=["rtsps", "https"])
def serve(request, program, tmp_path):
    """A function that starts a camera with a certificate, and gives its URL."""
    with ExitStack() as stack:

        def rtsps(identity):
            server = stack.enter_context(closing(RtspServer(program, tmp_path, identity=identity))).start()
            stack.enter_context(closing(Camera(server.url())))
            return f"rtsps://{HOST}:{server.tls_port}/cam"

        def https(identity):
            def respond(handler):
                handler.head(Content_Length=len(data))
                handler.wfile.write(data)

            data = write_clip(tmp_path / "clip.mkv", 3).read_bytes()
            return stack.enter_context(web_server(respond, identity)) + "/clip.mkv"

        yield {"rtsps": rtsps, "https": https}[request.param]


@pytest.mark.parametrize(
    ("keys", "warnings"),
    [({}, 0), ({"tls_verify": False}, 1), ({"ca_file": "own/ca.pem"}, 0), ({"tls_verify": True}, 0)],
    ids=str,
)
async def test_a_camera_connects_and_is_verified_unless_that_is_turned_off(
    tmp_path, serve, identities, caplog, monkeypatch, keys, warnings
):
    if keys.get("tls_verify", not keys):
        monkeypatch.setenv("SSL_CERT_FILE", str(identities["own"].ca_file))
    async with edgerun.open_deployment(
        write_deployment(tmp_path, pipeline(serve(identities["own"]), loop=2, **keys))
    ) as d:
        assert len(await take(d.records(), 5)) == 5
    assert caplog.text.count(UNVERIFIED) == warnings


@pytest.mark.parametrize(
    ("shown", "keys"),
    [("own", {}), ("own", {"ca_file": "other/ca.pem"}), ("other", {"ca_file": "other/ca.pem"})],
    ids=["unknown authority", "another authority", "another host"],
)
async def test_a_camera_with_the_wrong_certificate_is_refused(tmp_path, serve, identities, shown, keys):
    async with edgerun.open_deployment(write_deployment(tmp_path, pipeline(serve(identities[shown]), **keys))) as d:
        await until(lambda: "certificate is not trusted" in status_of(d).problem or status_of(d).frames)
        assert status_of(d).frames == 0


@pytest.mark.parametrize(
    ("shown", "keys", "outcome"),
    [
        ("own", {"ca_file": "own/ca.pem"}, "verified"),
        ("other", {"tls_verify": False}, "unverified"),
        ("own", {}, "refused"),
        ("other", {"ca_file": "other/ca.pem"}, "refused"),
    ],
)
async def test_a_broker_is_verified_unless_that_is_turned_off(
    program, tmp_path, identities, caplog, shown, keys, outcome
):
    with closing(Broker(program, tmp_path, identity=identities[shown])) as broker:
        broker.start()
        sink = {"type": "mqtt", "uri": f"mqtts://{HOST}:{broker.tls_port}", "qos": 1, **keys}
        cam = pipeline(write_clip(tmp_path / "clip.mp4"), sink)
        if outcome == "refused":
            with pytest.raises(edgerun.BackendError, match=r"certificate is not trusted .* 10 records were not"):
                await run(tmp_path, cam)
        else:
            await run(tmp_path, cam)
            assert [UNVERIFIED in message for message in caplog.messages] == [True] * (outcome == "unverified")


@pytest.mark.parametrize(
    ("uri", "keys", "problem"),
    [
        ("rtsp", {"tls_verify": True}, "tls_verify: this needs a uri that starts with rtsps://"),
        ("rtsps", {"ca_file": "own/ca.pem", "tls_verify": False}, "ca_file: it would not be used"),
        ("rtsps", {"ca_file": "absent.pem"}, "ca_file: cannot read .*absent.pem: No such file"),
        ("rtsps", {"ca_file": "own/key.pem"}, "ca_file: .*key.pem holds no certificate"),
    ],
)
def test_keys_that_would_verify_nothing_are_refused(tmp_path, identities, uri, keys, problem):
    with pytest.raises(edgerun.ConfigError, match=problem):
        CheckedDeployment.read(write_deployment(tmp_path, pipeline(f"{uri}://{HOST}/", **keys)))
