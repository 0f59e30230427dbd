"""Folders of the first form go on as they would have. tests/fixtures/make_reviews.py made them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from votebound import InputError
from votebound_core.data.evidence import Evidence
from votebound_core.notes import note
from votebound_core.records import from_bytes, to_json
from votebound_core.review.rounds import advance
from votebound_io.options import ReadOptions
from votebound_io.review.folder import Folder
from votebound_io.review.items import ReviewItems
from votebound_io.review.state import FirstForm
from votebound_io.tasks import read_task

RELEASED = Path(__file__).parents[2] / "fixtures" / "reviews-0.2.0"
UNKNOWN = note("unknown_source", count=15, name="earlier").text()


@pytest.fixture
def released(team):
    def open_folder(stage):
        shutil.copyfile(RELEASED / "votes.csv", team.file)
        shutil.copytree(RELEASED / stage, team.out)
        team.truth = pd.read_csv(RELEASED / "truth.csv", index_col="id")["label"].to_dict()

    return open_folder


def tables(folder):
    """The batches have since gained `ref`, and the labels a column of names that is empty here."""
    found = {path.name: pd.read_csv(path) for path in folder.glob("*.csv")}
    found = {name: table.drop(columns="ref", errors="ignore") for name, table in found.items()}
    return {name: table.dropna(axis=1, how="all").to_dict("list") for name, table in found.items()}


@pytest.mark.parametrize("stage", ["audit", "rest", "done"])
def test_a_frozen_review_ends_with_the_same_batches_and_labels(team, released, stage):
    released(stage)
    assert team.run()["stage"] == (None if stage == "done" else stage)
    done = team.until()
    assert tables(team.out) == tables(RELEASED / "done")
    assert (done["certified_error"], done["notes"]) == (0.1, [UNKNOWN])
    assert [(each["name"], each["labels"]) for each in done["label_sources"]] == [
        ("earlier", 15),
        ("label", 20),
    ]


def test_a_learning_review_goes_on_from_its_batch_and_its_labels(team, released):
    """Its next draws depend on the label model, so the method itself says what they should be."""
    released("learn")
    old = from_bytes((team.out / "review.state").read_bytes(), FirstForm)
    votes = ReviewItems(read_task(team.file, ReadOptions()), (), ()).votes
    truth = np.array([old.classes.index(team.truth[name]) for name in sorted(team.truth)])
    progress, answers = old.progress, old.answers.copy()
    while len(
        rows := (progress := advance(progress, Evidence(votes), answers, 2)).awaited(answers)
    ):
        answers[rows] = truth[rows]
    team.until()
    state = Folder(team.out).load()
    assert to_json(state.progress) == to_json(progress)
    assert np.array_equal(state.log.answers, answers)
    assert tables(team.out)["batch-1.csv"] == tables(RELEASED / "done")["batch-1.csv"]


@pytest.mark.parametrize("edited", [False, True])
def test_the_results_are_replaced_only_if_that_loses_nothing(team, released, edited):
    released("done")
    (team.out / "report.html").write_text("<!doctype html><!-- votebound -->")
    if edited:
        team.write("labels.csv", team.read("labels.csv").assign(mine="yes"))
    before, name = team.files()["labels.csv"], team.read("batch-1.csv")["id"][0]
    team.relabel("batch-1.csv", {name: "ham" if team.truth[name] == "spam" else "spam"})
    status = team.run()
    assert note("unknown_replaced", count=1, ids=[name]).text() in status["notes"]
    assert team.files()["labels.csv"] != before
    assert team.files().get("labels-edited.csv") == (before if edited else None)
    assert (team.out / "report-earlier.html").read_text().endswith("votebound -->")
    assert status["report"] and team.run()["notes"] == [UNKNOWN]


def test_labels_find_their_source_and_then_follow_it(team, released):
    released("done")
    count = team.run()["human_labels"]
    assert team.run("--gold", RELEASED / "gold.csv")["notes"] == []
    assert team.run("--forget", "gold.csv")["human_labels"] == count - 15
    assert team.run("--ignore", "label")["human_labels"] == count - 35


def test_labels_of_unknown_source_can_be_forgotten_but_those_of_lost_batches_stay(team, released):
    released("done")
    for path in team.out.glob("batch-*"):
        path.unlink()
    count = team.run()["human_labels"]
    status = team.run("--forget", "earlier")
    assert (status["human_labels"], status["stage"]) == (count - 15, "withdrawn")
    assert note("withdrawn_asked", count=15).text() in status["notes"]


def test_a_review_that_a_column_ended_unasked_does_not_stay_done(team, released):
    released("column")
    votes = pd.read_csv(team.file)
    votes.assign(label=votes["a"]).to_csv(team.file, index=False)
    with pytest.raises(InputError, match="--ignore label"):
        team.run()
    with pytest.raises(InputError, match="--forget earlier"):
        team.run("--ignore", "label")
    assert (team.out / "review.state").read_bytes() == (
        RELEASED / "column/review.state"
    ).read_bytes()
    status = team.run("--ignore", "label", "--forget", "earlier")
    assert (status["stage"], status["human_labels"], status["batch_rows"]) == ("learn", 0, 30)
    assert not (team.out / "labels.csv").exists()


def test_a_released_folder_is_gold_for_a_new_review_and_stays_as_it_is(team, released):
    released("done")
    old, team.out = team.out, team.out.with_name("again")
    files = {path: path.read_bytes() for path in old.iterdir()}
    answered = (Folder(old).load().log.answers >= 0).sum()
    assert team.run("--gold", old, target="5%")["human_labels"] == answered - 15
    assert {path: path.read_bytes() for path in old.iterdir()} == files
