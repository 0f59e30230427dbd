"""The frozen values that go into and come out of the database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from votebound_core.committee.greedy import Block, Candidate, Found, Space, Step, best
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE
from votebound_core.study.design import Score

Json = dict[str, Any]
Blocks = list[bytes]  # a table's rows, as `votebound_models.rows` packs them
Stage = Literal["prepare", "search", "finish"]
JOB_SECONDS = 0.7  # a job's usual length: long enough to dwarf a commit, short enough to lose
JOB_TIMEOUT = 3600.0  # seconds that one job may take, unless its run says otherwise

# Payloads, reports and search states need no version: only the release that wrote one reads it.


@dataclass(frozen=True)
class Payload:
    """What the scheduler tells a job."""

    blocks: tuple[Block, ...] = ()  # the candidates of a search job
    found: Found = field(default_factory=Found)  # how the search ended, for a finish job


@dataclass(frozen=True)
class Job:
    """One attempt at a job, with all that its worker needs besides the task's stored data."""

    id: int
    attempt: int
    stage: Stage
    payload: Payload | None
    run_id: int
    job_timeout: float
    job_size: int | None
    task_id: int
    token: str  # unlike an id, never the same for two tasks, so it can key a cache
    name: str
    settings: Json
    trial: Json | None


@dataclass(frozen=True)
class Findings:
    """All that the scheduler needs to know of some solved candidates."""

    contenders: tuple[Candidate, ...] = ()
    lps_solved: int = 0
    infeasible: int = 0


@dataclass(frozen=True)
class SearchState:
    """Where a task's search stands."""

    space: Space
    names: tuple[str, ...]  # of the searched labelers
    pair_seconds: float
    size: int = 1  # of this iteration's candidates
    queued: int = 0  # how many of this iteration's candidates have been put into jobs
    so_far: Findings = field(default_factory=Findings)  # of this iteration's earlier steps
    kept: tuple[Candidate, ...] = ()  # by the earlier iterations


@dataclass(frozen=True)
class Iteration:
    size: int
    candidates: int
    lps_solved: int
    infeasible: int
    kept: int  # committees that go on from here, or end here
    committee: list[str] | None  # the best of them
    value: float | None

    @classmethod
    def of(cls, step: Step, names: Sequence[str]) -> Self:
        leader = best(step.winners) if step.winners else None
        return cls(
            step.size,
            step.candidates,
            step.lps_solved,
            step.infeasible,
            kept=len({winner.members for winner in step.winners}),
            committee=[names[at] for at in leader.members] if leader else None,
            value=stored_value(leader) if leader else None,
        )


def stored_value(found: Candidate) -> float | None:
    """Beyond 12 places, a value depends on what the solver did before."""
    return None if found.value is None else round(float(found.value), 12)


@dataclass(frozen=True)
class Answer:
    """How a task ended."""

    columns: Json  # of its row
    scores: tuple[Score, ...] = ()  # if it belongs to a study


@dataclass(frozen=True)
class Report:
    """What a job tells the scheduler."""

    infeasible: int = 0
    search: SearchState | None = None  # from the prepare job of a task that needs a search
    answer: Answer | None = None  # from a task's last job
    lps_solved: int = 0  # this and the contenders are filled in when the candidates are stored
    contenders: tuple[Candidate, ...] = ()
    iterations: tuple[Iteration, ...] = ()  # from a job that did a whole search


@dataclass(frozen=True)
class JobOutput:
    """What a job produced."""

    report: Report
    candidates: list[Candidate] = field(default_factory=list)
    names: tuple[str, ...] = ()  # of the searched labelers
    plan: bytes | None = None
    labelers: Blocks = field(default_factory=list)  # these two come from a task's last job
    labels: Blocks = field(default_factory=list)
    seconds: float = 0.0
    kept: tuple[int, ...] = ()  # after a whole search, the winners' places among the candidates


@dataclass(frozen=True)
class Failure:
    """Why a job produced nothing. After bad input or an overrun, it is not tried again."""

    error: str
    bad_input: bool = False
    overran: bool = False


@dataclass(frozen=True)
class RunRecord:
    id: int
    kind: str  # "select" or "study"
    settings: Json
    version: str  # the release that submitted it
    fingerprint: str | None  # None while, or if, its submission is incomplete
    submitted: str
    worker_version: str  # the release that does its unfinished tasks
    job_timeout: float


@dataclass(frozen=True)
class TaskRecord:
    """A task's row in the `results` view."""

    id: int
    bad_input: bool
    run: int
    task: str
    status: str
    error: str | None
    method: str | None
    committee: list[str] | None
    flipped: list[str] | None
    worst_case_error: float | None
    certified_error: float | None
    confidence: float | None
    audit_rows: int | None
    audit_errors: int | None
    lps_solved: int | None
    notes: list[str] | None
    best_committee: list[str] | None
    by_class: list[Json] | None
    cost: float | None
    frontier: list[Json] | None


def sizes(task: Task) -> Json:
    """Return the columns of a task's row that say how large its input is."""
    gold_rows = int((task.gold != NONE).sum())
    return {"items": len(task.gold), "labelers": len(task.labelers), "gold_rows": gold_rows}


def storable(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which both databases do."""
    return text.encode(errors="replace").decode().replace("\0", "?")
