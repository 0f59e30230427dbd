"""Commands that start, stop and delete runs.

Commands that read stored runs.

The commands. Each imports what is slow to load in its own body, so that --help is quick.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Exit, Option

from votebound.cli.options import AsJson, Compare, Db, Files, Out, Probabilities, RunNumber, Without
from votebound.cli.printing import complain, print_csv, print_json, print_table, say
from votebound.options import DEFAULT_DB, Work
from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_core.study.design import Design, parse_gold_sizes
from votebound_core.wording import counted
from votebound_io.options import ReadOptions

if TYPE_CHECKING:
    from votebound.runs import Run


def select(
    files: Files,
    settings: Settings,
    reading: ReadOptions,
    work: Work,
    out: Out = None,
    probabilities: Probabilities = False,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Choose a rule for each file, label its items and certify the error rate."""
    _see_through(
        _submit(files, db, settings, reading, work, out), work, out, as_json, probabilities
    )


def demo(
    seed: Annotated[int, Option(min=0, help="Makes other data.")] = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the votes, labels and saved rule here.")
    ] = None,
    review: Annotated[
        bool, Option("--review", help="Watch `review` instead, with the truth playing the person.")
    ] = False,
    as_json: AsJson = False,
    db: Annotated[str | None, Option(help="Keep the run in this database.")] = None,
) -> None:
    """Run `select` on made-up data, and check it against the known truth."""
    if review:
        from votebound.cli.review import show_review_demo

        show_review_demo(seed, out, as_json)
        return
    from votebound.cli.show_demo import show_demo

    with TemporaryDirectory() as scratch:
        show_demo(Path(scratch), db, seed, out, as_json)


def study(
    files: Files,
    settings: Annotated[
        Settings, Without("method", "audit", "confidence", "random_gold", "max_cost")
    ],
    reading: Annotated[ReadOptions, Without("error_rates", "corrections", "group")],
    work: Work,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write results.csv and report.html here.")
    ] = None,
    gold_sizes: Annotated[
        str | None,
        Option(help="Amounts of gold: counts, or shares such as 5%.", show_default="25,50,100"),
    ] = None,
    seeds: Annotated[int | None, Option(help="Splits for each amount.", show_default="3")] = None,
    paper: Annotated[bool, Option("--paper", help="Follow the paper's protocol.")] = False,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Compare the methods and the usual baselines on fully labeled tasks."""
    design = Design(parse_gold_sizes(gold_sizes, paper), seeds, paper)
    _see_through(_submit(files, db, settings, reading, work, out, design), work, out, as_json)


def resume(
    work: Annotated[Work, Without("job_size", "job_timeout")],
    run: RunNumber = None,
    out: Out = None,
    probabilities: Probabilities = False,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Go on with a run that was stopped or cancelled."""
    _see_through(_reopen("cancelled", db, run, work, out), work, out, as_json, probabilities)


def retry(
    work: Annotated[Work, Without("job_size")],
    run: RunNumber = None,
    out: Out = None,
    probabilities: Probabilities = False,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Give a run's failed tasks three more attempts."""
    _see_through(_reopen("failed", db, run, work, out), work, out, as_json, probabilities)


def cancel(run: RunNumber = None, db: Db = DEFAULT_DB, as_json: AsJson = False) -> None:
    """Stop a run's unfinished tasks. What they have done is kept."""
    from votebound.runs import open_run

    found = open_run(run, db)
    count = found.cancel()
    if as_json:
        print_json({"run": found.id, "cancelled": count})
    elif count:
        say(f"Cancelled {counted(count, 'task')}; `votebound resume {found.id}` undoes that.")
    else:
        say(f"Run {found.id} has no running task.")


def delete(
    runs: Annotated[list[int], Argument(min=0, max=2**62, help="The runs' numbers.")],
    candidates: Annotated[
        bool, Option("--candidates", help="Delete only the finished tasks' candidates.")
    ] = False,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Delete runs for good, or just their candidates."""
    from votebound.runs import open_run

    first = open_run(runs[0], db)
    found = list(map(first.other, runs))
    for run in () if candidates else found:  # check them all before anything is deleted
        run.require_ended()
    for run in found:
        if candidates:
            count = run.delete_candidates()
        else:
            count = None
            run.delete()
        if as_json:
            print_json({"run": run.id, "deleted": not candidates, "candidates_deleted": count})
        else:
            part = "" if count is None else f"{counted(count, 'candidate')} of "
            say(f"Deleted {part}run {run.id}.")


def _submit(
    files: list[Path],
    db: str,
    settings: Settings,
    reading: ReadOptions,
    work: Work,
    out: Path | None,
    design: Design | None = None,
) -> "Run":
    from votebound.cli.progress import counting
    from votebound.submitting import submit_run
    from votebound_io.tasks import find_sources

    sources = find_sources(files, reading)
    return submit_run(sources, db, settings, reading, work, out, design, counting)


def _reopen(status: str, db: str, number: int | None, work: Work, out: Path | None) -> "Run":
    from votebound.runs import open_run
    from votebound.submitting import check_work

    check_work(work, out)
    run = open_run(number, db)
    run.reopen(status, work.job_timeout)
    if stuck := sum(record.status == status for record in run.tasks()):
        complain(f"{counted(stuck, 'task')} had unusable input, which needs a new run.")
    return run


def _see_through(
    run: "Run", work: Work, out: Path | None, as_json: bool, probabilities: bool = False
) -> None:
    """Wait for a run and show its results, or leave it to the scheduler. Then exit."""
    from votebound.cli.progress import wait_for
    from votebound.cli.show_runs import Output, show_detached, show_run

    if work.detach:
        raise Exit(show_detached(run, as_json))
    wait_for(run, work, out)
    raise Exit(show_run(run, Output(out, probabilities, as_json)))


def runs(db: Db = DEFAULT_DB, as_json: AsJson = False) -> None:
    """List the stored runs."""
    from votebound.status import run_rows
    from votebound_models.database import open_database

    rows = run_rows(open_database(db))
    if as_json:
        for row in rows:
            print_json(row)
    else:
        shown = ["run", "kind", "submitted", "status", "tasks", "done", "failed"]
        print_table(shown, ([row[key] for key in shown] for row in rows))


def status(run: RunNumber = None, db: Db = DEFAULT_DB, as_json: AsJson = False) -> None:
    """Show a run's progress, rate, time left, live workers and failures."""
    from votebound.cli.show_runs import show_status
    from votebound.runs import open_run

    show_status(open_run(run, db), as_json)


def results(
    run: RunNumber = None,
    task: Annotated[str | None, typer.Option(help="Only the task of this name.")] = None,
    out: Out = None,
    probabilities: Probabilities = False,
    compare: Compare = None,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Print and export what a run has found so far, or compare it with another."""
    from votebound.cli.show_runs import Output, show_changes, show_run
    from votebound.runs import open_run

    found = open_run(run, db)
    if compare is None:
        raise typer.Exit(show_run(found, Output(out, probabilities, as_json), task))
    if out:
        found.export(out, task, probabilities)
    show_changes(found, found.other(compare), task, as_json)


def report(
    run: RunNumber = None,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")] = Path(
        "report.html"
    ),
    compare: Compare = None,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write one self-contained page about a run."""
    from votebound.runs import open_run

    found = open_run(run, db)
    found.report(out, compare)
    if as_json:
        print_json({"run": found.id, "page": str(out)})
    else:
        say(f"Wrote {out}.")


def query(
    sql: Annotated[str, typer.Argument(help="One SELECT over the views.")],
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Ask the database a question in SQL: over results, iterations, candidates and more."""
    from votebound_models.database import open_database
    from votebound_models.results import read_only

    if as_json and as_csv:
        raise InputError("choose either `--json` or `--csv`")
    with read_only(open_database(db), sql) as (header, rows):
        if as_json and len(set(header)) < len(header):
            raise InputError(
                "two columns have one name, which JSON cannot hold; rename one with AS"
            )
        if as_json:
            for row in rows:
                print_json(dict(zip(header, row, strict=True)))
        else:
            (print_csv if as_csv else print_table)(header, rows)
