"""Using a saved rule on new items: labeling them, and checking that the rule still fits."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from votebound.options import (
    NOT_FOR_CHECK,
    NOT_FOR_PREDICT,
    as_source,
    from_keywords,
    split_keywords,
)
from votebound.values import labels_frame, with_index_of
from votebound_core.certificates.audit import Certificate, certify_unchanged
from votebound_core.certificates.learned import reuses_gold
from votebound_core.certificates.verdicts import CheckVerdict, error_verdict, sample_size_to_decide
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, cast_votes
from votebound_core.drift import Drift, find_drift
from votebound_core.errors import DriftWarning, InputError, worded_for_python
from votebound_core.notes import Note, note
from votebound_core.records import to_json
from votebound_core.rules.labels import Labels, label_task
from votebound_core.saved_rule import SavedRule, read_rule
from votebound_core.settings import Settings, as_share
from votebound_core.wording import in_python
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_votes


@worded_for_python()
def predict(rule: Any, table: Any, probabilities: bool = False, **options: Any) -> Any:
    """Label a table with a saved rule or a fitted classifier, and return a data frame of labels.

    With a cascade, a row that needs a member whose column is absent is left `pending`.
    """
    saved, [reading] = _saved(rule), split_keywords(options, ReadOptions, without=NOT_FOR_PREDICT)
    labels, notes, drift = label_new_items(saved, as_source(table), reading, probabilities)
    warn_of_drift(drift)
    fitted = saved.findings.python
    frame = labels_frame(labels, saved.rule.classes, notes, fitted.classes if fitted else None)
    return with_index_of(table, frame, len(frame))


def label_new_items(
    saved: SavedRule, source: Any, reading: ReadOptions, probabilities: bool
) -> tuple[Labels, list[Note], Drift]:
    rule, reading = saved.rule, reading.like(saved.reading)
    in_turn = rule.method == "cascade"
    task = read_votes(source, reading, rule.members, rule.classes, may_be_absent=in_turn)
    drift = watch(saved, task)
    notes = [*task.notes, *([] if rule.has_probabilities else [note("no_probabilities")])]
    labels = label_task(rule, task, probabilities)
    fallen_back = [row for row, source in enumerate(labels["source"]) if source == "fallback"]
    voters = cast_votes(task.votes[np.array(fallen_back, dtype=int)])[0]
    if count := len(fallen_back) - len(np.unique(voters)):
        notes.append(note("no_member_votes", count=count))
    return labels, notes, drift


def watch(saved: SavedRule, task: Task) -> Drift:
    """Compare new votes with the rule's memory of its members. Refuse if one has fallen silent."""
    drift = (
        find_drift(saved.findings.reference, saved.rule, task)
        if saved.findings.reference
        else Drift()
    )
    if drift.silent:
        causes = " ".join(drift.changed[member].text() for member in drift.silent)
        unasked = " If a member has not been asked yet, leave its column out of the table."
        raise InputError(
            f"{causes} The labels would not be those that were certified. Fill in those votes, or "
            "choose a new rule, leaving that labeler out with `--ignore NAME`."
            + (unasked if saved.rule.method == "cascade" else "")
        )
    return drift


def warn_of_drift(drift: Drift) -> None:
    if drift.notes:
        warnings.warn(" ".join(map(Note.python_text, drift.notes)), DriftWarning, stacklevel=4)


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
    def within_limit(self) -> bool:
        limit = self.certificate.certified_error
        return self.max_error is None or (limit is not None and limit <= self.max_error)

    @property
    def passed(self) -> bool:
        return self.within_limit and not (self.drift and self.drift.changed)

    @property
    def verdict(self) -> CheckVerdict:
        if self.drift and self.drift.changed:
            return "failed"
        if not self.has_gold:
            return "inconclusive" if self.drift is None else "no_drift"
        allowed = self.earlier_limit if self.max_error is None else self.max_error
        return error_verdict(self.certificate, allowed, must_prove=self.max_error is not None)

    @property
    def labels_needed(self) -> int | None:
        """About how large a fresh sample would settle an inconclusive check, if any would."""
        if self.verdict != "inconclusive" or self.max_error is None:
            return None
        return sample_size_to_decide(self.certificate, self.max_error)

    def fields(self) -> dict[str, Any]:
        """Return the fields of `check --json`."""
        certificate = self.certificate
        return {
            "task": self.task,
            "passed": self.passed,
            "verdict": self.verdict,
            "labels_needed": self.labels_needed,
            "drifted": None if self.drift is None else list(self.drift.changed),
            "certified_error": certificate.certified_error,
            "confidence": certificate.confidence,
            "audit_rows": certificate.audit_rows,
            "audit_errors": certificate.audit_errors,
            "by_class": to_json(list(certificate.by_class)) or None,
            "notes": [
                each.text() for each in (*(self.drift.notes if self.drift else ()), *self.notes)
            ],
        }


@worded_for_python()
def check(
    rule: Any,
    table: Any,
    max_error: float | str | None = None,
    *,
    confidence: float = Settings.confidence,
    random_gold: bool = False,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """Test a saved rule or a fitted classifier on new items. Return what `check --json` prints."""
    [reading] = split_keywords(options, ReadOptions, without=NOT_FOR_CHECK)
    given = {"confidence": confidence, "random_gold": random_gold, "seed": seed}
    settings, limit = from_keywords(Settings, given), as_share("max-error", max_error)
    fields = check_rule(_saved(rule), as_source(table), settings, reading, limit).fields()
    return fields | {"notes": list(map(in_python, fields["notes"]))}


def check_rule(
    saved: SavedRule, source: Any, settings: Settings, reading: ReadOptions, max_error: float | None
) -> Check:
    rule = saved.rule
    reading = replace(reading.like(saved.reading), rule_group=saved.findings.group)
    task = read_votes(source, reading, rule.members, rule.classes, with_gold=True)
    has_gold = bool((task.gold != NONE).any())
    if max_error is not None and not has_gold:
        raise InputError("`--max-error` needs gold labels, in a column `label` or from `--gold`")
    drift = find_drift(saved.findings.reference, rule, task) if saved.findings.reference else None
    certificate = _certificate(saved, task, settings)
    notes = (*([] if drift else [note("no_habits")]), *certificate.notes, *task.notes)
    return Check(
        task=task.name,
        items=len(task.gold),
        grouped=task.groups is not None,
        drift=drift,
        certificate=certificate,
        max_error=max_error,
        earlier_limit=saved.findings.certified_error,
        has_gold=has_gold,
        notes=notes,
    )


def _certificate(saved: SavedRule, task: Task, settings: Settings) -> Certificate:
    # The estimator knows the rows that it learned from by position, even if they have ids.
    forms = (task, replace(task, ids=None))
    if (task.gold == NONE).all():
        why = note("check_without_gold")
    elif saved.findings.is_for_groups and task.groups is None:
        why = note("groups_not_named", column=saved.findings.group or "that is known to hold them")
    elif any(reuses_gold(saved.findings.learned_rows, saved.rule, form) for form in forms):
        why = note("gold_reused")
    else:
        return certify_unchanged(task, settings, saved.rule)
    return Certificate(confidence=settings.confidence, notes=(why,))


def _saved(rule: Any) -> SavedRule:
    source = as_source(rule)
    if isinstance(source, Path):
        return read_rule(source)
    if not hasattr(rule, "saved_rule_"):
        raise InputError("the rule must be the path of a saved rule, or a fitted classifier")
    return rule.saved_rule_
