"""What the page of a run shows: its finished tasks, weakest certificate first."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isnan
from typing import Any

from votebound.stored import Change, StoredRun
from votebound.views import Section
from votebound.views.cascade import frontier_chart
from votebound.views.charts import Chart
from votebound.views.result import committees_matter, result_section, what_it_reads
from votebound.views.run import change_section
from votebound_core.certificates.binomial import error_interval
from votebound_core.data.profiles import Profile, disagreement
from votebound_core.data.task import Task
from votebound_core.data.votes import take_columns
from votebound_core.result import Result
from votebound_core.rules.weighted import WeightedRule
from votebound_core.settings import Settings
from votebound_models.results import best_committees, iterations
from votebound_models.values import Iteration, TaskRecord

NO_USE = ("withheld", "none", "useless")  # the verdicts that come before any limit
FEW_TASKS = 100  # more than this get shorter lists, to keep the page small
MOST_DETAILED = 1200  # the tasks after these get one line each


@dataclass(frozen=True)
class Lengths:
    """How many entries each of a task's lists shows. A committee is always shown whole."""

    labelers: int
    heat_map: int
    runners_up: int


LONG = Lengths(labelers=20, heat_map=12, runners_up=5)
SHORT = Lengths(labelers=8, heat_map=7, runners_up=3)


@dataclass(frozen=True)
class Finished:
    record: TaskRecord
    result: Result

    @property
    def id(self) -> int:
        return self.record.id

    @property
    def verdict(self) -> str:
        return self.result.certificate.verdict

    @property
    def kind(self) -> str:
        """Say in a few words what the rule is."""
        rule = self.result.rule
        if isinstance(rule, WeightedRule) and rule.reads_more_than_votes:
            return f"{'weighted vote of' if rule.members else 'from'} {what_it_reads(rule)}"
        return "one labeler" if len(rule.members) == 1 else f"{rule.noun} of {len(rule.members):,}"


@dataclass(frozen=True)
class SearchHistory:
    iterations: list[Iteration]
    best_size: int
    runners_up: list[tuple[list[str], float]] | None  # None if the candidates were deleted
    least_size: int


@dataclass(frozen=True)
class LabelerRow:
    column: int
    profile: Profile
    error: float | None  # on the gold rows where it votes
    low: float
    high: float
    stated_error: float | None
    member: bool
    flipped: bool


@dataclass(frozen=True)
class Labelers:
    rows: list[LabelerRow]  # members first, then the best of the others
    total: int
    heat_map: list[list[int | None]]  # in percent, among the first rows; None if two never meet


@dataclass(frozen=True)
class Detail:
    text: Section
    labelers: Labelers
    search: SearchHistory | None
    frontier: Chart | None  # of a cascade


def run_content(
    run: StoredRun, records: Sequence[TaskRecord], changes: list[Change]
) -> dict[str, Any]:
    done = (Finished(record, run.result(record)) for record in records if record.status == "done")
    tasks = sorted(done, key=_urgency)
    lengths = LONG if len(tasks) <= FEW_TASKS else SHORT
    certified = [task.result.certificate for task in tasks if task.verdict == "certified"]
    settings = {name: run.record.settings.get(name) for name in Settings.__dataclass_fields__}
    return {
        "options": {k: v for k, v in settings.items() if v is not None and v is not False},
        "tasks": tasks,
        "doubtful": [task for task in tasks if task.verdict != "certified"],
        "limits": [certificate.certified_error for certificate in certified],
        "details": {task.id: _detail(run, task, lengths) for task in tasks[:MOST_DETAILED]},
        "changes": [(each, change_section(each)) for each in sorted(changes, key=_size)],
    }


def _urgency(task: Finished) -> tuple[int, float]:
    """Tasks with no usable certificate come first, and then the higher limits."""
    limit = task.result.certificate.certified_error
    rank = NO_USE.index(task.verdict) if task.verdict in NO_USE else len(NO_USE)
    return rank, -(limit or 0)


def _size(change: Change) -> float:
    """Tasks that cannot be compared come first, and then those whose labels changed most."""
    if not change.items_compared:
        return -inf
    return -(change.labels_changed or 0) / change.items_compared


def _detail(run: StoredRun, task: Finished, lengths: Lengths) -> Detail:
    result = task.result
    frontier = frontier_chart(result.costs) if result.costs and result.profiles[1:] else None
    return Detail(
        result_section(task.record.task, result),
        _labelers(run.input(task.record), result, lengths.labelers, lengths.heat_map),
        _search(run, task, lengths.runners_up) if committees_matter(result) else None,
        frontier,
    )


def _search(run: StoredRun, task: Finished, most: int) -> SearchHistory | None:
    if not (steps := iterations(run.database, task.id)):
        return None
    winner = task.result.best_committee.members if task.result.best_committee else ()
    best = best_committees(run.database, task.id, most + 1)
    others = [(names, value) for names, value in best if set(names) != set(winner)]
    # With too few labelers, the search settles for less than the size asked for.
    asked = 3 if task.result.rule.method == "triple" else run.record.settings["min_size"]
    return SearchHistory(
        steps, len(winner), others[:most] if best else None, min(asked, len(winner))
    )


def _labelers(task: Task, result: Result, most: int, most_in_map: int) -> Labelers:
    rows = _ranked(task, result)
    committee = 0 if isinstance(result.rule, WeightedRule) else len(result.rule.members)
    mapped = [row.column for row in rows[: max(most_in_map, committee)]]
    heat_map = [
        [None if isnan(share) else round(100 * share) for share in shares]
        for shares in disagreement(take_columns(task.votes, mapped)).tolist()
    ]
    return Labelers(rows[: max(most, committee)], len(rows), heat_map)


def _ranked(task: Task, result: Result) -> list[LabelerRow]:
    members, flipped = set(result.rule.members), set(result.rule.read_backwards)
    rows = [
        LabelerRow(
            at,
            profile,
            *error_interval(profile.gold_errors, profile.gold_votes, result.certificate.confidence),
            stated_error=task.stated_errors[at] if task.stated_errors else None,
            member=profile.labeler in members,
            flipped=profile.labeler in flipped,
        )
        for at, profile in enumerate(result.profiles)
    ]
    can_flip = len(task.classes) == 2 and not task.stated_errors
    return sorted(rows, key=lambda row: (not row.member, _limit(row, can_flip)))


def _limit(row: LabelerRow, can_flip: bool) -> float:
    """Rank by the interval's far end, so that a few lucky votes do not come first."""
    if row.stated_error is not None:
        return min(row.stated_error, row.high)
    return min(row.high, 1 - row.low) if can_flip else row.high
