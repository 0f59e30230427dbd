"""Reading a stored run: its tasks, their answers, and how they differ from another run's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from votebound_core.data.task import Task
from votebound_core.errors import InputError
from votebound_core.result import Result
from votebound_core.rules.labels import final_labels
from votebound_core.rules.rule import Rule
from votebound_core.stored import result_from_json, unpack_task
from votebound_core.study.design import Score
from votebound_core.study.summary import ranked_groups
from votebound_core.wording import listed
from votebound_io.cells import fold, telling_apart
from votebound_models.database import Database
from votebound_models.jobs import task_data
from votebound_models.results import stored_result, study_scores, task_records
from votebound_models.runs import find_run
from votebound_models.values import TaskRecord

STUDY_RESULTS, STUDY_PAGE = "results.csv", "report.html"
_FIRST = ("task", "method", "gold", "seed", "accuracy", "estimator")
_LAST = ("potential", "group", "cost", "applies")  # a new column must not move a released one
_BETWEEN = [name for name in Score.__annotations__ if name not in _FIRST + _LAST]
STUDY_COLUMNS = (*_FIRST, *_BETWEEN, *_LAST)


class StoredRun:
    """One submission of tasks, as its database holds it. Every call reads the present state."""

    def __init__(self, database: Database, run_id: int | None = None) -> None:
        self.database = database
        self.record = find_run(database, None if run_id is None else _run_number(run_id))
        self.id = self.record.id

    def __repr__(self) -> str:
        return f"<Run {self.id} in {self.database.name}>"

    @property
    def is_study(self) -> bool:
        return self.record.kind == "study"

    def tasks(self, name: str | None = None) -> list[TaskRecord]:
        """Return the records of all its tasks, or of those with this name."""
        every = task_records(self.database, self.id)
        records = [record for record in every if name in (None, record.task)]
        if name is not None and not records:
            names = listed(list(dict.fromkeys(record.task for record in every)))
            raise InputError(f"run {self.id} has no task called {name!r}; its tasks are {names}")
        return records

    def require_rules(self) -> None:
        if self.is_study:
            raise InputError(f"run {self.id} is a study, which keeps scores but no rules or labels")

    def finished_task(self, name: str | None) -> TaskRecord:
        record, *others = self.tasks(name)
        self.require_rules()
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

    def other(self, run: "StoredRun | int") -> "StoredRun":
        return run if isinstance(run, StoredRun) else StoredRun(self.database, run)

    def score_rows(self) -> list[dict[str, Any]]:
        """Return the fields of `study --json` for each of a study's scores."""
        lines = study_scores(self.database, self.id)
        groups = ranked_groups(lines, self.record.settings["study"]["paper"])
        numbers = {task: group.number for group in groups for task in group.tasks}
        rows = []
        for task, potential, score in lines:
            row: dict[str, Any] = {"run": self.id} | dict.fromkeys(STUDY_COLUMNS) | vars(score)
            rows.append(row | {"task": task, "potential": potential, "group": numbers[task]})
        return rows


def _run_number(given: object) -> int:
    """A number from a data frame is NumPy's, which the database would not match."""
    if not re.fullmatch(r"[0-9]{1,18}", str(given)):
        raise InputError(f"a run is named by its number, not by {given!r}")
    return int(str(given))


def public_fields(record: TaskRecord) -> dict[str, Any]:
    """Return a task's fields as `select --json` prints them. An unfinished one's note says why."""
    fields = {key: value for key, value in vars(record).items() if key not in ("id", "bad_input")}
    if record.status != "done":
        fields["notes"] = [record.error or f"The task is {record.status}."]
    return fields


def output_names(tasks: Iterable[str]) -> list[str]:
    """Return the names of the files of labels and saved rules that these tasks give."""
    return [f"{task}{extension}" for task in tasks for extension in (".csv", ".json")]


@dataclass(frozen=True)
class Change:
    """One task in two runs. A run's fields are None if it has no finished task of that name."""

    task: str
    run: int
    earlier_run: int
    method: str | None
    earlier_method: str | None
    committee: list[str] | None
    earlier_committee: list[str] | None
    certified_error: float | None
    earlier_certified_error: float | None
    items_compared: int | None  # the items whose id both runs have
    labels_changed: int | None


def compare_runs(run: StoredRun, earlier: StoredRun, task: str | None = None) -> list[Change]:
    """Pair the tasks by name. Two runs of one task each are paired whatever their names."""
    for each in (run, earlier):
        if each.is_study:
            raise InputError(f"run {each.id} is a study, which has no rules or labels to compare")
    now, before = ({each.task: each for each in which.tasks()} for which in (run, earlier))
    if len(now) == len(before) == 1:
        before = dict(zip(now, before.values(), strict=True))
    names = now | before if task is None else [record.task for record in run.tasks(task)]
    return [_change(name, run, now.get(name), earlier, before.get(name)) for name in names]


def _change(
    name: str, run: StoredRun, now: TaskRecord | None, earlier: StoredRun, before: TaskRecord | None
) -> Change:
    compared = changed = None
    if now and before and now.status == before.status == "done":
        rule, earlier_rule = run.result(now).rule, earlier.result(before).rule
        with telling_apart(rule.classes, earlier_rule.classes):
            new, old = _labels(rule, run.input(now)), _labels(earlier_rule, earlier.input(before))
        shared = new.keys() & old.keys()
        compared, changed = len(shared), sum(new[item] != old[item] for item in shared)
    return Change(
        task=name,
        run=run.id,
        earlier_run=earlier.id,
        method=now.method if now else None,
        earlier_method=before.method if before else None,
        committee=now.committee if now else None,
        earlier_committee=before.committee if before else None,
        certified_error=now.certified_error if now else None,
        earlier_certified_error=before.certified_error if before else None,
        items_compared=compared,
        labels_changed=changed,
    )


def _labels(rule: Rule, task: Task) -> dict[str, str]:
    """Each item's label by id. Two runs may spell a class differently, so spellings are folded."""
    classes = list(map(fold, rule.classes))
    codes = final_labels(rule, task, rule.evidence_in(task))[0].tolist()
    return dict(zip(task.item_ids(), map(classes.__getitem__, codes), strict=True))
