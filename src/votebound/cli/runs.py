"""Commands that start, stop, read and delete runs."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Argument, Exit, Option

import votebound
from votebound.cli.options import (
    METHOD,
    READING,
    WORK,
    AsJson,
    Compare,
    Db,
    Files,
    Out,
    Probabilities,
    RunNumber,
    StoreLabels,
    with_options,
)
from votebound.cli.printing import complain, print_csv, print_json, print_table, say, show
from votebound.cli.review import Host, Port
from votebound.options import DEFAULT_DB
from votebound.public import for_command
from votebound_core.errors import InputError
from votebound_core.wording import counted

if TYPE_CHECKING:
    from votebound.runs import Run

# A study chooses the methods itself, and hides the labels.
_NOT_FOR_STUDY = (
    *("method", "audit", "confidence", "random_gold", "max_cost"),
    *("error_rates", "corrections", "group"),
)


@with_options(*METHOD, *READING, *WORK)
def select(
    files: Files,
    out: Out = None,
    probabilities: Probabilities = False,
    store_labels: StoreLabels = False,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
    **options: Any,
) -> None:
    """Choose a rule for each file, label its items and certify the error rate."""
    from votebound.cli.progress import showing_progress

    with showing_progress():
        run = for_command(votebound.select)(
            files, db, out=out, probabilities=probabilities, store_labels=store_labels, **options
        )
    _show_and_exit(run, out, as_json, options["detach"])


@with_options(*METHOD, *READING, *WORK, without=_NOT_FOR_STUDY)
def study(
    files: Files,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write results.csv and report.html here.")
    ] = None,
    gold_sizes: Annotated[
        str | None,
        Option(
            metavar="A,B,C",
            help="Amounts of gold: counts, or shares such as 5%.",
            show_default="25,50,100",
        ),
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Splits for each amount.", show_default="3")
    ] = None,
    paper: Annotated[bool, Option("--paper", help="Follow the paper's protocol.")] = False,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
    **options: Any,
) -> None:
    """Compare the methods and the usual baselines on fully labeled tasks."""
    from votebound.cli.progress import showing_progress

    with showing_progress():
        run = for_command(votebound.study)(
            files, db, out=out, gold_sizes=gold_sizes, seeds=seeds, paper=paper, **options
        )
    _show_and_exit(run, out, as_json, options["detach"])


@with_options(*WORK, without=("job_size", "job_timeout"))
def resume(
    run: RunNumber = None,
    out: Out = None,
    probabilities: Probabilities = False,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
    **options: Any,
) -> None:
    """Go on with a run that was stopped or cancelled."""
    from votebound.cli.progress import showing_progress

    with showing_progress():
        found = votebound.open_run(run, db).resume(out=out, probabilities=probabilities, **options)
    _show_and_exit(found, out, as_json, options["detach"])


@with_options(*WORK, without=("job_size",))
def retry(
    run: RunNumber = None,
    out: Out = None,
    probabilities: Probabilities = False,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
    **options: Any,
) -> None:
    """Give a run's failed tasks three more attempts."""
    from votebound.cli.progress import showing_progress

    with showing_progress():
        found = votebound.open_run(run, db).retry(out=out, probabilities=probabilities, **options)
    if unusable := sum(record.bad_input for record in found.tasks()):
        complain(f"{counted(unusable, 'task')} had unusable input, which needs a new run.")
    _show_and_exit(found, out, as_json, options["detach"])


def _show_and_exit(run: "Run", out: Path | None, as_json: bool, detached: bool) -> NoReturn:
    from votebound.cli.show_runs import show_detached, show_run

    raise Exit(show_detached(run, as_json) if detached else show_run(run, out, as_json))


def cancel(run: RunNumber = None, db: Db = DEFAULT_DB, as_json: AsJson = False) -> None:
    """Stop a run's unfinished tasks. What they have done is kept."""
    found = votebound.open_run(run, db)
    count = found.cancel()
    if as_json:
        print_json({"run": found.id, "cancelled": count})
    elif count:
        say(f"Cancelled {counted(count, 'task')}; `votebound resume {found.id}` undoes that.")
    else:
        say(f"Run {found.id} has no running task.")


def delete(
    runs: Annotated[list[int], Argument(metavar="RUN...", help="The runs' numbers.")],
    candidates: Annotated[
        bool, Option("--candidates", help="Delete only the finished tasks' candidates.")
    ] = False,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Delete runs for good, or just their candidates."""
    database = votebound.open_run(runs[0], db).database
    found = [votebound.Run(database, number) for number in runs]
    if not candidates:
        for run in found:  # check them all before anything is deleted
            run.require_ended()
    for run in found:
        count = run.delete(candidates=candidates)
        if as_json:
            print_json({"run": run.id, "deleted": not candidates, "candidates_deleted": count})
        elif count is None:
            say(f"Deleted run {run.id}.")
        else:
            say(f"Deleted {counted(count, 'candidate')} of run {run.id}.")


def runs(db: Db = DEFAULT_DB, as_json: AsJson = False) -> None:
    """List the stored runs."""
    rows = for_command(votebound.list_runs)(db)
    if as_json:
        for row in rows:
            print_json(row)
    else:
        shown = ["run", "kind", "submitted", "status", "tasks", "done", "failed"]
        print_table(shown, ([row[key] for key in shown] for row in rows))


def status(run: RunNumber = None, db: Db = DEFAULT_DB, as_json: AsJson = False) -> None:
    """Show a run's progress, rate, time left, live workers and failures."""
    from votebound.status import status_fields
    from votebound.views.run import status_section
    from votebound_models.progress import run_progress

    found = votebound.open_run(run, db)
    progress = run_progress(found.database, found.id)
    fields = status_fields(found.database, found.record, progress)
    if as_json:
        print_json(fields)
    else:
        show(status_section(found.record, progress, fields))


def results(
    run: RunNumber = None,
    task: Annotated[str | None, Option(metavar="NAME", help="Only the task of this name.")] = None,
    out: Out = None,
    probabilities: Probabilities = False,
    store_labels: StoreLabels = False,
    compare: Compare = None,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Print and export what a run has found so far, or compare it with another."""
    from votebound.cli.show_runs import show_run
    from votebound.stored import compare_runs
    from votebound.views.run import change_section

    found = votebound.open_run(run, db)
    if out:  # first, so that a closed pipe cannot cut it short
        found.export(out, task, probabilities)
    if store_labels:
        found.store_labels(task)
    if compare is None:
        raise Exit(show_run(found, out, as_json, task))
    changes = compare_runs(found, found.other(compare), task)
    if as_json:
        for change in changes:
            print_json(vars(change))
    else:
        show(*map(change_section, changes))


def report(
    run: RunNumber = None,
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")] = Path(
        "report.html"
    ),
    compare: Compare = None,
    as_json: AsJson = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write one self-contained page about a run."""
    found = votebound.open_run(run, db)
    found.report(out, compare)
    if as_json:
        print_json({"run": found.id, "page": str(out)})
    else:
        say(f"Wrote {out}.")


def query(
    sql: Annotated[str, Argument(metavar="SQL", help="One SELECT over the views.")],
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Ask the database a question in SQL: over results, labelers, labels, checks and more."""
    if as_json and as_csv:
        raise InputError("choose either `--json` or `--csv`")
    with for_command(votebound.query)(sql, db) as (header, rows):
        if as_csv:
            print_csv(header, rows)
        elif not as_json:
            print_table(header, rows)
        elif len(set(header)) < len(header):
            raise InputError(
                "two columns have one name, which JSON cannot hold; rename one with AS"
            )
        else:
            for row in rows:
                print_json(dict(zip(header, row, strict=True)))


def demo(
    seed: Annotated[int, Option(metavar="N", min=0, help="Makes other data.")] = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the votes, labels and saved rule here.")
    ] = None,
    review: Annotated[
        bool, Option("--review", help="Watch `review` instead, with the truth playing the person.")
    ] = False,
    serve: Annotated[
        bool, Option("--serve", help="Be the person yourself, on the page of `review --serve`.")
    ] = False,
    port: Port = None,
    host: Host = None,
    as_json: AsJson = False,
    db: Annotated[
        str | None, Option(metavar="PATH|URL", help="Keep the run in this database.")
    ] = None,
) -> None:
    """Run `select` on made-up data, and check it against the known truth."""
    from votebound.cli.demo import serve_demo, show_demo, show_review_demo

    if serve:
        with TemporaryDirectory() as scratch:
            serve_demo(Path(scratch), seed, out, host, port, as_json)
        return
    if (port, host) != (None, None):
        raise InputError("`--port` and `--host` are for the page, so add `--serve`")
    if review:
        show_review_demo(seed, out, as_json)
        return
    with TemporaryDirectory() as scratch:
        show_demo(Path(scratch), db, seed, out, as_json)
