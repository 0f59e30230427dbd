"""Quoted limits on the labelers' errors in place of gold."""

from dataclasses import replace

import pytest

from tests.tables import codes, make_task, task_of
from votebound_core.errors import InputError
from votebound_core.selection import select
from votebound_core.settings import Settings


@pytest.mark.parametrize(
    ("method", "classes", "missing"),
    [("auto", 2, 0), ("auto", 3, 0.1), ("triple", 2, 0.1), ("pairwise", 2, 0)],
)
def test_true_quotes_give_a_true_bound(method, classes, missing):
    task, truth = make_task([0.1, 0.1, 0.12, 0.3, 0.3], 1000, 0, classes, missing, shared=0)
    stated_errors = ((task.votes >= 0) & (task.votes != truth[:, None])).mean(axis=0) + 0.002
    result = select(replace(task, stated_errors=tuple(stated_errors)), Settings(method))
    error = (result.rule.predict(result.rule.evidence_in(task))[0] != truth).mean()
    assert error <= result.worst_case_error < 0.25
    assert len(result.rule.members) > 1
    assert result.certificate.certified_error is None


def test_any_gold_then_goes_to_the_certificate():
    task, _ = make_task([0.1] * 3)
    result = select(replace(task, stated_errors=(0.2, 0.2, None)), Settings())
    assert result.certificate.audit_rows == 120
    assert codes(result)["unquoted"] == {"labelers": ["l2"]}


def test_two_contradicted_quotes_are_named():
    task, _ = make_task([0.1, 0.3, 0.3], gold=0, shared=0)
    with pytest.raises(InputError, match="l1 and l2 cannot both hold"):
        select(replace(task, stated_errors=(0.5, 0.05, 0.05)), Settings())


def test_quotes_that_fail_only_together_are_named():
    # Each two disagree on every row, which quotes of a half allow. But two of three must be wrong.
    task = task_of([[0, 1, 2, 0], [1, 2, 0, 1]] * 5, [-1] * 10, classes=3)
    with pytest.raises(InputError, match="l0, l1, l2 cannot all hold"):
        select(replace(task, stated_errors=(0.55, 0.55, 0.55, 1.0)), Settings())
