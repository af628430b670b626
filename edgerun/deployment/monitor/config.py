"""The keys of `monitor`."""

import errno
import importlib.util
import ipaddress
import re
import socket
from typing import Annotated

from msgspec import Meta

from edgerun.config.where import Where
from edgerun.errors import missing_extra
from edgerun.options import SECRET, Options

_FIRST_OPEN_PORT = 1024  # Those below it may need a privilege.


class MonitorConfig(Options, frozen=True, kw_only=True):
    """The keys of `monitor`."""

    port: Annotated[int, Meta(ge=0, le=65535)]
    host: str = "127.0.0.1"
    password: Annotated[Annotated[str, Meta(min_length=1)] | bool | None, Meta(extra=SECRET)] = None


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def check_monitor(config: MonitorConfig, where: Where) -> None:
    """A port that is in use is no fault here, since it may be this very deployment that has it."""
    if config.password is None and (where / "password").is_written:
        raise (where / "password").error("it is empty; put quotes around a password that starts with #")
    if not _is_host(config.host):
        raise (where / "host").error("give the address alone, such as 0.0.0.0, and the port as `port`")
    if config.password is True:
        raise (where / "password").error("give the password itself, or false for none")
    if config.password is None and not _is_loopback(config.host):
        advice = "give `password`, or write `password: false` if everybody on that network may see them"
        raise (where / "host").error(
            f"anybody who can reach this address could see the cameras and their footage; {advice}"
        )
    if not all(map(importlib.util.find_spec, ("hypercorn", "prometheus_client", "starlette"))):
        raise where.error(missing_extra("the monitor", "web"))
    if ":" in config.host:
        _check_ipv6(config.host, where / "host")
    if 0 < config.port < _FIRST_OPEN_PORT:
        try:
            listen("127.0.0.1", config.port).close()
        except OSError as error:
            if error.errno == errno.EACCES:
                raise (where / "port").error(f"this user may not listen on a port below {_FIRST_OPEN_PORT}") from None


def _check_ipv6(host: str, where: Where) -> None:
    address = ipaddress.IPv6Address(host)
    if address.ipv4_mapped is not None:
        raise where.error(f"write this address as {address.ipv4_mapped}")
    if address.is_link_local or address.is_multicast:
        raise where.error("the monitor cannot listen on a link-local or multicast address; use :: for every address")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


def _is_host(host: str) -> bool:
    """Whether it is an IP address, a name, or empty for every address."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return not host or all(re.fullmatch(r"[\w-]{1,63}", label) for label in host.removesuffix(".").split("."))
    return True
