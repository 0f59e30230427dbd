"""The `votebound` program."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from votebound.cli import review, services, tables
from votebound.cli import runs as running
from votebound.cli import runs as stored
from votebound.cli.options import with_groups
from votebound.cli.printing import LogHandler, complain
from votebound_core.errors import VoteboundError
from votebound_core.version import __version__

PANELS: dict[str, list[Callable[..., None]]] = {
    "Label data": [running.select, review.review, running.demo, tables.predict, tables.check],
    "Look at votes": [tables.inspect, tables.sample, tables.bound, running.study],
    "Read stored runs": [stored.runs, stored.status, stored.results, stored.report, stored.query],
    "Control runs": [running.resume, running.retry, running.cancel, running.delete],
    "Services": [services.worker, services.scheduler, services.migrate],
}

# Typer's own tracebacks can show local variables, and with them passwords.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(with_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"votebound {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Label data with many weak labelers, and certify the error rate. Try `votebound demo`."""


def main() -> None:
    # Work is spread over processes. Threads in each would only compete, and slow the start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Looking for cycles among all that the imports make costs a short run a fifth of its time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(handlers=[LogHandler()])
    logging.getLogger("votebound").setLevel(logging.INFO)
    try:
        try:
            app()
        finally:
            sys.stdout.flush()  # so that a full disk shows here, and not as Python exits
    except VoteboundError as error:
        complain(f"error: {error.message}")
        sys.exit(2)
    except MemoryError:
        complain("error: out of memory")
        sys.exit(2)
    except OSError as error:
        # What is left in the buffer must not be written again at the exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        complain(f"error: {error.filename or 'cannot write the output'}: {error.strerror or error}")
        sys.exit(2)
