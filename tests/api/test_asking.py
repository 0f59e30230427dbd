"""Calling the user's functions: only where needed, and never twice for one vote."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.tables import make_task
from votebound.asking import ask, start_asking
from votebound_core.errors import InputError
from votebound_core.rules.committee import committee_rule
from votebound_core.selection import select
from votebound_core.settings import Settings

TASK = make_task([0.15, 0.2, 0.2, 0.25, 0.25], items=500, missing=0.05)[0]
ITEMS = list(range(500))
MAJORITY = committee_rule(TASK, (0, 1), [0, 1, 2])


def code(member, votes):
    if any(vote not in (-1, 0, 1) for vote in votes):
        raise InputError(f"{member} gave an unknown vote")
    return np.array(votes, dtype=np.int8), np.full(len(votes), np.nan)


class Services(dict):
    """A function for each labeler, and a count of the votes that they have sold."""

    def __init__(self):
        super().__init__({name: self.service(name) for name in TASK.labelers})
        self.sold, self.batches = Counter(), []

    def service(self, name):
        def vote(items):
            rows = np.asarray(items).reshape(len(items), -1)[:, 0].astype(int)
            self.sold.update((name, row) for row in rows.tolist())
            self.batches.append(items)
            return TASK.votes[rows, TASK.labelers.index(name)]

        return vote


def asked(rule, items, services, record=None, **options):
    record = start_asking(rule, items, record)
    evidence = ask(rule, items, services, code, record, **options)
    assert np.array_equal(rule.predict(evidence)[0], rule.predict(rule.evidence_in(TASK))[0])
    return record


def test_a_committee_stops_once_its_majority_is_settled():
    services = Services()
    record = asked(MAJORITY, ITEMS, services, batch_size=200)
    first, second = TASK.votes[:, 0], TASK.votes[:, 1]
    settled = ((first == 1) & (second == 1)) | ((first == 0) | (second == 0)) & (first + second < 1)
    assert record.calls == {"l0": 500, "l1": 500, "l2": (~settled).sum()}
    assert record.batches == {"l0": 3, "l1": 3, "l2": 1}
    assert services.sold.total() == record.asked.sum() == sum(record.calls.values())


@pytest.mark.parametrize("method", ["cascade", "weighted"])
def test_the_calls_are_those_that_the_rule_counted_on(method):
    result = select(TASK, Settings(method=method, audit=0))
    record = asked(result.rule, ITEMS, Services(), batch_size=None)
    shares = result.costs.reached if result.costs else [1] * len(result.rule.members)
    assert list(record.calls.values()) == pytest.approx([500 * share for share in shares])
    assert set(record.batches.values()) == {1}


@pytest.mark.parametrize(
    "items",
    [
        tuple(ITEMS),
        np.array(ITEMS),
        np.column_stack([ITEMS, np.full(500, np.nan)]),
        pd.Series(ITEMS, index=ITEMS[::-1]),
        pd.DataFrame({"row": ITEMS, "text": "words", "empty": np.nan}, index=[7] * 500),
        pa.array(ITEMS),
    ],
    ids=lambda items: type(items).__name__,
)
def test_each_function_gets_the_same_kind_of_items(items):
    services = Services()
    record = asked(MAJORITY, items, services)
    assert {type(batch) for batch in services.batches} == {type(items)}
    assert record.is_for(MAJORITY, items)
    assert not record.is_for(MAJORITY, items[::-1])


def down(vote, items):
    raise ConnectionError


def interrupted(vote, items):
    yield from vote(items[:10])
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("fault", "error"), [(down, ConnectionError), (interrupted, KeyboardInterrupt)]
)
def test_a_failed_call_loses_nothing(fault, error):
    services, record = Services(), start_asking(MAJORITY, ITEMS)
    vote = services["l1"]
    failing = services | {"l1": lambda items: fault(vote, items) if 250 in items else vote(items)}
    with pytest.raises(error):
        ask(MAJORITY, ITEMS, failing, code, record)
    assert np.array_equal(record.votes[:200, :2], TASK.votes[:200, :2])
    assert asked(MAJORITY, list(ITEMS), services, record) is record
    assert set(services.sold.values()) == {1}
    assert sum(record.calls.values()) == services.sold.total()


def test_only_the_vote_that_could_not_be_read_is_bought_again():
    services, record = Services(), start_asking(MAJORITY, ITEMS)
    garbled = services | {"l0": lambda items: ["?", *services["l0"](items)[1:]]}
    with pytest.raises(InputError, match="unknown vote"):
        ask(MAJORITY, ITEMS, garbled, code, record)
    assert record.raw[0][0] == "?"
    asked(MAJORITY, ITEMS, services, record)
    assert [vote for vote, times in services.sold.items() if times > 1] == [("l0", 0)]


def test_votes_are_reused_only_for_the_same_unfinished_items():
    items = [{"text": "a"}, {"text": "b"}]
    record = start_asking(MAJORITY, items)
    assert start_asking(MAJORITY, [dict(item) for item in items], record) is record
    items[1]["text"] = "c"
    assert start_asking(MAJORITY, items, record) is not record
    finished = asked(MAJORITY, ITEMS, Services())
    finished.finished = True
    assert start_asking(MAJORITY, ITEMS, finished) is not finished


@pytest.mark.parametrize("returned", [None, "01", [0], [0, 1, 1], {0, 1}, np.eye(2)])
def test_a_function_must_return_one_vote_for_each_item(returned):
    labelers = dict.fromkeys(MAJORITY.members, lambda items: returned)
    with pytest.raises(InputError, match=r"l0 returned .* a list of 2 votes"):
        ask(MAJORITY, [0, 1], labelers, code, start_asking(MAJORITY, [0, 1]))


def test_mistakes_are_caught_before_any_call():
    services = Services()
    for items in ("one text", iter(ITEMS), set(ITEMS)):
        with pytest.raises(InputError, match="items must be"):
            asked(MAJORITY, items, services)
    with pytest.raises(InputError, match="batch_size"):
        asked(MAJORITY, ITEMS, services, batch_size=0)
    with pytest.raises(InputError, match="a function for l2"):
        asked(MAJORITY, ITEMS, services | {"l2": None})
    assert not services.sold
