"""Serving the page with Waitress until it is stopped."""

import errno
import ipaddress
import logging
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

from filelock import FileLock, Timeout
from waitress import create_server, wasyncore

from votebound.labeling_page.access import Address, guarded, link_secret
from votebound.labeling_page.app import make_app
from votebound.labeling_page.content import guide_as_html
from votebound.labeling_page.served import Opening, ServedReview
from votebound.ongoing_review import OngoingReview
from votebound.review_result import ReviewResult
from votebound_core.errors import InputError, naming

LOOPBACK = "127.0.0.1"
USUAL_PORTS = range(8765, 8785)  # the first that is free, so that a restart finds the same one
_LAST_PORT = 65_535
_LARGEST_REQUEST = 1 << 16  # bytes
_MOST_CONNECTIONS = 500  # a browser keeps up to six open
_THREADS = 16  # most of their time goes in waiting for the disk
_STOP_SECONDS = 0.2  # how soon the server notices that it is to stop

logger = logging.getLogger(__name__)


def serve_review(
    folder: Path,
    opening: Opening,
    tables: Sequence[Path],
    announce: Callable[[str], object],
    host: str | None,
    port: int | None,
    guide: Path | None,
) -> tuple[OngoingReview, ReviewResult]:
    """Serve until an interrupt, or until someone closes the page of the finished review."""
    instructions = guide_as_html(guide) if guide else None
    folders = [(table if table.is_dir() else table.parent).resolve() for table in tables]
    host = host or LOOPBACK
    with _only_server(folder), _listening(host, port) as listener:
        number, taken = listener.getsockname()[:2]
        address = Address(host, ipaddress.ip_address(number), taken)
        served = ServedReview(folder, opening)
        secret, stop = link_secret(folder), threading.Event()
        app = guarded(make_app(served, folders, instructions, stop), address, secret)
        served.start()
        try:
            with suppress(KeyboardInterrupt), _server(app, listener, secret) as serve_a_while:
                announce(address.link(secret))
                if not address.number.is_loopback:
                    logger.warning("The page is not encrypted, so use a network that you trust.")
                while not stop.is_set():
                    serve_a_while()
        finally:
            served.stop()
        return served.outcome()


@contextmanager
def _only_server(folder: Path) -> Iterator[None]:
    with naming(folder):
        if folder.is_file():
            raise InputError("is a file, but `--out` must be a folder")
        try:
            held = FileLock(folder / ".serving").acquire(timeout=0)
        except Timeout:
            raise InputError("is already being served; use that link, or stop it first") from None
    with held:
        yield


def _listening(host: str, port: int | None) -> socket.socket:
    if port is not None and not (isinstance(port, int) and 0 <= port <= _LAST_PORT):
        raise InputError(f"`--port` must be a whole number from 0 to {_LAST_PORT}, not {port!r}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in USUAL_PORTS if port is None else [port]:
        try:
            return socket.create_server((host, each), family=family)
        except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise InputError(
                    f"cannot listen at {host!r} on port {each}: {error}. `--host` takes one of "
                    "this machine's addresses, or 0.0.0.0 for all of them"
                ) from None
    raise InputError(f"port {each} is in use; name another, or let `--port 0` take a free one")


@contextmanager
def _server(
    app: WSGIApplication, listener: socket.socket, secret: str
) -> Iterator[Callable[[], None]]:
    """Yield a function that serves for a moment, since Waitress's own loop cannot be stopped."""

    def without_secret(record: logging.LogRecord) -> bool:
        record.msg, record.args = record.getMessage().replace(secret, "..."), ()
        return True

    logging.getLogger("waitress").addFilter(without_secret)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of each short wait
    channels: dict[int, Any] = {}
    server = create_server(
        app,
        map=channels,
        sockets=[listener],
        threads=_THREADS,
        connection_limit=_MOST_CONNECTIONS,
        max_request_body_size=_LARGEST_REQUEST,
    )
    try:
        yield lambda: wasyncore.loop(_STOP_SECONDS, map=channels, count=1)
    finally:
        server.task_dispatcher.shutdown()
        wasyncore.close_all(channels)
        logging.getLogger("waitress").removeFilter(without_secret)
