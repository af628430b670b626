"""Who may use the monitor."""

import base64
import binascii
import hmac
import ipaddress
import os
import re
import socket
import time
from collections import Counter

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

OPEN_PATH = "/healthz"
MOST_WRONG_GUESSES = 30  # From one address, within the next constant's seconds.
_GUESSING_SECONDS = 60
_MOST_ADDRESSES = 4096  # That are told apart. Any others share one count.


class HostCheck:
    """Answers only requests that are addressed to this machine, for a monitor that has no password.

    Otherwise any web page could point its own name at the monitor's address, and read it through a visitor's browser.
    """

    def __init__(self, app: ASGIApp, listening_on: str) -> None:
        self._app = app
        machine = socket.gethostname().lower()
        self._names = {
            "localhost",
            listening_on.lower().removesuffix("."),
            machine,
            f"{machine.partition('.')[0]}.local",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._is_own(Headers(scope=scope).get("host", "localhost")):
            await self._app(scope, receive, send)
        else:
            advice = "Without a password, the monitor answers only to its address and to this machine's name."
            await PlainTextResponse(advice, 421)(scope, receive, send)

    def _is_own(self, header: str) -> bool:
        host = re.sub(r":\d*$", "", header).lower().removesuffix(".")
        try:
            ipaddress.ip_address(host.removeprefix("[").removesuffix("]"))
        except ValueError:
            return host in self._names
        return True


class PasswordCheck:
    """Asks for `monitor.password` by HTTP's basic authentication, with any user name."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app = app
        self._password = os.fsencode(password)
        self._wrong_guesses: Counter[str] = Counter()
        self._counted_since = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == OPEN_PATH
        refusal = None if is_open else self._refusal(scope)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        if time.monotonic() - self._counted_since > _GUESSING_SECONDS:
            self._wrong_guesses.clear()
            self._counted_since = time.monotonic()
        address = (scope.get("client") or [""])[0]
        if address not in self._wrong_guesses and len(self._wrong_guesses) >= _MOST_ADDRESSES:
            address = ""
        if self._wrong_guesses[address] >= MOST_WRONG_GUESSES:
            return PlainTextResponse("Too many wrong passwords.", 429, {"Retry-After": str(_GUESSING_SECONDS)})
        guess = _password_in(Headers(scope=scope).get("authorization", ""))
        if guess is not None and hmac.compare_digest(guess, self._password):
            return None
        if guess is not None:
            self._wrong_guesses[address] += 1
        challenge = {"WWW-Authenticate": 'Basic realm="edgerun", charset="UTF-8"'}
        return PlainTextResponse("This needs the monitor's password, with any user name.", 401, challenge)


def _password_in(header: str) -> bytes | None:
    scheme, _, encoded = header.partition(" ")
    try:
        return base64.b64decode(encoded).partition(b":")[2] if scheme.lower() == "basic" else None
    except (binascii.Error, ValueError):
        return None
