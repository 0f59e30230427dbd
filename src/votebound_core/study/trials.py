"""Hiding a task's labels, and scoring methods on what was hidden."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from votebound_core.data.profiles import gold_record
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Ints, Votes
from votebound_core.errors import InputError, NotApplicableError
from votebound_core.result import Result
from votebound_core.rules.cascade import CascadeRule
from votebound_core.rules.weighted import WeightedRule
from votebound_core.settings import COMMITTEE_METHODS, Settings
from votebound_core.study.design import BASELINES, CASCADE, Score, Trial


@dataclass(frozen=True, eq=False)
class Split:
    task: Task  # all the votes, and only the gold that the methods may see
    test: Ints
    truth: Codes  # of the test rows


def require_labels(task: Task) -> None:
    if not task.labelers:
        raise InputError("a study compares ways to combine labelers, and there is no labeler")
    if missing := int((task.gold == NONE).sum()):
        raise InputError(
            f"a study needs the true class of every row, and {missing:,} of {len(task.gold):,} "
            "rows have none"
        )


def split(task: Task, trial: Trial) -> Split:
    """Draw a trial's gold and test rows. Every method gets the same ones for a seed."""
    pool = np.random.default_rng(trial.seed).permutation(len(task.gold))
    test = None
    if trial.halves:  # every other row of each class, in random order
        test = pool[np.argsort(task.gold[pool], kind="stable")][1::2]
        pool = pool[~np.isin(pool, test)]
    if trial.gold.endswith("%"):
        count = max(1, round(len(pool) * float(trial.gold[:-1]) / 100))
    else:
        count = int(trial.gold)
    if test is None:
        test = pool[count:]
    if count > len(pool) or not len(test):
        raise InputError(f"{len(task.gold):,} rows are too few for {count:,} gold and a test set")
    gold = np.full_like(task.gold, NONE)
    gold[pool[:count]] = task.gold[pool[:count]]
    prices = task.prices if trial.method == CASCADE else None  # they would make `default` a cascade
    hidden = replace(task, gold=gold, audit=None, gold_moved=True, prices=prices)
    return Split(hidden, test, task.gold[test])


def score_result(rows: Split, trial: Trial, settings: Settings, result: Result) -> Score:
    rule, evidence = result.rule, result.rule.evidence_in(rows.task, rows.test)
    cost = None
    if isinstance(rule, CascadeRule):
        cost = rule.mean_cost(rule.reached(evidence.recoded(rule.order)))
    return replace(
        _scored(_blank(trial.method, trial, settings), rows, rule.predict(evidence)[0]),
        cost=cost,
        worst_case_error=result.worst_case_error,
        certified_error=result.certificate.certified_error,
        committee_size=None if isinstance(rule, WeightedRule) else len(rule.members),
    )


def score_baselines(rows: Split, trial: Trial, settings: Settings) -> list[Score]:
    task = rows.task
    scores = []
    for name, baseline in _baselines().items():
        blank = _blank(name, trial, settings)
        try:
            answers = baseline(task.votes, task.gold, max(2, len(task.classes)))
        except InputError as error:
            scores.append(_failed(blank, error))
        else:
            scores.append(_scored(blank, rows, answers[rows.test]))
    return scores


def unanswered(trial: Trial, settings: Settings, error: InputError) -> list[Score]:
    """Return the scores of a trial whose method does not apply, or found nothing."""
    methods = list(_baselines()) if trial.method == BASELINES else [trial.method]
    return [_failed(_blank(method, trial, settings), error) for method in methods]


def _baselines() -> Mapping[str, Callable[[Votes, Codes, int], Codes]]:
    from votebound_core.study import baselines  # slow to import, and only a study needs them

    return baselines.BASELINES


def _failed(blank: Score, error: InputError) -> Score:
    return replace(blank, note=error.message, applies=not isinstance(error, NotApplicableError))


def _blank(method: str, trial: Trial, settings: Settings) -> Score:
    estimator = settings.estimator if method in COMMITTEE_METHODS else None
    return Score(method, estimator, trial.gold, trial.seed)


def _scored(blank: Score, rows: Split, answers: Codes) -> Score:
    return replace(
        blank,
        gold_rows=int((rows.task.gold != NONE).sum()),
        test_rows=len(rows.test),
        accuracy=float((answers == rows.truth).mean()),
    )


def potential(task: Task) -> float:
    """The paper's committee potential: the sum of (p - 1/2) ln(p / (1 - p)) over accuracies p."""
    cast, wrong = gold_record(task.votes, task.gold)
    right, cast = (cast - wrong)[cast > 0], cast[cast > 0]
    # Half a mistake keeps a perfect labeler's term finite.
    accuracy = np.clip(right, 0.5, cast - 0.5) / cast
    return float(((accuracy - 0.5) * np.log(accuracy / (1 - accuracy))).sum())
