"""What the calls on one table find, and the JSON that their commands print."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypedDict

from votebound_core.certificates.audit import (
    Certificate,
    CheckVerdict,
    error_verdict,
    sample_size_to_decide,
)
from votebound_core.certificates.binomial import LABELER_CONFIDENCE, error_interval
from votebound_core.data.profiles import profiles
from votebound_core.data.task import Task
from votebound_core.drift import Drift
from votebound_core.notes import Note
from votebound_core.records import to_json
from votebound_core.result import Result, summary
from votebound_core.rules.labels import Labels
from votebound_core.saved_rule import SavedRule


class CheckResult(TypedDict):
    """What `votebound.check` returns, which is what `check --json` prints."""

    task: str
    passed: bool
    verdict: CheckVerdict
    labels_needed: int | None
    drifted: list[str] | None
    certified_error: float | None
    confidence: float
    audit_rows: int
    audit_errors: int | None
    by_class: list[dict[str, Any]] | None
    notes: list[str]


class BoundResult(TypedDict):
    """What `votebound.bound` returns, which is what `bound --json` prints."""

    task: str
    method: str
    committee: list[str]
    flipped: list[str]
    worst_case_error: float | None
    certified_error: float | None
    confidence: float
    audit_rows: int
    audit_errors: int | None
    lps_solved: int
    notes: list[str]
    best_committee: list[str] | None
    by_class: list[dict[str, Any]] | None
    cost: None
    frontier: None
    rates_alone: dict[str, float] | None


@dataclass(frozen=True)
class Inspection:
    task: Task

    def labeler_rows(self) -> list[dict[str, Any]]:
        """Return the fields of `inspect --json` for each labeler."""
        rows = []
        for each in profiles(self.task):
            error, low, high = error_interval(each.gold_errors, each.gold_votes, LABELER_CONFIDENCE)
            rows.append(to_json(each) | {"error": error, "error_low": low, "error_high": high})
        return rows


@dataclass(frozen=True)
class DrawnSample:
    """The table that a person is to fill in."""

    columns: Labels
    notes: Sequence[Note]
    source: Any  # the votes as they were given
    items: int
    rows: Sequence[int]


@dataclass(frozen=True)
class Predictions:
    """A saved rule's labels for new items."""

    columns: Labels
    notes: Sequence[Note]
    source: Any  # the votes as they were given
    saved: SavedRule
    drift: Drift


@dataclass(frozen=True)
class Bound:
    """The limits on a committee that the user named."""

    task: str
    result: Result
    rates_alone: Any  # a `RatesAlone`, or None; its module is slow to import

    def fields(self) -> BoundResult:
        alone = None if self.rates_alone is None else asdict(self.rates_alone)
        fields: Any = {"task": self.task, **summary(self.result), "rates_alone": alone}
        return fields


@dataclass(frozen=True)
class Check:
    """How a saved rule does on new items."""

    task: str
    items: int
    grouped: bool
    drift: Drift | None  # None if the rule is too old to remember how its members vote
    certificate: Certificate
    max_error: float | None
    earlier_limit: float | None  # the rule's own certificate
    has_gold: bool
    notes: tuple[Note, ...]

    @property
    def member_changed(self) -> bool:
        return self.drift is not None and bool(self.drift.changed)

    @property
    def passed(self) -> bool:
        """Whether the command exits with 0."""
        if self.max_error is None:
            return not self.member_changed
        return self.verdict == "passed"

    @property
    def verdict(self) -> CheckVerdict:
        if self.member_changed:
            return "failed"
        if not self.has_gold:
            return "inconclusive" if self.drift is None else "no_drift"
        if self.max_error is None:
            return error_verdict(self.certificate, self.earlier_limit, must_prove=False)
        return error_verdict(self.certificate, self.max_error, must_prove=True)

    @property
    def labels_needed(self) -> int | None:
        """About how large a fresh sample would settle an inconclusive check, if any would."""
        if self.verdict != "inconclusive" or self.max_error is None:
            return None
        return sample_size_to_decide(self.certificate, self.max_error)

    def fields(self) -> CheckResult:
        on_drift = () if self.drift is None else self.drift.notes
        return CheckResult(
            task=self.task,
            passed=self.passed,
            verdict=self.verdict,
            labels_needed=self.labels_needed,
            drifted=None if self.drift is None else list(self.drift.changed),
            certified_error=self.certificate.certified_error,
            confidence=self.certificate.confidence,
            audit_rows=self.certificate.audit_rows,
            audit_errors=self.certificate.audit_errors,
            by_class=to_json(list(self.certificate.by_class)) or None,
            notes=[each.text() for each in (*on_drift, *self.notes)],
        )
