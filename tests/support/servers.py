"""Real servers on loopback, and a camera that publishes to one."""

import atexit
import base64
import contextlib
import functools
import hashlib
import http.client
import http.server
import json
import socket
import ssl
import subprocess
import threading
import time
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import av
import trio
import trustme

from tests.support.footage import PATIENCE, grey_picture

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@functools.cache
def dead_port():
    """One that refuses every connection. It stays bound, so that no other program can take it."""
    holder = socket.socket()
    holder.bind((HOST, 0))
    atexit.register(holder.close)
    return holder.getsockname()[1]


class Identity(NamedTuple):
    """What a TLS server shows, and the authority that signed it."""

    certificate: Path
    key: Path
    ca_file: Path


def make_identity(folder, host=HOST):
    folder.mkdir()
    authority, identity = trustme.CA(), Identity(folder / "certificate.pem", folder / "key.pem", folder / "ca.pem")
    issued = authority.issue_cert(host)
    issued.cert_chain_pems[0].write_to_path(identity.certificate)
    issued.private_key_pem.write_to_path(identity.key)
    authority.cert_pem.write_to_path(identity.ca_file)
    return identity


class Page(NamedTuple):
    status: int
    body: bytes

    @property
    def text(self):
        return self.body.decode()


async def fetch(url, headers=None):
    """Directly, whatever proxy the environment names."""

    def get():
        with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
            connection.request("GET", "/" + url.split("/", 3)[3], headers=headers or {})
            response = connection.getresponse()
            return Page(response.status, response.read())

    return await trio.to_thread.run_sync(get)


class Server:
    """A program that listens on a port of its own, and can be killed and started again there."""

    def __init__(self, folder, command):
        self.port, self.process = free_port(), None
        self._folder, self._command = folder, command

    def start(self):
        log = self._folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(self._command, cwd=self._folder, stdout=output, stderr=output)
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection((HOST, self.port)):
                return self
            time.sleep(0.02)
        raise RuntimeError(f"{self._command[0]} did not start:\n{log.read_text()}")

    def close(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()


class RtspServer(Server):
    """mediamtx. Anyone may publish; reading needs the login if there is one."""

    def __init__(self, program, folder, login=None, identity=None):
        """With an `identity`, it also serves rtsps on `tls_port`."""
        super().__init__(folder, [program("mediamtx"), "mediamtx.yml"])
        reader = {"user": "any"}
        if login:  # Hashed, since mediamtx takes little punctuation in a plain one.
            digest = base64.b64encode(hashlib.sha256(login[1].encode()).digest()).decode()
            reader = {"user": login[0], "pass": f"sha256:{digest}"}
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            reader | {"permissions": [{"action": "read"}]},
        ]
        config = dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"], False)
        config |= {"rtspAddress": f"{HOST}:{self.port}", "rtspTransports": ["tcp"], "readTimeout": f"{PATIENCE}s"}
        if identity:
            self.tls_port = free_port()
            config |= {"rtspEncryption": "optional", "rtspsAddress": f"{HOST}:{self.tls_port}"}
            config |= {"rtspServerCert": str(identity.certificate), "rtspServerKey": str(identity.key)}
        (folder / "mediamtx.yml").write_text(
            json.dumps(config | {"authInternalUsers": users, "paths": {"all_others": {}}})
        )

    def url(self, path="cam", login=""):
        return f"rtsp://{login and login + '@'}{HOST}:{self.port}/{path}"


class Broker(Server):
    """mosquitto, which keeps nothing over a restart."""

    def __init__(self, program, folder, login=None, identity=None):
        """With an `identity`, it also serves TLS on `tls_port`."""
        super().__init__(folder, [program("mosquitto"), "-c", "mosquitto.conf"])
        # As root it would otherwise change to a user who cannot read the folder.
        lines = [f"listener {self.port} {HOST}", "user root", "max_queued_messages 0", "set_tcp_nodelay true"]
        if login:
            passwords = folder / "passwords"
            subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, *login], check=True)
            lines.append(f"password_file {passwords}")
        if identity:
            self.tls_port = free_port()
            lines = [
                f"listener {self.tls_port} {HOST}",
                f"certfile {identity.certificate}",
                f"keyfile {identity.key}",
                *lines,
            ]
        (folder / "mosquitto.conf").write_text("\n".join([*lines, f"allow_anonymous {str(not login).lower()}\n"]))
        self.url = f"mqtt://{HOST}:{self.port}"


class Camera:
    """Publishes grey H.264 frames over RTSP, connecting again whenever it must. Set its attributes to misbehave."""

    RATE = 50
    _TICKS = 90_000

    def __init__(self, url, size=(64, 48)):
        self.size = size  # Of the next connection.
        self.stalled = self.corrupt = False
        self.sent = 0
        self._url, self._shift = url, 0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def set_clock_back(self, seconds):
        """The muxer refuses to go back, but RTP's timestamps wrap at 32 bits, so nearly a whole turn is the same."""
        self._shift += 2**32 - seconds * self._TICKS

    def close(self):
        self._closed.set()
        self._thread.join()

    def _run(self):
        while not self._closed.wait(0.02):
            with contextlib.suppress(av.FFmpegError, OSError):
                self._publish()

    def _publish(self):
        with av.open(self._url, "w", "rtsp", {"rtsp_transport": "tcp"}) as container:
            stream = container.add_stream("libx264", self.RATE, {"tune": "zerolatency", "crf": "10", "g": "5"})
            size, encoder = self.size, stream.codec_context
            (encoder.width, encoder.height), encoder.thread_count = size, 1
            while not self._closed.wait(1 / self.RATE):
                if self.stalled:
                    continue
                picture = grey_picture(self.sent, size)
                picture.pts, picture.time_base = self.sent, Fraction(1, self.RATE)
                for encoded in stream.encode(picture):
                    data = bytes(encoded)
                    packet = av.Packet(b"\0\0\0\1\x41" + b"\x02\xff" * 20 if self.corrupt else data)
                    packet.stream, packet.time_base = stream, Fraction(1, self._TICKS)
                    packet.pts = packet.dts = self.sent * self._TICKS // self.RATE + self._shift
                    container.mux(packet)
                self.sent += 1


@contextlib.contextmanager
def web_server(respond, identity=None):
    """Gives its URL. `respond(handler)` answers each GET or POST."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):
                respond(self)

        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *_):
            pass

        def head(self, status=200, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

    with http.server.ThreadingHTTPServer((HOST, 0), Handler) as server:
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity.certificate, identity.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if identity else 'http'}://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
