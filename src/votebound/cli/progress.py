"""Showing a run's progress while a person watches, and saying how to go on after Ctrl-C."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

from votebound.cli.printing import complain
from votebound.options import DEFAULT_DB, Work
from votebound.runs import Item, Observer, observer
from votebound.stored import StoredRun
from votebound_models.progress import run_progress

REFRESH = 0.5  # seconds


class _OnTerminal(Observer):
    may_fork = True  # a command starts no threads

    def reading(self, sources: Sequence[Item]) -> Iterator[Item]:
        with _progress_bar() as show:
            for done, source in enumerate(sources):
                show("Reading", done, len(sources))
                yield source

    @contextmanager
    def waiting(self, run: StoredRun, work: Work, out: Path | None) -> Iterator[Callable[[], None]]:
        due = 0.0

        def refresh() -> None:
            nonlocal due
            if sys.stderr.isatty() and time.monotonic() > due:
                progress = run_progress(run.database, run.id)
                due = time.monotonic() + REFRESH
                total, jobs = progress.tasks.total(), progress.jobs
                text = f"Run {run.id}: {jobs['done']:,} of {jobs.total():,} jobs so far; tasks"
                show(text, total - progress.tasks["running"], total)

        try:
            with _progress_bar() as show:
                yield refresh
        except KeyboardInterrupt:
            complain(f"Stopped; finished work is kept. To go on: {_resume_command(run, work, out)}")
            raise typer.Exit(130) from None


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show how far the runs have come that the calls inside this block wait for."""
    token = observer.set(_OnTerminal())
    try:
        yield
    finally:
        observer.reset(token)


def _resume_command(run: StoredRun, work: Work, out: Path | None) -> str:
    words, db = ["votebound", "resume", str(run.id)], run.database
    if db.is_sqlite and db.name != DEFAULT_DB:
        words += ["--db", db.name]
    if out:
        words += ["--out", str(out)]
    # URLs may hold passwords, so they are not repeated.
    same = [] if db.is_sqlite else ["--db"]
    if work.broker:
        same.append("--broker")
    return shlex.join(words) + (f" (with the same {' and '.join(same)})" if same else "")


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import console, progress

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    # No refreshing thread: this process forks.
    with progress.Progress(
        "{task.description}",
        *columns,
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
    ) as bar:
        line = bar.add_task("", total=None)
        yield lambda text, done, total: bar.update(
            line, description=text, completed=done, total=total, refresh=True
        )
