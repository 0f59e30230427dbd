"""Sharing the batches among several people, and choosing what they see."""

from collections import Counter
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import votebound
from votebound import InputError

OTHER = {"ham": "spam", "spam": "ham"}


def open_rows(status):
    counts = Counter()
    for each in status["batch_files"]:
        counts[each["reviewer"]] += each["missing_rows"]
    return counts


def test_a_team_shares_every_batch_and_a_second_look_goes_to_someone_else(team):
    team.second_looks = True
    status = team.run("--reviewers", "Ann,../bo,Çem Ö")
    names = [Path(each["file"]).name for each in status["batch_files"]]
    assert names == ["batch-1-ann.csv", "batch-1-bo.csv", "batch-1-çem_ö.csv"]
    assert f"../bo: 10 rows in {team.out / names[1]}" in " ".join(team.text().split())
    seen = []
    while status["status"] == "waiting":
        counts = open_rows(status).values()
        assert max(counts) - min(counts) <= 1 and sum(counts) == status["missing_rows"]
        for each in status["batch_files"]:
            batch = team.filled(each["file"])
            if each["reviewer"] == "Ann":
                batch.loc[0, "label"] = OTHER[batch["label"][0]]
            team.write(each["file"], batch)
            seen += [(name, each["reviewer"]) for name in batch["id"]]
        status = team.run()
    assert len(set(seen)) == len(seen) > status["human_labels"]
    labels = team.read("labels.csv").query("source == 'gold'")
    assert set(zip(labels["id"], labels["reviewer"], strict=True)) <= set(seen)


def test_the_open_rows_of_one_who_leaves_are_shared_out_and_their_labels_stay(team):
    team.run("--reviewers", "ann,bo,cy")
    team.relabel("batch-1-cy.csv", dict(team.filled("batch-1-cy.csv")[["id", "label"]][:4].values))
    team.relabel("batch-1-bo.csv", dict(team.filled("batch-1-bo.csv")[["id", "label"]][:2].values))
    status = team.run("--reviewers", "ann,BO,di")
    assert open_rows(status) == {"ann": 10, "bo": 8, "di": 6}
    assert any("6 open rows" in note and "batch-1-di.csv" in note for note in status["notes"])
    files = team.files()
    status = team.run()
    assert team.files() == files
    assert {each["name"]: each["labels"] for each in status["reviewers"]} == {"bo": 2, "cy": 4}
    for each in status["batch_files"]:
        team.write(each["file"], team.filled(each["file"]))
    assert team.run("--reviewers", "")["batch"] == str(team.out / "batch-2.csv")


def test_a_name_that_is_added_later_or_a_gathered_copy_is_no_second_look(team):
    batch = team.filled(team.run()["batch"])[:20]
    team.write("batch-1.csv", batch)
    assert team.run()["looks"] == 20
    team.write("batch-1.csv", batch.assign(reviewer=["Ann"] * 5 + ["ann "] * 5 + [""] * 10))
    team.write("batch-1 all.csv", batch)
    status = team.run()
    assert {each["name"]: each["labels"] for each in status["reviewers"]} == {"Ann": 10, "": 10}
    team.write("batch-1.csv", pd.concat([batch, batch[:1].assign(label=OTHER[batch["label"][0]])]))
    with pytest.raises(InputError, match=r"the same item has '\w+' on line 2"):
        votebound.review(team.out)


def test_the_items_own_reviewer_labeled_nothing(team):
    team.votes.insert(1, "reviewer", [f"Customer {n}" for n in range(500)])
    team.name(list(team.truth))
    team.write("batch-1.csv", team.filled(team.run()["batch"]))
    assert "reviewer" in team.read("batch-1.csv")
    assert [each["name"] for each in team.run()["reviewers"]] == [""]


@pytest.mark.parametrize("names", [["a b", "a-b"], ["..."], ["2"], ["missing"], ["n" * 51]])
def test_names_that_cannot_mark_a_file_are_refused(team, names):
    with pytest.raises(InputError, match=r"cannot mark a file|files of the same name"):
        votebound.review(team.file, 0.1, out=team.out, reviewers=names)


def test_the_columns_to_show_are_remembered_and_are_never_votes(team):
    more = {"mail": [f"p{n}@example.org" for n in range(500)], "a_confidence": range(500)}
    team.votes = team.votes.assign(**more, old_model=team.classes)
    team.name(list(team.truth))
    start = {"out": team.out, "labelers": list("abcde")}
    for name in ("b", "A_confidence", "old_model"):
        with pytest.raises(InputError, match="holds votes or confidences"):
            votebound.review(team.file, 0.1, show=["text", name], **start)
    with pytest.raises(InputError, match="'txt', which is no column of the items"):
        votebound.review(team.file, 0.1, show="txt", **start)
    first = votebound.review(team.file, 0.1, show="id,Text", **start).batch
    team.write(first, team.filled(first))
    second = votebound.review(team.file, 0.1, **start).batch
    assert first != second
    assert list(team.read(second)) == ["id", "ref", "text", "choices", "label"]


def test_a_workbook_shows_long_texts_whole_on_one_screen(team):
    team.votes["text"] += [" and so on," * (n % 2 * 60) for n in range(500)]
    team.name(list(team.truth))
    sheet = openpyxl.load_workbook(team.run("--format", "xlsx")["batch"]).active
    assert sheet.freeze_panes == "A2" and sheet["A1"].font.bold
    assert sum(each.width for each in sheet.column_dimensions.values()) < 160
    for cell in sheet["C"][1:]:
        lines = len(cell.value) / sheet.column_dimensions["C"].width
        assert cell.alignment.wrap_text
        assert 15 * lines <= sheet.row_dimensions[cell.row].height <= 15 * (1.2 * lines + 1.5)
