"""Certifying a rule's error on the audit rows, and comparing it with an error that is allowed.

docs/certificates.md has the proofs.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, floor, log10
from typing import Literal

import numpy as np
from msgspec import Struct, structs

from votebound_core.certificates.binomial import lower_limit, upper_limit
from votebound_core.certificates.classes import ClassFigures, class_figures, likely_classes
from votebound_core.certificates.groups import group_limit, shared_groups
from votebound_core.certificates.randomness import why_content_differs, why_not_random
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Ints, tally
from votebound_core.notes import Note, note
from votebound_core.rules.rule import Rule, with_classes_of
from votebound_core.settings import Settings

Verdict = Literal["withheld", "none", "useless", "weak", "certified"]
CheckVerdict = Literal["passed", "failed", "inconclusive", "no_drift"]

WEAK_FROM = 1 / 3  # a limit this high is poor news, however many classes there are
POWER = 0.8  # the probability with which an advised sample settles a check
LARGEST_SAMPLE = 100_000
GROWTH = 1.1  # each sample size that is tried is this many times the one before


class Certificate(Struct, frozen=True, kw_only=True):
    """How the rule did on the audit rows. It is stored, so a new field needs a default."""

    certified_error: float | None = None
    confidence: float
    audit_rows: int = 0
    audit_errors: int | None = None
    audit_skipped: int = 0  # those of the rows and of the errors that a person left unanswered
    error_low: float | None = None  # the error is at least this, with the same confidence
    audit_groups: int | None = None  # where set, the limit is on the mean error of new groups
    useless: bool = False  # the limit is no better than guessing
    notes: tuple[Note, ...] = ()
    class_errors: tuple[tuple[str, int, int], ...] = ()  # class, audit rows, errors
    rivals: tuple[tuple[str, int], ...] = ()  # other ways to label, with their audit errors
    by_class: tuple[ClassFigures, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """Say in one word how good the news is."""
        if self.certified_error is None:
            return "withheld" if self.audit_rows else "none"
        if self.useless:
            return "useless"
        weak = self.certified_error >= min(WEAK_FROM, self.best_constant()[1])
        return "weak" if weak else "certified"

    def best_constant(self) -> tuple[str, float]:
        """Return the audit's commonest class, and the audit error of always answering that."""
        name, rows, _ = max(self.class_errors, key=lambda each: each[1], default=("", 0, 0))
        return name, 1 - rows / max(1, self.audit_rows)


def certify(
    task: Task, settings: Settings, rule: Rule, rivals: dict[str, Rule], counts: Ints
) -> Certificate:
    """Certify `rule`. The rivals are scored for the reader alone, and never replace it.

    `counts` is the tally of the task's votes, or `likely_classes` in its place.
    """
    assert task.audit is not None, "the audit rows must be drawn first"
    rows = np.flatnonzero(task.drawn() & task.audit)
    audit = task.with_evidence(task.evidence[rows], gold=task.gold[rows])
    answers = _answers(rule, audit)
    bias = why_not_random(task, settings)
    if not bias and rule.uses_content:
        bias = why_content_differs(task, settings)
    notes = [bias] if bias else []
    if not len(rows):
        certificate = Certificate(confidence=settings.confidence)
        notes.insert(0, note("too_little_gold" if settings.audit else "no_audit"))
    else:
        certificate = _scored(audit, answers, rule, rivals, settings.confidence)
        if task.groups is not None:
            groups = len(np.unique(task.groups[rows]))
            certificate = structs.replace(certificate, audit_groups=groups)
        if not bias:
            certificate = _with_limit(certificate, task, rows, answers, settings.seed)
        notes += [*_skipped_rows(task, certificate), *_limit_notes(certificate)]
        notes += _absent_classes(task)
    by_class: tuple[ClassFigures, ...] = ()
    if not bias and (task.gold != NONE).any():
        if shared_groups(task) is None:
            by_class = class_figures(task, counts, audit.gold, answers, settings.confidence)
        else:
            notes.append(note("no_class_figures_for_groups"))
    return structs.replace(certificate, notes=tuple(notes), by_class=by_class)


def certify_unchanged(task: Task, settings: Settings, rule: Rule) -> Certificate:
    """Certify a saved rule on all of a task's gold, none of which it may have learned from."""
    task = replace(with_classes_of(rule, task), audit=task.drawn())
    counts = (
        likely_classes(task, rule)
        if rule.reads_more_than_votes
        else tally(task.votes, len(task.classes))
    )
    return certify(task, settings, rule, {}, counts)


def _answers(rule: Rule, task: Task) -> Codes:
    return rule.predict(rule.evidence_in(task))[0] if len(task.gold) else task.gold


def _scored(
    audit: Task, answers: Codes, rule: Rule, rivals: dict[str, Rule], confidence: float
) -> Certificate:
    """Count the errors on a task that holds just the audit rows.

    A row with no answer counts as an error of every rule, since it may be one.
    """
    n_classes = len(audit.classes)
    wrong = answers != audit.gold
    answered = audit.gold != NONE
    rows = np.bincount(audit.gold[answered], minlength=n_classes).tolist()
    errors = np.bincount(audit.gold[wrong & answered], minlength=n_classes).tolist()
    others = [(name, _answers(rival, audit) != audit.gold) for name, rival in rivals.items()]
    others.append((f"always answering {rule.answers[0]}", audit.gold != rule.order[0]))
    return Certificate(
        confidence=confidence,
        audit_rows=len(wrong),
        audit_errors=int(wrong.sum()),
        audit_skipped=int((~answered).sum()),
        class_errors=tuple(zip(audit.classes, rows, errors, strict=True)),
        rivals=tuple((name, int(missed.sum())) for name, missed in others),
    )


def _with_limit(
    scored: Certificate, task: Task, rows: Ints, answers: Codes, seed: int
) -> Certificate:
    wrong = answers != task.gold[rows]
    known_wrong = wrong & (task.gold[rows] != NONE)
    groups, confidence = shared_groups(task), scored.confidence
    if groups is None:
        limit = upper_limit(int(wrong.sum()), len(rows), confidence)
        low = lower_limit(int(known_wrong.sum()), len(rows), confidence)
    else:
        limit = group_limit(wrong, groups[rows], np.bincount(groups), confidence, seed)
        # The limit on the share that is right gives one from below on the error.
        low = 1 - group_limit(~known_wrong, groups[rows], np.bincount(groups), confidence, seed)
    guessing = 1 - 1 / max(2, len(task.classes))
    return structs.replace(scored, certified_error=limit, error_low=low, useless=limit >= guessing)


def _skipped_rows(task: Task, certificate: Certificate) -> Iterator[Note]:
    if task.skipped is not None:
        yield note("rows_skipped", count=int(task.skipped.sum()), audited=certificate.audit_skipped)


def _limit_notes(certificate: Certificate) -> Iterator[Note]:
    limit = certificate.certified_error
    if limit is None:
        return
    answer, constant = certificate.best_constant()
    if certificate.verdict == "useless":
        yield note("useless", limit=limit, rows=certificate.audit_rows)
    elif certificate.verdict == "weak" and limit >= constant:
        yield note("no_better_than_constant", answer=answer, error=constant)
    elif certificate.verdict == "weak":
        yield note("weak", limit=limit)
    if certificate.audit_groups:
        yield note("groups_count_equally", groups=certificate.audit_groups)


def _absent_classes(task: Task) -> Iterator[Note]:
    present = set(np.unique(task.gold).tolist())
    if absent := [name for code, name in enumerate(task.classes) if code not in present]:
        yield note("class_without_gold", classes=absent)


def error_verdict(
    certificate: Certificate, allowed: float | None, must_prove: bool
) -> CheckVerdict:
    """Compare the error with the `allowed` one. It fails only where it is proven to be higher.

    With `must_prove`, it passes only where it is proven to be no higher.
    """
    low, high = certificate.error_low, certificate.certified_error
    if low is None or high is None:
        return "inconclusive"
    if allowed is None:
        return "passed"
    if low > allowed:
        return "failed"
    return "inconclusive" if must_prove and high > allowed else "passed"


def sample_size_to_decide(certificate: Certificate, allowed: float) -> int | None:
    """Return about how many rows, or groups, would probably show on which side the error lies.

    This is a power calculation for the exact binomial test, at the error that the audit found.
    It gives None where no sample of a useful size would tell.
    """
    from scipy.stats import binom  # slow to import

    if certificate.certified_error is None or certificate.audit_errors is None:
        return None
    now = certificate.audit_groups or certificate.audit_rows
    steps = np.arange(1, np.log(LARGEST_SAMPLE / now) / np.log(GROWTH))
    sizes = np.ceil(now * GROWTH**steps).astype(int)
    # A skipped row counts against passing, and does not count toward failing.
    most = certificate.audit_errors / certificate.audit_rows
    least = most - certificate.audit_skipped / certificate.audit_rows
    passes_up_to = binom.ppf(1 - certificate.confidence, sizes, allowed) - 1
    fails_above = binom.ppf(certificate.confidence, sizes, allowed)
    power = np.maximum(binom.cdf(passes_up_to, sizes, most), binom.sf(fails_above, sizes, least))
    enough = sizes[power >= POWER]
    return _two_digits(int(enough[0])) if len(enough) else None


def _two_digits(count: int) -> int:
    unit = 10 ** max(0, floor(log10(count)) - 1)
    return int(ceil(count / unit) * unit)
