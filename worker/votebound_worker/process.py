"""Naming and forking processes, and telling whether they are alive."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import psutil

from votebound_core.errors import VoteboundError

T = TypeVar("T")
CALLS_AT_ONCE = 4  # for each message between processes
_inherited: list[Callable[[int], Any]] = []  # in a process of `forked_map`, its function


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def can_fork() -> bool:
    """Forking spares a child a second of imports. It is not safe with threads, or elsewhere."""
    return sys.platform == "linux" and threading.active_count() == 1


def process_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:  # it is another user's
        return True


def is_dead_here(name: str) -> bool:
    """Whether `name` is that of a process on this machine that no longer exists."""
    host, _, pid = name.rpartition(":")
    return host == socket.gethostname() and not is_alive(int(pid))


def exit_with_parent(parent: int) -> None:
    """End this process soon after its parent is gone."""

    def watch() -> None:
        while is_alive(parent):
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def forked_map(function: Callable[[int], T], count: int, processes: int) -> Iterator[Iterator[T]]:
    """Give the function's value for each number below `count`, as forked processes work it out."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    start = (function, os.getpid())
    pool = ProcessPoolExecutor(processes, get_context("fork"), _inherit, start)
    try:
        yield pool.map(_call_inherited, range(count), chunksize=CALLS_AT_ONCE)
    except BrokenProcessPool:
        raise VoteboundError("a process was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _inherit(function: Callable[[int], Any], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is for the parent to stop them
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    exit_with_parent(parent)
    _inherited.append(function)


def _call_inherited(number: int) -> Any:
    return _inherited[0](number)


def touch_health_file(health_file: Path | None) -> None:
    """Show a health check that this process is at work and has just reached its servers."""
    if health_file:
        with suppress(OSError):  # the check then fails, which is the way to say so
            health_file.touch()
