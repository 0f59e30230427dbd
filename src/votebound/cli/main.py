"""The `votebound` program."""

import atexit
import gc
import logging
import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from votebound.cli import review, runs, services, tables
from votebound.cli.printing import LogHandler, complain
from votebound_core.errors import VoteboundError
from votebound_core.version import __version__

PANELS: dict[str, list[Any]] = {
    "Label data": [runs.select, review.review, runs.demo, tables.predict, tables.check],
    "Look at votes": [tables.inspect, tables.sample, tables.estimate, tables.bound, runs.study],
    "Read stored runs": [runs.runs, runs.status, runs.results, runs.report, runs.query],
    "Control runs": [runs.resume, runs.retry, runs.cancel, runs.delete],
    "Services": [services.worker, services.scheduler, services.migrate],
}


def _without_python_types(parameters: list[Any]) -> list[Any]:
    """Keep types such as <bool> out of the help. Only an option's value needs a word for it."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
        elif parameter.metavar is None:
            parameter.metavar = parameter.name.upper()
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_python_types(super().get_params(ctx))


class _Program(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_python_types(super().get_params(ctx))


# Typer's own tracebacks can show local variables, and with them passwords.
app = typer.Typer(
    cls=_Program, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for panel, commands in PANELS.items():
    for command in commands:
        app.command(cls=_Command, rich_help_panel=panel)(command)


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
    gc.set_threshold(500_000)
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
