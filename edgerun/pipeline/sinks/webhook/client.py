"""One HTTP POST at a time. No message holds the address's path or a header's value, since either may be a token."""

import base64
import http.client
import re
import ssl
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple
from urllib.parse import quote

from edgerun.config.address import Address
from edgerun.config.tls import check_tls_keys
from edgerun.config.where import Where

_TIMEOUT_SECONDS = 10
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_PASSING_STATUSES = (408, 425, 429)  # Besides the server's own errors, these may not happen next time.
_URL_PUNCTUATION = "%/?:@!$&'()*+,;=~[]"


class Post(NamedTuple):
    """What to send."""

    headers: Mapping[str, str]
    body: bytes
    plainer: "Post | None" = None  # What to send if this is refused.


class Unavailable(Exception):
    """The post may be taken later."""


class Refused(Exception):
    """The post would never be taken."""


class Client:
    """Posts to one address. It follows no redirection, which would pass the tokens on."""

    def __init__(
        self, uri: str, headers: Mapping[str, str], verify: bool | None, ca_file: str | None, where: Where
    ) -> None:
        with (where / "uri").blamed():
            address = Address.parse(uri)
        if address is None or address.scheme not in ("http", "https") or not address.hostname:
            raise (where / "uri").error("write it as https://host/path")
        if address.user is not None and re.search(r"[/?#].*@", uri.partition("://")[2], re.DOTALL):
            raise (where / "uri").error(
                "its host is unclear; write @ in a path as %40, and / ? # in a password as %2F %3F %23"
            )
        check_tls_keys(verify, ca_file, address.scheme == "https", where)
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise (where / "headers").error(
                    "a header's name has only letters, digits and hyphens; write Name: value"
                )
            if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value.strip()):
                raise (where / "headers" / name).error(
                    "a header's value cannot have a line break or a control character"
                )
        self.name = str(address)
        self.is_unverified = address.scheme == "https" and verify is False
        self._address = address
        self._ca_file = ca_file
        path = address.rest.removeprefix(address.host).partition("#")[0]
        self._path = quote("/" + path.removeprefix("/"), _URL_PUNCTUATION, errors="surrogateescape")
        self._headers = {name.title(): value.strip() for name, value in headers.items()}
        if address.user is not None:
            login = f"{address.user}:{address.password or ''}".encode(errors="surrogateescape")
            self._headers.setdefault("Authorization", f"Basic {base64.b64encode(login).decode()}")

    def post(self, post: Post) -> None:
        headers = {
            name: value.encode(errors="surrogateescape") for name, value in {**post.headers, **self._headers}.items()
        }
        try:
            with closing(self._connect()) as connection:
                connection.request("POST", self._path, post.body, headers)
                status = connection.getresponse().status
        except ssl.SSLCertVerificationError as error:
            raise Unavailable(f"its TLS certificate is not trusted ({error.verify_message}); give `ca_file`") from None
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(getattr(error, "strerror", None) or type(error).__name__) from None
        if status >= http.client.INTERNAL_SERVER_ERROR or status in _PASSING_STATUSES:
            raise Unavailable(f"status {status}")
        if status >= http.client.MULTIPLE_CHOICES:
            raise Refused(f"status {status}")

    def _connect(self) -> http.client.HTTPConnection:
        address = self._address
        if address.scheme == "http":
            return http.client.HTTPConnection(address.hostname, address.port or 80, _TIMEOUT_SECONDS)
        context = ssl.create_default_context(cafile=self._ca_file)
        if self.is_unverified:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        port = address.port or 443
        return http.client.HTTPSConnection(address.hostname, port, timeout=_TIMEOUT_SECONDS, context=context)
