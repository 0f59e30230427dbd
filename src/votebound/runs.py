"""Stored runs: seeing them through, and reading what they found."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from votebound.options import DEFAULT_DB, Work, as_path, split_keywords
from votebound.status import run_rows, status_fields
from votebound.values import data_frame, labels_frame
from votebound_core.data.task import Task
from votebound_core.errors import InputError, naming, worded_for_python
from votebound_core.result import Result, saved_rule
from votebound_core.rules.labels import label_task
from votebound_core.stored import result_from_json, unpack_task
from votebound_core.wording import in_python, listed
from votebound_io.guard import check_replaceable, write_text
from votebound_io.writing import write_table
from votebound_models import runs
from votebound_models.database import Database, open_database
from votebound_models.jobs import task_data
from votebound_models.progress import is_running, run_progress
from votebound_models.results import read_only, stored_result, task_records
from votebound_models.values import TaskRecord

if TYPE_CHECKING:
    from votebound.classifier import CommitteeClassifier

PathName = str | os.PathLike[str]


class Run:
    """One submission of tasks, as its database holds it. Every call reads the present state.

    A method's `task` is a task's name, which may be left out if the run has only one.
    """

    def __init__(self, database: Database, run_id: int | None = None) -> None:
        self.database = database
        # A number from a data frame is NumPy's, which the database would not match.
        self.record = runs.find_run(database, None if run_id is None else _run_number(run_id))
        self.id = self.record.id

    def __repr__(self) -> str:
        return f"<Run {self.id} in {self.database.name}>"

    @worded_for_python()
    def results(self) -> Any:
        """Return a data frame with the fields of `results --json`: a row for each task or score."""
        if self.record.kind == "study":
            from votebound.studies import score_rows

            return data_frame(score_rows(self))
        rows = [public_fields(record) for record in self.tasks()]
        for row in rows:
            row["notes"] = list(map(in_python, row["notes"]))
            row["error"] = row["error"] and in_python(row["error"])
        return data_frame(rows)

    @worded_for_python()
    def labels(self, task: str | None = None, probabilities: bool = False) -> Any:
        """Return a task's labels as a data frame. `probabilities` adds a column for each class."""
        record = self.finished_task(task)
        rule = self.result(record).rule
        return labels_frame(label_task(rule, self.input(record), probabilities), rule.classes)

    @worded_for_python()
    def rule(self, task: str | None = None) -> "CommitteeClassifier":
        """Return a task's rule as a fitted classifier."""
        from votebound.classifier import CommitteeClassifier  # scikit-learn is slow to import

        return CommitteeClassifier.from_saved(saved_rule(self.result(self.finished_task(task))))

    @worded_for_python()
    def export(
        self, folder: PathName, task: str | None = None, probabilities: bool = False
    ) -> None:
        """Write each finished task's labels and saved rule, or a study's scores and page."""
        if self.record.kind == "study":
            from votebound.studies import export_study

            return export_study(self, as_path(folder))
        done = [record for record in self.tasks(task) if record.status == "done"]
        check_outputs(as_path(folder), output_names(record.task for record in done))
        for record in done:
            result, (labels, rule) = self.result(record), output_names([record.task])
            columns = label_task(result.rule, self.input(record), probabilities)
            write_table(Path(folder, labels), columns)
            write_text(Path(folder, rule), saved_rule(result).text())
        return None

    @worded_for_python()
    def report(self, path: PathName, compare: "Run | int | None" = None) -> None:
        """Write one self-contained page about the run, and with `compare`, what changed since."""
        from votebound.views.pages import write_page

        if as_path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"the page's name must end in .html, not {path}")
        write_page(self, Path(path), None if compare is None else self.other(compare))

    @worded_for_python()
    def compare(self, earlier: "Run | int") -> Any:
        """Return a data frame of each task's rule and limit in both runs, and what changed."""
        from votebound.comparison import compare_runs

        return data_frame(list(map(vars, compare_runs(self, self.other(earlier)))))

    def status(self) -> dict[str, Any]:
        """Return the fields of `status --json`: the progress, and what the run is waiting for."""
        record = runs.find_run(self.database, self.id)
        fields = status_fields(self.database, record, run_progress(self.database, self.id))
        return fields | {"notes": list(map(in_python, fields["notes"]))}

    @worded_for_python()
    def resume(self, **work: Any) -> Self:
        """Go on with the run if it was stopped, cancelled or detached, and wait for its end."""
        self.reopen("cancelled")
        return self.wait(work_from(work))

    @worded_for_python()
    def retry(self, **work: Any) -> Self:
        """Give the failed tasks three more attempts, and wait for the run's end."""
        chosen = work_from(work)
        self.reopen("failed", chosen.job_timeout)
        return self.wait(chosen)

    def cancel(self) -> int:
        """Stop the unfinished tasks, keeping what they have done. Return how many there were."""
        return runs.cancel_run(self.database, self.id)

    @worded_for_python()
    def delete(self) -> None:
        """Delete the run for good, with its votes."""
        self.require_ended()
        runs.delete_run(self.database, self.id)

    def delete_candidates(self) -> int:
        """Delete the finished tasks' candidates, and return how many there were."""
        return runs.delete_candidates(self.database, self.id)

    # The commands and the pages build on the methods below, which return no data frames.

    def tasks(self, name: str | None = None) -> list[TaskRecord]:
        every = task_records(self.database, self.id)
        records = [record for record in every if name in (None, record.task)]
        if name is not None and not records:
            names = listed(list(dict.fromkeys(record.task for record in every)))
            raise InputError(f"run {self.id} has no task called {name!r}; its tasks are {names}")
        return records

    def finished_task(self, name: str | None) -> TaskRecord:
        record, *others = self.tasks(name)
        if self.record.kind == "study":
            raise InputError(f"run {self.id} is a study, which keeps scores but no rules or labels")
        if others:
            raise InputError(f"run {self.id} has several tasks; name one, such as {record.task!r}")
        if record.status != "done":
            why = f"failed: {record.error}" if record.error else f"is {record.status}"
            raise InputError(f"the task {record.task!r} {why}")
        return record

    def result(self, record: TaskRecord) -> Result:
        return result_from_json(stored_result(self.database, record.id))

    def input(self, record: TaskRecord) -> Task:
        return unpack_task(task_data(self.database, record.id, "input"))

    def other(self, run: "Run | int") -> "Run":
        return run if isinstance(run, Run) else Run(self.database, run)

    def require_ended(self) -> None:
        if is_running(self.database, self.id):
            raise InputError(
                f"run {self.id} is not finished; `votebound cancel {self.id}` stops it"
            )

    def reopen(self, status: str, job_timeout: float | None = None) -> None:
        if self.record.fingerprint is None:
            raise InputError(f"run {self.id} was never stored whole; submit its files again")
        runs.reopen_tasks(self.database, self.id, status, job_timeout)

    def wait(
        self, work: Work, watch: Callable[[], None] = lambda: None, fork: bool = False
    ) -> Self:
        """Have the jobs done, unless that is left to a scheduler. `watch` is called meanwhile.

        Forking starts local processes sooner, but is safe only in a program that has no threads.
        """
        from votebound_scheduler.drive import drive_run  # this loads the whole method

        if not work.detach:
            drive_run(self.database, self.id, work.broker, work.jobs, watch, fork=fork)
        return self


@worded_for_python()
def open_run(id: int | None = None, db: PathName | None = None) -> Run:
    """Return a stored run: the one with this number, or the latest."""
    return Run(open_database(database_location(db)), id)


@worded_for_python()
def list_runs(db: PathName | None = None) -> Any:
    """Return a data frame with a row for each stored run."""
    return data_frame(run_rows(open_database(database_location(db))))


@worded_for_python()
def query(sql: str, db: PathName | None = None) -> Any:
    """Answer one read-only SELECT over the views, as a data frame."""
    with read_only(open_database(database_location(db)), str(sql)) as (header, rows):
        return data_frame(list(rows)).reindex(columns=range(len(header))).set_axis(header, axis=1)


def database_location(db: PathName | None) -> str:
    if not isinstance(db, str | os.PathLike | None):
        raise InputError(f"`--db` must be a path or a URL, not {type(db).__name__}")
    return os.fspath(db or os.environ.get("VOTEBOUND_DB") or DEFAULT_DB)


def _run_number(given: object) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", str(given)):
        raise InputError(f"a run is named by its number, not by {given!r}")
    return int(str(given))


def work_from(keywords: dict[str, Any]) -> Work:
    broker = keywords.get("broker") or os.environ.get("VOTEBOUND_BROKER") or None
    return split_keywords(keywords | {"broker": broker}, Work)[0]


def public_fields(record: TaskRecord) -> dict[str, Any]:
    """Return a task's fields as `select --json` prints them. An unfinished one's note says why."""
    fields = {key: value for key, value in vars(record).items() if key not in ("id", "bad_input")}
    if record.status != "done":
        fields["notes"] = [record.error or f"The task is {record.status}."]
    return fields


def output_names(tasks: Iterable[str]) -> list[str]:
    """Return the names of the files of labels and saved rules that these tasks give."""
    return [f"{task}{extension}" for task in tasks for extension in (".csv", ".json")]


def check_outputs(folder: Path, names: Iterable[str], inputs: Sequence[Path] = ()) -> None:
    """Make the folder, and refuse if writing these files would lose anything of the user's."""
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        check_replaceable(folder / name, inputs)
