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
    """A URL, which prints without its login and its path."""

    scheme: str
    user: str | None
    password: str | None = field(repr=False)
    hostname: str
    port: int | None
    rest: str = field(repr=False)  # All that follows the login.

    @classmethod
    def parse(cls, uri: str) -> "Address | None":
        """Return None if it is no URL. An error quotes none of it, since any part may be a password."""
        if (match := _URL.fullmatch(uri.strip())) is None:
            return None
        scheme = match["scheme"].lower()
        rest = match["rest"]
        try:
            parts = urlsplit(f"//{rest}")
            hostname = parts.hostname or ""
            port = parts.port
            hostname.encode("idna")
        except ValueError:
            raise InputError(f"its host or port is malformed; write it as {scheme}://user:password@host:port") from None
        user, password = (part and _decoded(part) for part in (match["user"], match["password"]))
        return cls(scheme, user, password, hostname, port, rest)

    @property
    def host(self) -> str:
        """The host with its port."""
        return re.split(r"[/?#]", self.rest)[0]

    def reveal(self) -> str:
        """Return the URL to connect to, password and all."""
        login = ":".join(
            quote(part, safe="", errors="surrogateescape") for part in (self.user, self.password) if part is not None
        )
        return f"{self.scheme}://{login and login + '@'}{self.rest}"

    def __str__(self) -> str:
        """Return what is safe to show. The path is left out too, since some cameras take the password there."""
        return f"{self.scheme}://{self.host}"


def _decoded(part: str) -> str:
    """Undo percent-encoding. A part with a % that cannot start an escape was typed as it is."""
    try:
        return part if re.search(r"%(?![0-9a-fA-F]{2})", part) else unquote(part, errors="strict")
    except UnicodeDecodeError:
        return part
