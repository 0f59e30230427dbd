"""Stored runs as users meet them: seeing them through, and getting what they found."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from votebound.options import PathName, Work, as_path, database_location, options_among
from votebound.public import public
from votebound.status import RunStatus, run_rows, status_fields
from votebound.stored import (
    STUDY_COLUMNS,
    STUDY_PAGE,
    STUDY_RESULTS,
    StoredRun,
    compare_runs,
    output_names,
    public_fields,
)
from votebound.values import data_frame, labels_frame
from votebound_core.errors import InputError, naming, worded_for_python
from votebound_core.result import saved_rule
from votebound_core.rules.labels import label_task
from votebound_core.wording import in_python
from votebound_io.guard import check_replaceable, write_text
from votebound_io.writing import write_table
from votebound_models import bulk, runs
from votebound_models.database import open_database
from votebound_models.progress import is_running, run_progress
from votebound_models.results import read_only
from votebound_models.rows import pack_labels

if TYPE_CHECKING:
    import pandas as pd

    from votebound.classifier import CommitteeClassifier

Item = TypeVar("Item")
QueryAnswer = AbstractContextManager[tuple[list[str], Iterable[Sequence[Any]]]]  # header and rows


class Observer:
    """Follows a run while a call waits for it. The commands use one that shows progress."""

    # Forking starts local processes sooner, but is safe only in a program that has no threads.
    may_fork = False

    def reading(self, sources: Sequence[Item]) -> Iterable[Item]:
        return sources

    @contextmanager
    def waiting(self, run: StoredRun, work: Work, out: Path | None) -> Iterator[Callable[[], None]]:
        """Yield a function, which is called again and again until the run has ended."""
        yield lambda: None


_SILENT = Observer()
observer = ContextVar("observer", default=_SILENT)


def _same_run(run: "Run") -> "Run":
    return run


class Run(StoredRun):
    """One submission of tasks, as its database holds it. Every call reads the present state.

    A method's `task` is a task's name, which may be left out if the run has only one.
    """

    @worded_for_python()
    def results(self, *, store_labels: bool = False) -> "pd.DataFrame":
        """Return a data frame with the fields of `results --json`: a row for each task or score.

        Args:
            store_labels: First call `store_labels`, for every finished task.
        """
        if store_labels:
            self.store_labels()
        if self.is_study:
            return data_frame(self.score_rows())
        rows = [public_fields(record) for record in self.tasks()]
        for row in rows:
            row["notes"] = list(map(in_python, row["notes"]))
            row["error"] = row["error"] and in_python(row["error"])
        return data_frame(rows)

    @worded_for_python()
    def labels(self, task: str | None = None, probabilities: bool = False) -> "pd.DataFrame":
        """Return a task's labels as a data frame. `probabilities` adds a column for each class."""
        record = self.finished_task(task)
        rule = self.result(record).rule
        return labels_frame(label_task(rule, self.input(record), probabilities), rule.classes)

    @worded_for_python()
    def store_labels(self, task: str | None = None) -> None:
        """Put the finished tasks' labels into the view `labels`, unless they are there already.

        Args:
            task: Only the task of this name.
        """
        self.require_rules()
        for record in self.tasks(task):
            if record.status == "done" and not bulk.has_labels(self.database, record.id):
                labels = pack_labels(record.id, self.result(record).rule, self.input(record))
                bulk.add_labels(self.database, record.id, labels)

    @worded_for_python()
    def rule(self, task: str | None = None) -> "CommitteeClassifier":
        """Return a task's rule as a fitted classifier."""
        from votebound.classifier import CommitteeClassifier  # scikit-learn is slow to import

        return CommitteeClassifier.from_saved(saved_rule(self.result(self.finished_task(task))))

    @worded_for_python()
    def export(
        self, folder: PathName, task: str | None = None, probabilities: bool = False
    ) -> None:
        """Write each finished task's labels and saved rule, or a study's scores and page.

        Args:
            folder: Where the files go.
            task: Only the task of this name.
            probabilities: Add a column of probabilities for each class.
        """
        path = as_path(folder)
        if self.is_study:
            self._export_study(path)
            return
        done = [record for record in self.tasks(task) if record.status == "done"]
        check_outputs(path, output_names(record.task for record in done))
        for record in done:
            result = self.result(record)
            labels, rule = output_names([record.task])
            write_table(path / labels, label_task(result.rule, self.input(record), probabilities))
            write_text(path / rule, saved_rule(result).text())

    def _export_study(self, folder: Path) -> None:
        rows = self.score_rows()
        check_outputs(folder, (STUDY_RESULTS, STUDY_PAGE))
        columns = {name: [row[name] for row in rows] for name in STUDY_COLUMNS}
        write_table(folder / STUDY_RESULTS, columns)
        self.report(folder / STUDY_PAGE)

    @worded_for_python()
    def report(self, path: PathName, compare: "Run | int | None" = None) -> None:
        """Write one self-contained page about the run.

        Args:
            path: The page's name, which ends in .html.
            compare: An earlier run or its number. The page then says what has changed since.
        """
        from votebound.views.pages import write_page

        if as_path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"the page's name must end in .html, not {path}")
        write_page(self, Path(path), None if compare is None else self.other(compare))

    @worded_for_python()
    def compare(self, earlier: "Run | int") -> "pd.DataFrame":
        """Return a data frame of each task's rule and limit in this run and an `earlier` one."""
        return data_frame(list(map(vars, compare_runs(self, self.other(earlier)))))

    def status(self) -> RunStatus:
        """Return the fields of `status --json`: the progress, and what the run is waiting for."""
        record = runs.find_run(self.database, self.id)
        fields = status_fields(self.database, record, run_progress(self.database, self.id))
        fields["notes"] = list(map(in_python, fields["notes"]))
        return fields

    @public(_same_run)
    def resume(
        self,
        *,
        out: PathName | None = None,
        probabilities: bool = False,
        broker: str | None = None,
        jobs: int | None = None,
        detach: bool = False,
    ) -> "Run":
        """Go on with the run if it was stopped, cancelled or detached, and wait for its end.

        Args:
            out: A folder for each task's labels and saved rule.
        """
        return self._reopen("cancelled", work_among(locals()), out, probabilities)

    @public(_same_run)
    def retry(
        self,
        *,
        out: PathName | None = None,
        probabilities: bool = False,
        broker: str | None = None,
        jobs: int | None = None,
        job_timeout: float | None = None,
        detach: bool = False,
    ) -> "Run":
        """Give the failed tasks three more attempts, and wait for the run's end.

        Args:
            out: A folder for each task's labels and saved rule.
        """
        return self._reopen("failed", work_among(locals()), out, probabilities)

    def cancel(self) -> int:
        """Stop the unfinished tasks, keeping what they have done. Return how many there were."""
        return runs.cancel_run(self.database, self.id)

    @worded_for_python()
    def delete(self, *, candidates: bool = False) -> int | None:
        """Delete the run for good, with its votes and labels.

        Args:
            candidates: Delete only the finished tasks' candidates, and return how many there were.
        """
        if candidates:
            return runs.delete_candidates(self.database, self.id)
        self.require_ended()
        runs.delete_run(self.database, self.id)
        return None

    def require_ended(self) -> None:
        """Raise an error if some of the run's tasks are still running."""
        if is_running(self.database, self.id):
            raise InputError(
                f"run {self.id} is not finished; `votebound cancel {self.id}` stops it"
            )

    def _reopen(self, status: str, work: Work, out: PathName | None, probabilities: bool) -> Self:
        folder = checked_folder(out, work)
        if self.record.fingerprint is None:
            raise InputError(f"run {self.id} was never stored whole; submit its files again")
        runs.reopen_tasks(self.database, self.id, status, work.job_timeout)
        see_through(self, work, folder, probabilities)
        return self


def see_through(run: Run, work: Work, out: Path | None, probabilities: bool) -> None:
    """Have a run's jobs done and write its output, unless all that is left to a scheduler."""
    from votebound_scheduler.drive import drive_run  # this loads the whole method

    if work.detach:
        return
    with observer.get().waiting(run, work, out) as on_progress:
        fork = observer.get().may_fork
        drive_run(run.database, run.id, work.broker, work.jobs, on_progress, fork=fork)
    if out is not None:
        run.export(out, probabilities=probabilities)


def work_among(keywords: dict[str, Any]) -> Work:
    """Take the options for where the work is done. An empty `broker` overrules the variable."""
    if keywords["broker"] is None:
        keywords = keywords | {"broker": os.environ.get("VOTEBOUND_BROKER")}
    return options_among(keywords | {"broker": keywords["broker"] or None}, Work)


def checked_folder(out: PathName | None, work: Work) -> Path | None:
    """Return the folder for a run's output, once it is known that the work can be done so."""
    from votebound_scheduler.drive import check_broker

    if work.detach and out is not None:
        raise InputError(
            "`--detach` returns before there is anything to write; "
            "run `votebound results --out DIR` afterwards"
        )
    if work.broker and not work.detach:
        check_broker(work.broker)
    return None if out is None else as_path(out)


def check_outputs(folder: Path, names: Iterable[str], inputs: Sequence[Path] = ()) -> None:
    """Make the folder, and refuse if writing these files would lose anything of the user's."""
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        check_replaceable(folder / name, inputs)


@public(_same_run)
def open_run(id: int | None = None, db: PathName | None = None) -> Run:
    """Return a stored run.

    Args:
        id: The run's number; the latest if left out.
    """
    return Run(open_database(database_location(db)), id)


def _runs_frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    return data_frame(rows)


@public(_runs_frame)
def list_runs(db: PathName | None = None) -> list[dict[str, Any]]:
    """Return a data frame with a row for each stored run.

    Args:
    """
    return run_rows(open_database(database_location(db)))


def _answer_frame(answer: QueryAnswer) -> "pd.DataFrame":
    with answer as (header, rows):
        frame = data_frame(list(rows))
    return frame.reindex(columns=range(len(header))).set_axis(header, axis=1)


@public(_answer_frame)
def query(sql: str, db: PathName | None = None) -> QueryAnswer:
    """Answer a question about the stored runs, as a data frame.

    Args:
        sql: One read-only SELECT over the views.
    """
    return read_only(open_database(database_location(db)), str(sql))
