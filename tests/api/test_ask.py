"""`ask` watches its labelers: outages, changed votes, and votes in another order."""

import warnings
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from msgspec import structs

from tests.tables import make_frame
from votebound import CommitteeClassifier, DriftWarning, InputError

ERRORS, NAMES = [0.1, 0.12, 0.14], ["l0", "l1", "l2"]
NEW = make_frame(ERRORS, 2000, shared=0, seed=1)[0]
OPTIONS = {
    "committee": {"method": "joint", "min_size": 3},
    "weighted": {"method": "weighted"},
    "cascade": {"method": "cascade"},
}
pytestmark = pytest.mark.filterwarnings("error::votebound.DriftWarning")


@cache
def saved(kind, missing):
    old = make_frame(ERRORS, 2000, 400, shared=0, missing=missing)[0]
    return CommitteeClassifier(**OPTIONS[kind]).fit(old[NAMES], old["label"]).saved_rule_


def fitted(kind="committee", missing=0.0, version=3):
    """A fresh classifier, with only the habits that a rule of this format version has."""
    rule = saved(kind, missing)
    habits = rule.findings.reference
    if version < 3:
        habits = structs.replace(habits, in_turn=None) if version == 2 else None
    findings = structs.replace(rule.findings, reference=habits)
    return CommitteeClassifier.from_saved(structs.replace(rule, findings=findings))


def lookups(table):
    columns = {name: table[name].to_numpy() for name in NAMES}
    return {name: lambda rows, votes=votes: votes[rows] for name, votes in columns.items()}


class Failing:
    """A member that gives `value` once it has sold `after` votes, until it is mended."""

    def __init__(self, votes, after, value):
        self.votes, self.after, self.value = votes.tolist(), after, value
        self.sold, self.failed = Counter(), 0

    def __call__(self, rows):
        for row in rows:
            works = self.after is None or len(self.sold) < self.after
            self.sold.update([row] if works else [])
            self.failed += not works
            yield self.votes[row] if works else self.value


@pytest.mark.parametrize("value", [None, "Error 429", "Too many requests"])
@pytest.mark.parametrize(
    ("kind", "at", "after", "size"),
    [
        ("committee", 0, 0, 100),
        ("committee", 1, 130, 1),
        ("committee", 2, 190, 100),
        ("committee", 1, 250, None),
        ("weighted", 2, 0, None),
        ("weighted", 1, 1950, 100),
        ("cascade", 1, 70, 7),
    ],
)
def test_an_outage_stops_the_asking_and_only_its_items_are_asked_again(
    kind, at, after, size, value
):
    model, items = fitted(kind), np.arange(300 if size == 1 else 2000)
    name = model.committee_[at]
    member = Failing(NEW[name], after, value)
    labelers = lookups(NEW) | {name: member}
    for attempt in (1, 2):
        with pytest.raises(InputError, match=rf"{name} seems to be out of|'{name}' often gives"):
            model.ask(items, labelers, size)
        assert member.failed <= attempt * (2 * (size or 1000) + 40)
    assert not any(model.asked_.calls[later] for later in model.committee_[at + 1 :])
    member.after = None
    assert model.ask(items, labelers, size).tolist() == model.predict(NEW[: len(items)]).tolist()
    assert set(member.sold.values()) == {1}
    assert model.asked_.calls[name] == model.asked_.asked[:, at].sum() + member.failed
    assert all(model.asked_.calls[earlier] == len(items) for earlier in model.committee_[:at])


@pytest.mark.parametrize(
    ("missing", "version", "name", "after", "most"),
    [
        (0.5, 3, "l0", 0, 200),
        (0.5, 3, "l0", 700, 200),
        (0.3, 3, "l2", 0, 200),
        (0.0, 2, "l2", 0, 200),
        (0.0, 1, "l1", 0, 300),
        (0.0, 1, "l1", 700, 200),
    ],
)
def test_an_outage_is_seen_in_a_member_that_abstains_and_under_an_older_rule(
    missing, version, name, after, most
):
    new = make_frame(ERRORS, 2000, shared=0, missing=missing, seed=1)[0]
    member = Failing(new[name], after, None)
    with pytest.raises(InputError, match=f"{name} seems to be out of service"):
        fitted(missing=missing, version=version).ask(np.arange(2000), lookups(new) | {name: member})
    assert member.failed <= most


@pytest.mark.parametrize("kept", [[], [500, 1999]], ids=["few items", "a vote now and then"])
def test_what_predict_refuses_as_silence_is_an_outage(kept):
    model, items = fitted(), np.arange(2000 if kept else 8)
    silent = NEW.assign(l0=NEW["l0"].where(NEW.index.isin(kept)))
    with pytest.raises(InputError, match="l0 seems to be out of service"):
        model.ask(items, lookups(silent), None)
    assert model.ask(items, lookups(NEW)).tolist() == model.predict(NEW[: len(items)]).tolist()
    assert model.asked_.calls["l0"] == 2 * len(items) - len(kept)


def test_a_member_that_really_has_no_votes_can_be_let_through():
    with pytest.warns(DriftWarning, match="l0 has fallen silent"):
        labels = fitted().ask(np.arange(2000), lookups(NEW.assign(l0=None)), stop_at_outage=False)
    assert len(labels) == 2000


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("voted_first", [True, False])
def test_a_member_that_abstains_on_a_long_stretch_of_sorted_items_is_no_outage(
    version, voted_first
):
    new = make_frame(ERRORS, 2000, shared=0, missing=0.7, seed=1)[0]
    model = fitted("weighted", 0.7, version)
    new = new.sort_values("l1", na_position="last" if voted_first else "first")
    assert model.ask(np.arange(2000), lookups(new)).tolist() == model.predict(new).tolist()


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("missing", [0.0, 0.05, 0.8])
def test_unchanged_members_raise_no_alarm(missing, version):
    for seed in range(1, 9):
        new = make_frame(ERRORS, 2000, shared=0, missing=missing, seed=seed)[0]
        model = fitted(missing=missing, version=version)
        assert model.ask(np.arange(2000), lookups(new), 250).tolist() == model.predict(new).tolist()


def changed(name, how):
    hit = np.random.default_rng(3).random(len(NEW)) < 0.3
    other = {"noisy": NEW[name].map({"ham": "spam", "spam": "ham"}), "patchy": None}
    return NEW.assign(**{name: "ham" if how == "stuck" else NEW[name].mask(hit, other[how])})


@pytest.mark.parametrize(
    ("kind", "version", "at", "how"),
    [
        *((kind, 3, at, "patchy") for kind in OPTIONS for at in (0, 2)),
        *((kind, 3, 1, "noisy") for kind in OPTIONS),
        ("committee", 3, 2, "stuck"),
        ("committee", 2, 0, "noisy"),
        ("committee", 2, 2, "patchy"),
    ],
)
def test_changed_votes_give_a_warning_that_names_the_member(kind, version, at, how):
    model = fitted(kind, version=version)
    name = model.committee_[at]
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.ask(np.arange(2000), lookups(changed(name, how)))
    [warning] = caught
    assert (warning.category, warning.filename) == (DriftWarning, __file__)
    assert name in str(warning.message)


def shuffled(series):
    return series.sample(frac=1, random_state=0)


BY_ID = NEW.set_index("id")
SHUFFLED = shuffled(NEW)
MATCHED = {  # the items, and a member's function
    "by index": (SHUFFLED, lambda batch, name: batch[name].sort_index()),
    "dict by index": (BY_ID, lambda batch, name: shuffled(batch[name]).to_dict()),
    "fresh index": (BY_ID, lambda batch, name: pd.Series(batch[name].tolist())),
    "repeated index": (NEW.set_axis([7, 8] * 1000), lambda batch, name: batch[name]),
    "by column": (NEW, lambda batch, name: shuffled(batch.set_index("id")[name])),
    "by value": (NEW["id"], lambda batch, name: shuffled(BY_ID.loc[batch, name])),
    "by item": (NEW["id"].tolist() * 2, lambda batch, name: BY_ID.loc[batch, name].to_dict()),
    "by row number": (SHUFFLED.index.tolist(), lambda rows, name: NEW[name][sorted(rows)]),
    "dict by position": (
        NEW["id"].tolist(),
        lambda batch, name: dict(reversed(list(enumerate(BY_ID.loc[batch, name])))),
    ),
    "polars": (pl.from_pandas(NEW), lambda batch, name: BY_ID.loc[sorted(batch["id"]), name]),
}


@pytest.mark.parametrize("case", MATCHED)
def test_a_series_or_dict_is_matched_by_its_keys(case):
    (items, vote), model = MATCHED[case], fitted()
    labelers = {name: lambda batch, name=name: vote(batch, name) for name in NAMES}
    table = {"by index": SHUFFLED, "by row number": SHUFFLED, "by item": pd.concat([NEW, NEW])}
    size = None if case == "by item" else 300
    assert model.ask(items, labelers, size).tolist() == model.predict(table.get(case, NEW)).tolist()


@pytest.mark.parametrize(
    ("items", "vote"),
    [
        (SHUFFLED, lambda batch: pd.Series(batch["l0"].tolist())),
        (SHUFFLED, lambda batch: batch["l0"].sort_index()),
        (NEW.set_axis([7, 8] * 1000), lambda batch: batch["l0"].sort_index()),
        (NEW.set_axis([7, 8] * 1000), lambda batch: batch["l0"].to_dict()),
        (NEW["id"].tolist(), lambda batch: shuffled(NEW["l0"])),
        (NEW, lambda batch: batch["l0"][1:]),
        (NEW, lambda batch: {"error": 429}),
    ],
)
def test_keys_that_leave_the_order_in_doubt_are_refused(items, vote):
    model = fitted()
    with pytest.raises(InputError, match="cannot be matched with the items; return a list"):
        model.ask(items, dict.fromkeys(NAMES, vote), None)
    assert len(model.asked_.unmatched) == len(vote(items))


def test_no_items_need_no_calls():
    assert fitted().ask([], dict.fromkeys(NAMES, print)).tolist() == []
