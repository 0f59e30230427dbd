"""`votebound study` from end to end."""

import csv
from collections import defaultdict

import numpy as np
import pytest

from tests.services import json_lines, votebound
from tests.tables import make_task, write_csv
from votebound.runs import check_outputs, open_run
from votebound.views.cascade import money
from votebound_core.errors import InputError

ERRORS = [0.1, 0.15, 0.2, 0.25, 0.3]
OURS = {"triple", "pairwise", "joint", "weighted", "cascade", "default"}
BASELINES = {"majority", "majority-flip", "best-single", "logistic", "dawid-skene", "adversarial"}
TWO = make_task(ERRORS, items=200, gold=200)[0]


def read_scores(folder):
    with (folder / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folder and the output of a study of two good tasks and a partly labeled one."""
    folder = tmp_path_factory.mktemp("study")
    files = [
        write_csv(folder / "two.csv", TWO),
        write_csv(folder / "three.csv", make_task(ERRORS[:3], items=200, gold=200, classes=3)[0]),
        write_csv(folder / "partly.csv", make_task(ERRORS, items=200, gold=150)[0]),
    ]
    options = ["--gold-sizes", "30,25%", "--seeds", 2, "--jobs", 1, "--out", "out"]
    return folder, votebound("study", *files, *options, cwd=folder, status=1)


@pytest.fixture(scope="module")
def scores(study):
    return read_scores(study[0] / "out")


def test_there_is_one_line_for_each_task_method_amount_and_seed(scores):
    assert list(scores[0])[:5] == ["task", "method", "gold", "seed", "accuracy"]
    assert {"estimator", "certified_error", "note", "potential", "group"} < set(scores[0])
    assert sorted((s["task"], s["method"], s["gold"], s["seed"]) for s in scores) == sorted(
        (task, method, gold, seed)
        for task in ("two", "three")
        for method in OURS | BASELINES
        for gold in ("30", "25%")
        for seed in "01"
    )
    assert {s["method"] for s in scores if s["certified_error"]} == {"default"}


def test_the_cascade_has_its_cost(study, scores):
    assert {score["method"] for score in scores if score["cost"]} == {"cascade"}
    costs = [float(s["cost"]) for s in scores if s["cost"] and s["gold"] == "30"]
    assert 1 <= min(costs) <= max(costs) < 5
    assert f"{money(np.mean(costs))} with gold 30" in " ".join(study[1].stdout.split())
    assert f"<td>{money(np.mean(costs))}" in (study[0] / "out" / "report.html").read_text()


def test_all_methods_get_the_same_split(scores):
    sizes = defaultdict(set)
    for score in filter(lambda score: score["accuracy"], scores):
        sizes[score["gold"]].add((score["gold_rows"], score["test_rows"]))
    assert sizes == {"30": {("30", "170")}, "25%": {("50", "150")}}


def test_accuracy_is_on_the_hidden_rows(study, scores):
    table = np.loadtxt(study[0] / "two.csv", delimiter=",", skiprows=1)
    right = (table[:, 1:].sum(axis=1) >= 3) == table[:, 0]
    found = [s for s in scores if (s["task"], s["method"], s["gold"]) == ("two", "majority", "30")]
    expected = [right[np.random.default_rng(seed).permutation(200)[30:]].mean() for seed in (0, 1)]
    assert [float(score["accuracy"]) for score in found] == pytest.approx(expected)


def test_a_method_that_does_not_apply_is_shown_as_such(study, scores):
    empty = [score for score in scores if not score["accuracy"]]
    assert {score["task"] for score in empty} == {"three"}
    assert {"triple", "pairwise"} <= {score["method"] for score in empty}
    assert empty == [score for score in scores if score["applies"].lower() == "false"]
    assert "lacks 2 of 4" in study[1].stdout
    assert "does not apply" in (study[0] / "out" / "report.html").read_text()


def test_a_partly_labeled_file_fails_alone(study):
    assert "error in partly: a study needs the true class of every row" in study[1].stderr


def test_the_terminal_shows_accuracies_and_both_bounds(study):
    for words in ("standard error over tasks", "gold 25%", "certified_error", "worst_case_error"):
        assert words in study[1].stdout


def test_query_reads_the_scores(study, scores):
    sql = "SELECT count(*) AS lines, sum(accuracy) AS total FROM scores"
    [found] = json_lines(votebound("query", sql, "--json", cwd=study[0]).stdout)
    total = sum(float(score["accuracy"] or 0) for score in scores)
    assert found == {"lines": len(scores), "total": pytest.approx(total)}


def test_results_prints_the_same_scores_as_json(study, scores):
    printed = json_lines(votebound("results", "--json", cwd=study[0], status=1).stdout)
    assert {line.pop("run") for line in printed} == {1}
    assert [{k: "" if v is None else str(v) for k, v in p.items()} for p in printed] == scores


def test_a_detached_study_by_the_papers_protocol_can_be_resumed(tmp_path):
    file = write_csv(tmp_path / "two.csv", TWO)
    options = ["--paper", "--gold-sizes", "100%", "--seeds", 1, "--detach"]
    votebound("study", file, *options, cwd=tmp_path)
    votebound("resume", "--jobs", 1, "--out", "out", cwd=tmp_path)
    scores = read_scores(tmp_path / "out")
    joint = [score for score in scores if score["method"] == "joint"]
    assert [score["estimator"] for score in joint] == ["plugin", "pooled"]
    assert {s["committee_size"] for s in joint if s["accuracy"]} == {"5"}
    assert {(s["gold_rows"], s["test_rows"]) for s in scores if s["accuracy"]} == {("100", "100")}
    assert "the paper's protocol" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize("name", ["results.csv", "report.html"])
def test_only_earlier_output_may_be_overwritten(study, tmp_path, name):
    run = open_run(db=str(study[0] / "votebound.db"))
    check_outputs(study[0] / "out", [name])
    (tmp_path / name).write_text("task,method,owner\n")
    with pytest.raises(InputError, match="not replaced"):
        run.export(tmp_path)
    assert (tmp_path / name).read_text() == "task,method,owner\n"
