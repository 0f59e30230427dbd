"""`estimate` and `sample --by`, on tables as users have them."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import votebound
from votebound import CommitteeClassifier, InputError
from votebound.cli.main import app
from votebound.estimating import EstimateFigure
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

RNG = np.random.default_rng(0)
SYSTEM = RNG.permutation(np.repeat(["big", "mid", "tiny"], [500, 380, 20]))
TRUTH = (RNG.random(900) < np.where(SYSTEM == "big", 0.85, 0.5)).astype(int)
JUDGES = {name: TRUTH ^ (RNG.random(900) < 0.15) for name in "abc"}
TABLE = pd.DataFrame({"id": range(900), "system": SYSTEM, "week": np.arange(900) % 4, **JUDGES})
LONG = TABLE.melt(["id", "system", "week"], var_name="judge", value_name="vote")


def filled(table=TABLE, n=40, **options):
    sample = votebound.sample(table, n, **options)
    return sample.assign(label=TRUTH[sample["id"]]).reset_index(drop=True)


GOLD = filled(by="system")


def figures(table=TABLE, gold=GOLD, **options):
    return votebound.estimate(table, gold=gold, **options).figures


def test_a_sample_takes_turns_between_the_slices():
    assert GOLD["system"].value_counts().to_dict() == {"big": 40, "mid": 40, "tiny": 20}
    assert (GOLD["system"] == SYSTEM[GOLD["id"]]).all()
    for rows in range(1, 61):
        counts = GOLD["system"][:rows].value_counts().reindex(set(SYSTEM), fill_value=0)
        assert np.ptp(counts) <= 1
    more = filled(by="system", gold=GOLD)
    assert len(more) == 80
    assert not set(more["id"]) & set(GOLD["id"])
    assert [each["gold_rows"] for each in figures(gold=[GOLD, more])[:3]] == [80, 80, 20]


def test_the_result_has_each_figure_and_the_sample_names_the_column():
    found = votebound.estimate(TABLE, gold=GOLD, class_=True)
    assert (found.by, found.comparisons, found.notes) == ("system", 3, [])
    assert {tuple(each) for each in found.figures} == {tuple(EstimateFigure.__annotations__)}
    shares = found.shares.set_index("slice")
    truth = pd.Series(TRUTH).groupby(SYSTEM).mean()
    assert ((shares["low"] <= truth) & (truth <= shares["high"])).all()
    assert shares.loc["tiny", "low"] == shares.loc["tiny", "high"]
    lead = found.differences.iloc[0]
    assert list(lead[["slice", "versus", "items", "gold_rows"]]) == ["big", "mid", 880, 80]
    assert lead["estimate"] == pytest.approx(shares["estimate"]["big"] - shares["estimate"]["mid"])
    assert lead["settled"]
    assert [each for each in figures() if each["class"] == "1"] == found.figures


def test_every_layout_gives_the_same_figures():
    expected = figures()
    assert figures(LONG) == expected
    assert (
        figures(TABLE.merge(GOLD[["id", "drawn", "label"]], how="left"), None, by="system")
        == expected
    )
    joined = {name: TABLE[["id", "system", name]].rename(columns={name: "vote"}) for name in "abc"}
    assert figures(joined, join=True) == expected
    typed = TABLE.assign(
        system=TABLE["system"].mask(TABLE["id"] % 9 == 0, TABLE["system"].str.upper() + " ")
    )
    assert figures(typed) == expected


@pytest.mark.parametrize("name", ["new", "class", "task", "judge", "answer"])
def test_the_column_of_slices_has_no_other_role(name):
    table = TABLE.drop(columns=["system", "week"]).assign(**{name: (SYSTEM == "big").astype(int)})
    task = read_task(table, ReadOptions(by=name, gold=filled(table, by=name)))
    assert (task.labelers, task.slices.names) == (("a", "b", "c"), ("0", "1"))


def test_blank_cells_are_a_slice_and_versions_stay_apart():
    table = TABLE.assign(system=pd.Series(SYSTEM).map({"big": "3.1", "mid": None, "tiny": "3.10"}))
    found = figures(table, filled(table, by="system"), class_=1)[:3]
    rows = [(each["slice"], each["items"], each["gold_rows"]) for each in found]
    assert rows == [("3.1", 500, 40), ("3.10", 20, 20), ("", 380, 40)]


def test_a_sample_by_slice_is_no_uniform_one(tmp_path):
    merged = TABLE.merge(GOLD[["id", "drawn", "label"]], how="left")
    votes, model = merged.drop(columns="label"), CommitteeClassifier(labelers="a,b,c")
    rule = CommitteeClassifier().fit(TABLE[["a", "b", "c"]], TRUTH)
    for call in (
        lambda: votebound.select(TABLE, tmp_path / "db", gold=GOLD, jobs=1),
        lambda: votebound.bound(LONG, "a", gold=GOLD),
        lambda: votebound.bound(merged, "a"),
        lambda: votebound.check(rule, TABLE, gold=GOLD),
        lambda: model.fit(votes, merged["label"]),
        lambda: votebound.estimate(TABLE, "week", gold=GOLD),
    ):
        with pytest.raises(InputError, match="each slice of 'system' by itself"):
            call()
    assert votebound.bound(TABLE, "a", gold=GOLD, where="system=big")["audit_rows"] == 20
    with pytest.raises(InputError, match="now has 'mid' there"):
        figures(TABLE.replace({"tiny": "mid"}))


def test_a_sample_of_some_rows_serves_only_those():
    two = ["system=big", "system=mid"]
    gold = filled(by="system", where=two)
    assert [each["gold_rows"] for each in figures(gold=gold)[:3]] == [40, 40, 0]
    with pytest.raises(InputError, match="each slice"):
        votebound.bound(TABLE, "a", gold=gold, where=two)
    gold = filled(by="system", where="week=1")
    assert figures(gold=gold, where="week=1")[0]["gold_rows"] == 40
    with pytest.raises(InputError, match="only from the rows with 'week=1'"):
        figures(gold=gold)


def test_uniform_gold_serves_any_column_unless_it_has_lost_rows():
    gold, table = filled(n=120), TABLE.drop(columns="system")
    assert sum(each["gold_rows"] for each in figures(table, gold, by="week")[:4]) == 120
    with pytest.raises(InputError, match=r"lacks 5 of the rows.* nothing tells their 'week'"):
        figures(table, gold[5:], by="week")


def test_an_unfinished_sample_is_a_smaller_one():
    found = votebound.estimate(TABLE, gold=GOLD.assign(label=GOLD["label"][:30]))
    assert list(found.shares["gold_rows"][:3]) == [10, 10, 10]
    [note] = found.notes
    assert "70 rows, as not yet reached" in note


def test_skipped_and_deleted_rows_take_the_worst_case_within_their_slice():
    voted = sum(JUDGES.values())[GOLD["id"]] >= 2
    hard = (GOLD["system"] == "mid") & (GOLD["label"] != voted) & (GOLD.index < 90)
    hard |= (GOLD["system"] == "mid") & (GOLD.index < 15)
    big, mid, _ = figures(class_=1)[:3]
    marked = GOLD.assign(label=GOLD["label"].astype(object).mask(hard, "?"))
    for gold in (marked, GOLD[~hard]):
        first, second, _ = figures(gold=gold, class_=1)[:3]
        assert first["gold_rows"] == big["gold_rows"]
        assert (first["low"], first["high"]) == (big["low"], big["high"])
        assert second["low"] < mid["low"] < mid["high"] < second["high"]
        skipped = read_task(TABLE, ReadOptions(by="system", gold=gold)).skipped
        assert list(SYSTEM[skipped]) == ["mid"] * hard.sum()
    # The strata of deleted rows are unknown, so the votes must have no part.
    other_votes = TABLE.assign(a=TRUTH, b=TRUTH, c=1 - TRUTH)
    assert figures(other_votes, GOLD[~hard], class_=1)[1]["high"] == second["high"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"gold": None}, "name the column"),
        (TABLE, {"gold": None, "by": "system"}, "no gold labels"),
        (TABLE, {"by": "model"}, "names no column"),
        (TABLE, {"by": "id"}, "describes the items"),
        (TABLE, {"by": "a", "labelers": "a,b"}, "describes the items"),
        (TABLE.assign(label=TRUTH), {"by": "label", "gold": None}, "describes the items"),
        (TABLE, {"class_": "maybe"}, "`class_` must be one of '0', '1'"),
        (TABLE, {"by": "week", "gold": filled(group="week")}, "groups of 'week'"),
        (LONG.assign(system=LONG["judge"]), {}, "more than one slice"),
        (pd.DataFrame({"p": range(1001), "a": 1}), {"by": "p", "gold": None}, "limit is 1,000"),
    ],
)
def test_unusable_input_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        figures(table, **options)


def test_the_command_prints_one_of_two_classes_and_writes_a_guarded_page(tmp_path):
    table = TABLE.replace({"big": "<b>&{{x}}"})
    table.to_csv(votes := tmp_path / "votes.csv", index=False)
    filled(table, by="system").to_csv(gold := tmp_path / "gold.csv", index=False)
    command, page = ["estimate", str(votes), "--gold", str(gold)], tmp_path / "page.html"
    shown = CliRunner().invoke(app, [*command, "--out", str(page)]).stdout
    assert "about this file's rows" in shown
    assert "share of class 1" in shown
    assert "share of class 0" not in shown
    assert "<b>&" not in page.read_text()
    assert "&lt;b&gt;&amp;{{x}}" in page.read_text()
    assert page.read_text().count('role="img"') == 2
    lines = CliRunner().invoke(app, [*command, "--json"]).stdout.splitlines()
    assert list(map(json.loads, lines)) == figures(votes, gold)
    page.write_text("mine")
    for out, message in ((page, "has been changed"), (gold, "is an input")):
        with pytest.raises(InputError, match=message):
            figures(votes, gold, out=out)
