"""`check` says what it knows."""

import json

import numpy as np
import pytest
from scipy.stats import beta, binom

import votebound
from benchmarks.samples import blank, filled_sample, made_up
from tests import services


def week(seed, hard):
    """Votes whose error is about half of `hard`. No member's votes show which rows are hard."""
    rng = np.random.default_rng(seed)
    table, truth = made_up(rng, rng.random(3000) < hard)
    ids = [f"{seed}-{row}" for row in range(3000)]
    return table.assign(id=ids, query=[f"query {row // 20}" for row in range(3000)]), truth


def saved(folder, **options):
    table, truth = week(0, 0.08)
    gold = filled_sample(table, truth, 0, **options)
    votebound.select({"rule": table}, folder / "db", out=folder, gold=gold, method="weighted")
    return folder / "rule.json"


@pytest.fixture(scope="module")
def rule(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("rule"))


def check(rule, hard, max_error=None, **options):
    table, truth = week(1, hard)
    return votebound.check(rule, table, max_error, gold=filled_sample(table, truth, 0), **options)


def test_without_gold_there_is_only_no_drift(rule):
    result = votebound.check(rule, week(1, 0.5)[0])
    assert (result["verdict"], result["passed"]) == ("no_drift", True)


def test_a_changed_member_fails(rule):
    table = week(1, 0.08)[0]
    result = votebound.check(rule, table.assign(a=table["a"] ^ (table.index % 3 == 0)))
    assert (result["verdict"], result["passed"]) == ("failed", False)


@pytest.mark.parametrize("confidence", [0.8, 0.99])
def test_the_verdict_turns_at_the_two_exact_limits(rule, confidence):
    errors = check(rule, 0.16)["audit_errors"]
    low = beta.ppf(1 - confidence, errors, 201 - errors)
    high = beta.ppf(confidence, errors + 1, 200 - errors)
    limits = low - 1e-4, low + 1e-4, high - 1e-4, high + 1e-4
    found = [check(rule, 0.16, limit, confidence=confidence) for limit in limits]
    assert [each["verdict"] for each in found] == ["failed", *["inconclusive"] * 2, "passed"]
    assert [each["passed"] for each in found] == [False, False, False, True]


def test_without_a_limit_the_rules_own_certificate_is_the_measure(rule):
    assert check(rule, 0.08)["verdict"] == "passed"
    result = check(rule, 0.6)
    assert (result["verdict"], result["passed"]) == ("failed", True)


def test_the_sample_that_is_advised_would_probably_pass(rule):
    errors = check(rule, 0.16)["audit_errors"]
    limit = errors / 200 + 0.025
    size = check(rule, 0.16, limit)["labels_needed"]

    def power(size):
        passing = beta.ppf(0.95, np.arange(size) + 1, size - np.arange(size)) <= limit
        return binom.pmf(np.arange(size), size, errors / 200)[passing].sum()

    assert power(size) > 0.75 and power(size * 2 // 3) < 0.8
    assert check(rule, 0.16, errors / 200 + 1e-4)["labels_needed"] is None


def test_skipped_rows_can_neither_pass_nor_fail_a_rule(rule):
    table, truth = week(1, 0.04)
    gold = blank(filled_sample(table, truth, 0), np.arange(200) % 4 == 0)
    result = votebound.check(rule, table, 0.1, gold=gold)
    assert (result["verdict"], result["audit_rows"]) == ("inconclusive", 200)
    assert result["certified_error"] > 0.25


def test_a_rule_remembers_its_groups(tmp_path):
    rule = saved(tmp_path, group="query")
    table, truth = week(1, 0.08)
    table["label"] = np.where(np.isin(table.index // 20, [3, 17, 40, 77, 120]), truth, -1)
    result = votebound.check(rule, table)
    assert (
        result["certified_error"] == votebound.check(rule, table, group="query")["certified_error"]
    )
    assert result["certified_error"] > 0.4  # five groups say little, whatever their size
    fields = json.loads(rule.read_text())
    (older := tmp_path / "older.json").write_text(
        json.dumps(fields | {"version": 2, "group": None})
    )
    for each, votes in ((rule, table.drop(columns="query")), (older, table)):
        result = votebound.check(each, votes, random_gold=True)
        assert (result["certified_error"], result["verdict"]) == (None, "inconclusive")
        assert "Name the column of groups" in " ".join(result["notes"])


def test_the_command_words_each_verdict(rule, tmp_path):
    table, truth = week(1, 0.16)
    table.to_csv(tmp_path / "new.csv", index=False)
    filled_sample(table, truth, 0).to_csv(tmp_path / "gold.csv", index=False)

    def said(*options, status):
        done = services.votebound("check", rule, "new.csv", *options, cwd=tmp_path, status=status)
        return done.stdout

    assert "No drift. The error was not measured" in said(status=0)
    text = said("--gold", "gold.csv", "--max-error", "10%", status=1)
    assert "Inconclusive" in text and "A fresh sample of about" in text and "Failed" not in text
    assert "Failed: the error is at least" in said("--gold=gold.csv", "--max-error=1%", status=1)
