"""What changed between two runs: each task's rule, its limit and its labels."""

from dataclasses import dataclass

from votebound.runs import Run
from votebound_core.data.task import Task
from votebound_core.errors import InputError
from votebound_core.rules.labels import final_labels
from votebound_core.rules.rule import Rule
from votebound_io.cells import fold, telling_apart
from votebound_models.values import TaskRecord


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


def compare_runs(run: Run, earlier: Run, task: str | None = None) -> list[Change]:
    """Pair the tasks by name. Two runs of one task each are paired whatever their names."""
    for each in (run, earlier):
        if each.record.kind == "study":
            raise InputError(f"run {each.id} is a study, which has no rules or labels to compare")
    now, before = ({each.task: each for each in which.tasks()} for which in (run, earlier))
    if len(now) == len(before) == 1:
        before = dict(zip(now, before.values(), strict=True))
    names = now | before if task is None else [record.task for record in run.tasks(task)]
    return [_change(name, run, now.get(name), earlier, before.get(name)) for name in names]


def _change(
    name: str, run: Run, now: TaskRecord | None, earlier: Run, before: TaskRecord | None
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
