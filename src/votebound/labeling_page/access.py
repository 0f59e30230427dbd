"""Who may reach the page: the secret in its link, and the hosts and origins that it answers."""

import hmac
import ipaddress
import logging
import os
import secrets
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import platformdirs
import psutil

_LINK_FILE = ".link"
_SECRET_DIGITS = 32  # hexadecimal, so 128 bits

logger = logging.getLogger(__name__)


def link_secret(folder: Path) -> str:
    """Return a secret that is the same each time that this user serves this review.

    A review's folder gets copied and passed around, so it holds only one of the two random values
    from which the secret is made. The other is among the user's own files.
    """
    try:
        own = platformdirs.user_state_path("votebound", ensure_exists=True)
        key, salt = _random_file(own / "page.key"), _random_file(folder / _LINK_FILE)
    except OSError as error:
        logger.warning(
            "The link will change at each start, since %s cannot be kept: %s.",
            error.filename,
            error.strerror,
        )
        return secrets.token_hex(_SECRET_DIGITS // 2)
    return hmac.new(key, salt, "sha256").hexdigest()[:_SECRET_DIGITS]


def _random_file(path: Path) -> bytes:
    """Return the random bytes in a file that only its owner may read, and make it if need be."""
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if not file.tell():
            file.write(secrets.token_bytes())
        file.seek(0)
        return file.read()


@dataclass(frozen=True)
class Address:
    """Where the page listens."""

    host: str  # as the user gave it
    number: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int

    def link(self, secret: str) -> str:
        host = _own_address() if self.number.is_unspecified else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}/{secret}/"

    def answers_to(self, header: str) -> bool:
        """Say whether a Host header means this server, and not a name that was pointed at it.

        Any port will do, since a tunnel or a container may change it.
        """
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        with suppress(ValueError):
            number = ipaddress.ip_address(name)
            return number.is_loopback or number == self.number or self.number.is_unspecified
        names = ["localhost", self.host.lower()]
        if not self.number.is_loopback:
            names += [own := socket.gethostname().lower(), f"{own}.local"]
        return name in names


def _own_address() -> str:
    """Return an address by which other machines are likely to reach this one."""
    running = [name for name, card in psutil.net_if_stats().items() if card.isup]
    addresses = (each for name in running for each in psutil.net_if_addrs().get(name, ()))
    own = (each.address for each in addresses if each.family == socket.AF_INET)
    return next((each for each in own if not ipaddress.ip_address(each).is_loopback), "localhost")


def guarded(app: WSGIApplication, address: Address, secret: str) -> WSGIApplication:
    """Let a request through only if its path starts with the secret, which the app never sees."""

    def guard(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def reply(status: str, text: str, *headers: tuple[str, str]) -> list[bytes]:
            start_response(status, [("Content-Type", "text/plain; charset=utf-8"), *headers])
            return [text.encode()]

        host, origin = environ.get("HTTP_HOST", ""), environ.get("HTTP_ORIGIN")
        given, slash, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
        if not address.answers_to(host):
            return reply("403 Forbidden", "This page answers only at the address in its link.")
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return reply("403 Forbidden", "This page takes no requests from other sites.")
        if not hmac.compare_digest(given.encode(), secret.encode()):
            return reply("403 Forbidden", "Open the whole link that votebound printed.")
        if not slash:  # the page's own addresses are relative
            return reply("307 Temporary Redirect", "", ("Location", f"/{secret}/"))
        return app(environ | {"PATH_INFO": f"/{rest}"}, start_response)

    return guard
