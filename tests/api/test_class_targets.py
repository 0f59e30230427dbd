"""A review with targets for one class, as its users meet it."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import votebound
from tests.tables import screening
from votebound import InputError
from votebound.cli.main import app


def reached(result, truth, name="include"):
    found = np.sum((result.labels["prediction"] == name) & (truth == name))
    return found / np.sum(truth == name), found / np.sum(result.labels["prediction"] == name)


def test_with_no_precision_a_person_confirms_every_row_of_the_class():
    votes, truth = screening()
    result = votebound.review(votes, ask=truth.get, class_="Include", min_recall="90%")
    recall, precision = reached(result, truth)
    assert recall >= result.certified_recall >= 0.9 and precision == result.certified_precision == 1
    assert set(result.labels.query("prediction == 'include'")["source"]) == {"gold"}
    assert result.certified_error is None and result.human_labels < 1500
    own = result.by_class[1]
    assert own["recall_low"] == result.certified_recall <= own["recall"]
    assert own["size"] == pytest.approx(np.sum(truth == "include"), abs=12)


def test_a_precision_target_saves_confirming_and_holds_with_an_error_target():
    votes, truth = screening(share=0.4)
    targets = {"class_": "include", "min_recall": 0.9, "min_precision": 0.9}
    result = votebound.review(votes, "5%", truth.get, **targets)
    assert min(reached(result, truth)) >= min(result.certified_recall, result.certified_precision)
    assert min(result.certified_recall, result.certified_precision) >= 0.9
    assert result.certified_error <= 0.05 and result.human_labels < 800
    assert "wrong, and the class include has a recall of at least 9" in result.guarantee


def test_every_review_gives_each_classes_figures():
    votes, truth = screening(share=0.3)
    result = votebound.review(votes, "2%", truth.get)
    for each in result.by_class:
        recall, precision = reached(result, truth, each["class"])
        assert 0.9 < each["recall_low"] <= recall == pytest.approx(each["recall"], abs=0.03)
        assert (
            0.9 < each["precision_low"] <= precision == pytest.approx(each["precision"], abs=0.03)
        )
    assert result.certified_recall is None


def test_an_error_target_that_one_class_would_meet_stops_before_the_audit_and_loses_nothing():
    votes, truth = screening(share=0.02)
    with pytest.raises(InputError, match=r"class_='include', min_recall='90%'") as stop:
        votebound.review(votes, "5%", truth.get)
    so_far = stop.value.review
    assert (so_far.status, so_far.audit_rows) == ("waiting", None) and so_far.human_labels >= 30
    options = {"ask": truth.get, "resume": so_far, "class_": "include"}
    assert reached(votebound.review(votes, **options, min_recall=0.8), truth)[0] >= 0.8
    waived = votebound.review(votes, **options, min_recall=0)
    assert waived.certified_recall is None and waived.human_labels < 400
    assert waived.by_class[1]["recall_low"] < 0.5


def test_the_command_says_early_what_a_small_class_costs_and_its_folder_keeps_the_targets(tmp_path):
    votes, truth = screening(share=0.03, size=2000)
    votes.rename_axis("id").to_csv(tmp_path / "votes.csv")

    def run(*arguments):
        return (
            CliRunner().invoke(app, ["review", *map(str, arguments)], catch_exceptions=False).output
        )

    out, said = tmp_path / "r", []
    run(tmp_path / "votes.csv", "--class", "include", "--min-recall", "95%", "--out", out)
    while batch := json.loads(run(out, "--json"))["batch"]:
        table = pd.read_csv(batch)
        table.assign(label=table["id"].map(truth)).to_csv(batch, index=False)
        said.append(" ".join(run(out).split()))
    assert "however good the labelers are" in said[0] and "80% recall" in said[0]
    assert "has a recall of at least" in said[-1] and "true size" in said[-1]
    assert "For the recall" in (out / "report.html").read_text()
    with pytest.raises(InputError, match="can no longer change"):
        run(out, "--min-recall", "80%")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_": "include"}, "need both"),
        ({"target_error": 0.1, "min_recall": 0.9}, "need both"),
        ({"class_": "inclde", "min_recall": 0.9}, "the classes are 'exclude', 'include'"),
        ({"class_": "?", "min_recall": 0.9}, "the classes are"),
        ({"class_": "include", "min_recall": 90}, "such as 0.9 or 90%"),
        ({"class_": "include", "min_recall": 0}, "asks for nothing"),
        ({"class_": "include", "min_recall": 0.9, "min_precision": 0}, "must be above 0"),
    ],
)
def test_targets_that_make_no_sense_are_refused(options, message):
    votes, truth = screening(size=200, share=0.3)
    with pytest.raises(InputError, match=message):
        votebound.review(votes, ask=truth.get, **options)
