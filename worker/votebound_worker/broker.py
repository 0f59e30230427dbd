"""The Redis queue. A message names no job: it only wakes a worker, which then looks in SQL."""

import re
import socket
import ssl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import kombu
import redis
from kombu.exceptions import KombuError

from votebound_core.errors import InputError, VoteboundError

QUEUE, WAKE = "votebound", "votebound.wake"
TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
TLS_CHOICES = {
    "ssl_cert_reqs": ("required", "optional", "none"),
    "ssl_check_hostname": ("true", "false"),
}
# A worker waits for messages with no timeout, so only TCP can find that Redis has vanished. These
# do so after 5 s of silence. Not every system has them all.
KEEPALIVE = {"TCP_KEEPIDLE": 2, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 5000}
TRANSPORT_OPTIONS = {
    # With it on, a worker that has both busy and idle slots exits when Redis restarts.
    "ack_emulation": False,
    # Without these, a call to a frozen Redis never returns.
    "socket_timeout": 5,
    "socket_connect_timeout": 5,
    "socket_keepalive": True,
    "socket_keepalive_options": {
        getattr(socket, name): value for name, value in KEEPALIVE.items() if hasattr(socket, name)
    },
}
BAD_URL = (
    "`--broker` must be a URL like redis://:password@host:6379/0 "
    "(with any @, / or # in the password written as %40, %2F or %23)"
)


class BrokerError(VoteboundError):
    """Redis refuses us, or we refuse its certificate. Waiting will not help."""


class BrokerDownError(BrokerError):
    """Redis is out of reach, perhaps only for now."""


def describe(url: str) -> str:
    """Check the form of a broker's URL, and name the broker without its password."""
    try:
        parts = urlsplit(url)
        number = parts.path.lstrip("/") or "0"
        host = re.fullmatch(r"[\w.:%-]+", parts.hostname or "")
        known = dict(parse_qsl(parts.query)).keys() <= {"password", *TLS_FILES, *TLS_CHOICES}
        if parts.scheme in ("redis", "rediss") and host and number.isdecimal() and known:
            return f"{parts.scheme}://{parts.hostname}:{parts.port or 6379}/{number}"
    except ValueError:
        pass
    raise InputError(BAD_URL)


def kombu_url(url: str) -> str:
    """Check a broker's URL, and return the form of it that Celery and kombu need."""
    describe(url)
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query))
    if "password" in query:  # only before the host is it used, and hidden in their messages
        login = f"{parts.username or ''}:{quote(query.pop('password'), safe='')}"
        parts = parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}")
    if parts.scheme == "rediss" or query:  # kombu takes any TLS option as asking for TLS
        query = _tls_options(query)
    return parts._replace(query=urlencode(query)).geturl()


def _tls_options(given: dict[str, str]) -> dict[str, str]:
    """Check the options. Unless told otherwise, kombu would accept any certificate."""
    options = {name: choices[0] for name, choices in TLS_CHOICES.items()} | given
    # The messages leave the values out, since a typo can put the password into one.
    for name, choices in TLS_CHOICES.items():
        options[name] = options[name].lower().removeprefix("cert_")
        if options[name] not in choices:
            raise InputError(f"{name} in `--broker` must be one of {', '.join(choices)}")
    for name in TLS_FILES:
        if name in options and not Path(options[name]).is_file():
            raise InputError(f"{name} in `--broker` must be the path of a file, and there is none")
    if "ssl_keyfile" in options and "ssl_certfile" not in options:
        raise InputError("ssl_keyfile in `--broker` needs ssl_certfile too")
    return options


class WakeQueue:
    """The sender's end of the queue. It needs no Celery app, so it disturbs none of the user's."""

    def __init__(self, url: str) -> None:
        self.name = describe(url)
        self._connection = kombu.Connection(kombu_url(url), transport_options=TRANSPORT_OPTIONS)

    def count(self) -> int:
        """Return how many messages are waiting."""
        with self._channel() as channel:
            return int(channel.queue_declare(QUEUE).message_count)

    def top_up(self, wanted: int, identity: str) -> None:
        """See that at least `wanted` messages are waiting, each with the database's identity."""
        missing = wanted - self.count()
        with self._channel() as channel:
            producer = kombu.Producer(channel)
            with producer.batch():  # in one round trip
                for _ in range(missing):  # as version 2 of Celery's message protocol lays down
                    headers = {"lang": "py", "task": WAKE, "id": str(uuid.uuid4())}
                    producer.publish([[identity], {}, {}], QUEUE, headers=headers)

    def close(self) -> None:
        self._connection.collect()

    @contextmanager
    def _channel(self) -> Iterator[Any]:
        try:
            self._connection.ensure_connection(max_retries=0)
            yield self._connection.default_channel
        except (KombuError, redis.RedisError, OSError) as error:
            self.close()
            self._connection = self._connection.clone()
            kind = BrokerError if _is_refusal(error) else BrokerDownError
            raise kind(f"broker {self.name}: {error}") from None


def _is_refusal(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, comes of a wrong login, URL or certificate."""
    refusals = (redis.AuthenticationError, redis.exceptions.NoPermissionError)
    cut_off = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)
    while error:
        if isinstance(error, refusals) or "DB index is out of range" in str(error):
            return True
        if isinstance(error, ssl.SSLError) and not isinstance(error, cut_off):
            return "EOF" not in str(error)
        error = error.__cause__ or error.__context__
    return False
