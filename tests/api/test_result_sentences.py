"""A summary speaks of committees and methods only where the reader has a use for them."""

import pytest

from tests.tables import make_task
from votebound.views.result import result_section
from votebound_core.selection import select
from votebound_core.settings import Settings


def summary(errors, missing=0, **options):
    task = make_task(errors, 2000, 400, shared=0, missing=missing)[0]
    result = select(task, Settings(**options))
    paragraphs = result_section("task", result).paragraphs
    return result, " ".join(f"{label}: {text}" for label, text in paragraphs)


@pytest.mark.parametrize("method", ["auto", "cascade"])
def test_one_labeler_is_compared_only_with_a_constant_answer(method):
    _, text = summary([0.1], method=method)
    assert "With 95% confidence at most" in text and "always answering" in text
    for noise in ("Method", "committee", "majority", "best single", "weighted", "Cancel"):
        assert noise not in text


def test_a_committee_far_behind_is_named_only_to_one_who_gave_its_size():
    result, text = summary([0.3] * 21)
    assert result.best_committee.shortfall > 0.02
    assert "tied" in {note.code for note in result.notes}
    assert "Weighted vote of 21" in text and "plain majority" in text
    assert "committee" not in text and "Method" not in text
    assert "The best committee is" in summary([0.3] * 21, max_size=3)[1]


def test_a_committee_close_behind_is_named():
    result, text = summary([0.25] * 13)
    assert result.rule.method == "weighted" and result.best_committee.shortfall < 0.02
    assert "Method: weighted, because" in text and "The best committee is" in text


def test_a_crowd_is_not_compared_with_a_committee_or_one_of_its_voters():
    _, text = summary([0.2] * 30, missing=0.85)
    assert "plain majority" in text
    assert "committee" not in text and "best single" not in text


def test_a_rule_is_not_its_own_rival():
    result, text = summary([0.02, 0.4, 0.4])
    assert result.rule.members == ("l0",)
    assert "plain majority" in text and "best single" not in text
    result, text = summary([0.1] * 3)
    assert len(result.rule.members) == 3
    assert "best single" in text and "plain majority" not in text
