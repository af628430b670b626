"""URLs that may hold a password, typed as it is or percent-encoded."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from edgerun.errors import InputError

_URL = re.compile(
    r"""
    (?P<scheme>[\w+]+)://
    (?:
        (?! (?: [\w-]+\.[\w.-]+ | localhost | \[[\w:]+\] ) :\d+/ )  # After a host, port and path, an @ is the path's.
        (?P<user>[^/:]*) (?: :(?P<password>.*) )? @  # Otherwise the last @ ends the password.
    )?
    (?P<rest>.*)
    """,
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Address:
    scheme: str
    user: str | None
    password: str | None = field(repr=False)
    hostname: str
    port: int | None
    rest: str = field(repr=False)  # All that follows the login.

    @classmethod
    def parse(cls, uri: str) -> "Address | None":
        """None if it is no URL. The error for a malformed one quotes none of it, since any part may be a password."""
        if (match := _URL.fullmatch(uri.strip())) is None:
            return None
        scheme, rest = match["scheme"].lower(), match["rest"]
        try:
            parts = urlsplit(f"//{rest}")
            hostname, port = parts.hostname or "", parts.port
            hostname.encode("idna")
        except ValueError:
            raise InputError(f"its host or port is malformed; write it as {scheme}://user:password@host:port") from None
        user, password = (part and _decoded(part) for part in (match["user"], match["password"]))
        return cls(scheme, user, password, hostname, port, rest)

    @property
    def host(self) -> str:
        """With its port."""
        return re.split(r"[/?#]", self.rest)[0]

    def reveal(self) -> str:
        """The URL to connect to."""
        login = ":".join(quote(part, safe="") for part in (self.user, self.password) if part is not None)
        return f"{self.scheme}://{login and login + '@'}{self.rest}"

    def __str__(self) -> str:
        """Safe to show. The path goes too, since some cameras take the password there."""
        return f"{self.scheme}://{self.host}"


def _decoded(part: str) -> str:
    """One with a % that cannot start an escape was typed as it is."""
    try:
        return part if re.search(r"%(?![0-9a-fA-F]{2})", part) else unquote(part, errors="strict")
    except UnicodeDecodeError:
        return part
