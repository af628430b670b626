"""URLs that may hold a password, typed as it is or percent-encoded."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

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
    rest: str = field(repr=False)

    @classmethod
    def parse(cls, uri: str) -> "Address | None":
        if (match := _URL.fullmatch(uri)) is None:
            return None
        user, password = (part and unquote(part) for part in (match["user"], match["password"]))
        return cls(match["scheme"].lower(), user, password, match["rest"])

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
